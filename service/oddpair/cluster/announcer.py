"""The last stage. It alone has the stories and the budgets, and it runs the users' commands."""

import time
from collections.abc import Callable, Iterator
from threading import Event

import msgspec
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from oddpair.alerting.finding import AlertMessage
from oddpair.alerting.list_edits import list_handlers
from oddpair.cluster import control
from oddpair.cluster.control import Answer, BatchHeader, Command, answered, entry
from oddpair.cluster.messages import Fragment, Outgoing, packed, unpacked
from oddpair.cluster.rankings import board_entries, merged
from oddpair.cluster.stages import (
    REMAINDER,
    AnnouncerDetails,
    CountingStage,
    Findings,
    Remainder,
    Sequenced,
)
from oddpair.detectors.under_occurring.runner import Checked
from oddpair.encode.languages import WordRules
from oddpair.encode.times import NO_TIME
from oddpair.model.errors import OddpairError, SettingsError
from oddpair.pipeline import Driver
from oddpair.sequence.language import LANGUAGE
from oddpair.sequence.ranges import RANGES
from oddpair.serving.outlets import Outlets
from oddpair.sinks.board.refresher import REST
from oddpair.sinks.outbox import Outboxes
from oddpair.stages import AlertStage, CountStage, FollowStage
from oddpair.state import keys
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import Names


class Announcer(CountingStage):
    """Merges the shards' findings, publishes the alerts, and tells the intake how far it is."""

    runs = FollowStage, CountStage, AlertStage
    cluster: KafkaCluster
    on_alert: Callable[[str], object] = str
    """It is told the kind of each."""
    outlets: "ClusterOutlets | None" = None

    def advance(self, arrived: Fragment) -> Iterator[Outgoing]:
        for payloads in self.ready(len(self.plan.counting)):
            step = unpacked(payloads[self.plan.sequencer.label], Sequenced)
            found = [unpacked(payloads[shard.label], Findings) for shard in self.plan.shards]
            driver, header = self.begin(step.header), step.header
            driver.relayed |= unpacked(payloads[self.plan.checker.label], dict[int, Checked])
            yield from self._announce(driver, step, unpacked(payloads[REMAINDER], Remainder), found)
            for command in header.commands:
                yield from answered(self.plan, command, self._run(driver, header, command, found))
            yield from self._report(driver, header, found)
            self.commit(driver, header)

    def close(self) -> None:
        outlets, self.outlets = self.outlets, None
        if outlets:
            outlets.close()
        super().close()

    def _announce(
        self, driver: Driver, step: Sequenced, rest: Remainder, found: list[Findings]
    ) -> Iterator[Outgoing]:
        details, raised = AnnouncerDetails.read(rest.details), list[AlertMessage]()
        encoded, start = details.encoded(), driver.stream.journal.end
        driver.follow(step.watermark)
        driver.transaction.write(RANGES, rest.ranges)  # A gathered state goes on with them.
        driver.transaction.write(LANGUAGE, rest.language)
        driver.tally.update(rest.tally | details.left_out)
        for shard in found:
            driver.suppressed.update(shard.suppressed)
        for number, segment in enumerate(sent.segment() for sent in step.segments):
            segment.encoded = encoded.part(
                slice(segment.batch.start - start, segment.batch.end - start)
            )
            segment.duplicates = rest.duplicates[number]
            for shard in found:
                shard.add_to(segment, number, driver.detectors)
            raised += driver.process(segment)
        raised += driver.collect()
        self.outlets = self.outlets or ClusterOutlets(self, driver)
        # The alerts leave in the transaction that commits the state, so none stays unsent.
        self.outlets.outboxes.add(raised, [])
        names, alerts = Names.of(self.settings), self.outlets.outboxes.alerts
        yield from [Outgoing(names.alerts, message) for message in alerts.unsent]
        yield from (Outgoing(names.dead_letters, message) for message in details.dead_letters)
        alerts.acknowledge(alerts.sent + len(raised))
        self.outlets.tend()
        for alert in raised:
            self.on_alert(alert.kind)

    def _run(
        self, driver: Driver, header: BatchHeader, command: Command, found: list[Findings]
    ) -> Answer:
        rules = WordRules(driver.stream.counting, driver.identity.stop_words)
        handlers = driver.handlers | dict(list_handlers(driver.transaction, rules))
        try:
            if command.name == "rank":
                replies = [shard.rankings[command.id] for shard in found]
                return Answer(merged(command.body, replies, driver.transaction))
            if header.is_retired or command.name not in handlers:
                why = "is retired" if header.is_retired else f"cannot {command.name}"
                raise SettingsError(f"The cluster {why}. Use the folder of `oddpair gather`.")
            return Answer(handlers[command.name](command.body))
        except (OddpairError, msgspec.DecodeError) as error:
            return Answer(str(error), is_refusal=True)

    def _report(
        self, driver: Driver, header: BatchHeader, found: list[Findings]
    ) -> Iterator[Outgoing]:
        transaction = driver.transaction
        if keys.LIST_EDITS in transaction.puts:  # The intake sends the lists to every stage.
            yield entry(self.plan, keys.LIST_EDITS, transaction.puts[keys.LIST_EDITS])
        if self.progress.done == 1:
            yield entry(self.plan, keys.MANIFEST, packed(header.manifest))
        if header.is_whole:
            transaction.puts |= header.head.positions
            seconds = max(sum(own.seconds for own in shard.rankings.values()) for shard in found)
            yield entry(self.plan, control.HEAD, packed(replace(header.head, ranked=seconds)))


class ClusterOutlets(Outlets):
    """The board and webhooks of one process, except that the shards rank the board."""

    def __init__(self, stage: Announcer, driver: Driver) -> None:
        self.registry = CollectorRegistry()
        """Its metrics leave the worker with it."""
        self.outboxes, self._stage = Outboxes(driver.transaction), stage
        self._rested_at = 0.0
        super().__init__(driver, stage.current, self.outboxes, stage.cluster, self.registry)

    def _entries(self, stop: Event) -> dict[str, bytes]:
        stop.wait(self._rested_at - time.monotonic())
        stage, is_timed = self._stage, self._pipeline.stream.watermark.now != NO_TIME
        entries, seconds = board_entries(stage.cluster, stage.plan, stage.current, is_timed, stop)
        self._rested_at = time.monotonic() + REST * seconds
        return entries
