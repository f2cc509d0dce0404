"""Erasing in a cluster: the intake waits, gathers the state, erases there, and scatters it back."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

import msgspec
from kafka.errors import KafkaError

from oddpair.cluster.control import Answer, Command, Head, answered
from oddpair.cluster.gathering import copied, join, level
from oddpair.cluster.manifest import Manifest
from oddpair.cluster.plan import Plan
from oddpair.cluster.scattering import Splitter, send
from oddpair.cluster.stages import StageProgress
from oddpair.counts.journal import Journal
from oddpair.erasing.eraser import accept, erase_pending
from oddpair.model.errors import OddpairError
from oddpair.sequence.erasures import ERASURES, Erasure
from oddpair.settings.commands import ClusterSettings
from oddpair.sinks.kafka.hanging import Hanging
from oddpair.state import keys
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from oddpair.transport.kafka.cluster import KafkaCluster

_log = logging.getLogger(__name__)


def erase(
    cluster: KafkaCluster,
    plan: Plan,
    settings: ClusterSettings,
    producer: Any,
    command: Command,
    head: Head,
    manifest: Manifest,
) -> None:
    """Every stage must have finished with `head`. Nothing changes unless all of it does.

    The seeds and the answer go in one transaction of `producer`, which a later intake fences.
    """
    _log.info("Erasing. No messages are read until that is done.", extra={"event": "erasing"})
    with ExitStack() as cleanup:
        shutil.rmtree(scratch := settings.folder / "erasing", ignore_errors=True)
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        try:
            replicas = copied(cluster, plan.counting, scratch, cleanup)
            last = level(replicas, lambda last: last.batch == head.number, lambda: None)
            outdated = {place: list(_keys(replica.store)) for place, replica in replicas.items()}
            whole = cleanup.enter_context(closing(RocksStore.writer(scratch / "whole")))
            join(replicas, settings, whole)
            answer = Answer(_erased(whole, command, settings.memory))
            progress = StageProgress(last.done + 1, last.batch, last.run, last.config)
            splitter = Splitter(whole, plan, settings, cleanup)
            seeds = splitter.seeds(progress, manifest.may_forget, outdated)
            producer.begin_transaction()
            send(producer, chain(seeds, answered(plan, command, answer)))
        except (OddpairError, KafkaError, msgspec.DecodeError) as error:
            # Or every intake in turn would try it again, and no record would ever be read.
            Hanging(cluster, plan.eraser, plan.name, []).take_over()
            refusal = Answer(f"Nothing was erased. {error}", is_refusal=True)
            send(
                cleanup.enter_context(closing(cluster.producer())), answered(plan, command, refusal)
            )
            return
        producer.commit_transaction()
    _log.info("Erased.", extra={"event": "erased"})


def _keys(store: RocksStore) -> Iterator[bytes]:
    return (key for key, _ in store.scan() if not key.startswith(keys.CLUSTER))


def _erased(store: RocksStore, command: Command, memory: int) -> str:
    """Return the erasure's report."""
    erasure, transaction = msgspec.json.decode(command.body, type=Erasure), Transaction(store)
    accept(transaction, erasure, Journal(transaction).end)
    transaction.commit()
    erase_pending(store, memory)
    reports = {each.name: each.report for each in Transaction(store).read(ERASURES)}
    return (reports[erasure.name] or b"").decode()
