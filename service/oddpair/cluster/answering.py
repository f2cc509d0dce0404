"""The thread that answers questions for a worker's shards. It reads their last commits."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from threading import Event, Thread

from oddpair.cluster.asking import RankingRequest, ShardReply, heard, listen, tell
from oddpair.cluster.envelopes import envelope
from oddpair.cluster.folders import StageFolder
from oddpair.cluster.plan import Plan
from oddpair.cluster.stage import StageProgress
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.errors import SettingsError
from oddpair.queries.base import Queries
from oddpair.queries.period import span_of
from oddpair.queries.snapshot import view_of
from oddpair.queries.top import ranked
from oddpair.settings.base import validated
from oddpair.settings.queries import TopOptions
from oddpair.state.identity import read_identity
from oddpair.stream.view import View
from oddpair.transport.kafka.cluster import KafkaCluster

_log = logging.getLogger(__name__)
_REMEMBERED = 10_000
_PAUSE_SECONDS = 5


class ShardSnapshot(Queries):
    """One shard's counts as of its last commit, which can rank that shard's tuples."""

    def __init__(self, view: View, kept_since: int) -> None:
        self._view = view
        self._kept_since = kept_since

    def view(self, *, ranking: bool) -> View:
        if ranking:
            self._view.freeze()
        return self._view

    def close(self) -> None:
        """Its store is the caller's."""

    def reply(self, question: RankingRequest) -> ShardReply:
        reply = ShardReply()
        for asked in question.asked:
            options = self._within_reach(validated(TopOptions, asked), question)
            rows = ranked(self.view_for(options), options)
            reply.rows.append([(rank, row.model_dump_json()) for rank, row in rows])
            period = self.period(options.since, options.until, options.where)
            reply.periods.append(period.model_dump_json())
        reply.periods.append(self.period().model_dump_json())
        return reply

    def _within_reach(self, options: TopOptions, question: RankingRequest) -> TopOptions:
        is_period = options.since or options.until
        if options.where and (options.rising or not is_period):
            raise SettingsError(
                "The shards keep only recent records, so --where needs --since and no --rising. "
                "Or query the folder that `oddpair gather` makes."
            )
        if not is_period or self._kept_since == NO_TIME:
            return options
        if (
            span_of(self._view.stream.watermark, options.since, options.until).first
            >= self._kept_since
        ):
            return options
        kept = as_datetime(self._kept_since)
        if question.may_clip:
            return validated(TopOptions, dict(options) | {"since": kept})
        raise SettingsError(
            f"The shards have kept only the records since {kept:%F %T} UTC (--board-recent). "
            "For an older period, query the folder that `oddpair gather` makes."
        )


@contextmanager
def answering(
    cluster: KafkaCluster, plan: Plan, root: Path, memory: int, shards: Callable[[], list[int]]
) -> Iterator[None]:
    """`shards` tells which shards have their state here just now."""
    answerer = _Answerer(cluster, plan, root, memory, shards)
    thread = Thread(target=answerer.run, name="oddpair-answers", daemon=True)
    thread.start()
    try:
        yield
    finally:
        answerer.stop.set()
        thread.join(_PAUSE_SECONDS)


class _Answerer:
    def __init__(
        self,
        cluster: KafkaCluster,
        plan: Plan,
        root: Path,
        memory: int,
        shards: Callable[[], list[int]],
    ) -> None:
        self.stop = Event()
        self._cluster, self._plan, self._root = cluster, plan, root
        self._memory, self._shards = memory, shards
        self._answered: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED)

    def run(self) -> None:
        """No failure here stops the counting."""
        while not self.stop.is_set():
            try:
                self._serve()
            except Exception as error:
                if not self.stop.is_set():
                    _log.warning("A question goes unanswered for now: %s", error)
                self.stop.wait(_PAUSE_SECONDS)

    def _serve(self) -> None:
        with (
            closing(self._cluster.consumer()) as consumer,
            closing(self._cluster.producer()) as producer,
        ):
            listen(consumer, self._plan)
            while not self.stop.is_set():
                asked = {
                    each.number: each
                    for each in heard(consumer)
                    if isinstance(each, RankingRequest)
                }
                for question, shard in product(asked.values(), self._shards()):
                    key = question.number, shard
                    if key not in self._answered and (reply := self._reply(question, shard)):
                        for _, message in envelope([0], "reply", question.number, shard, reply):
                            tell(producer, self._plan, message.value)
                        self._answered.append(key)

    def _reply(self, question: RankingRequest, shard: int) -> ShardReply | None:
        started = time.thread_time()
        with StageFolder(self._root, self._plan, shard).reading() as store:
            progress, identity = StageProgress.read(store), read_identity(store)
            if identity is None or progress.done < max(1, question.least):
                return None
            view = view_of(identity, store, self._memory, self.stop, self._plan.share(shard))
            try:
                reply = ShardSnapshot(view, progress.kept_since).reply(question)
            except SettingsError as error:
                reply = ShardReply(refusal=str(error))
        reply.seconds = time.thread_time() - started
        return reply
