"""The real data at other sizes. Ten times the size has new words, not plain repeats."""

import csv
import gzip
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import data, finished, stream

_LONG_WORD_END = re.compile(r"(?<=[a-z]{7})\b")


def sized(name, size, folder):
    """Return the path of a compressed file, like the original's."""
    original = _original(name, folder)
    path = folder / f"{size}-{name}-{original.name}"
    if size == 1:
        return original
    if not path.exists():
        # Apart, since a child's peak memory is never reported as less than its parent's.
        with ProcessPoolExecutor(1) as apart:
            write = _write_dogs if name == "dogs" else _write_texts
            apart.submit(_resize, original, path, write, size).result()
    return path


def _original(name, folder):
    if name == "requests":
        log, tool = folder / "requests.jsonl", data("..") / "tools" / "incidents.py"
        if not log.exists():
            finished(sys.executable, tool, "table", log, folder / "truth.json", is_json=False)
        return log
    if name in ("dogs", "retail"):
        return data(name) / f"{name}.csv.gz"
    return data(name) / "headlines.jsonl.gz" if name.startswith("headlines") else stream(name)


def _resize(original, path, write, size):
    with (
        gzip.open(original, "rt", encoding="utf-8", newline="") as source,
        gzip.open(path, "wt", 1, encoding="utf-8", newline="") as target,
    ):
        write(source, target, size)


def _duplicates(rows, size):
    if size < 1:
        return ((0, row) for row in rows[: round(len(rows) * size)])
    return ((copy, row) for copy in range(size) for row in rows)


def _write_texts(source, target, size):
    """Each copy is four years later, which keeps leap days, and respells its long words."""
    for copy, record in _duplicates(list(map(json.loads, source)), size):
        text = _LONG_WORD_END.sub(f"x{copy}", record["text"]) if copy else record["text"]
        time = f"{int(record['time'][:4]) + 4 * copy}{record['time'][4:]}"
        target.write(json.dumps(record | {"time": time, "text": text}, ensure_ascii=False) + "\n")


def _write_dogs(source, target, size):
    """Each copy has new spellings for its long names."""
    heading, *rows = csv.reader(source)
    writer, at = csv.writer(target), heading.index("name")
    writer.writerow(heading)
    for copy, row in _duplicates(rows, size):
        name = f"{row[at]} {copy}" if copy and len(row[at]) > 7 else row[at]
        writer.writerow([*row[:at], name, *row[at + 1 :]])
