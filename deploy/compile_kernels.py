"""Compile every kernel into numba's cache, by putting a generated stream through oddpair.

It fails if a kernel was not reached, since that one would be compiled while serving.
"""

import json
import random
import re
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

import oddpair
from oddpair import Oddpair, Snapshot
from oddpair.cli.main import main
from oddpair.counts.blocks import Blocks, Run
from oddpair.counts.table import Table
from oddpair.model.relations import RELATIONS
from oddpair.sources.generated import comments
from oddpair.sources.kafka.batches import messages_in
from oddpair.sources.kafka.merge import merge_order
from oddpair.state.scratch import ScratchStore
from oddpair.transport.kafka.private import RecordBatch

SETTINGS = {"text": "text", "columns": "a,b,c", "basket": "tags", "relations": ",".join(RELATIONS)}
SETTINGS |= {"state": "state", "history": "1d", "threshold": "words=40"}


def records():
    """The demo's comments, with columns and tags, a flood on one subject, and many new words."""
    for number, comment in enumerate(islice(comments(hours=72), 0, None, 3)):
        words = comment["text"].split()
        comment |= dict(zip("abc", words[1:], strict=False)) | {"tags": words[:5]}
        yield comment
        for echo in range(300 if number == 2000 else 0):
            noise = " ".join(f"new{echo}x{index}" for index in range(200))
            yield comment | {"author": f"fan{echo}", "text": f"walrus {noise} parade"}


def channels():
    """A month of two desks. Late in it, a phrase is coined, and a word floods the other desk."""
    rng = random.Random(0)
    for number in range(12_000):
        words, desk = [f"w{rng.randrange(3000)}" for _ in range(6)], "ab"[number % 2]
        is_flood = 11_000 < number < 11_080
        words += ["goal"] * (is_flood if desk == "b" else number % 6 == 0)
        words += ["walrus", "tax"] * (number > 9000 and number % 100 == 0)
        text = " ".join(map(str.title, words) if is_flood else words)
        yield {"time": 1_700_000_000 + 200 * number, "text": text, "desk": desk}


def query():
    with Snapshot("state") as snapshot:
        snapshot.top(since="2h")
        for model in ("default", "naive", "greedy"):
            snapshot.missing(model=model, of="words")
            snapshot.missing("mayor", model=model, of="words")
            snapshot.explain("mayor", "audit", model=model)


def search_packed_blocks():
    """Only a table that is too large for its cache is searched so."""
    table, keys = Table(Blocks(ScratchStore(), 0, cache_bytes=0), [], most_pending=0), np.arange(3)
    table.add(Run(keys, keys + 1))
    table.get(keys)
    table.rows(keys)


def read_messages():
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    builder.append(0, 0, None, b"{}", [("name", b"value")])
    messages = messages_in([RecordBatch(DefaultRecordBatch(builder.build()), 0)], "topic", 0)
    messages.header("name")
    merge_order({0: messages.timestamps.copy()}, [])


def exercise():
    """Kernels are compiled for the types that they are given, which differ after a restart."""
    search_packed_blocks()
    read_messages()
    stream = [record | {"id": number} for number, record in enumerate(records())]
    with Oddpair(**SETTINGS) as pairs:
        pairs.feed(stream[:3000])
        query()
    Path("rest.jsonl").write_text("".join(json.dumps(record) + "\n" for record in stream[3000:]))
    if main(["run", "rest.jsonl", *(f"--{name}={value}" for name, value in SETTINGS.items())]):
        sys.exit(1)
    query()
    with Oddpair(by="desk", alerts="surprising,emerging") as pairs:
        pairs.feed(channels())


def unreached_kernels():
    package, kernels = Path(oddpair.__file__).parent, {}
    for path in package.rglob("*.py"):
        for name in re.findall(r"(?m)^@kernel.*\ndef (\w+)", path.read_text("utf-8")):
            module = import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
            kernels[getattr(module, name)] = f"{module.__name__}.{name}"
    # A cached kernel holds those that it calls.
    used = (kernel.with_callees() for kernel in kernels if "_compiled" in vars(kernel))
    return [kernels[kernel] for kernel in set(kernels).difference(*used)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        exercise()
    if unreached := sorted(unreached_kernels()):
        sys.exit(f"These kernels were not reached: {', '.join(unreached)}")
