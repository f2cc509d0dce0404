"""`oddpair mute` and `oddpair watch`."""

import argparse
import sys

from oddpair.alerting.list_edits import EDIT_LISTS, ListEdit, listed_entries
from oddpair.cli.flags import load_settings
from oddpair.cli.states import open_values
from oddpair.cli.terminal import say
from oddpair.model.controls import printable
from oddpair.model.errors import SettingsError
from oddpair.serving.commands import STILL_WAITING, send_command
from oddpair.settings.operating import Keeping


def main(arguments: argparse.Namespace) -> int:
    settings, name = load_settings(arguments, Keeping), arguments.command
    if arguments.entries:
        edit = ListEdit(name, arguments.entries, arguments.remove)
        say(send_command(settings.folder, EDIT_LISTS, edit, settings.memory) or STILL_WAITING)
        return 0
    if arguments.remove:
        raise SettingsError("Name the entries to remove.")
    with open_values(arguments) as state:
        entries = [each.entry for each in listed_entries(state) if each.list == name]
    # In UTF-8, as --mute and --watch read it.
    sys.stdout.buffer.writelines(f"{printable(entry)}\n".encode() for entry in entries)
    if not entries:
        say(f"The {name} list is empty.")
    return 0
