"""oddpair against its peers, as whole processes, interleaved.

python -m benchmarks.speed                         everything
python -m benchmarks.speed --targets               only the rows that have a target
python -m benchmarks.speed pairs defaults:chat     some works, or a work on one input
"""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import Finished, finished, oddpair, table
from benchmarks.inputs import sized
from oddpair.encode.stop_words import stop_words

HEADLINES = ("headlines", "headlines2008", "headlines2013")
TEXTS = ("reuters", "headlines", "comments")
ROUNDS = {0.01: 5, 1: 3, 10: 1}
COUNTER_SAMPLE = 0.1
# In a process of its own: a child's peak memory starts from its parent's.
COUNT_PAIRS = """
import sys, oddpair
joint, *_ = oddpair.Snapshot(sys.argv[1]).view(ranking=True).counts.joints.values()
print(sum(run.size for run in joint.scan(1)))
"""


class Work(NamedTuple):
    flags: str
    peers: tuple
    """Modules of `benchmarks.peers`, or other flags for oddpair itself, which begin with `run`."""
    targets: tuple
    """The inputs and sizes that `least_speed` is the target for."""
    least_speed: float | None
    others: tuple = ()
    is_ranked: bool = False


def at(sizes, *names):
    return tuple((name, size) for name in names for size in sizes)


ONLY_COUNTS = "--alerts none --keep-duplicates"
REQUESTS = "--columns region,city,device,version,payment,status --numbers millis"
ORDERS = "--group-by InvoiceNo --basket Description --time InvoiceDate --author CustomerID"
WORKS = {
    "pairs": Work(
        f"--relations words {ONLY_COUNTS}",
        ("sklearn_pairs", "duckdb_pairs"),
        at([1], "reuters", *HEADLINES, "comments"),
        2,
        at([0.01, 10], *TEXTS),
        is_ranked=True,
    ),
    "phrases": Work(
        f"--relations phrases --count occurrences {ONLY_COUNTS}",
        ("gensim_phrases", "nltk_phrases"),
        (),
        None,
        at(ROUNDS, *TEXTS),
        is_ranked=True,
    ),
    "columns": Work(
        "--columns name,breed --alerts none",
        ("pandas_columns",),
        at([10], "dogs"),
        1,
        at([0.01, 1], "dogs"),
        is_ranked=True,
    ),
    "defaults": Work(
        "", ("sklearn_pairs",), at([1], *HEADLINES, "chat"), 1, at([1], "reuters", "comments")
    ),
    "requests": Work(REQUESTS, ("duckdb_columns",), at([1], "requests"), 1 / 4),
    "orders": Work(ORDERS, (f"run {ORDERS} --alerts none",), at([1], "retail"), 1 / 2),
    "history": Work("--history 30d", ("run",), at([1], "headlines"), 1 / 1.3),
    "growth": Work("", ("run at the usual size",), at([10], "headlines"), 1 / 11),
}


