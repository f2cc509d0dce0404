"""A vocabulary's joint counts, below the diagonal of a square matrix. They are exact to 2**24."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.encode.bags import joined_starts
from oddpair.runtime.arrays import Ints, Small
from oddpair.runtime.compiled import kernel

Matrix = NDArray[np.float32]


class Held(NamedTuple):
    """Records as ascending positions in a vocabulary. Record `r` has those from `starts[r]` on."""

    starts: Ints
    positions: Small

    def between(self, first: int, end: int) -> "Held":
        return Held(self.starts[first : end + 1], self.positions)


def joined_held(parts: Sequence[Held]) -> Held:
    positions = [part.positions[part.starts[0] : part.starts[-1]] for part in parts]
    return Held(joined_starts([part.starts for part in parts]), np.concatenate(positions))


class Positions:
    """Finds the positions of many items at once."""

    def __init__(self, vocabulary: ModelVocabulary) -> None:
        # Pages of zeros take no memory. The spare last slot is where greater ids are clipped to.
        self._table = np.zeros(int(vocabulary.ids.max()) + 2, np.int32)
        self._table[vocabulary.ids] = np.arange(len(vocabulary.ids)) + 1

    def of(self, items: Ints | Small) -> Small:
        """Return -1 for an item outside the vocabulary."""
        return self._table.take(items, mode="clip") - np.int32(1)

    def held(self, starts: Ints, items: Ints | Small) -> Held:
        """Keep the vocabulary's part of records of distinct items."""
        return Held(*_inside(starts, self.of(items)))


@kernel(refcounts=True)
def _inside(starts: Ints, positions: Small) -> tuple[Ints, Small]:
    """Drop the negative positions, and sort each record's in place. They must be distinct."""
    kept, own = np.zeros(len(starts), np.int64), np.empty(len(positions) + 1, np.int32)
    for record in range(len(starts) - 1):
        size = 0
        for member in range(starts[record], starts[record + 1]):
            own[size] = positions[member]
            size += positions[member] >= 0
        for position in own[:size]:
            # Counting the lesser ones needs no branch, and so is quicker than a sort.
            lesser = np.int32(0)
            for other in range(size):
                lesser = np.int32(lesser + (own[np.uint64(other)] < position))
            positions[kept[record] + lesser] = position
        kept[record + 1] = kept[record] + size
    return kept, positions[: kept[-1]]


def empty_triangle(vocabulary: ModelVocabulary) -> Matrix:
    return np.zeros((len(vocabulary.ids),) * 2, np.float32)


def joint_triangle(
    vocabulary: ModelVocabulary, chunks: Iterable[tuple[Ints, Ints, Ints]]
) -> Matrix:
    """Take counts as (ids, ids, counts), with each pair once and in any order."""
    matrix, positions = empty_triangle(vocabulary), Positions(vocabulary)
    for first, second, joint in chunks:
        a, b = positions.of(first), positions.of(second)
        rarer, commoner = np.maximum(a, b), np.minimum(a, b)
        inside = commoner >= 0
        matrix[rarer[inside], commoner[inside]] = joint[inside]
    return matrix


@kernel(refcounts=True)
def add_pairs(matrix: Matrix, held: Held) -> None:
    starts, positions = held
    for record in range(len(starts) - 1):
        for index in range(starts[record], starts[record + 1]):
            row = matrix[positions[index]]
            for earlier in range(starts[record], index):
                # Unsigned indexes skip the checks of their sign.
                row[np.uint32(positions[np.uint64(earlier)])] += np.float32(1)


@kernel(refcounts=True)
def cells_of(matrix: Matrix, least: int) -> Ints:
    """Return the flat indexes of the pairs that have met so often."""
    size = len(matrix)
    return np.array([a * size + b for a in range(size) for b in range(a) if matrix[a, b] >= least])
