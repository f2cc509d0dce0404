"""What queries can be asked. It is apart from them so that `--help` imports no numpy."""

from oddpair.relations import RelationName
from oddpair.settings.base import Options, option


class TopOptions(Options):
    """Which tuples, and how they are scored."""

    of: RelationName | None = option(None, "RELATION", "one relation; all by default")
    item: str | None = option(None, "ITEM", "only tuples with this item, such as breed=Pug")
    alpha: float = option(1, "A", "how strongly low counts are smoothed", ge=0, le=1e12)
    toward: float = option(1, "X", "the score that they are smoothed toward", ge=0, le=1e12)
    min_count: int = option(3, "N", "the least joint count; under 3, every tuple is read", ge=1)
    limit: int = option(20, "N", "how many rows", ge=1)
