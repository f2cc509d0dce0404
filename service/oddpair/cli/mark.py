"""`oddpair mark`."""

import argparse
import sys

import msgspec

from oddpair.alerting.marks.log import MARK, MarkCommand, Marks
from oddpair.cli.flags import load_settings
from oddpair.cli.states import open_values
from oddpair.cli.terminal import say
from oddpair.model.errors import SettingsError
from oddpair.serving.commands import STILL_WAITING, send_command
from oddpair.settings.operating import Keeping

_VERDICTS = {"useful": True, "noise": False, "undo": None}


def main(arguments: argparse.Namespace) -> int:
    settings, words = load_settings(arguments, Keeping), arguments.words
    if arguments.list and not words:
        with open_values(arguments) as state:
            marks = Marks(state).entries
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(marks))
        return 0
    if arguments.list or len(words) != 2 or words[1] not in _VERDICTS:
        raise SettingsError("Give an alert's id and then useful, noise or undo; or --list alone.")
    command = MarkCommand(words[0], _VERDICTS[words[1]])
    say(send_command(settings.folder, MARK, command, settings.memory) or STILL_WAITING)
    return 0
