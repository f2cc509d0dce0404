"""`oddpair top`."""

import argparse

from oddpair.cli.flags import given, load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.terminal import say
from oddpair.queries.options import TopOptions
from oddpair.queries.snapshot import Snapshot
from oddpair.settings.base import validated
from oddpair.settings.operating import DEFAULT_STATE


def main(arguments: argparse.Namespace) -> int:
    options = validated(TopOptions, given(arguments, TopOptions.model_fields))
    with Snapshot(load_settings(arguments).state or DEFAULT_STATE) as snapshot:
        rows = snapshot.top(**dict(options))
    Printer(as_json=arguments.json).rows(rows)
    if not rows:
        holding = f" with {options.item!r}" if options.item else ""
        say(f"No tuple{holding} has been seen {options.min_count} or more times (--min-count).")
    return 0
