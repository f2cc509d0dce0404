"""A daily budget for alerts that each stand alone. Stories have their own, in `stories`."""

from typing import Any

import msgspec

from oddpair.items.times import NO_TIME

_DAY = 86_400_000
_REMEMBERED = 1000
_STEPS = 200


class Budget(msgspec.Struct, dict=True):
    """Lets through the strongest share of alerts: the budget over the rate at which they came."""

    strengths: list[float] = []
    times: list[float] = []
    """When each came, in days that leave out the stream's gaps."""
    last: int = NO_TIME

    def allows(self, strength: float, time: int, per_day: float | None) -> bool:
        if not per_day or time == NO_TIME:
            return True
        now = self.times[-1] + min(time - self.last, _DAY) / _DAY if self.times else 0.0
        # The first day's budget is there from the start.
        due = per_day * max(1.0, now - (self.times or [now])[0])
        share = due / (len(self.times) + 1)
        is_allowed = share >= 1 or strength > self._quantile(round(_STEPS * (1 - share)) / _STEPS)
        self.last = time
        self.strengths = [*self.strengths[1 - _REMEMBERED :], strength]
        self.times = [*self.times[1 - _REMEMBERED :], now]
        if rolling := getattr(self, "_rolling", None):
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
