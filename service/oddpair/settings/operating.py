"""The settings for the state."""

from pathlib import Path

from pydantic import ByteSize, field_validator

from oddpair.settings.base import Options, option
from oddpair.settings.units import DAY, Duration, milliseconds_in

LEAST_MEMORY = 512 << 20
RECENT_MEMORY = 128 << 20
"""What the recent window adds to the least. Alerts and the search for duplicates need it."""
DETECTORS_MEMORY = 352 << 20
"""What the detectors and their windows hold, which the counts' caches may not plan with."""
CHECKS_MEMORY = 192 << 20
"""The part of --memory for the window and the matrices of the under-occurring checks."""


class Keeping(Options):
    """Where the counts are kept."""

    state: Path | None = option(None, "DIR", "the folder that holds the counts and the alerts")
    memory: ByteSize = option(ByteSize(1 << 30), "SIZE", "the most memory to use; 1GiB by default")

    @field_validator("memory")
    @classmethod
    def _enough(cls, memory: ByteSize) -> ByteSize:
        if memory < LEAST_MEMORY:
            raise ValueError("the least is 512MiB")
        return memory

    @property
    def folder(self) -> Path:
        """The state folder, for the commands that always have one."""
        return self.state or Path("oddpair-state")


class Forgetting(Options):
    """How long records are kept."""

    history: Duration | None = option(
        None, "DAYS", "forget records older than this, as in 90d; by default none is forgotten"
    )

    @field_validator("history")
    @classmethod
    def _whole_days(cls, history: str | None) -> str | None:
        if history and milliseconds_in(history) % DAY:
            raise ValueError("records are forgotten by whole days, so write it as in 1d or 90d")
        return history

    @property
    def history_days(self) -> int | None:
        return milliseconds_in(self.history) // DAY if self.history else None
