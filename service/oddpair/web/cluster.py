"""What a cluster's worker serves the page from: a copy of the announcer's state, and the shards.

The copy has the alerts and the records, and no pairs. It is made once someone first asks for it.
"""

import asyncio
import shutil
import time
from contextlib import ExitStack, closing, nullcontext, suppress
from threading import Event, Lock

from oddpair.cluster.plan import Plan
from oddpair.cluster.rankings import ask_for
from oddpair.cluster.replica import Replica
from oddpair.model.errors import SettingsError, StateError
from oddpair.model.output import Output
from oddpair.settings.base import Options
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.queries import TopOptions
from oddpair.state import keys
from oddpair.state.rocks import RocksStore
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.web.catalogue import QUERIES, Ranked
from oddpair.web.pool import QUICK_SECONDS
from oddpair.web.source import StateReader

_WAIT_SECONDS = 10


class ClusterReader(StateReader):
    """Call `follow` again and again from a thread, to keep the copy up to date."""

    def __init__(
        self, cluster: KafkaCluster, plan: Plan, settings: ClusterSettings, stop: Event
    ) -> None:
        shutil.rmtree(folder := settings.folder / "page", ignore_errors=True)
        super().__init__(RocksStore.writer(folder / plan.name))
        self._cluster, self._plan, self._stop = cluster, plan, stop
        self._cleanup, self._following, self._ranking = ExitStack(), Lock(), asyncio.Lock()
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        self._cleanup.callback(self._store.close)
        self._replica: Replica | None = None
        self._needed_as_of = self._as_of = self._revision = 0.0

    def follow(self) -> None:
        with self._following:
            if not self._needed_as_of or self._stop.is_set():
                return
            if self._replica is None:
                logs = self._plan.announcer.logs
                replica = Replica(self._cluster, logs, self._store, self._stop)
                self._replica = self._cleanup.enter_context(closing(replica))
            started = time.monotonic()
            if self._replica.catch_up():
                self._as_of = started
                if self._revision < (revision := self._journal().revision):
                    self._revision = revision
                    self._store.erase(*keys.starting_with(b""))  # So erased words leave the disk.

    def look_again(self) -> None:
        self._needed_as_of = time.monotonic()

    async def visit(self) -> None:
        self._needed_as_of = self._needed_as_of or time.monotonic()
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._as_of < self._needed_as_of:
            if time.monotonic() > deadline or self._stop.is_set():
                raise StateError(
                    "This worker is copying the cluster's alerts and records. Try again."
                )
            await asyncio.sleep(0.05)

    async def answer(self, name: str, options: Options) -> Output | None:
        if QUERIES[name].lane == "slow":
            raise SettingsError(
                "This needs all of a cluster's pairs in one place. Make a copy with "
                "`oddpair gather`, and open that with `oddpair view`."
            )
        if not isinstance(options, TopOptions):
            return None
        # The shards keep only recent records. The copy can count older ones, but has no baseline.
        is_countable = options.where or ((options.since or options.until) and not options.rising)
        with suppress(SettingsError) if is_countable else nullcontext():
            async with self._ranking:
                asking = self._cluster, self._plan, [options], QUICK_SECONDS, self._stop
                (found,) = (await asyncio.to_thread(ask_for, *asking)).rankings
            rows, period = found.read(options)
            note = None if rows else found.note
            return Ranked(**dict(period), rows=rows, left_out=found.left_out, note=note)
        return None

    def close(self) -> None:
        with self._following:
            self._needed_as_of = 0
            self._cleanup.close()
