"""The queries, as the methods that the Python API offers."""

from abc import ABC, abstractmethod
from typing import Self

from oddpair.output import Explanation, Row
from oddpair.queries.explain import explain
from oddpair.queries.options import TopOptions
from oddpair.queries.top import top
from oddpair.queries.view import View
from oddpair.relations import RelationName
from oddpair.settings.base import validated


class Queries(ABC):
    def top(
        self,
        item: str | None = None,
        *,
        of: RelationName | None = None,
        alpha: float = 1,
        toward: float = 1,
        min_count: int = 3,
        limit: int = 20,
    ) -> list[Row]:
        """Return the highest-scoring tuples, or those that hold `item`, such as "breed=Pug"."""
        asked = {"alpha": alpha, "toward": toward, "min_count": min_count, "limit": limit}
        options = validated(TopOptions, {"item": item, "of": of, **asked})
        return top(self.view(ranking=True), options)

    def explain(self, *items: str) -> list[Explanation]:
        """Return the counts and reasons for two or three items, in each relation that has them."""
        return explain(self.view(ranking=False), items)

    @abstractmethod
    def close(self) -> None:
        """Release the state."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def view(self, *, ranking: bool) -> View:
        """Return the counts. For a `ranking`, their index must cover every record."""
