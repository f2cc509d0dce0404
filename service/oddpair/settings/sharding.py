"""The settings for a cluster."""

from oddpair.settings.base import Options, option


class Sharding(Options):
    """Running as one worker of a cluster."""

    shards: int | None = option(None, "N", "split the joint counts into this many shards", ge=1)
