"""`oddpair top`."""

import argparse
import shlex
from importlib import import_module

from oddpair.cli.flags import given, load_options
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import counted, say
from oddpair.model.errors import SettingsError
from oddpair.model.output import Period, RisingRow, Row
from oddpair.runtime.compiled import on_compiling
from oddpair.settings.base import flag
from oddpair.settings.commands import TopicSettings
from oddpair.settings.queries import TopOptions


def main(arguments: argparse.Namespace) -> int:
    options = load_options(arguments, TopOptions)
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    on_compiling(say)
    if not arguments.cluster and (other := given(arguments, TopicSettings.model_fields)):
        raise SettingsError(f"{flag(next(iter(other)))} needs --cluster.")
    rank = import_module("oddpair.cli.ask").ask_the_shards if arguments.cluster else _from_folder
    rows, period, whole = rank(arguments, options)
    if options.since or options.until:
        say(_described(period, whole))
    elif options.where:
        say(f"That is {period.records:,} of {counted(whole.records, 'record')}.")
    if options.rising:
        printer.rising([row for row in rows if isinstance(row, RisingRow)])
    else:
        printer.rows(rows)
    if options.rising and (period.start, period.end) == (whole.start, whole.end):
        say("The period holds every record, so nothing can be rising in it. Ask for a shorter one.")
    elif not rows:
        holding = f" with {options.item!r}" if options.item else ""
        wanted = f"{'rising ' * options.rising}tuple{holding}"
        say(f"No {wanted} has been seen {options.min_count} or more times (--min-count).")
    return 0


def _from_folder(
    arguments: argparse.Namespace, options: TopOptions
) -> tuple[list[Row], Period, Period]:
    with open_snapshot(arguments) as snapshot:
        rows = snapshot.top(**dict(options))
        for one, other in snapshot.left_out(options):
            say(
                f"{one} + {other} is left out, since one determines the other. "
                f"To rank it, pass --between {shlex.quote(f'{one},{other}')}."
            )
        view = snapshot.view(ranking=False)
        if options.item and not rows and (reason := view.why_uncounted(options.item)):
            say(reason)
        period = snapshot.period(options.since, options.until, options.where)
        return rows, period, snapshot.period()


def _described(period: Period, whole: Period) -> str:
    if not period.records:
        return f"The period has no records. The stream runs {_extent(whole)}."
    return f"The period has {counted(period.records, 'record')}, {_extent(period)}."


def _extent(period: Period) -> str:
    return f"from {period.start:%F %T} to {period.end:%F %T} UTC"
