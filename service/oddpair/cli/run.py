"""`oddpair run`."""

import argparse
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from oddpair.cli.flags import load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.terminal import counted, progress_bar, say, stop_on_signals
from oddpair.compiled import on_compiling
from oddpair.engine import LIMITS, Engine
from oddpair.errors import InputError
from oddpair.queries.options import TopOptions
from oddpair.queries.top import top
from oddpair.queries.view import View
from oddpair.settings import Settings
from oddpair.store.rocks import RocksStore
from oddpair.streams.files.blocks import StoppedError
from oddpair.streams.files.run import FileRun, check_files


def main(arguments: argparse.Namespace) -> int:
    return run(arguments.files, load_settings(arguments), Printer(as_json=arguments.json))


def run(paths: Sequence[Path], settings: Settings, printer: Printer) -> int:
    started, stop = time.monotonic(), stop_on_signals()
    on_compiling(say)
    with suppress(StoppedError):
        check_files(paths, settings, stop)
    with (
        closing(RocksStore.writer(settings.state)) as store,
        closing(Engine(store, settings)) as engine,
    ):
        files = FileRun(engine, printer.alerts, stop)
        with suppress(StoppedError), progress_bar(paths) as advance:
            for path in paths:
                for size in files.read(path):
                    advance(path, size, engine.records_read)
        shows_top = printer.for_people and not settings.state and not stop.is_set()
        files.finish(fold=bool(settings.state or shows_top))
        if shows_top:
            print()
            printer.rows(top(View.of(engine), TopOptions()))
    _summarise(engine, files, time.monotonic() - started)
    if engine.tally["unreadable"] == engine.records_read > 0 and not files.resumed:
        raise InputError("No record could be read. Check --format, --encoding and the fields.")
    return 130 if stop.is_set() else 0


def _summarise(engine: Engine, files: FileRun, seconds: float) -> None:
    tally = engine.tally
    for name in files.resumed:
        say(f"{name} had been counted into this state before; only what is new was read.")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(files.alerts.items()))
    alerts = counted(files.alerts.total(), "alert") + (f" ({kinds})" if kinds else "")
    say(f"Counted {counted(tally['counted'], 'record')} in {seconds:.1f} s, and raised {alerts}.")
    left_out = {
        "Copies and near-copies left out (see --keep-duplicates)": tally["copy"],
        "Records left out by --where": tally["filtered"],
        "Alerts suppressed": engine.alerting.suppressed.total(),
    }
    for description, count in (left_out | {LIMITS[name]: tally[name] for name in LIMITS}).items():
        if count:
            say(f"{description}: {count:,}.")
    if tally["late"] > engine.records_read // 10 and engine.memory.rules.emerging:
        say("The input is not in time order, so its `emerging` alerts mean little. Sort it first.")
    if tally["unreadable"]:
        say(f"{counted(tally['unreadable'], 'record')} could not be read: see {files.dead_letters}")
