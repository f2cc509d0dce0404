"""Peak memory against `--memory`, and the disk under `--history`."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from benchmarks.common import ODDPAIR, oddpair, stream, table
from benchmarks.inputs import sized
from tests.support.plain import read_records

CASES = (
    (512, "--alerts none --keep-duplicates", 30),
    (640, "--alerts surprising,emerging", 40),
    (832, "", 50),
)
"""The least memory, in MiB, that each choice of alerts is allowed, and how many copies of Reuters,
each with new words, make a state five times as large."""


def mebibytes(state):
    return sum(file.stat().st_size for file in state.rglob("*")) >> 20


def resident(pid):
    """Return the bytes of a process and its children. Linux only."""
    with suppress(OSError):
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        return own + sum(map(resident, " ".join(lists).split()))
    return 0


def measured(path, state, limit, flags):
    command = [*ODDPAIR, "run", path, "--state", state, "--memory", f"{limit}MiB", *flags.split()]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.005)
    assert process.returncode == 0
    size, seconds = mebibytes(state), time.perf_counter() - started
    shutil.rmtree(state)
    return flags, limit, peak >> 20, size, f"{seconds:.0f}"


def crowd(path):
    """Write 100,000 pairs of values that always go together. They cross in the same few batches."""
    rows = (f"a{number},b{number}\n" for _ in range(8) for number in range(100_000))
    path.write_text("a,b\n" + "".join(rows))
    return path


def peaks(folder):
    for limit, flags, times in CASES:
        inputs = {name: stream(name) for name in ("reuters", "headlines")}
        inputs[f"reuters × {times}"] = sized("reuters", times, folder)
        for name, path in inputs.items():
            yield name, *measured(path, folder / "state", limit, flags)
    flags = "--columns a,b"
    yield "100,000 alerts", *measured(crowd(folder / "crowd.csv"), folder / "state", 640, flags)


def months(folder):
    records = read_records(stream("headlines"))
    for month, own in groupby(records, lambda record: record["time"][:7]):
        path, sizes = folder / f"{month}.jsonl", []
        path.write_text("".join(json.dumps(record) + "\n" for record in own))
        for name, flags in (("all", []), ("month", ["--history", "30d"])):
            oddpair("run", path, "--state", folder / name, *flags)
            sizes.append(mebibytes(folder / name))
        yield month, *sizes


def main():
    with tempfile.TemporaryDirectory() as folder:
        table(["After", "State, MiB", "With --history 30d"], months(Path(folder)))
        headings = ["Input", "Flags", "--memory, MiB", "Peak, MiB", "State, MiB", "Seconds"]
        table(headings, peaks(Path(folder)))


if __name__ == "__main__":
    main()
