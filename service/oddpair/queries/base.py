"""The queries, as the methods that the Python API offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Self

from oddpair.alerting.log import AlertLog
from oddpair.model.digest import Digest
from oddpair.model.output import (
    Alert,
    Explanation,
    HurdleReport,
    ListedEntry,
    MissingRow,
    Period,
    RisingRow,
    Row,
    StoredRecord,
    SurprisingAlert,
    read_alert,
)
from oddpair.model.relations import RelationName
from oddpair.model.results import Results
from oddpair.queries.alerts import search_alerts
from oddpair.queries.period import Span, kept_span, view_during, whole_span
from oddpair.queries.top import left_out, top
from oddpair.settings.base import validated
from oddpair.settings.queries import (
    AlertOptions,
    DigestOptions,
    MissingOptions,
    ModelOptions,
    RecordOptions,
    TopOptions,
)
from oddpair.stream.view import View

# The models import scipy, which takes longer than all of `top`, so they wait until they are used.
if TYPE_CHECKING:
    from oddpair.detectors.registry import Detectors
    from oddpair.detectors.under_occurring.ranking import Ranking

When = str | date | timedelta | None
Where = str | Sequence[str] | Mapping[str, Any]
PERIOD_SHARE = 8
"""Counting a period takes one part in so many of --memory."""


class Queries(ABC):
    """The questions that can be asked of a stream's counts."""

    _detectors: "Detectors" = ()
    """The user's own, which `explain` asks too."""

    def top(
        self,
        item: str | None = None,
        *,
        of: RelationName | None = None,
        between: str | Sequence[str] = (),
        where: Where = (),
        since: When = None,
        until: When = None,
        rising: bool = False,
        alpha: float = 1,
        toward: float = 1,
        min_count: int = 3,
        limit: int = 20,
    ) -> Results[Row]:
        """Return the highest-scoring tuples, or those that hold `item`, such as "breed=Pug".

        With `since` or `until`, every count is that of the period alone: see `period`.
        With `where`, such as "channel=zig", it is that of the records with this value.
        `rising` ranks by the evidence that a tuple is commoner in the period than outside it.
        Columns of which one determines the other are ranked only if `between` names them.
        """
        tuples = {"item": item, "of": of, "between": between, "min_count": min_count}
        records = {"where": where, "since": since, "until": until}
        order = {"rising": rising, "alpha": alpha, "toward": toward, "limit": limit}
        options = validated(TopOptions, {**tuples, **records, **order})
        return Results(top(self.view_for(options), options), RisingRow if rising else Row)

    def period(self, since: When = None, until: When = None, where: Where = ()) -> Period:
        """Return the part of the stream from `since` up to, but not including, `until`.

        Each is a time, or a duration such as "24h" that counts back from the stream's time.
        """
        asked = validated(TopOptions, {"since": since, "until": until, "where": where})
        view = self.view(ranking=False)
        if not asked.since and not asked.until:
            counted = self.view_for(asked) if where else view
            return whole_span(view).described(counted.counts.records)
        span = kept_span(view, asked.since, asked.until)
        return span.described(self.view_for(asked).counts.records)

    def left_out(self, options: TopOptions) -> list[tuple[str, str]]:
        """Return the pairs of columns that `top` leaves out, since one determines the other."""
        view = self.view(ranking=False)
        names = view.counting.columns
        return [(names[one], names[other]) for one, other in left_out(view, options)]

    def missing(self, item: str | None = None, **options: Any) -> Results[MissingRow]:
        """Return the pairs that fall furthest short of a prediction, or those that hold `item`.

        Keywords are the options of `oddpair missing`, as in `model="greedy"` or `limit=100`.
        Raises `TooLittleDataError` until there is enough to fit the model to.
        """
        asked = validated(MissingOptions, {"item": item, **options})
        return Results(self.ranking(asked).rows, MissingRow)

    def digest(self, since: When = "24h", until: When = None, *, limit: int = 20) -> Digest:
        """Return the stories that alerted in a period, by how large they had grown at its end."""
        from oddpair.queries.digest import digest

        asked = validated(DigestOptions, {"since": since, "until": until, "limit": limit})
        view = self.view(ranking=False)
        return digest(view, kept_span(view, asked.since, asked.until), asked.limit)

    def hurdle(self, model: str = "naive", **options: Any) -> Results[HurdleReport]:
        """Return how well one of the article's models fits each relation."""
        from oddpair.detectors.under_occurring.ranking import hurdles

        asked = validated(ModelOptions, {"model": model, **options})
        return Results(hurdles(self.view(ranking=asked.concepts), asked), HurdleReport)

    def explain(self, *items: str, **options: Any) -> Results[Explanation]:
        """Return the counts and reasons for two or three items, in each relation that has them.

        Keywords choose the model that predicts a pair of words or of a basket, as in `missing`.
        """
        from oddpair.queries.explain import explain

        asked = validated(ModelOptions, options)
        view = self.view(ranking=asked.concepts)
        return Results(explain(view, items, asked, self._detectors), Explanation)

    def records_of(self, *items: str, **options: Any) -> Results[StoredRecord]:
        """Return the latest records that hold all these items, or those behind `alert=ID`.

        Keywords are the options of `oddpair records`, as in `since="24h"` or `limit=100`.
        For the next page, pass the last record's `number` as `before`. The records of a campaign
        or of an author include the copies that were left out of the counts.
        """
        from oddpair.queries.records import records_page

        asked = validated(RecordOptions, {"items": items, **options})
        return Results(records_page(self.view(ranking=False), asked).rows, StoredRecord)

    def alerts(self, text: str = "", **options: Any) -> Results[Alert]:
        """Return the stored alerts that have all the words of `text`, newest first.

        Keywords are the options of `oddpair alerts`, as in `kind="emerging"` or `since="7d"`.
        """
        asked = validated(AlertOptions, {"text": text, **options})
        stream = self.view(ranking=False).stream
        found = search_alerts(AlertLog(stream.transaction), stream.watermark, asked)
        return Results((read_alert(row.stored) for row in found.rows), SurprisingAlert)

    def lists(self) -> Results[ListedEntry]:
        """Return the entries of the mute and watch lists."""
        from oddpair.alerting.list_edits import listed_entries

        return Results(listed_entries(self.view(ranking=False).stream.transaction), ListedEntry)

    def ranking(self, options: MissingOptions) -> "Ranking":
        """Like `missing`, with the report of the hurdle model beside the rows."""
        from oddpair.detectors.under_occurring.ranking import missing

        return missing(self.view(ranking=options.concepts), options)

    def view_for(self, options: TopOptions) -> View:
        """Return the counts of the period and the records that `options` asks for."""
        view, span, where = self.view(ranking=False), None, options.where
        if options.since or options.until:
            span = kept_span(view, options.since, options.until)
            span = None if span == whole_span(view) else span
        if span is None and not where:
            return self.view(ranking=True)
        memory = view.memory_limit // PERIOD_SHARE

        def counted(span: Span | None) -> View:
            # Asking again, with another item or alpha, then counts nothing.
            slot = "period" if span else "where"
            return view.cached(slot, (span, where), lambda: view_during(view, span, memory, where))

        during = counted(span)
        if where and options.rising:
            during.all_time = counted(None).counts
        return during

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