class Bench:
    def __init__(self, folder):
        self.folder, self.state, self.stops = folder, folder / "state", folder / "stops.json"
        self.stops.write_text(json.dumps(stop_words(["en"], [])))

    def run(self, flags, path):
        shutil.rmtree(self.state, ignore_errors=True)
        return oddpair("run", path, *flags, "--state", self.state, is_json=False)

    def ours(self, work, path):
        run = self.run(work.flags.split(), path)
        if not work.is_ranked:
            return run
        top = oddpair("top", "--state", self.state)
        peak = max(run.peak_mib, top.peak_mib)
        return Finished(run.wall + top.wall, run.cpu + top.cpu, peak, top.rows)

    def peer(self, name, path, *flags):
        return finished(sys.executable, "-m", f"benchmarks.peers.{name}", path, self.stops, *flags)

    def pairs(self):
        return finished(sys.executable, "-c", COUNT_PAIRS, self.state).rows[0]

    def check(self, work, path):
        """With the same word rules, each peer must have the same pairs and the same best scores."""
        work = work._replace(flags=f"{work.flags} --language en")  # No peer guesses a language.
        scores, pairs = [row["score"] for row in self.ours(work, path).rows], self.pairs()
        for name in work.peers:
            rows = self.peer(name, path, "--same-words").rows
            assert rows[0]["pairs"] == pairs, (name, rows[0]["pairs"], pairs)
            assert np.allclose([row["score"] for row in rows], scores), name

    def program(self, peer, name, path):
        if peer == "run at the usual size":
            return partial(self.run, [], sized(name, 1, self.folder))
        if peer.startswith("run"):
            return partial(self.run, peer.split()[1:], path)
        return partial(self.peer, peer, path)

    def line(self, title, name, size, rounds):
        work, path = WORKS[title], sized(name, size, self.folder)
        programs = [self.program(peer, name, path) for peer in work.peers]
        programs.append(partial(self.ours, work, path))
        runs = [[program() for program in programs] for _ in range(rounds or ROUNDS[size])]
        *theirs, ours = np.median([[run[:3] for run in own] for own in runs], axis=0)
        peers = [
            f"{who.replace(ORDERS, '…')}: {cell(own)}"
            for who, own in zip(work.peers, theirs, strict=True)
        ]
        speed = min(wall for wall, _, _ in theirs) / ours[0]
        target = f"{work.least_speed:.3g}" if (name, size) in work.targets else ""
        figures = f"{self.pairs():,}" if work.is_ranked else "", cell(ours), ". ".join(peers)
        return title, f"{name} × {size}", *figures, f"{speed:.3g}", target

    def report(self, rounds):
        self.run([], sized("headlines", 1, self.folder))
        words = "report", "--state", self.state, "-o", self.folder / "report.html"
        runs = [oddpair(*words, is_json=False)[:3] for _ in range(rounds or ROUNDS[1])]
        table(["`report` on the headlines", "Target, s"], [[cell(np.median(runs, axis=0)), 5]])

    def against_counter(self):
        """The peer has the first tenth, where its state is smallest, and is scaled by ten."""
        whole, sample = (sized("reuters", size, self.folder) for size in (1, COUNTER_SAMPLE))
        rounds = [
            (self.ours(WORKS["defaults"], whole).wall, self.peer("counter_pairs", sample).wall)
            for _ in range(ROUNDS[1])
        ]
        ours, theirs = np.median(rounds, axis=0) / (1, COUNTER_SAMPLE)
        line = f"{ours:.2f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"
        table(["Defaults on Reuters, s", "Counter and RocksDB, scaled", "Ratio"], [line])


def cell(figures):
    return "{:.2f}; {:.2f}; {:,.0f}".format(*figures)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows", nargs="*", help=f"{', '.join(WORKS)}, report or counter")
    parser.add_argument("--targets", action="store_true", help="only the rows that have a target")
    parser.add_argument("--rounds", type=int, help=f"by default, for each size: {ROUNDS}")
    options = parser.parse_args()
    rows = options.rows or [*WORKS, "report", *["counter"] * (not options.targets)]
    cases = [
        (title, name, size)
        for title, work in WORKS.items()
        for name, size in (*work.targets, *work.others * (not options.targets))
        if title in rows or f"{title}:{name}" in rows
    ]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for title, name in dict.fromkeys(case[:2] for case in cases):
            if WORKS[title].is_ranked and not options.targets:
                bench.check(WORKS[title], sized(name, 0.05, bench.folder))
        print("A cell has wall seconds; CPU seconds; peak MiB. Speed is their time over ours.")
        headings = ["Work", "Input", "Pairs", "oddpair", "Against", "Speed", "Target"]
        table(headings, (bench.line(*case, options.rounds) for case in cases))
        if "report" in rows:
            bench.report(options.rounds)
        if "counter" in rows:
            bench.against_counter()


if __name__ == "__main__":
    main()
