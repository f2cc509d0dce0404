"""`oddpair records`."""

import argparse

from oddpair.cli.flags import given
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import say
from oddpair.queries.records import records_page
from oddpair.settings.base import validated
from oddpair.settings.queries import RecordOptions


def main(arguments: argparse.Namespace) -> int:
    flags = given(arguments, RecordOptions.model_fields)
    options = validated(RecordOptions, flags | {"items": arguments.items})
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    with open_snapshot(arguments) as snapshot:
        page = records_page(snapshot.view(ranking=False), options)
    printer.records(page.rows)
    if page.next:
        say(f"For older records, add --before {page.next}, or raise --limit.")
    elif not page.rows:
        say("No record matches.")
    return 0
