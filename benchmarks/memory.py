"""Peak memory against `--memory`, on real streams and on one whose vocabulary keeps growing."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.common import ODDPAIR, stream, table
from tests.support.plain import read_records

CASES = (
    (512, "--alerts none --keep-duplicates"),
    (640, "--alerts surprising,emerging"),
    (960, ""),
)
"""The least memory, in MiB, that each choice of alerts is allowed."""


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
    size = sum(file.stat().st_size for file in state.rglob("*"))
    return flags, limit, peak >> 20, size >> 20, f"{time.perf_counter() - started:.0f}"


def grown(path, times):
    """Write Reuters several times over, each time with new spellings for its long words."""
    records = read_records(stream("reuters"))
    with path.open("w") as file:
        for copy in range(times):
            for record in records:
                text = re.sub(r"(?<=[a-z]{6})\b", f"x{copy}", record["text"])
                stamp = f"{1990 + copy}{record['time'][4:]}"
                file.write(json.dumps({"time": stamp, "text": text}) + "\n")
    return path


def main():
    with tempfile.TemporaryDirectory() as folder:
        inputs = {name: stream(name) for name in ("reuters", "headlines")}
        inputs["reuters × 10, new words"] = grown(Path(folder, "grown.jsonl"), 10)
        lines = (
            [name, *measured(path, Path(folder, f"{path.name}-{limit}"), limit, flags)]
            for name, path in inputs.items()
            for limit, flags in CASES
        )
        table(["Input", "Flags", "--memory, MiB", "Peak, MiB", "State, MiB", "Seconds"], lines)


if __name__ == "__main__":
    main()
