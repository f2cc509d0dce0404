"""Counting word pairs durably and then ranking them, against scikit-learn in memory."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import Finished, finished, oddpair, stream, table
from oddpair.items.stop_words import stop_words
from oddpair.settings import Settings

ROUNDS = 5
PEER = [sys.executable, "-m", "benchmarks.peer_sklearn"]
# In a process of its own: a child's peak memory starts from its parent's.
COUNT_PAIRS = """
import sys, oddpair
joint = oddpair.Snapshot(sys.argv[1]).view(ranking=True).counts.joints["words"]
print(sum(run.size for run in joint.scan(1)))
"""


def ours(path, state):
    shutil.rmtree(state, ignore_errors=True)
    only_counts = ["--relations", "words", "--alerts", "none", "--keep-duplicates"]
    run, top = (
        oddpair("run", path, *only_counts, "--state", state),
        oddpair("top", "--state", state),
    )
    return Finished(
        run.wall + top.wall, run.cpu + top.cpu, max(run.peak_mib, top.peak_mib), top.rows
    )


def check_same_pairs(path, state, stops):
    """Return the number of pairs. With the same word rules, the peer must agree exactly."""
    rows, peer_rows = ours(path, state).rows, finished(*PEER, path, stops, "--same-words").rows
    pairs = finished(sys.executable, "-c", COUNT_PAIRS, state).rows[0]
    assert pairs == peer_rows[0]["pairs"], (pairs, peer_rows[0]["pairs"])
    assert np.allclose([row["score"] for row in rows], [row["score"] for row in peer_rows])
    return pairs


def main():
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        state, stops = Path(folder, "state"), Path(folder, "stop-words.json")
        stops.write_text(json.dumps(stop_words(Settings().language, [])))
        for name in ("reuters", "headlines"):
            path = stream(name)
            pairs = check_same_pairs(path, state, stops)
            rounds = [(ours(path, state), finished(*PEER, path, stops)) for _ in range(ROUNDS)]
            walls = [median(each[side].wall for each in rounds) for side in (0, 1)]
            sides = ("oddpair", pairs), ("scikit-learn", rounds[0][1].rows[0]["pairs"])
            for side, (who, count) in enumerate(sides):
                wall, cpu, peak = (median(each[side][at] for each in rounds) for at in range(3))
                figures = f"{wall:.2f}", f"{cpu:.2f}", f"{peak:.0f}", f"{walls[1] / wall:.2f}"
                lines.append([name, who, f"{count:,}", *figures])
    table(["Input", "Program", "Pairs", "Wall s", "CPU s", "Peak MiB", "Speed"], lines)


if __name__ == "__main__":
    main()
