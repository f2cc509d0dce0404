"""The quality of `emerging` alerts: on planted streams, on real events, and on a live game."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.baselines import Baselines
from benchmarks.common import answers, data, oddpair, stream, table

SEEDS = range(5)
APRIL = "2011-04"


def scored(scorer, alerts, truth, folder):
    (folder / "alerts.jsonl").write_text("".join(json.dumps(alert) + "\n" for alert in alerts))
    (folder / "scored.json").write_text(json.dumps(truth))
    return answers(scorer, folder / "alerts.jsonl", folder / "scored.json")[0]


def planted(folder):
    path, truth, lines = folder / "planted.jsonl", folder / "truth.json", []
    for name, stories in (("headlines", 100), ("comments", 40), ("headlines", 0), ("comments", 0)):
        scores = []
        for seed in SEEDS:
            answers("stream", stream(name), path, truth, "--seed", seed, "--stories", stories)
            alerts = oddpair("run", path).rows
            scores.append(scored("alerts", alerts, json.loads(truth.read_text()), folder))
        keys = "f1", "median_delay_windows", "false"
        cells = [", ".join(str(s[key]) for s in scores if s[key] is not None) for key in keys]
        lines.append([name, stories, *cells])
    table(["Made from", "Stories", "F1", "Median delay, windows", "False alerts"], lines)


def events(folder):
    truth, state = json.loads(data("headlines/events.json").read_text()), folder / "state"
    budget = ["--alerts", "emerging", "--alerts-per-day", 10]
    alerts = oddpair("run", stream("headlines"), *budget, "--state", state).rows
    cases = {"oddpair": (alerts, truth)}
    for label, is_late, days in (("January to March", False, 90), ("April to June", True, 91)):
        own = [event for event in truth["events"] if (event["broke"] >= APRIL) == is_late]
        half = [alert for alert in alerts if (alert["time"] >= APRIL) == is_late]
        cases[f"oddpair, {label}"] = half, {"events": own, "days": days}
    baselines = Baselines(state)
    cases |= {
        name: (baselines.alerts(name, 10 * truth["days"]), truth) for name in baselines.scores
    }
    lines = []
    for label, case in cases.items():
        score = scored("events", *case, folder)
        keys = "median_delay_minutes", "most_alerts_for_one_event", "alerts_per_day"
        lines.append([label, f"{score['caught']} of {score['events']}", *map(score.get, keys)])
    table(["Detector", "Caught", "Median delay, min", "Most for one event", "Alerts a day"], lines)
    kinds = Counter(alert["kind"] for alert in oddpair("run", stream("headlines")).rows)
    kinds["all"] = kinds.total()
    daily = [[kind, f"{count / truth['days']:.1f}"] for kind, count in kinds.items()]
    table(["Headlines, with no options", "Alerts a day"], daily)


def game():
    alerts = oddpair("run", stream("comments"), "--window", "2m").rows
    last = [alert for alert in alerts if "2016-06-20T02:29" <= alert["time"] < "2016-06-20T02:42"]
    lines = [[alert["time"][11:19], alert["kind"], ", ".join(alert["items"])] for alert in last]
    print(f"The game has {len(alerts)} alerts, and {len(last)} in its last minutes:\n")
    table(["Time", "Kind", "Items"], lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        events(Path(scratch))
        game()
        planted(Path(scratch))
