"""How long the first page of a pair's records takes on the headlines' state.

Usage: python -m benchmarks.records [STATE]. Without a state, the headlines are counted first.
It fails if a page takes over 100 ms.
No query is asked twice.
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

PAIRS = 50
MOST_MILLISECONDS = 100


def workloads(snapshot):
    """The search ends with its page, so the worst pair has common words that seldom meet."""
    rng = random.Random(0)
    found = search(snapshot.view(ranking=False), SearchOptions(limit=20_000))
    common, rare = [each.item for each in found[:300]], [each.item for each in found[10_000:]]
    oldest = snapshot.records_of(before=PAIRS * 4, limit=PAIRS * 4)
    return {
        "The highest-scoring pairs": [row.items for row in snapshot.top(of="words", limit=PAIRS)],
        "Two of the 300 commonest words": [rng.sample(common, 2) for _ in range(PAIRS)],
        "Two rare words that never met": [rng.sample(rare, 2) for _ in range(PAIRS)],
        "Two words of one of the first records": [
            row.words[-2:] for row in oldest if len(row.words) > 1
        ][:PAIRS],
    }


def milliseconds(ask, pairs):
    times = []
    for pair in pairs:
        started = time.perf_counter()
        ask(pair)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times), max(times)


def over_http(connection, pair):
    connection.request("GET", f"/api/records?{urlencode({'items': pair}, doseq=True)}")
    response = connection.getresponse()
    assert response.status == 200, pair
    return json.loads(response.read())["rows"]


def main(state):
    with Snapshot(state) as snapshot, Site("view", "--state", state) as site:
        connection = http.client.HTTPConnection(urlsplit(site.url).netloc)
        faces = {
            "Python": lambda pair: snapshot.records_of(*pair),
            "HTTP": lambda pair: over_http(connection, pair),
        }
        asked, loading, lines = workloads(snapshot), [], []
        for face, ask in faces.items():
            if face == "HTTP":
                first = milliseconds(ask, asked["The highest-scoring pairs"][-1:])
                lines.append(["A server's first query", face, *first])
            # A process loads the rules for other scripts and for acronyms when it first needs them.
            first = milliseconds(ask, [["zebra"], ["Zürich"], ["字幕"], ["CS"]])
            loading.append(["The first words in other scripts", face, *first])
            lines += [[name, face, *milliseconds(ask, pairs)] for name, pairs in asked.items()]
    shown = [[*line[:2], *(f"{each:.0f}" for each in line[2:])] for line in loading + lines]
    table(["Pairs", "Through", "Median ms", "Slowest ms"], shown)
    return max(line[-1] for line in lines) <= MOST_MILLISECONDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        state = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/headlines")
        if not state.exists():
            oddpair("run", stream("headlines"), "--state", state)
        sys.exit(0 if main(state) else f"A page took over {MOST_MILLISECONDS} ms.")
