"""`oddpair run`."""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event

from oddpair.cli.printing import Printer
from oddpair.cli.sources import files_and_settings
from oddpair.cli.terminal import counted, progress_bar, say, stop_on_signals
from oddpair.erasing.eraser import ERASE, erase_pending
from oddpair.model.errors import SettingsError
from oddpair.pipeline import LIMITS, Pipeline
from oddpair.queries.top import top
from oddpair.runtime.compiled import on_compiling
from oddpair.sequence.ranges import range_names
from oddpair.serving.delivery import Delivery
from oddpair.serving.files import FileRun
from oddpair.settings.commands import RunSettings
from oddpair.settings.queries import TopOptions
from oddpair.sinks.webhooks.notifier import Notifier, spill_backlog
from oddpair.sources.files.blocks import StoppedError
from oddpair.sources.files.preview import check_files
from oddpair.state.rocks import RocksStore
from oddpair.stream.state import StreamState

_MANY_UNSENT = 20


def main(arguments: argparse.Namespace) -> int:
    return run(*files_and_settings(arguments, RunSettings), Printer(as_json=arguments.json))


def run(paths: Sequence[Path], settings: RunSettings, printer: Printer) -> int:
    started, stop = time.monotonic(), stop_on_signals()
    on_compiling(say)
    dates = {}
    with suppress(StoppedError):
        dates = check_files(paths, settings, stop)
    if settings.feed:
        from oddpair.serving import feeds  # Files need no feed parser.

        feeds.check_fields(settings)
    with (
        closing(RocksStore.writer(settings.state)) as store,
        closing(_opened(store, settings)) as pipeline,
    ):
        delivery = Delivery(pipeline, settings, printer.alerts)
        files = FileRun(delivery, stop, settings.step_bytes)
        with _notifying(delivery, pipeline.stream, stop) as notifier:
            with suppress(StoppedError), progress_bar(paths) as advance:
                for path in paths:
                    for size in files.read(path, dates.get(path, "auto")):
                        advance(path, size, pipeline.records_read)
            # A feed has no end but an interrupt.
            shows_top = printer.for_people and not settings.state and not stop.is_set()
            if settings.feed:
                feeds.count_feeds(delivery, stop, say)
            delivery.finish(flush=bool(settings.state or shows_top))
            if shows_top:
                print()
                printer.rows(top(pipeline.view, TopOptions()))
        for remark in files.remarks:
            say(remark)
        _summarise(pipeline, delivery, time.monotonic() - started)
    return 130 if stop.is_set() else int(notifier.unsent > 0 and not settings.state)


def _opened(store: RocksStore, settings: RunSettings) -> Pipeline:
    erase_pending(store, settings.memory)  # One that was interrupted.
    pipeline = Pipeline(store, settings)
    pipeline.handlers[ERASE] = _refuse_to_erase
    return pipeline


def _refuse_to_erase(_: bytes) -> str:
    raise SettingsError("`oddpair run` is writing to this state. Stop it, and erase again.")


@contextmanager
def _notifying(delivery: Delivery, stream: StreamState, stop: Event) -> Iterator[Notifier]:
    """However the run ends, what the webhooks have not had is left in the state or in a file."""
    state = delivery.settings.state
    notifier = Notifier(delivery.settings, stream, delivery.outboxes, state, say)

    def after_commit() -> None:
        notifier.save()
        if notifier.add_digests():
            delivery.pipeline.commit()

    delivery.after_commit = after_commit
    try:
        with closing(notifier):
            yield notifier
            if notifier.unsent > _MANY_UNSENT and not stop.is_set():
                say(f"Posting the last {notifier.unsent:,} alerts. Ctrl-C loses none of them.")
            notifier.drain(stop)
    finally:
        for sender in notifier.senders:
            if not (left := sender.backlog.committed()):
                continue
            unsent = f"Webhook {sender.number} has not had {counted(left, 'alert')}"
            if state:
                say(f"{unsent}. The next run on this state will try again.")
            else:
                spill_backlog(sender)
                say(f"{unsent}: see {sender.spill}")


def _summarise(pipeline: Pipeline, delivery: Delivery, seconds: float) -> None:
    tally = pipeline.tally
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(delivery.alerts.items()))
    alerts = counted(delivery.alerts.total(), "alert") + (f" ({kinds})" if kinds else "")
    say(f"Counted {counted(tally['counted'], 'record')} in {seconds:.1f} s, and raised {alerts}.")
    left_out = {
        "Copies and near-copies left out (see --keep-duplicates)": tally["copy"],
        "Records left out by --where": tally["filtered"],
        "Alerts suppressed": pipeline.suppressed.total(),
    }
    for description, count in (left_out | {LIMITS[name]: tally[name] for name in LIMITS}).items():
        if count:
            say(f"{description}: {count:,}.")
    for name, cuts in pipeline.stream.ranges.cuts.items() if pipeline.settings.numbers else ():
        if cuts:
            say(f"The ranges of {name!r} are: {'; '.join(range_names(cuts))}.")
    if tally["unreadable"]:
        unreadable = counted(tally["unreadable"], "record")
        say(f"{unreadable} could not be read: see {delivery.dead_letters}")
        say(f"The first is {delivery.first_fault}.")
