"""Opening the state that --state names, for a command that only reads it."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager

from oddpair.cli.flags import load_settings
from oddpair.cli.terminal import say
from oddpair.queries.snapshot import Snapshot
from oddpair.runtime.compiled import on_compiling
from oddpair.settings.operating import Keeping
from oddpair.state.identity import read_identity
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction


def open_snapshot(arguments: argparse.Namespace) -> Snapshot:
    settings = load_settings(arguments, Keeping)
    on_compiling(say)
    return Snapshot(settings.folder, memory=settings.memory)


@contextmanager
def open_values(arguments: argparse.Namespace) -> Iterator[Transaction]:
    """Yield the stored values. Unlike a snapshot, it does not count the unflushed records."""
    with closing(RocksStore.reader(load_settings(arguments, Keeping).folder)) as store:
        read_identity(store)  # It refuses a state of a newer format.
        yield migrated(store)
