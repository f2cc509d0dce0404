"""The queries, as the methods that the Python API offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from oddpair.output import Explanation, HurdleReport, MissingRow, Row
from oddpair.queries.options import MissingOptions, ModelOptions, TopOptions
from oddpair.queries.top import top
from oddpair.queries.view import View
from oddpair.relations import RelationName
from oddpair.settings.base import validated

# The models import scipy, which takes longer than all of `top`, so they wait until they are used.
if TYPE_CHECKING:
    from oddpair.queries.fitted import Models
    from oddpair.queries.missing import Ranking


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

    def missing(self, item: str | None = None, **options: Any) -> list[MissingRow]:
        """Return the pairs that fall furthest short of a prediction, or those that hold `item`.

        Keywords are the options of `oddpair missing`, as in `model="greedy"` or `limit=100`.
        Raises `TooLittleDataError` until there is enough to fit the model to.
        """
        return self.ranking(validated(MissingOptions, {"item": item, **options})).rows

    def hurdle(self, model: str = "naive", **options: Any) -> list[HurdleReport]:
        """Return how well one of the article's models fits each relation."""
        from oddpair.queries.missing import hurdles

        asked = validated(ModelOptions, {"model": model, **options})
        return hurdles(self.view(ranking=asked.concepts), self.models, asked)

    def explain(self, *items: str, **options: Any) -> list[Explanation]:
        """Return the counts and reasons for two or three items, in each relation that has them.

        Keywords choose the model that predicts a pair of words or of a basket, as in `missing`.
        """
        from oddpair.queries.explain import explain

        asked = validated(ModelOptions, options)
        return explain(self.view(ranking=asked.concepts), items, self.models, asked)

    def ranking(self, options: MissingOptions) -> "Ranking":
        """Like `missing`, with the report of the hurdle model beside the rows."""
        from oddpair.queries.missing import missing

        return missing(self.view(ranking=options.concepts), self.models, options)

    @cached_property
    def models(self) -> "Models":
        from oddpair.queries.fitted import Models

        return Models()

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
