"""The intake as a Quix `Source`. Quix runs one in a child process of every worker."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
from kafka.errors import KafkaError
from quixstreams.kafka import Consumer
from quixstreams.sources import Source

from oddpair.cluster.connection import connection, member_options
from oddpair.cluster.control import Control
from oddpair.cluster.dispatcher import Dispatcher
from oddpair.cluster.plan import Plan
from oddpair.model.errors import BrokerError
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.units import DAY
from oddpair.transport.kafka.cluster import KafkaCluster

_REPORT_SECONDS = 0.3


class IntakeStatus(msgspec.Struct):
    """The intake's metrics, which it leaves in a file for its worker."""

    lags: dict[int, int]
    lost: int
    sent: int
    under_way: int
    seconds: float


class IntakeSource(Source):
    """Only one of them reads: that to which a consumer group gives the control topic."""

    def __init__(
        self, plan: Plan, settings: ClusterSettings, status: Path, set_up_log: Callable[[], None]
    ) -> None:
        super().__init__("intake")
        self._plan, self._settings, self._status = plan, settings, status
        self._set_up_log = set_up_log

    def run(self) -> None:
        self._set_up_log()
        with ExitStack() as cleanup:
            try:
                cluster = cleanup.enter_context(closing(KafkaCluster(self._settings)))
            except BrokerError as error:  # The worker has reached it before, so this may pass.
                raise KafkaError(str(error)) from None
            # kafka-python can miss its assignment, if that comes between two short polls.
            group, timeout = f"{self._plan.name}.intake", self._settings.worker_timeout
            options = member_options(timeout) | {"max.poll.interval.ms": DAY}  # For an erasure.
            self._election = Consumer(
                connection(self._settings), group, "latest", False, extra_config=options
            )
            cleanup.enter_context(self._election).subscribe([self._plan.control.topic])
            while self._is_wanted():
                if self._is_elected(0.2):
                    self._lead(cluster)

    def _lead(self, cluster: KafkaCluster) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self._status.unlink, missing_ok=True)
            control = cleanup.enter_context(closing(Control(cluster, self._plan)))
            dispatcher = Dispatcher(self._plan, self._settings, cluster, control)
            cleanup.callback(dispatcher.close)
            while self._is_wanted() and self._is_elected(0):
                until = time.monotonic() + _REPORT_SECONDS
                while time.monotonic() < until:
                    for _, message in dispatcher.turn():
                        self.produce(message.value, message.key)
                self.flush()  # It raises if a message was lost, and a new run sends it again.
                (intake := dispatcher.intake).survey()
                figures = dispatcher.sent.number, dispatcher.under_way, time.process_time()
                draft = self._status.with_suffix(".draft")
                draft.write_bytes(
                    msgspec.json.encode(IntakeStatus(intake.lags, intake.lost, *figures))
                )
                draft.replace(self._status)

    def _is_elected(self, seconds: float) -> bool:
        while (message := self._election.poll(seconds)) is not None:
            if error := message.error():
                raise KafkaError(error.str())
        return bool(self._election.assignment())

    def _is_wanted(self) -> bool:
        """A worker that is killed cannot stop its child."""
        worker = multiprocessing.parent_process()
        return self.running and (worker is None or worker.is_alive())
