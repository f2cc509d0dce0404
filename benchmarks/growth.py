"""Whether work follows the input alone: the headlines, with every default, at several sizes.

Name the sizes, as in `python -m benchmarks.growth 10 30`. Thirty times takes 4 GB of disk.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import oddpair, table
from benchmarks.inputs import sized
from oddpair.state.rocks import disk_size

_USUAL_ROUNDS = 3


def measured(size, folder):
    """Return the median wall and CPU seconds, and the other figures of the last run."""
    path, state, runs = sized("headlines", size, folder), folder / "state", []
    for _ in range(_USUAL_ROUNDS if size == 1 else 1):
        shutil.rmtree(state, ignore_errors=True)
        runs.append(oddpair("run", path, "--state", state))
    query = oddpair("top", "--with", "japan", "--state", state)
    others = len(runs[-1].rows), runs[-1].peak_mib, disk_size(state) / (1 << 20), query.wall
    return median(run.wall for run in runs), median(run.cpu for run in runs), others


def lines(sizes, folder):
    usual = measured(1, folder)
    for size in (1, *sizes):
        wall, cpu, (alerts, peak, disk, query) = usual if size == 1 else measured(size, folder)
        times = (f"{value:.1f}" for value in (wall, wall / usual[0], cpu, cpu / usual[1]))
        yield f"× {size}", *times, alerts, f"{peak:.0f}", f"{disk:.0f}", f"{query:.2f}"


if __name__ == "__main__":
    times = ["Wall s", "Over the usual", "CPU s", "Over the usual"]
    headings = ["Size", *times, "Alerts", "Peak MiB", "State, MiB", "`top --with japan`, s"]
    with tempfile.TemporaryDirectory() as scratch:
        table(headings, lines(list(map(int, sys.argv[1:])) or [10], Path(scratch)))
