"""`oddpair erase`."""

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from oddpair.cli.flags import load_settings
from oddpair.cli.terminal import counted, say
from oddpair.counts.journal import Journal
from oddpair.erasing.eraser import ERASE, erase_handlers, erase_pending
from oddpair.model.errors import LockedStateError, SettingsError, StateError
from oddpair.model.output import ErasureReport
from oddpair.runtime.compiled import on_compiling
from oddpair.sequence.erasures import ERASURES, Erasure
from oddpair.settings.operating import Keeping
from oddpair.state import keys
from oddpair.state.identity import read_identity, upgraded
from oddpair.state.inbox import CommandInbox
from oddpair.state.migrations import migrated
from oddpair.state.rocks import SET_ASIDE, RocksStore
from oddpair.state.values import Transaction
from oddpair.state.worker_lock import has_running_worker, is_worker_folder
from oddpair.stream.edits import unpublished_edits

_WAIT_SECONDS = 120
_LOOK_SECONDS = 0.5
_NEVER_REACHED = (
    "These are out of its reach:",
    "  the input, and unreadable records among the dead letters;",
    "  alerts that were already sent or printed, and reports and backups made before;",
)
_NOT_REACHED_IN_A_CLUSTER = (
    "  old values in the cluster's topics and workers' folders, until those are compacted;",
    "  the files of alerts that a webhook has refused, in the workers' folders;",
    "  folders that were gathered before, and the names in your own mute and watch lists.",
)


def main(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments, Keeping)
    folder, erasure = settings.folder, Erasure.of(arguments.authors, arguments.ids)
    if is_cluster := is_worker_folder(folder):
        report = _erase_in_cluster(folder, erasure)
    else:
        report = _erase_in_folder(folder, erasure, settings.memory)
    if arguments.json:
        print(report.model_dump_json())
    not_reached = _NOT_REACHED_IN_A_CLUSTER if is_cluster else _not_reached(folder)
    for line in (*_outcome(report), *_NEVER_REACHED, *not_reached):
        say(line)
    return 0


def _erase_in_folder(folder: Path, erasure: Erasure, memory: int) -> ErasureReport:
    with closing(RocksStore.reader(folder)) as store:
        if read_identity(store) is None:
            raise StateError(f"The state in {folder} has no records yet.")
    on_compiling(say)
    here = partial(_erase_here, folder, memory)
    say("Erasing counts the other records again. Once begun, it is finished even after a crash.")
    if CommandInbox(folder).ask(ERASE, erasure, here, _WAIT_SECONDS) is None:
        raise StateError(
            f"The process that writes to {folder} has not answered in {_WAIT_SECONDS} seconds, so "
            "nothing is erased yet. The request waits there for `serve`."
        )
    while (erasure := _stored(folder, erasure.name)).report is None:
        time.sleep(_LOOK_SECONDS)
        here()  # The writer may have stopped.
    return ErasureReport.model_validate_json(erasure.report)


def _erase_in_cluster(folder: Path, erasure: Erasure) -> ErasureReport:
    if not has_running_worker(folder):
        raise SettingsError(
            f"{folder} is the folder of a cluster's worker, which is not running. Start it, or "
            "name the folder of one that is."
        )

    def check_worker() -> None:
        if not has_running_worker(folder):
            raise StateError("The worker has stopped. Start it, and erase again to be sure.")

    say("The cluster reads no records until it has counted the others again. Leave this worker on.")
    answer = CommandInbox(folder).ask(ERASE, erasure, check_worker, math.inf)
    return ErasureReport.model_validate_json(answer or "")


def _erase_here(folder: Path, memory: int) -> None:
    with suppress(LockedStateError), closing(RocksStore.writer(folder)) as store:
        identity, transaction = read_identity(store), migrated(store)
        assert identity
        upgraded(identity, transaction)
        handlers = erase_handlers(transaction, Journal(transaction))
        CommandInbox(folder).answer(handlers, transaction.commit, only_known=True)
        erase_pending(store, memory)


def _stored(folder: Path, name: str) -> Erasure:
    with closing(RocksStore.reader(folder)) as store:
        return next(own for own in Transaction(store).read(ERASURES) if own.name == name)


def _outcome(report: ErasureReport) -> Iterator[str]:
    if report.records or report.duplicates:
        yield (
            f"Erased {counted(report.records, 'record')} and "
            f"{counted(report.duplicates, 'uncounted duplicate')}, and changed "
            f"{counted(report.alerts, 'stored alert')}."
        )
    else:
        yield "The state has no such record. Names and ids must match exactly, in case too."
    if report.without_ids:
        yield f"Records that have no stored id, and were not searched: {report.without_ids:,}."
    if report.lost_duplicates:
        yield (
            f"Copies of the erased records that stay uncounted: {report.lost_duplicates:,}. "
            "They were reworded, or dropped by an earlier release, and the state "
            "does not keep their own words."
        )


def _not_reached(folder: Path) -> Iterator[str]:
    with closing(RocksStore.reader(folder)) as store:
        is_served = store.has_key_under(keys.TOPICS)
        is_published = not unpublished_edits(Transaction(store))
        is_gathered = store.get_many([keys.GATHERED])[0] is not None
    if is_served:
        yield "  old entries of the board topic, until `serve` has run and Kafka has compacted it;"
    if is_gathered:
        yield "  the cluster that this state was gathered from;"
    for path in sorted(folder.glob(f"{SET_ASIDE}*")):
        yield f"  the earlier state in {path}, which you can delete;"
    yield "  the names in your own mute and watch lists."
    if is_served and not is_published:
        yield (
            "Kafka does not have this erasure yet. Until `serve` has put it there, `rebuild` knows "
            "of it only from this folder."
        )
