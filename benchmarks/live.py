"""What a moderator hears: planted incidents, the untouched chats, and streams of any pace.

With a folder as its argument, it also draws each chat's alerts for the reading test into it.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import answers, data, finished, oddpair, stream, table
from benchmarks.emerging import scored
from oddpair.model.wording import title_of

SEEDS = range(5)
CHATS = "chat", "comments"
PACES = {"2,000 a second": 0.25, "5 an hour": 360_000}
"""The seconds in which 500 records come."""
MOMENTS = {
    "LeBron's block": ("comments", "block", "2016-06-20T02:29", "2016-06-20T02:32"),
    "Kyrie's three": ("comments", "kyrie", "2016-06-20T02:32", "2016-06-20T02:35"),
    "Trump's election": ("chat", "trump", "2016-11-09", "2016-11-10"),
    "The wave of “take my energy”": ("chat", "energy", "2016-11-09T23", "2016-11-10T01"),
    "The youtube-dl takedown": ("titles", "dl", "2020-10-23", "2020-10-27"),
}
DRAWN = 30


def incidents(*words):
    return finished(sys.executable, data("..") / "tools" / "incidents.py", *words).rows


def planted(folder):
    path, truth, found = folder / "planted.jsonl", folder / "truth.json", folder / "alerts.jsonl"
    keys = "found", "decoys_alerted", "median_wait_records", "most_alerts_for_one"
    lines = []
    for name in CHATS:
        scores = []
        for seed in SEEDS:
            incidents("chat", stream(name), path, truth, "--seed", seed)
            found.write_text("".join(json.dumps(row) + "\n" for row in oddpair("run", path).rows))
            scores += incidents("score", found, truth)
        lines.append([name, *(", ".join(f"{score[key]:g}" for score in scores) for key in keys)])
    table(["Planted in", "Found of 35", "Decoys", "Median wait, records", "Most for one"], lines)


def slow_budget():
    alerts = oddpair("run", stream("titles"), "--alerts", "emerging", "--alerts-per-day", 10).rows
    _, *when = MOMENTS["The youtube-dl takedown"]
    line = ["titles", len(alerts), first_alert(alerts, *when)]
    table(["At 10 a day", "Alerts", "First on youtube-dl"], [line])


def untouched(sheets):
    paths = {name: stream(name) for name in (*CHATS, "titles", "tweets")}
    paths["chinese"] = data("chinese/topics.jsonl.gz")
    alerts = {name: oddpair("run", path).rows for name, path in paths.items()}
    kinds = {name: Counter(map(kind_of, rows)) for name, rows in alerts.items()}
    headings = sorted(set().union(*kinds.values()))
    lines = [[name, own.total(), *(own[kind] for kind in headings)] for name, own in kinds.items()]
    table(["Untouched", "Alerts", *headings], lines)
    lines = [[label, first_alert(alerts[name], *when)] for label, (name, *when) in MOMENTS.items()]
    table(["Moment", "First alert"], lines)
    for name in CHATS if sheets else ():
        (sheets / f"{name}.txt").write_text(sheet(alerts[name]))


def kind_of(alert):
    return "emerging word" if alert.get("pattern") == "word" else alert["kind"]


def first_alert(alerts, word, since, until):
    named = (alert for alert in alerts if word in map(str.lower, alert["items"]))
    return next((alert["time"] for alert in named if since <= alert["time"] < until), "none")


def sheet(alerts):
    """Some alerts drawn at random, in their order, as a chat message would show them."""
    drawn = sorted(random.Random(1).sample(range(len(alerts)), min(DRAWN, len(alerts))))
    lines = []
    for number, alert in enumerate((alerts[index] for index in drawn), 1):
        excerpts = [example["excerpt"] for example in alert["examples"]]
        lines.append(f"{number}. {alert['time']}  {alert['kind']}")
        if title := title_of(alert):
            lines.append(f"   {title}")
            del excerpts[0]
        lines += [f"   {alert['summary']}", *(f"   > {excerpt}" for excerpt in excerpts), ""]
    return "\n".join(lines)


def paces(folder):
    path, truth, lines = folder / "planted.jsonl", folder / "truth.json", []
    for label, seconds in PACES.items():
        answers("stream", stream("headlines"), path, truth, "--stories", 30, "--window", seconds)
        alerts = oddpair("run", path).rows
        score = scored("alerts", alerts, json.loads(truth.read_text()), folder)
        lines.append([label, f"{score['found']} of {score['stories']}", score["false"]])
    table(["Headlines at", "Stories found", "False alerts"], lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        planted(Path(scratch))
        untouched(Path(sys.argv[1]) if sys.argv[1:] else None)
        slow_budget()
        paces(Path(scratch))
