"""How long each command takes, and each way in for records: files, Python, Kafka and feeds."""

import argparse
import html
import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import pandas as pd
import polars as pl

from benchmarks.common import oddpair, table
from benchmarks.samples import SAMPLES, compared
from benchmarks.serving import wait_for_all
from oddpair import Oddpair
from tests.sources.feeds.server import serving
from tests.support.broker import Broker
from tests.support.kafka import Service, Topic

ONE_AT_A_TIME = 500
FEED_ENTRIES = 2000


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def questions(sample):
    """Yield the commands that change nothing, each with its name in the table."""
    first, second = sample.pair
    yield "top", ["top"]
    yield "top --with", ["top", "--with", first]
    yield "top --csv --limit 10000", ["top", "--csv", "--limit", 10_000]
    if sample.has_times:
        yield "top --since 30d", ["top", "--since", "30d"]
        yield "digest --since 30d", ["digest", "--since", "30d"]
    if sample.where:
        yield "top --where", ["top", "--where", sample.where]
    if "by" in sample.settings:
        yield "top --with CHANNEL", ["top", "--with", sample.where]
    yield "records", ["records", first, second]
    yield "alerts", ["alerts", first]
    yield "missing", ["missing"]
    yield "explain", ["explain", first, second]


def commands(sample):
    with scratch() as folder:
        state = "--state", folder / "state"
        counting = sample.count_into(folder / "state")
        yield "`run`", f"{counting.wall:.1f}"
        for name, words in questions(sample):
            walls = (oddpair(*words, *state, is_json=False).wall for _ in range(3))
            yield f"`{name}`", f"{median(walls):.1f}"
        (record,) = oddpair("records", *sample.pair, "--limit", 1, *state).rows
        once = [
            ["report", "-o", folder / "report.html"],
            ["backup", folder / "backup"],
            *(["mark", alert["id"], "useful"] for alert in counting.rows[-1:]),
            ["mute", sample.pair[0]],
            ["watch", sample.pair[1]],
            ["erase", "--id", record["id"]],
        ]
        for words in once:
            yield f"`{words[0]}`", f"{oddpair(*words, *state).wall:.1f}"


def python(sample):
    rows = sample.rows()
    with Oddpair(**sample.settings) as pairs:
        pairs.feed(rows[:5000])  # It loads the kernels.
    ways = {"A list of dicts": rows, "pandas": pd.DataFrame(rows), "polars": pl.DataFrame(rows)}
    for name, records in ways.items():
        with scratch() as state, Oddpair(**sample.settings, state=state) as pairs:
            yield f"{name}, s", f"{seconds(partial(pairs.feed, records)):.1f}"
    if "group_by" in sample.settings:  # A group cannot span calls.
        return
    for name, size in (("a tenth of them", len(rows) // 10), ("all", len(rows) - ONE_AT_A_TIME)):
        with scratch() as state, Oddpair(**sample.settings, state=state) as pairs:
            pairs.feed(rows[:size])
            calls = [seconds(partial(pairs.feed, row)) for row in rows[size:][:ONE_AT_A_TIME]]
        yield f"One more record after {name}, ms", f"{1000 * median(calls):.1f}"


def kafka(broker, sample):
    topic = Topic(broker)
    grouping = [flag for flag in sample.flags if flag.startswith("--group-by")]
    yield "`send`", f"{oddpair('send', sample.path, *topic.flags, *grouping).wall:.1f}"
    others = [flag for flag in sample.flags if flag not in grouping]
    sent, started = len(topic.committed("")), time.perf_counter()
    with scratch() as folder, Service(topic, folder / "state", *others) as service:
        wait_for_all(service, sent)
        yield "`serve`, from its start to the last record", f"{time.perf_counter() - started:.1f}"


def feeds(sample):
    if ".csv" in sample.file:
        return
    items = (
        f"<item><guid>{row['id']}</guid><title>{html.escape(row['text'])}</title>"
        f"<pubDate>{row['time']}</pubDate></item>"
        for row in sample.rows()[:FEED_ENTRIES]
    )
    feed = f'<rss version="2.0"><channel><title>News</title>{"".join(items)}</channel></rss>'
    with serving() as server, scratch() as state:
        server.pages["/"] = 200, {"Content-Type": "application/rss+xml"}, feed.encode()
        words = "run", "--feed", f"http://{server.host}/", "--poll", "once", "--state", state
        yield f"A feed of {FEED_ENTRIES:,} new entries", f"{oddpair(*words).wall:.1f}"
        yield "The same, when all have been counted", f"{oddpair(*words).wall:.1f}"


def starts():
    yield "`--help`", median(oddpair("--help", is_json=False).wall for _ in range(5))
    with scratch() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder)):
        yield "The first `demo`, which compiles", oddpair("demo").wall
        yield "The next", oddpair("demo").wall


def main():
    parts = ["commands", "python", "feeds", "kafka", "starts"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--samples", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    options = parser.parse_args()
    for heading, measure in (("Command, s", commands), ("`feed`", python), ("Feeds, s", feeds)):
        if measure.__name__ in options.parts:
            table(*compared(heading, options.samples, measure))
    if "kafka" in options.parts:
        with scratch() as folder, Broker(folder) as broker:
            table(*compared("Kafka, s", options.samples, partial(kafka, broker)))
    if "starts" in options.parts:
        table(["Command", "Seconds"], [(name, f"{wall:.2f}") for name, wall in starts()])


if __name__ == "__main__":
    main()
