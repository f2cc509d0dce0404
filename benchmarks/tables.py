"""Changes in columns and baskets: planted incidents, real tables, silence, and the cost."""

import argparse
import csv
import gzip
import json
import random
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import data, finished, oddpair, table
from oddpair import Oddpair

LOG = "--columns", "region,city,device,version,payment,status", "--numbers", "millis"
RETAIL = "--group-by=InvoiceNo --basket=Description --time=InvoiceDate --author=CustomerID"
STRIKES = (
    "Airport Name,Aircraft Make Model,Effect Amount of damage,Aircraft Airline Operator,"
    "Origin State,Phase of flight,Wildlife Size,Wildlife Species,Time of day"
)
REAL = {
    "retail": RETAIL.split(),
    "birdstrikes": ["--columns", STRIKES, "--time", "Flight Date"],
    "flights": ["--columns", "origin,destination", "--numbers", "delay,distance", "--time", "date"],
    "dogs": ["--columns", "name,breed"],
}


def incidents(*words):
    return finished(sys.executable, data("..") / "tools" / "incidents.py", *words).rows


def rows_of(name):
    with gzip.open(data(name) / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def planted(folder, seeds):
    log, truth = folder / "log.jsonl", folder / "truth.json"
    for seed in seeds:
        incidents("table", log, truth, "--seed", seed)
        alerts = oddpair("run", log, *LOG).rows
        (score,) = incidents("score", written(folder / "alerts.jsonl", alerts), truth)
        stories = [{each["story"] for each in alerts if "story" in each}]
        stories.append({each["story"] for each in alerts if each["kind"] == "ended"})
        yield (
            seed,
            f"{score['found']} of {score['of']}",
            score["decoys_alerted"],
            score["median_wait_minutes"],
            score["most_alerts_for_one"],
            score["other_alerts_per_day"],
            f"{len(stories[1])} of {len(stories[0])}",
        )


def outage_wait(regions, elsewhere, seed):
    """Region A goes from 25% to 100% `fail` for the last 5,000 of 20,000 rows."""
    rng, rows = random.Random(seed), []
    for number in range(20_000):
        region = rng.choice("ABCDEFGH"[:regions])
        chance = elsewhere if region != "A" else 0.25 if number < 15_000 else 1
        rows.append({"region": region, "status": "fail" if rng.random() < chance else "ok"})
    with Oddpair(columns="region,status") as pairs:
        early = pairs.feed(rows[:15_000])
        for wait in range(1, 5001):
            if any(alert.items == ["A", "fail"] for alert in pairs.feed([rows[14_999 + wait]])):
                return wait, len(early)
    return float("inf"), len(early)


def outages():
    for regions, elsewhere in (2, 0.25), (4, 0.25), (4, 0.05), (6, 0.25):
        waits, early = zip(*(outage_wait(regions, elsewhere, n) for n in range(10)), strict=True)
        yield regions, f"{elsewhere:.0%}", median(waits), max(waits), sum(early)


def late_departures(folder):
    flights = rows_of("flights")
    for flight in flights:
        if flight["origin"] == "ORD" and flight["date"] >= "2001-03":
            flight["delay"] = int(flight["delay"]) + 60
    for alert in oddpair("run", written(folder / "late.jsonl", flights), *REAL["flights"]).rows:
        is_named = "ORD" in alert["items"] and "delay" in alert["fields"]
        if is_named and alert["kind"] != "ended" and alert["time"] >= "2001-03":
            return f"{alert['time']} {alert['summary']}"
    return "no alert"


def real():
    for name, flags in REAL.items():
        alerts = oddpair("run", data(name) / f"{name}.csv.gz", *flags).rows
        kinds, days = (
            Counter(each["kind"] for each in alerts),
            [each["time"][:10] for each in alerts],
        )
        field = {"retail": "InvoiceDate", "birdstrikes": "Flight Date", "flights": "date"}
        times = [datetime.fromisoformat(row[field.get(name, "time")]) for row in rows_of(name)]
        daily = len(alerts) / (max(times) - min(times)).days
        counts = (kinds[kind] for kind in ("surprising", "emerging", "under_occurring", "ended"))
        yield name, *counts, f"{daily:.3f}", max(Counter(days).values(), default=0)


def shuffled(folder):
    """Each column is shuffled by itself, and the times stay where they were."""
    for name, fields in ("dogs", "name,breed"), ("birdstrikes", STRIKES):
        rows = rows_of(name)
        for seed, field in enumerate(fields.split(",")):
            values = random.Random(seed).sample([row[field] for row in rows], len(rows))
            for row, value in zip(rows, values, strict=True):
                row[field] = value
        yield name, len(oddpair("run", written(folder / "shuffled.jsonl", rows), *REAL[name]).rows)


def cost(name, one, other):
    """Compare two runs. They take turns, so that both meet the same load."""
    runs = [[oddpair("run", *words) for words in (one, other)] for _ in range(3)]
    for measure in ("wall", "cpu"):
        on, off = (min(getattr(run, measure) for run in own) for own in zip(*runs, strict=True))
        yield name, measure, f"{on:.1f} s", f"{off:.1f} s", f"{on / off:.2f}"


def tripled(log):
    """The log, and then the same in each of the next two years."""
    text, path = log.read_text("utf-8"), log.with_name("tripled.jsonl")
    path.write_text("".join(text.replace('"2020-', f'"{year}-') for year in (2020, 2021, 2022)))
    return path


def costs(log):
    once, retail = [log, *LOG], [data("retail") / "retail.csv.gz", *REAL["retail"]]
    yield from cost("The log, against --alerts none", once, [*once, "--alerts=none"])
    yield from cost("Retail, against --alerts none", retail, [*retail, "--alerts=none"])
    yield from cost("Three times the log, against once", [tripled(log), *LOG], once)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(20, 25))
    with TemporaryDirectory() as name:
        folder = Path(name)
        headings = "Seed", "Found", "Decoys", "Median wait (min)", "Most for one", "Others a day"
        table([*headings, "Ended"], planted(folder, parser.parse_args().seeds))
        table(["Every default", "Time", "Took", "Against", "Ratio"], costs(folder / "log.jsonl"))
        table(["Regions", "Fail elsewhere", "Median rows", "Most rows", "False alerts"], outages())
        print(f"ORD made an hour late from 1 March: {late_departures(folder)}\n")
        kinds = "Surprising", "Emerging", "Under-occurring", "Ended"
        table(["Table", *kinds, "A day", "Most in a day"], real())
        table(["Shuffled table", "Alerts"], shuffled(folder))


if __name__ == "__main__":
    main()
