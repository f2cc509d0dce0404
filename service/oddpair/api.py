"""The Python API: the service's pipeline, fed by hand."""

import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from oddpair.alerting.finding import AlertMessage
from oddpair.alerting.list_edits import ListEdit, edit_list
from oddpair.alerting.marks.log import MarkCommand
from oddpair.detectors.registry import Detectors
from oddpair.encode.field_check import FieldCheck, field_names
from oddpair.encode.frames import InputRows, rows_of
from oddpair.encode.groups import Grouper
from oddpair.erasing.eraser import accept, erase_pending
from oddpair.model.errors import SettingsError, StateError
from oddpair.model.output import Alert, ErasureReport, SurprisingAlert, read_alert
from oddpair.model.results import Results
from oddpair.pipeline import Pipeline
from oddpair.queries.base import Queries
from oddpair.sequence.erasures import ERASURES, Erasure
from oddpair.settings import Settings
from oddpair.settings.base import validated
from oddpair.settings.commands import refuse_those_of_commands
from oddpair.state.inbox import CommandInbox
from oddpair.state.rocks import RocksStore
from oddpair.stream.view import View

Record = Mapping[str, Any] | str
Named = str | int | Iterable[str | int]


class Refused(NamedTuple):
    """A record that could not be read."""

    position: int
    """Its index among all the records fed to this object, from 1."""
    reason: str
    record: Any


