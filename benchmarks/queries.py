"""How long queries take on the headlines' state, through the Python API and over HTTP.

Usage: python -m benchmarks.queries [STATE]. Without a state, the headlines are counted first.
No query is asked twice, so no answer comes from a cache of answers.
"""

import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from benchmarks.common import oddpair, stream, table
from oddpair.queries.items import SearchOptions, search
from oddpair.queries.snapshot import Snapshot
from tests.web.serving import Site

ITEMS = 500
ALPHAS = (0, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000, 1e6)


def workloads(snapshot):
    found = search(snapshot.view(ranking=False), SearchOptions(limit=10_000))
    common = [each.item for each in found[:ITEMS]]
    others = random.Random(0).sample([each.item for each in found[ITEMS:]], ITEMS)
    return {
        f"Partners of the {ITEMS} commonest words": [{"item": item} for item in common],
        f"Partners of {ITEMS} of the next 9,500": [{"item": item} for item in others],
        "The top 100, for alpha from 0 to 10⁶": [{"alpha": a, "limit": 100} for a in ALPHAS],
    }


def milliseconds(ask, queries):
    times = []
    for query in queries:
        started = time.perf_counter()
        ask(query)
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):.2f}", f"{max(times):.1f}"


def over_http(connection, query):
    connection.request("GET", f"/api/top?{urlencode(query)}")
    response = connection.getresponse()
    assert response.status == 200
    return json.loads(response.read())["rows"]


def main(state):
    with Snapshot(state) as snapshot, Site("view", "--state", state) as site:
        connection = http.client.HTTPConnection(urlsplit(site.url).netloc)
        faces = {
            "Python": lambda query: snapshot.top(**query),
            "HTTP": lambda query: over_http(connection, query),
        }
        asked, lines = workloads(snapshot), []
        for face, ask in faces.items():
            lines.append(["The first query", face, *milliseconds(ask, [{"item": "zebra"}])])
            lines += [[name, face, *milliseconds(ask, queries)] for name, queries in asked.items()]
    table(["Query", "Through", "Median ms", "Slowest ms"], lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        state = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/headlines")
        if not state.exists():
            oddpair("run", stream("headlines"), "--state", state)
        main(state)
