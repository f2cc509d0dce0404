"""The interface of a detector. Each batch of records goes through four of its methods:

1. `find` sees the batch before it is counted.
2. `rescore` sees each tuple's new counts while the batch is counted.
3. `merge` puts the findings of both in order.
4. `alert` decides which findings alert, and renders them.

In a cluster, every shard runs 1 and 2 on the tuples that it owns, and the last stage runs 3 and 4.
That stage sees every record, but has no joint counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from operator import attrgetter
from typing import Any, ClassVar, Generic, NamedTuple, Self, get_args

from oddpair.alerting.finding import AlertMessage, Finding, Found, TupleFinding
from oddpair.counts.batch import Batch
from oddpair.counts.counts import Updates
from oddpair.counts.sieve import Sieve
from oddpair.detectors.context import Context
from oddpair.detectors.rendering import tuple_alert
from oddpair.model.output import CustomAlert, Explanation
from oddpair.model.relations import RELATIONS, Relation, RelationName, Source
from oddpair.runtime.arrays import Ints
from oddpair.settings.queries import ModelOptions
from oddpair.state import keys
from oddpair.state.values import Value
from oddpair.stream.view import View


class Subject(NamedTuple):
    """The tuple that `explain` was asked about."""

    view: View
    relation: Relation
    items: list[int]
    key: Ints
    """Its key in the tables, as an array of one."""
    row: Explanation
    """Its counts and scores."""
    is_watched: bool
    options: ModelOptions
    figures: dict[str, Any]
    """Further fields of the row, which a detector may fill in."""


class Detector(Generic[Found]):
    """One kind of alert. Subclass it, set `kind`, and override `rescore` and `describe`.

    That makes `custom` alerts. A kind with a model of its own overrides `alert`, and may use `find`
    in place of `rescore`. docs/architecture.md lists what else a built-in kind needs.
    Its alerts must depend on the records alone, and not on where batches begin or end.
    """

    kind: ClassVar[str]
    """Its name, in alerts and in the state."""
    relations: tuple[RelationName, ...] = ()
    """The relations that it looks at. By default, all that are counted."""
    finding_type: ClassVar[Any] = TupleFinding
    """The class of its findings, or a union of classes that have msgspec tags."""
    sources: ClassVar[tuple[Source, ...]] = get_args(Source)
    """It looks only at the relations of these sources."""
    state_type: ClassVar[type] = dict
    """The type of `state`: a dataclass, or anything else that msgspec can store."""
    needs_recent_window: ClassVar[bool] = True
    explains_words: ClassVar[bool] = False
    """Whether `explain` may be asked about a single word, as well as about tuples."""
    sharded_notes: ClassVar[tuple[str, ...]] = ()
    """The notes that `find` and `rescore` write, which a cluster splits as it does the counts."""
    context: Context

    def attached(self, context: Context) -> Self:
        """Return a fresh copy that works on one stream. The original is never changed."""
        detector, counted = deepcopy(self), context.stream.counting.relations
        wanted = context.rules.relations.get(self.kind, self.relations or counted)
        detector.context = context
        own = (name for name in counted if RELATIONS[name].source in self.sources)
        detector.relations = tuple(name for name in own if name in wanted)
        return detector

    @property
    def state(self) -> Any:
        """What it remembers between batches. Change it in `alert`; every commit stores it."""
        value: Value[Any] = Value(keys.DETECTORS + self.kind.encode(), self.state_type)
        return self.context.stream.transaction.tracked(value)

    @property
    def rescores(self) -> bool:
        """Whether to tell it of every tuple, which makes counting slower."""
        return type(self).rescore is not Detector.rescore

    def find(self, batch: Batch) -> Iterable[Found]:
        """Look at a batch that is in the recent window, and not yet in the counts."""
        return ()

    def find_beside(self, batch: Batch) -> Iterable[Found]:
        """Like `find`, but another thread may iterate the result while the batch is counted.

        So iterating must read only the recent window's arrays. It pays if that is done in kernels.
        """
        return ()

    def rescore(self, updates: Updates) -> Iterable[Found]:
        """Look at some tuples of one relation, each with its counts as of its own record."""
        return ()

    def sieve(self, relation: Relation, batch: Batch) -> Sieve | None:
        """Say which of a batch's pairs `rescore` needs, if not all. It may be given others too."""
        return None

    def finding(self, updates: Updates, index: int, **features: float) -> TupleFinding:
        """Make a finding of one of the updates, with any figures that its alert should carry."""
        return TupleFinding.of(updates, index, **features)

    def merge(self, findings: list[Found]) -> list[Found]:
        """Put the findings of all shards in the order in which they are decided."""
        return sorted(findings, key=attrgetter("order"))

    def alert(self, batch: Batch, findings: list[Found]) -> Iterable[AlertMessage]:
        """Yield a batch's alerts: by default, each finding that the lists and the budget allow."""
        context = self.context
        for finding in findings:
            assert isinstance(finding, TupleFinding), "Other findings need their own `alert`."
            index = finding.record - batch.first
            interest, time = context.interest(finding.relation.source, batch), batch.times[index]
            levels = interest.tokens[finding.indexes]
            if levels.min() < 0 or interest.is_muted_record[index]:
                continue
            if levels.any() or context.is_within_budget(
                self.kind, finding.strength, int(time), finding
            ):
                own = {"kind": "custom", "detector": self.kind, "features": finding.features}
                yield tuple_alert(CustomAlert, own, context, batch, finding, self.describe)
            else:
                context.suppressed[self.kind] += 1

    def describe(self, finding: Any, name: str) -> str:
        """Return an alert's summary, in one sentence. `name` is the tuple as people write it."""
        return f"“{name}” was found by {self.kind}."

    def explain(self, subject: Subject) -> Iterable[str]:
        """Say why a tuple did or did not alert."""
        return ()

    def forget(self, cutoff: int) -> None:
        """Drop what is remembered of the stream before this time, as --history asks."""

    def go_back(self, time: int) -> None:
        """The stream's time has gone back from wrong dates: give `time` to any later one."""


class ScheduledDetector(Detector[Finding], ABC):
    """A detector whose checks fall due at given record counts, and read the journal."""

    @property
    @abstractmethod
    def checked(self) -> int:
        """The record count of the last check whose alerts have been collected."""

    @property
    @abstractmethod
    def pending(self) -> int:
        """How many checks have alerts still to come. Any thread may ask."""

    @property
    @abstractmethod
    def finished(self) -> int:
        """The record count up to which `collect` would not have to wait."""

    @abstractmethod
    def open(self) -> None:
        """Get ready to run checks."""

    @abstractmethod
    def collect(self, until: int | None) -> list[AlertMessage]:
        """Return the alerts of the due checks. Those after `until` go on in the background."""

    @abstractmethod
    def relay(self) -> None:
        """Run the due checks, and leave their results in `context.relayed` for another process."""

    @abstractmethod
    def close(self) -> None:
        """Stop the checks, and free what they hold in memory."""
