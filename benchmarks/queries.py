"""How long queries take on an open state, from Python and over HTTP.

No query is asked twice, so no answer comes from a cache of answers. It fails if a page of records
takes over 100 ms.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import table
from benchmarks.samples import SAMPLES, compared
from oddpair import Snapshot
from oddpair.queries.items import SearchOptions, search, typed_items
from oddpair.web.catalogue import QUERIES
from tests.web.serving import Site

MANY = 50
MOST_MILLISECONDS_FOR_RECORDS = 100
ALPHAS = (0, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000, 1e6)


def workloads(sample, snapshot):
    """Yield each row's name, route and queries."""
    rng, view = random.Random(0), snapshot.view(ranking=False)
    found = [each.item for each in search(view, SearchOptions(limit=20_000))]
    common, rare = found[: min(300, len(found) // 2)], found[len(found) // 2 :]
    best = snapshot.top(of=next(iter(view.counts.joints)), limit=MANY)
    pairs = [typed_items(row.items, row.fields) for row in best]
    days = [{"since": f"{number}d"} for number in range(1, 31, 3)] if sample.has_times else []
    yield "`top`, the first 100", "top", [{"alpha": alpha, "limit": 100} for alpha in ALPHAS]
    yield "`top` with a common item", "top", [{"item": item} for item in common[:MANY]]
    yield "`top` of the last 1 to 28 days", "top", days
    yield "`records` of a top pair", "records", [{"items": pair} for pair in pairs]
    # The search ends with its page, so the worst pair has common items that seldom meet.
    for name, items in (("common", common), ("rare", rare)):
        asked = [{"items": rng.sample(items, 2)} for _ in range(MANY)]
        yield f"`records` of two {name} items", "records", asked
    yield "`alerts` with an item", "alerts", [{"text": item} for item in common[:MANY]]
    yield "`digest` of the last 1 to 28 days", "digest", days
    yield "`missing` with a common item", "missing", [{"item": item} for item in common[5:15]]
    yield "`explain` a top pair", "explain", [{"items": pair} for pair in pairs[:5]]
    yield "`map`", "map", [{"limit": limit} for limit in (598, 599, 600)]


def in_python(snapshot, route, query):
    if route == "alerts":
        return snapshot.alerts(**query)
    return QUERIES[route].run(snapshot, QUERIES[route].options(**query))


def milliseconds(ask, route, queries):
    for query in queries:
        started = time.perf_counter()
        ask(route, query)
        yield 1000 * (time.perf_counter() - started)


def measured(sample, slow_pages):
    with tempfile.TemporaryDirectory() as folder:
        sample.count_into(state := Path(folder, "state"))
        with Snapshot(state) as snapshot, Site("view", "--state", state) as site:
            faces = (
                lambda route, query: in_python(snapshot, route, query),
                lambda route, query: site.ask(route, **query),
            )
            for name, route, queries in list(workloads(sample, snapshot)):
                if not queries:
                    continue
                own, served = (list(milliseconds(ask, route, queries)) for ask in faces)
                yield name, f"{median(own):,.0f}; {median(served):,.0f}; {max(served):,.0f}"
                if route == "records" and max(own + served) > MOST_MILLISECONDS_FOR_RECORDS:
                    slow_pages.append(f"{name} in {sample.file}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    names, slow_pages = parser.parse_args().samples, []
    heading = "Milliseconds: Python's median; HTTP's median; HTTP's slowest"
    table(*compared(heading, names, lambda sample: measured(sample, slow_pages)))
    if slow_pages:
        sys.exit(f"Over {MOST_MILLISECONDS_FOR_RECORDS} ms: {', '.join(slow_pages)}.")


if __name__ == "__main__":
    main()
