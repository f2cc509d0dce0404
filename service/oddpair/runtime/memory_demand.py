"""How the page's queries ask `serve` to leave them memory while it reads a backlog."""

import time
from collections.abc import Callable

_LASTS_SECONDS = 30
_LOOK_SECONDS = 0.02


class MemoryDemand:
    """Raised by a query that finds too little memory, and kept up by those that follow it.

    The intake then takes smaller steps. A query that needs more than that asks it to pause.
    Any thread may use it.
    """

    def __init__(self) -> None:
        self.can_be_met = False
        """Whether the intake is reading a backlog, and so has memory that it could give up."""
        self.can_pause = False
        """Whether an intake is running that looks at `wants_pause`."""
        self.wants_pause = False
        self.is_paused = False
        self.beside = 0
        """The bytes that a cluster's stages may take in this process, beside --memory."""
        self._until = 0.0

    @property
    def is_raised(self) -> bool:
        return self.can_be_met and time.monotonic() < self._until

    def renew(self, *, is_short: bool) -> None:
        if is_short or self.is_raised:
            self._until = time.monotonic() + _LASTS_SECONDS

    def pause(self, beat: Callable[[], None], is_stopping: Callable[[], bool]) -> None:
        """For the intake, once it has freed what it can: block while a pause is wanted."""
        self.is_paused = True
        while self.wants_pause and not is_stopping():
            beat()
            time.sleep(_LOOK_SECONDS)
        self.is_paused = False
