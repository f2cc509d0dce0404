"""What a checkpoint finds."""

from typing import Literal

import msgspec

from oddpair.model.relations import RelationName

Pattern = Literal["gap", "quiet"]

CHANCE: dict[Pattern, float] = {"gap": 1e-9, "quiet": 1e-6}
"""The greatest tail probability. Millions of pairs may be gaps, but far fewer are established."""
WATCHED_CHANCE: dict[Pattern, float] = {"gap": 1e-5, "quiet": 1e-4}


class Shortfall(msgspec.Struct):
    """A pair that met too seldom in the last `records` records before a checkpoint."""

    pattern: Pattern
    relation: RelationName
    items: tuple[int, int]
    observed: int
    predicted: float
    marginals: tuple[int, int]
    records: int
    began: int
    """The stream's time at the first of those records."""
    p_value: float
    links: list[int]
    examples: list[tuple[int, int]]
    """For each record to show: where its entry starts in the checks' journal, and its number."""
    before: int | None = None
    """How often a quiet pair had met until then."""
    paces: list[float] = []
    """How common each item of a quiet pair is now, as a share of what it was."""


class Report(msgspec.Struct):
    """The result of one checkpoint: the pairs that met too seldom before it."""

    records: int
    time: int
    was_refit: bool
    shortfalls: list[Shortfall]
    spellings: dict[RelationName, dict[int, int]]
    """How each item of the shortfalls was most often written, as of the checkpoint."""
