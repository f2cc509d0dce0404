"""`oddpair top`."""

import argparse

from oddpair.cli.flags import given, load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.terminal import counted, say
from oddpair.compiled import on_compiling
from oddpair.output import Period
from oddpair.queries.options import TopOptions
from oddpair.queries.snapshot import Snapshot
from oddpair.settings.base import validated
from oddpair.settings.operating import DEFAULT_STATE


def main(arguments: argparse.Namespace) -> int:
    options = validated(TopOptions, given(arguments, TopOptions.model_fields))
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    on_compiling(say)
    with Snapshot(load_settings(arguments).state or DEFAULT_STATE) as snapshot:
        rows = snapshot.top(**dict(options))
        if options.since or options.until:
            say(_described(snapshot.period(options.since, options.until), snapshot))
    printer.rows(rows)
    if not rows:
        holding = f" with {options.item!r}" if options.item else ""
        wanted = f"{'rising ' * options.rising}tuple{holding}"
        say(f"No {wanted} has been seen {options.min_count} or more times (--min-count).")
    return 0


def _described(period: Period, snapshot: Snapshot) -> str:
    if not period.records:
        return f"The period has no records. The stream runs {_extent(snapshot.period())}."
    return f"The period has {counted(period.records, 'record')}, {_extent(period)}."


def _extent(period: Period) -> str:
    return f"from {period.start:%F %T} to {period.end:%F %T} UTC"
