"""`oddpair demo`."""

import argparse
import json
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from pathlib import Path
from threading import Thread

from oddpair.cli.flags import given, load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.run import run
from oddpair.cli.terminal import say, stop_on_signals
from oddpair.encode.records import from_mappings
from oddpair.model.errors import SettingsError
from oddpair.pipeline import Pipeline
from oddpair.runtime.compiled import on_compiling
from oddpair.settings import Settings
from oddpair.settings.base import validated
from oddpair.settings.commands import RunSettings, ViewSettings
from oddpair.settings.web import Listening
from oddpair.sources.generated import COLUMNS, PER_HOUR, comments
from oddpair.sources.generated.remarks import GAP, PHRASES
from oddpair.state.inbox import CommandInbox
from oddpair.state.rocks import RocksStore, holds_state

_FIELDS = {"text": "text", "columns": COLUMNS, "show": COLUMNS}
_LIVE_HOURS = 7 * 24
_HEAD_START_HOURS = 43
_SECONDS_AN_HOUR = 2
_STEPS_AN_HOUR = 4


def main(arguments: argparse.Namespace) -> int:
    length = "a week" if arguments.web else "three days"
    say(f"This stream is generated: {length} of a made-up town's comments, drawn at random.")
    say("Planted among them are sudden stories, a pile-on, a spam campaign and an app's outage.")
    say(f"So are {len(PHRASES)} set phrases, and a gap: “{GAP[0]}” and “{GAP[1]}” never meet.")
    chosen = given(arguments, ["state"])
    with tempfile.TemporaryDirectory(prefix="oddpair-") as folder:
        if arguments.web:
            listening = dict(load_settings(arguments, Listening))
            chosen = {"state": Path(folder, "demo"), **chosen, **listening}
            return _show(validated(ViewSettings, chosen))
        path = Path(folder, "generated.jsonl")
        path.write_text("".join(json.dumps(comment) + "\n" for comment in comments()))
        return run(
            [path], validated(RunSettings, chosen | _FIELDS), Printer(as_json=arguments.json)
        )


def _show(settings: ViewSettings) -> int:
    from oddpair.web.listening import listening
    from oddpair.web.source import StateReader

    if holds_state(settings.folder):
        raise SettingsError(f"{settings.state} holds a state already. The demo needs a new folder.")
    stop = stop_on_signals()
    on_compiling(say)
    with (
        closing(RocksStore.writer(settings.state)) as store,
        listening(settings, None, StateReader(store, is_generated=True)) as url,
        closing(Pipeline(store, validated(Settings, _FIELDS))) as pipeline,
    ):
        say(f"The page is at {url}/ until you press Ctrl-C.")
        if sys.stderr.isatty():
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        inbox = CommandInbox(settings.folder)
        for _ in chain(_play(pipeline), repeat(None)):
            inbox.answer(pipeline.handlers, pipeline.commit)
            if stop.wait(_SECONDS_AN_HOUR / _STEPS_AN_HOUR):
                break
        pipeline.commit(flush=True)
    return 0


def _play(pipeline: Pipeline) -> Iterator[None]:
    """Count the first events at once, so that there is something to see, then a step at a time."""
    stream, size = comments(_LIVE_HOURS), _HEAD_START_HOURS * PER_HOUR
    while rows := list(islice(stream, size)):
        pipeline.step(from_mappings(rows, pipeline.settings.fields))
        pipeline.collect()
        pipeline.commit()
        size = PER_HOUR // _STEPS_AN_HOUR
        yield
    pipeline.commit(flush=True)
