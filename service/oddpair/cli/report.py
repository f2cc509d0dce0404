"""`oddpair report`."""

import argparse

from oddpair.cli.flags import load_options, load_settings
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import say
from oddpair.model.errors import SettingsError
from oddpair.settings.operating import Keeping
from oddpair.settings.web import ReportOptions
from oddpair.web.findings import findings
from oddpair.web.report import report
from oddpair.web.source import FolderReader


def main(arguments: argparse.Namespace) -> int:
    options = load_options(arguments, ReportOptions)
    path, state = arguments.output, load_settings(arguments, Keeping).folder
    if path.is_dir() or not path.parent.is_dir():
        raise SettingsError(f"Cannot write {path}: name a file in a folder that exists.")
    with FolderReader(state) as source, open_snapshot(arguments) as snapshot:
        say("Gathering the findings.")
        found = findings(state, source, snapshot, options)
    size = path.write_bytes(report(found).encode())
    is_quoting = any(row["alert"]["examples"] for row in found["alerts"])
    caution = " It quotes example records; --no-examples leaves them out." if is_quoting else ""
    say(f"Wrote {path} ({size / 1e6:.1f} MB).{caution}")
    return 0
