"""The settings for a cluster."""

from typing import Self

from pydantic import field_validator, model_validator

from oddpair.settings.base import Options, option
from oddpair.settings.units import Duration, milliseconds_in

_USUAL_TIMEOUT = "45s"


class Sharding(Options):
    """Running as one worker of a cluster."""

    shards: int | None = option(
        None, "N", "split the joint counts into this many shards", ge=1, le=256
    )
    worker_timeout: Duration = option(
        _USUAL_TIMEOUT, "DURATION", "how long a worker may be silent before others take its stages"
    )

    @field_validator("worker_timeout")
    @classmethod
    def _as_brokers_allow(cls, timeout: str) -> str:
        if not 6000 <= milliseconds_in(timeout) <= 900_000:
            raise ValueError("brokers allow from 6s to 15m")
        return timeout

    @model_validator(mode="after")
    def _timeout_is_a_clusters(self) -> Self:
        if self.worker_timeout != _USUAL_TIMEOUT and not self.shards:
            raise ValueError("--worker-timeout needs --shards")
        return self
