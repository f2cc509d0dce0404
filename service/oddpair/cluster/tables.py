"""The tables that a cluster splits among its shards, and moving their entries between states."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from oddpair.counts.blocks import Run
from oddpair.counts.counts import Counts
from oddpair.counts.merging import merged
from oddpair.counts.table import Table
from oddpair.detectors.registry import BUILT_IN
from oddpair.model.relations import RelationName


def split_tables(counts: Counts, relation: RelationName) -> list[Table]:
    """A joint table's reverse index follows it by itself."""
    names = [name for detector in BUILT_IN for name in detector.sharded_notes]
    notes = [counts.notes(relation, name) for name in names]
    return [counts.table(relation, "counts"), *notes]


def alike(*states: Counts) -> Iterator[tuple[RelationName, tuple[Table, ...]]]:
    """Yield each split table, as each of the states has it."""
    for relation in states[0].joints:
        for tables in zip(*(split_tables(counts, relation) for counts in states), strict=True):
            yield relation, tables


def in_order(tables: Iterable[Table]) -> Iterator[Run]:
    """Yield the sum of some tables in one pass, so that no block is written twice."""
    scans = [(run for run in table.scan() if run.size) for table in tables]
    heads = {scan: run for scan in scans if (run := next(scan, None))}
    while heads:
        last, parts = min(int(run.keys[-1]) for run in heads.values()), []
        for scan, run in list(heads.items()):
            end = int(np.searchsorted(run.keys, last, "right"))
            parts.append(run.part(slice(end)))
            rest = run.part(slice(end, None)) if end < run.size else next(scan, None)
            if rest is None:
                del heads[scan]
            else:
                heads[scan] = rest
        yield reduce(merged, parts)
