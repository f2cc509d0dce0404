"""The entry point. A command's module is imported only to run it, so that `--help` is quick."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from oddpair.cli.flags import FlagParser
from oddpair.cli.terminal import say
from oddpair.model.errors import OddpairError
from oddpair.runtime.allocator import reuse_freed_memory, share_one_arena
from oddpair.settings.alerting import Alerting
from oddpair.settings.base import Options
from oddpair.settings.counting import Counting
from oddpair.settings.kafka import Connecting, Serving
from oddpair.settings.operating import Forgetting, Keeping
from oddpair.settings.outlets import Boarding, Notifying
from oddpair.settings.queries import (
    AlertOptions,
    BlindOptions,
    DigestOptions,
    MissingOptions,
    ModelOptions,
    RecordOptions,
    TopOptions,
)
from oddpair.settings.reading import Files, Formats, Reading, Running
from oddpair.settings.sharding import Sharding
from oddpair.settings.web import Listening, ReportOptions

_SHARED = (Counting, Reading, Alerting, Keeping, Forgetting)
_SERVING = (Connecting, Serving, Boarding, Notifying, Listening, *_SHARED, Formats)
_MODELLING = ("missing", "explain", "blind-test")
_MODULES = {"blind-test": "blind_test", "mute": "lists", "watch": "lists"}
COMMANDS = {
    "demo": "show oddpair at work on a generated stream",
    "run": "count files, and print their alerts",
    "serve": "count a Kafka topic, and publish its alerts",
    "send": "send files to a Kafka topic",
    "top": "list the highest-scoring tuples of a state",
    "missing": "list the pairs that meet less often than the other items predict",
    "blind-test": "write or score a test of whether readers tell those from random pairs",
    "explain": "show the counts, scores and reasons for one pair or triple",
    "records": "list the records behind a tuple or an alert, newest first",
    "digest": "list the stories of a period, by how large they grew",
    "mark": "mark an alert as useful or as noise, to get more or fewer like it",
    "alerts": "search the alerts of a state by word, kind and date",
    "mute": "add to the mute list of a state, or print it",
    "watch": "add to the watch list of a state, or print it",
    "erase": "remove an author's records, or single ones, from a state and its disk",
    "view": "serve the page and the JSON API for a state",
    "report": "write a state's findings as one HTML file",
    "backup": "copy a state, even while it is being written",
    "restore": "make a state folder from a backup",
    "rebuild": "count a topic again into a lost state, without repeating its alerts",
    "gather": "copy a cluster's counts into one state folder",
    "scatter": "start a cluster from a state folder",
}


def program() -> None:
    """Run as a process of its own, which ends without taking its modules apart one by one."""
    statuses: list[int] = []

    def leave() -> None:
        with suppress(OSError):
            for status in statuses:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    atexit.register(leave)  # It runs after later handlers, and once other threads have ended.
    statuses.append(main())
    raise SystemExit(statuses[0])


def main(words: Sequence[str] | None = None) -> int:
    # Batches make millions of short-lived objects and no cycles, so collect seldom.
    gc.set_threshold(200_000, 20, 20)
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        share_one_arena()
        if arguments.command == "run":
            reuse_freed_memory()
        if arguments.command in ("run", "top", "send"):
            # These use no BLAS, whose threads would spin on the other core as numpy loads.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        name = _MODULES.get(arguments.command, arguments.command)
        module = import_module(f"oddpair.cli.{name}")
        status: int = module.main(arguments)
        sys.stdout.flush()
    except OddpairError as error:
        say(f"oddpair: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Keeps Python from failing again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        say(f"oddpair: {error}")
        return 1
    finally:
        gc.freeze()  # Spares the exit a walk over all of numba's objects.
    return status


def _parse(words: Sequence[str]) -> argparse.Namespace:
    root = FlagParser(
        prog="oddpair", description="Finds what turns up together more, or less, than it should."
    )
    root.add_argument("--version", action="store_true", help="show the version and exit")
    choices = root.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: choices.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        for name, purpose in COMMANDS.items()
    }
    if words and words[0] in commands:
        command = commands[words[0]]
        add_arguments(words[0], command)
        start = argparse.Namespace(command=words[0])
        arguments, unknown = command.parse_known_intermixed_args(words[1:], start)
        if unknown:
            command.refuse(unknown[0])
        return arguments
    if root.parse_args(words).version:
        print("oddpair", import_module("importlib.metadata").version("oddpair"))
        root.exit()
    root.print_help(sys.stderr)
    raise SystemExit(2)


def add_arguments(name: str, parser: FlagParser) -> None:
    if name in ("run", "send"):
        described = "a table, JSON or lines of text, compressed or not; - is standard input"
        parser.add_argument("files", nargs="*", metavar="FILE", help=described)
    if name in ("explain", "records"):
        described = "a word, a basket's member, or a column's value such as breed=Pug"
        number = "+" if name == "explain" else "*"
        parser.add_argument("items", nargs=number, metavar="ITEM", help=described)
    if name == "records":
        parser.add_options(RecordOptions, only=list(RecordOptions.model_fields)[1:])
    if name == "mark":
        described = "an alert's id, or its start, and then useful, noise or undo"
        parser.add_argument("words", nargs="*", metavar="ALERT_ID VERDICT", help=described)
        parser.add_argument("--list", action="store_true", help="print every mark, as JSON Lines")
    if name == "alerts":
        described = "a word, or the start of one, that an alert must have"
        parser.add_argument("words", nargs="*", metavar="WORD", help=described)
        parser.add_options(AlertOptions, only=list(AlertOptions.model_fields)[1:])
    if name in ("mute", "watch"):
        described = "a word, pattern, value, site or author:NAME; with none, the list is printed"
        parser.add_argument("entries", nargs="*", metavar="ENTRY", help=described)
        parser.add_argument("--remove", action="store_true", help="take the entries off the list")
        parser.add_options(Keeping, only=["state"])
    if name == "erase":
        for word, value in (("author", "NAME"), ("id", "ID")):
            described = f"erase the records with this {word}; it may be repeated"
            many = {"dest": f"{word}s", "action": "append", "default": []}
            parser.add_argument(f"--{word}", metavar=value, help=described, **many)  # type: ignore[arg-type]
            parser.flags.append(f"--{word}")
    if name == "blind-test":
        parser.add_argument("path", type=Path, metavar="SHEET", help="the sheet, a CSV file")
    if name in ("backup", "restore"):
        parser.add_argument("path", type=Path, metavar="BACKUP", help="the backup's folder")
    if name == "report":
        described = "the file to write (default: report.html)"
        parser.add_argument("-o", "--output", type=Path, default="report.html", help=described)
    if name == "top":
        described = "ask the running cluster that counts --topic, in place of a state folder"
        parser.add_argument("--cluster", action="store_true", help=described)
    if name == "gather":
        described = "have the cluster stop for good, so that the folder can go on in its place"
        parser.add_argument("--retire", action="store_true", help=described)
    if name == "demo":
        parser.add_argument("--web", action="store_true", help="show it live, in a browser")
    if name in ("alerts", "top", "missing", "records"):
        parser.add_argument("--csv", action="store_true", help="CSV, even on a terminal")
    if name in ("alerts", "demo", "digest", "erase", "run", "top", "records", *_MODELLING):
        parser.add_argument("--json", action="store_true", help="JSON Lines, even on a terminal")
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings")
    parser.flags += [
        "--remove",
        "--json",
        "--config",
        "--csv",
        "--web",
        "--output",
        "--retire",
        "--cluster",
    ]
    models: dict[str, Sequence[type[Options]]] = {
        "run": (*_SHARED, Formats, Files, Running, Notifying),
        "serve": (*_SERVING, Sharding),
        "rebuild": _SERVING,
        "gather": (Connecting,),
        "scatter": (Connecting, Keeping, Forgetting),
        "demo": (Listening,),
        "view": (Listening, Keeping),
        "digest": (DigestOptions, Keeping),
        "report": (ReportOptions, Keeping),
        "send": (Connecting, Formats, Files),
        "top": (TopOptions, Connecting),
        "missing": (MissingOptions, Keeping),
        "explain": (ModelOptions, Keeping),
        "blind-test": (BlindOptions, ModelOptions, Keeping),
    }
    for model in models.get(name, ()):
        parser.add_options(model)
    if name in ("top", "gather", "scatter"):
        parser.add_options(Serving, only=["alerts_topic", "name"])
    if name in ("gather", "erase", "mark"):
        parser.add_options(Keeping, only=["state", "memory"])
    if name == "scatter":
        parser.add_options(Sharding, only=["shards"])
        parser.add_options(Boarding, only=["board_recent"])
    if name == "send":
        parser.add_options(Counting, only=["group_by"])
    if name in ("alerts", "demo", "top", "records", "backup", "restore"):
        parser.add_options(Keeping, only=["state"])
