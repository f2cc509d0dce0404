"""Every command, with its arguments and flags."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from oddpair.cli.flags import FlagParser
from oddpair.settings.alerting import Alerting
from oddpair.settings.base import Options
from oddpair.settings.counting import Counting
from oddpair.settings.kafka import Connecting, Serving
from oddpair.settings.operating import Forgetting, Keeping
from oddpair.settings.outlets import Boarding, Notifying
from oddpair.settings.queries import (
    AlertOptions,
    BlindOptions,
    DigestFormat,
    DigestOptions,
    MissingOptions,
    ModelOptions,
    RecordOptions,
    TopOptions,
)
from oddpair.settings.reading import Files, Formats, Reading, Running
from oddpair.settings.sharding import Sharding
from oddpair.settings.web import Listening, ReportOptions

Part = type[Options] | Callable[[FlagParser], object]
"""A model whose every field is a flag, or a function that adds to the parser."""


class Subcommand(NamedTuple):
    """A subcommand."""

    purpose: str
    parts: list[Part]
    module: str | None = None
    """The module of `cli` with its `main`, unless that has the command's name."""

    def add_arguments(self, parser: FlagParser) -> None:
        parser.add_argument("--config", metavar="FILE", help="a TOML file of settings")
        for part in self.parts:
            if isinstance(part, type):
                parser.add_options(part)
            else:
                part(parser)


def _argument(name: str, description: str, *aliases: str, **how: Any) -> Part:
    return lambda parser: parser.add_argument(*aliases, name, help=description, **how)


def _only(model: type[Options], *names: str) -> Part:
    return partial(FlagParser.add_options, model=model, only=names)


def _all_but(model: type[Options], name: str) -> Part:
    return _only(model, *(own for own in model.model_fields if own != name))


_switch = partial(_argument, action="store_true")
_words = partial(_argument, nargs="*")
_repeated = partial(_argument, action="append", default=[])
_items = partial(
    _words, "items", "a word, a basket's member, or a column's value such as breed=Pug"
)

_JSON = _switch("--json", "JSON Lines, even on a terminal")
_CSV = _switch("--csv", "CSV, even on a terminal")
_FILES = _words(
    "files",
    "a table, JSON or lines of text, compressed or not; - is standard input",
    metavar="FILE",
)
_BACKUP = _argument("path", "the backup's folder", type=Path, metavar="BACKUP")
_STATE = _only(Keeping, "state")
_NAME = _only(Serving, "alerts_topic", "name")
_SHARED = [Counting, Reading, Alerting, Keeping, Forgetting]
_SERVING = [Connecting, Serving, Boarding, Notifying, Listening, *_SHARED, Formats]
_LIST = [
    _words(
        "entries",
        "a word, pattern, value, site or author:NAME; with none, the list is printed",
        metavar="ENTRY",
    ),
    _switch("--remove", "take the entries off the list"),
    _STATE,
]
_ERASED = "erase the records with this {}; it may be repeated"

COMMANDS = {
    "demo": Subcommand(
        "show oddpair at work on a generated stream",
        [_switch("--web", "show it live, in a browser"), _JSON, Listening, _STATE],
    ),
    "run": Subcommand(
        "count files, and print their alerts",
        [_FILES, _JSON, *_SHARED, Formats, Files, Running, Notifying],
    ),
    "serve": Subcommand("count a Kafka topic, and publish its alerts", [*_SERVING, Sharding]),
    "send": Subcommand(
        "send files to a Kafka topic",
        [_FILES, Connecting, Formats, Files, _only(Counting, "group_by")],
    ),
    "top": Subcommand(
        "list the highest-scoring tuples of a state",
        [
            _switch(
                "--cluster",
                "ask the running cluster that counts --topic, in place of a state folder",
            ),
            *(_CSV, _JSON, TopOptions, Connecting, _NAME, _STATE),
        ],
    ),
    "missing": Subcommand(
        "list the pairs that meet less often than the other items predict",
        [_CSV, _JSON, MissingOptions, Keeping],
    ),
    "blind-test": Subcommand(
        "write or score a test of whether readers tell those from random pairs",
        [
            _argument("path", "the sheet, a CSV file", type=Path, metavar="SHEET"),
            *(_JSON, BlindOptions, ModelOptions, Keeping),
        ],
        "blind_test",
    ),
    "explain": Subcommand(
        "show the counts, scores and reasons for one pair or triple",
        [_items(nargs="+", metavar="ITEM"), _JSON, ModelOptions, Keeping],
    ),
    "records": Subcommand(
        "list the records behind a tuple or an alert, newest first",
        [_items(metavar="ITEM"), _all_but(RecordOptions, "items"), _CSV, _JSON, _STATE],
    ),
    "digest": Subcommand(
        "list the stories of a period, by how large they grew",
        [_JSON, DigestOptions, DigestFormat, Keeping],
    ),
    "mark": Subcommand(
        "mark an alert as useful or as noise, to get more or fewer like it",
        [
            _words(
                "words",
                "an alert's id, or its start, and then useful, noise or undo",
                metavar="ALERT_ID VERDICT",
            ),
            _switch("--list", "print every mark, as JSON Lines"),
            Keeping,
        ],
    ),
    "alerts": Subcommand(
        "search the alerts of a state by word, kind and date",
        [
            _words("words", "a word, or the start of one, that an alert must have", metavar="WORD"),
            *(_all_but(AlertOptions, "text"), _CSV, _JSON, _STATE),
        ],
    ),
    "mute": Subcommand("add to the mute list of a state, or print it", _LIST, "lists"),
    "watch": Subcommand("add to the watch list of a state, or print it", _LIST, "lists"),
    "erase": Subcommand(
        "remove an author's records, or single ones, from a state and its disk",
        [
            _repeated("--author", _ERASED.format("author"), dest="authors", metavar="NAME"),
            _repeated("--id", _ERASED.format("id"), dest="ids", metavar="ID"),
            *(_JSON, Keeping),
        ],
    ),
    "view": Subcommand("serve the page and the JSON API for a state", [Listening, Keeping]),
    "report": Subcommand(
        "write a state's findings as one HTML file",
        [
            _argument(
                "--output",
                "the file to write (default: report.html)",
                "-o",
                type=Path,
                default="report.html",
            ),
            *(ReportOptions, Keeping),
        ],
    ),
    "backup": Subcommand("copy a state, even while it is being written", [_BACKUP, _STATE]),
    "restore": Subcommand("make a state folder from a backup", [_BACKUP, _STATE]),
    "rebuild": Subcommand(
        "count a topic again into a lost state, without repeating its alerts", [*_SERVING]
    ),
    "gather": Subcommand(
        "copy a cluster's counts into one state folder",
        [
            _switch(
                "--retire",
                "have the cluster stop for good, so that the folder can go on in its place",
            ),
            *(Connecting, _NAME, Keeping),
        ],
    ),
    "scatter": Subcommand(
        "start a cluster from a state folder",
        [
            *(Connecting, Keeping, Forgetting, _NAME),
            *(_only(Sharding, "shards"), _only(Boarding, "board_recent")),
        ],
    ),
}
