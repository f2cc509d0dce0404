"""One worker of a cluster. It joins the group, and joins again after a failure that may pass."""

import logging
import math
import signal
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

from confluent_kafka import KafkaException  # type: ignore[import-untyped]
from kafka.errors import KafkaError
from quixstreams.exceptions import QuixException
from quixstreams.sources import SourceException

from oddpair.alerting.list_edits import EDIT_LISTS
from oddpair.alerting.list_files import ListFiles
from oddpair.cluster import topics
from oddpair.cluster.control import Control, ask
from oddpair.cluster.dataflow import Dataflow
from oddpair.cluster.host import StageHost
from oddpair.cluster.manifest import Manifest
from oddpair.cluster.plan import Plan
from oddpair.cluster.source import IntakeSource
from oddpair.model.errors import BrokerError, OddpairError
from oddpair.settings.commands import ClusterSettings
from oddpair.sinks.board.topic import BoardTopic
from oddpair.sinks.kafka.hanging import Hanging, hanging_commits
from oddpair.sources.kafka.messages import layout_of
from oddpair.state import keys
from oddpair.state.inbox import CommandInbox
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import Names

_log = logging.getLogger(__name__)
_ATTEMPTS = 10
_STEADY_SECONDS = 600
_TRIM_SECONDS, _MEND_SECONDS = 20, 5
_PASSING = (
    QuixException,
    SourceException,
    KafkaException,
    KafkaError,
    SystemError,
    InterruptedError,
)
"""confluent-kafka turns an error in a callback into a SystemError, as it closes."""


def prepare(cluster: KafkaCluster, plan: Plan, settings: ClusterSettings) -> None:
    """Refuse before joining, so that a worker with the wrong flags disturbs no other."""
    layout_of(settings)
    ListFiles(settings)
    if settings.has_board:
        BoardTopic(cluster, settings)
    cluster.require(str(settings.topic))
    topics.create(cluster, plan)
    with closing(Control(cluster, plan)) as control:
        if manifest := control.get(keys.MANIFEST, Manifest):
            manifest.check(settings)
    topics.restore_offsets(cluster, plan)
    cluster.ensure_outputs(Names.of(settings))


def serve_stages(host: StageHost, inboxes: list[Path], set_up_log: Callable[[], None]) -> None:
    """Run until `host.stop` is set. Commands that are left in `inboxes` go to the cluster."""
    metrics, failures = host.metrics, deque[float](maxlen=_ATTEMPTS)
    metrics.registry.register(host)
    metrics.is_connected = lambda: host.assigned is not None
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    repeat(lambda: None if host.is_busy else metrics.beat(), 0.5, host.stop)
    repeat(partial(_relay, host, inboxes), 0.1, host.stop)
    repeat(partial(_mend, host), _MEND_SECONDS, host.stop)
    repeat(partial(_trim, host), _TRIM_SECONDS, host.stop)
    with ExitStack() as cleanup:
        for journal in host.journals.values():
            cleanup.callback(journal.close)
        while not host.stop.is_set():
            try:
                _join(host, set_up_log)
            except _PASSING as error:
                _judge(error, failures, host.stop)
            finally:
                host.release()
                for number, handler in handlers.items():  # Quix has put in its own.
                    signal.signal(number, handler)


def repeat(chore: Callable[[], None], seconds: float, stop: Event) -> None:
    """Do a chore now and then in a thread of its own. No failure of it stops the counting."""

    def run() -> None:
        while not stop.wait(seconds):
            try:
                chore()
            except Exception as error:
                if not stop.wait(1):
                    _log.warning("A chore will be tried again: %s", error, extra={"event": "chore"})
                stop.wait(_MEND_SECONDS)

    Thread(target=run, name="oddpair-chore", daemon=True).start()


def _join(host: StageHost, set_up_log: Callable[[], None]) -> None:
    noted, plan = host.settings.folder / "transactional-id", host.plan
    with suppress(FileNotFoundError):  # Its last commit may hang, and an open one holds others up.
        if (last := noted.read_text()).startswith(f"{plan.name}."):
            _hanging(host, last).take_over()
    noted.write_text(name := f"{plan.name}.{uuid.uuid4().hex}")  # So that one prefix grants it.
    host.intake_status.unlink(missing_ok=True)
    dataflow = Dataflow(
        host, IntakeSource(plan, host.settings, host.intake_status, set_up_log), name
    )
    with ExitStack() as cleanup:
        cleanup.callback((ended := Event()).set)
        # For a signal that comes before Quix hears them.
        repeat(lambda: dataflow.stop() if host.stop.is_set() else None, 0.5, ended)
        dataflow.run(collect=False)


def _relay(host: StageHost, inboxes: list[Path]) -> None:
    asking = partial(ask, host.cluster, host.plan, seconds=math.inf, stop=host.stop)
    handlers = {name: partial(asking, name) for name in ("mark", EDIT_LISTS, "erase")}
    for folder in inboxes:
        CommandInbox(folder).answer(handlers, lambda: None)


def _trim(host: StageHost) -> None:
    if host.plan.announcer in (host.assigned or {}).values():
        topics.trim(host.cluster, host.plan)


def _mend(host: StageHost) -> None:
    """Only one worker ends hanging commits, since a second could abort the first one's attempt."""
    if host.plan.announcer in (host.assigned or {}).values():
        for name in hanging_commits(host.cluster, _written(host), f"{host.plan.name}."):
            _log.warning("Ending a commit that the brokers left open.", extra={"event": "hanging"})
            _hanging(host, name).take_over()


def _hanging(host: StageHost, transactional_id: str) -> Hanging:
    return Hanging(host.cluster, transactional_id, host.plan.name, _written(host))


def _written(host: StageHost) -> list[str]:
    names = Names.of(host.settings)
    return [*topics.sizes(host.plan), names.alerts, names.dead_letters]


def _judge(error: BaseException, failures: deque[float], stop: Event) -> None:
    """Raise unless joining again may help."""
    while isinstance(error, QuixException | SourceException | SystemError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, OddpairError):
        raise error
    if stop.is_set():
        return
    failures.append(now := time.monotonic())
    recent = sum(now - failed < _STEADY_SECONDS for failed in failures)
    if recent == _ATTEMPTS:
        raise BrokerError(f"The worker keeps failing: {error}. Nothing is lost.") from error
    message = "Joining again. What was not committed will be done again. The cause: %s"
    _log.warning(message, error, extra={"event": "rejoining"})
    stop.wait(recent)
