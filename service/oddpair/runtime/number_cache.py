"""A cache for what is worked out from an item's number, such as its stem."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from oddpair.runtime.arrays import Ints, Small, rank

_SLOTS = 1 << 19


class NumberCache:
    """Remembers a function of non-negative numbers. A later number may take an earlier one's slot.

    The function is given distinct, ascending numbers, and returns a 32-bit value for each.
    """

    def __init__(self, function: Callable[[Ints], Small]) -> None:
        self._function = function
        self._numbers, self._values = np.zeros((2, _SLOTS), np.int32)
        self._numbers[0] = -1  # Only in this slot could 0 be taken for a number.

    def __call__(self, numbers: NDArray[np.integer]) -> Small:
        slots = numbers & _SLOTS - 1
        values = self._values.take(slots)
        if len(missed := np.flatnonzero(self._numbers.take(slots) != numbers)):
            distinct, labels = rank(numbers[missed])
            found, slots = self._function(distinct), distinct & _SLOTS - 1
            values[missed], self._numbers[slots], self._values[slots] = (
                found[labels],
                distinct,
                found,
            )
        return values