class Oddpair(Queries):
    """Counts records and answers queries. Keywords are the settings, as in `text="title"`.

    Without `state`, the counts are temporary. It is not safe to share between threads.

    >>> with Oddpair(columns=["name", "breed"]) as dogs:
    ...     alerts = dogs.feed([{"name": "Snoopy", "breed": "Beagle"}] * 3)
    ...     alerts = dogs.feed([{"name": "Max", "breed": "Pug"}] * 9)
    ...     [(row.items, row.observed, row.expected) for row in dogs.top("breed=beagle")]
    [(['Snoopy', 'Beagle'], 3, 0.75)]
    """

    def __init__(self, *, detectors: Detectors = (), **settings: Any) -> None:
        """`detectors` are your own, which run beside those that `alerts` turns on."""
        self._detectors = tuple(detectors)
        refuse_those_of_commands(settings)
        self.settings = validated(Settings, settings)
        self.dead_letters: list[Refused] = []
        self._store = RocksStore.writer(self.settings.state)
        self._release = weakref.finalize(self, self._store.close)
        self._check = FieldCheck(self.settings, "The input")
        self._fed = 0
        self._grouper = Grouper(self.settings) if self.settings.group_by else None
        self._current: Pipeline | None = None
        try:
            self._open()
        except BaseException:
            self._release()
            raise

    @property
    def records(self) -> int:
        """How many records the counts hold."""
        return self._open().records

    def feed(self, records: Iterable[Record] | Record) -> Results[Alert]:
        """Count mappings, strings or the rows of a data frame, and return the alerts they raise.

        Records that cannot be read go to `dead_letters`, with a warning. Under `group_by`,
        all the rows of a group must come in one call.
        """
        alerts, refused = [], len(self.dead_letters)
        rows, open_group = rows_of(records, self.settings), list[Any]()
        for batch in rows.batches():
            raised, open_group = self._step(rows, open_group + batch, final=False)
            alerts += raised
        if open_group:
            alerts += self._step(rows, open_group, final=True)[0]
        alerts += self._collect()
        if new := self.dead_letters[refused:]:
            message = f"{len(new)} of the records cannot be read, as in: {new[0].reason}."
            warnings.warn(f"{message} See .dead_letters.", stacklevel=2)
        return Results(alerts, SurprisingAlert)

    def mark(self, alert_id: str, useful: bool | None = True) -> None:
        """Mark an alert as useful or as noise, or with None take its mark back.

        From the next record on, findings that are like it gain or lose strength.
        """
        if not isinstance(alert_id, str) or useful not in (True, False, None):
            raise SettingsError(
                "`mark` takes an alert's `id`, and `useful` as True, False or None."
            )
        pipeline, verdict = self._open(), None if useful is None else bool(useful)
        pipeline.marks.apply(MarkCommand(alert_id, verdict), pipeline.counted)
        with self._changing():
            pipeline.commit()

    def mute(self, *entries: str, remove: bool = False) -> None:
        """Add entries to the mute list from the next record on, or remove them."""
        self._edit_list(ListEdit("mute", list(entries), remove))

    def watch(self, *entries: str, remove: bool = False) -> None:
        """Add entries to the watch list from the next record on, or remove them."""
        self._edit_list(ListEdit("watch", list(entries), remove))

    def _edit_list(self, edit: ListEdit) -> None:
        if not all(isinstance(entry, str) for entry in edit.entries):
            raise SettingsError(
                f'`{edit.name}` takes each entry as a string: {edit.name}("a", "b").'
            )
        pipeline = self._open()
        edit_list(edit, pipeline.transaction, pipeline.view.word_rules)
        with self._changing():
            pipeline.commit()

    def erase(self, *, author: Named = (), id: Named = ()) -> ErasureReport:
        """Remove the records of some authors, or with some ids, as `oddpair erase` does.

        Each keyword takes one value or a list. It takes as long as counting the other records.
        """
        erasure, pipeline = Erasure.of(_listed(author), _listed(id)), self._open()
        if pipeline.is_new:
            raise StateError("No record has been counted yet.")
        accept(pipeline.transaction, erasure, pipeline.stream.journal.end)
        self._current = None
        pipeline.commit()
        pipeline.close()
        del pipeline
        report = self._open().transaction.read(ERASURES)[-1].report
        return ErasureReport.model_validate_json(report or b"")

    def close(self) -> None:
        if self._release.alive and self._current and self.settings.state and self.records:
            self._current.commit(flush=True)
        if self._current:
            self._current.close()
        self._current = None
        self._release()

    def _step(
        self, rows: InputRows, keys: list[Any], *, final: bool
    ) -> tuple[list[Alert], list[Any]]:
        """Count a batch. Return its alerts, and the keys of a group that the next may continue."""
        pipeline, records, groups, end = self._open(), rows.records(keys), None, len(keys)
        if not pipeline.counted:
            whole = map(rows.row, keys)
            self._check.look(records, lambda: chain.from_iterable(map(field_names, whole)))
        if self._grouper:
            records, groups, end = self._grouper.join(records, final=final)
        raised = []
        with self._changing():
            for _, alerts in pipeline.steps(records):
                raised += alerts
                pipeline.commit()
                CommandInbox(self.settings.state).answer(pipeline.handlers, pipeline.commit)
        faults = records.faults.items()
        bad = sorted((row, why) for at, why in faults for row in (groups[at] if groups else [at]))
        self.dead_letters += (
            Refused(self._fed + row + 1, why, rows.row(keys[row])) for row, why in bad
        )
        self._fed += end
        return _models(raised), keys[end:]

    def _collect(self) -> list[Alert]:
        with self._changing() as pipeline:
            if raised := pipeline.collect():
                pipeline.commit()
        return _models(raised)

    @contextmanager
    def _changing(self) -> Iterator[Pipeline]:
        """After an interrupt, as in a notebook, the next call starts from the last commit."""
        pipeline, self._current = self._open(), None
        yield pipeline
        self._current = pipeline

    def _open(self) -> Pipeline:
        if not self._release.alive:
            raise StateError("This Oddpair is closed.")
        if self._current is None:
            erase_pending(self._store, self.settings.memory, self._detectors)
            self._current = Pipeline(self._store, self.settings, self._detectors)
        return self._current

    def view(self, *, ranking: bool) -> View:
        pipeline = self._open()
        if ranking and not pipeline.is_flushed:
            with self._changing():
                pipeline.commit(flush=True)
        return pipeline.view


def _listed(named: Named) -> Iterable[object]:
    return named if isinstance(named, Iterable) and not isinstance(named, str) else [named]


def _models(raised: list[AlertMessage]) -> list[Alert]:
    return [read_alert(alert.value) for alert in raised]
