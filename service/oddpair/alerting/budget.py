"""A daily budget for alerts that each stand alone. Stories have their own, in `stories`."""

from statistics import quantiles
from typing import Any

import msgspec

from oddpair.encode.times import NO_TIME
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Value

_REMEMBERED = 1000
_USUAL, _FEWEST_USUAL, _HUGE = 50, 5, 3
_STEPS = 200
_LENIENCE = 1.25
"""A little more than the budget's share may apply, so that credit is seldom left unspent."""


class Budget(msgspec.Struct, dict=True):
    """A token bucket: time earns credit, and only the strongest share of alerts may spend it.

    That share follows from the rate at which alerts have come. The credit holds the line when
    their strengths drift, as they do while a stream is young.
    """

    strengths: list[float] = []
    times: list[float] = []
    """When each came, in days that leave out the stream's gaps."""
    last: int = NO_TIME
    credit: float = 0.0
    unweighed: list[float] = []
    """The latest strengths, before any marks."""

    def is_huge(self, strength: float) -> bool:
        """Take note of a strength, and return whether it is far above the usual ones."""
        usual, self.unweighed = self.unweighed, [*self.unweighed[1 - _USUAL :], strength]
        return len(usual) >= _FEWEST_USUAL and strength >= _HUGE * quantiles(usual, n=10)[-1]

    def allows(self, strength: float, time: int, per_day: float | None) -> bool:
        if not per_day or time == NO_TIME:
            return True
        # The first day's budget is there from the start.
        days = min((time - self.last) / DAY, max(1, 1 / per_day))
        self.credit = min(self.credit + days * per_day, max(1, 2 * per_day))
        now = (self.times[-1] if self.times else 0.0) + days
        due = per_day * max(1.0, now - (self.times or [now])[0])
        share = _LENIENCE * due / (len(self.times) + 1)
        is_allowed = self.credit >= 1 and (
            share >= 1 or strength >= self._quantile(int(_STEPS * (1 - share)) / _STEPS)
        )
        self.credit -= is_allowed
        self.last = time
        self.strengths = [*self.strengths[1 - _REMEMBERED :], strength]
        self.times = [*self.times[1 - _REMEMBERED :], now]
        if (rolling := getattr(self, "_rolling", None)) is not None:
            rolling.update(strength)
        return is_allowed

    def _quantile(self, share: float) -> float:
        # river's state cannot be stored, so it is rebuilt from the values when the share moves.
        rolling: Any = getattr(self, "_rolling", None)
        if rolling is None or rolling.q != share:
            from river.stats import RollingQuantile  # Slow to import, and only a budget needs it.

            rolling = vars(self)["_rolling"] = RollingQuantile(share, _REMEMBERED)
            for strength in self.strengths:
                rolling.update(strength)
        return float(rolling.get() or 0.0)


BUDGETS = Value(keys.BUDGETS, dict[str, Budget])
"""One for each kind of alert, and one for its scheduled checks."""
