"""`oddpair records`."""

import argparse

from oddpair.cli.flags import given, load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.terminal import say
from oddpair.queries.records import records_page
from oddpair.queries.snapshot import Snapshot
from oddpair.runtime.compiled import on_compiling
from oddpair.settings.base import validated
from oddpair.settings.operating import Keeping
from oddpair.settings.queries import RecordOptions


def main(arguments: argparse.Namespace) -> int:
    flags = given(arguments, RecordOptions.model_fields)
    options = validated(RecordOptions, flags | {"items": arguments.items})
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    on_compiling(say)
    with Snapshot(load_settings(arguments, Keeping).folder) as snapshot:
        page = records_page(snapshot.view(ranking=False), options)
    printer.records(page.rows)
    if page.next:
        say(f"For older records, add --before {page.next}, or raise --limit.")
    elif not page.rows:
        say("No record matches.")
    return 0
