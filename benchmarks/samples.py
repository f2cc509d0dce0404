"""Small and large inputs of each sort, with something to ask about each."""

import csv
import gzip
import json
from typing import NamedTuple

from benchmarks.common import data, oddpair


class Sample(NamedTuple):
    file: str
    settings: dict
    pair: tuple
    where: str | None = None
    has_times: bool = True

    @property
    def path(self):
        return data(self.file)

    @property
    def flags(self):
        return [f"--{name.replace('_', '-')}={value}" for name, value in self.settings.items()]

    def rows(self):
        with gzip.open(self.path, "rt", encoding="utf-8", newline="") as lines:
            return list(csv.DictReader(lines) if ".csv" in self.file else map(json.loads, lines))

    def count_into(self, state):
        return oddpair("run", self.path, *self.flags, "--state", state)


SAMPLES = {
    "Headlines": Sample("headlines/headlines.jsonl.gz", {}, ("japan", "quake")),
    "2013": Sample("headlines2013/headlines.jsonl.gz", {}, ("snowden", "moscow")),
    "Tweets": Sample(
        "tweets/tweets.jsonl.gz", {"by": "label"}, ("boston", "explosion"), "label=on-topic"
    ),
    "Chinese": Sample("chinese/topics.jsonl.gz", {}, ("上海", "疫情")),
    "Flights": Sample(
        "flights/flights.csv.gz",
        {"columns": "origin,destination", "numbers": "delay,distance", "time": "date"},
        ("origin=ORD", "destination=LGA"),
        "origin=ORD",
    ),
    "Reactions": Sample(
        "adverse_events/caers.csv.gz",
        {"group_by": "id", "basket": "product,event"},
        ("NAUSEA", "VOMITING"),
        has_times=False,
    ),
    "Groceries": Sample(
        "groceries/groceries.csv.gz",
        {"group_by": "id", "basket": "item"},
        ("whole milk", "yogurt"),
        has_times=False,
    ),
}


def compared(heading, names, measure):
    """Return a table with a column for each sample. `measure` yields a row's name and its cell."""
    columns = [dict(measure(SAMPLES[name])) for name in names]
    rows = dict.fromkeys(row for column in sorted(columns, key=len)[::-1] for row in column)
    return [heading, *names], [[row, *(each.get(row, "") for each in columns)] for row in rows]
