"""`oddpair rebuild`."""

import argparse
import logging
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event

from oddpair.cli.flags import load_settings
from oddpair.cli.logs import logged
from oddpair.cli.terminal import stop_on_signals
from oddpair.model.errors import BrokerError, StateError
from oddpair.serving.edits import portable_edits
from oddpair.serving.metrics import Metrics
from oddpair.serving.service import serve
from oddpair.settings.commands import ServeSettings
from oddpair.state.backups import begin_again, locked, set_aside
from oddpair.state.identity import read_identity
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from oddpair.stream.edits import Edit
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.commit_metadata import metadata_in_group, metadata_in_topics
from oddpair.transport.kafka.names import Names
from oddpair.transport.kafka.retry import StoppedWaitingError, retry
from oddpair.web.listening import listening

_log = logging.getLogger(__name__)


def main(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments, ServeSettings)
    return logged(settings.log_format, partial(_rebuild, settings, stop_on_signals()))


def _rebuild(settings: ServeSettings, stop: Event) -> int:
    folder, metrics = settings.folder, Metrics()
    then = "Nothing was counted yet, so run `oddpair rebuild` again."
    with suppress(StoppedWaitingError), listening(settings, metrics) as metrics.url:
        lost = _lost_state(settings, stop)
        salvaged = _edits_in(folder)
        with locked(folder):
            if aside := set_aside(folder):
                message = "The old state is now in %s. Delete it when you no longer need it."
                _log.info(message, aside, extra={"event": "set_aside"})
        with closing(begin_again(folder)) as store:
            serve(settings, store, metrics, stop, heir_of=lost, salvaged=salvaged)
            if read_identity(store):
                then = "`oddpair serve` goes on from here."
    if stop.is_set():
        _log.info("Stopped. %s", then, extra={"event": "stopped"})
        return 130
    _log.info("Rebuilt. Start `oddpair serve` with the same settings.", extra={"event": "rebuilt"})
    return 0


def _edits_in(folder: Path) -> list[Edit]:
    """Kafka lacks those that were made while `serve` was not running."""
    with suppress(StateError), closing(RocksStore.reader(folder)) as store:
        return portable_edits(Transaction(store))
    return []


def _lost_state(settings: ServeSettings, stop: Event) -> str:
    """Return the id of the state that last published under this name."""
    names = Names.of(settings)
    with closing(KafkaCluster(settings)) as cluster:
        metadata = retry(
            f"find what {names.group!r} has sent",
            lambda: (
                metadata_in_group(cluster, names) or metadata_in_topics(cluster, names, "", stop)
            ),
            stop,
        )
    if metadata and not metadata.offsets:  # Nothing would be counted in silence.
        raise BrokerError(
            f"{names.group!r} has never read {names.topic!r}. Pass the --name and --topic that it "
            "ran with."
        )
    if metadata is None:
        raise BrokerError(
            f"Kafka has no trace of {names.group!r}, so it is unknown which alerts were sent. Pass "
            "the --name and topics that it ran with. Or count and alert from the start, with "
            "`oddpair serve` and a new --state folder."
        )
    return metadata.state
