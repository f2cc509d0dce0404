"""Rankings of the whole cluster. Each shard ranks its tuples, and the announcer merges those."""

import time
from collections.abc import Sequence
from itertools import product
from threading import Event
from typing import Any

import msgspec

from oddpair.cluster.control import ask
from oddpair.cluster.plan import Plan
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.errors import OddpairError, SettingsError
from oddpair.model.output import BoardRow, BoardStatus, Period, RisingRow, Row
from oddpair.pipeline import Driver
from oddpair.queries.base import Queries
from oddpair.queries.board import keyed, pairs, stories
from oddpair.queries.period import kept_span, whole_span
from oddpair.queries.snapshot import view_of
from oddpair.queries.top import Rank, ranked
from oddpair.settings.base import validated
from oddpair.settings.commands import ServeSettings
from oddpair.settings.queries import TopOptions
from oddpair.state.values import Transaction
from oddpair.stream.view import View
from oddpair.transport.kafka.cluster import KafkaCluster

_MEMORY_SHARE = 8
_BOARD_SECONDS = 1800


class _Request(msgspec.Struct):
    asked: list[dict[str, Any]]
    is_board: bool


class ShardRanking(msgspec.Struct):
    """The answer to one set of `top` options, with its rows and its period as JSON."""

    rows: list[tuple[Rank, str]]
    period: str
    left_out: list[tuple[str, str]]
    note: str | None

    def read(self, options: TopOptions) -> tuple[list[Row], Period]:
        shape = RisingRow if options.rising else Row
        rows = [shape.model_validate_json(row) for _, row in self.rows]
        return rows, Period.model_validate_json(self.period)


class Rankings(msgspec.Struct):
    """The rankings of one shard or of all, or the reason for refusing them."""

    rankings: list[ShardRanking] = []
    whole: str = ""
    """The period of the whole stream."""
    seconds: float = 0
    """The processor time of the slowest shard."""
    refusal: str = ""
    stories: dict[str, bytes] = {}
    """The board's entries that are no rankings."""


class _ShardQueries(Queries):
    def __init__(self, view: View, kept_since: int) -> None:
        self._view, self._kept_since = view, kept_since

    def view(self, *, ranking: bool) -> View:
        if ranking:
            self._view.freeze()
        return self._view

    def close(self) -> None:
        """Its store is the shard's."""

    def answer(self, options: TopOptions, *, may_clip: bool) -> ShardRanking:
        view, span = self._view, whole_span(self._view)
        if options.since or options.until:
            span = kept_span(view, options.since, options.until)
        is_recounted = options.where or span != whole_span(view)
        first = NO_TIME if options.where and options.rising else span.first
        if is_recounted and first < self._kept_since and self._kept_since > whole_span(view).first:
            kept = as_datetime(self._kept_since)
            if not may_clip:
                raise SettingsError(
                    f"The shards have kept only the records since {kept:%F %T} UTC "
                    "(--board-recent). For this, query the folder that `oddpair gather` makes."
                )
            options = validated(TopOptions, dict(options) | {"since": kept})
        rows = [(at, row.model_dump_json()) for at, row in ranked(self.view_for(options), options)]
        period = self.period(options.since, options.until, options.where).model_dump_json()
        note = view.why_uncounted(options.item) if options.item else None
        return ShardRanking(rows, period, self.left_out(options), note)


def rank(shard: Driver, kept_since: int, command: bytes) -> Rankings:
    """Rank one shard's tuples, as of its last commit."""
    started, request = time.thread_time(), msgspec.json.decode(command, type=_Request)
    memory, share = shard.settings.memory // _MEMORY_SHARE, shard.stream.counts.share
    view = view_of(shard.identity, shard.transaction.store, memory, None, share)
    queries, asked = _ShardQueries(view, kept_since), request.asked
    try:
        found = [queries.answer(validated(TopOptions, o), may_clip=request.is_board) for o in asked]
    except OddpairError as error:
        return Rankings(refusal=str(error))
    return Rankings(found, queries.period().model_dump_json(), time.thread_time() - started)


def merged(command: bytes, replies: list[Rankings], state: Transaction) -> str:
    """Return, as JSON, the rankings that one process would give."""
    request, whole = msgspec.json.decode(command, type=_Request), replies[0]
    if refusal := max(reply.refusal for reply in replies):
        raise SettingsError(refusal)
    for index, (asked, ranking) in enumerate(zip(request.asked, whole.rankings, strict=True)):
        rows = sorted(row for reply in replies for row in reply.rankings[index].rows)
        ranking.rows = rows[: asked["limit"]]
    whole.seconds = max(reply.seconds for reply in replies)
    whole.stories = keyed([*stories(state), *pairs(state)]) if request.is_board else {}
    return msgspec.json.encode(whole).decode()


def ask_for(
    cluster: KafkaCluster,
    plan: Plan,
    asked: Sequence[TopOptions],
    seconds: float,
    stop: Event,
    *,
    is_board: bool = False,
) -> Rankings:
    command = msgspec.json.encode(_Request([each.model_dump() for each in asked], is_board))
    return msgspec.json.decode(ask(cluster, plan, "rank", command, seconds, stop), type=Rankings)


def board_entries(
    cluster: KafkaCluster, plan: Plan, settings: ServeSettings, is_timed: bool, stop: Event
) -> tuple[dict[str, bytes], float]:
    """Return the board, and the processor time of the slowest shard."""
    recent: dict[str, Any] = {"since": settings.board_recent}
    sections = {"recent": recent, "rising": recent | {"rising": True}} if is_timed else {}
    wanted = list(product(({"all_time": {}} | sections).items(), settings.relations))
    asked = [TopOptions(of=of, limit=settings.board_size, **own) for (_, own), of in wanted]
    found, rows = ask_for(cluster, plan, asked, _BOARD_SECONDS, stop, is_board=True), []
    for ((section, _), _), options, ranking in zip(wanted, asked, found.rankings, strict=True):
        leaders, period = ranking.read(options)
        if section != "rising" or ranking.period != found.whole:
            rows += [BoardRow(**dict(row), section=section) for row in leaders]
    whole = Period.model_validate_json(found.whole)
    status = BoardStatus(time=whole.end, records=whole.records, recent=period if is_timed else None)
    return keyed([*rows, status]) | found.stories, found.seconds
