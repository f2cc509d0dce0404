"""What the benchmarks share: the data, and running whole processes."""

import json
import os
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path
from typing import NamedTuple

ODDPAIR = [sys.executable, "-m", "oddpair"]


def data(name):
    if not os.environ.get("ODDPAIR_DATA"):
        print("Skipped: ODDPAIR_DATA does not name the folder of real data.")
        raise SystemExit(0)
    return Path(os.environ["ODDPAIR_DATA"], name)


def stream(name):
    return data(name) / f"{name}.jsonl.gz"


class Finished(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float
    rows: list


def finished(*words, is_json=True):
    """Run a process to its end. Its output is JSON Lines."""
    started, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(list(map(str, words)), stdout=pipe, stderr=pipe) as process:
        output, errors = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status:
        raise SystemExit(errors.decode())
    rows = list(map(json.loads, output.splitlines())) if is_json else []
    return Finished(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, rows)


def oddpair(*words, is_json=True):
    return finished(*ODDPAIR, *words, is_json=is_json)


def answers(*words):
    """Run the tool, beside the data, that makes and scores inputs with known answers."""
    return finished(sys.executable, data("..") / "tools" / "answers.py", *words).rows


def table(headings, lines):
    for cells in chain([headings, ["---"] * len(headings)], lines):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
