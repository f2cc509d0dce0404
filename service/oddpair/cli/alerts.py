"""`oddpair alerts`."""

import argparse

from oddpair.alerting.log import AlertLog
from oddpair.cli.flags import given
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_values
from oddpair.cli.terminal import say
from oddpair.queries.alerts import search_alerts
from oddpair.sequence.watermark import WATERMARK
from oddpair.settings.base import validated
from oddpair.settings.queries import AlertOptions


def main(arguments: argparse.Namespace) -> int:
    flags = given(arguments, AlertOptions.model_fields)
    options = validated(AlertOptions, flags | {"text": " ".join(arguments.words)})
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    with open_values(arguments) as state:
        log = AlertLog(state)
        found = search_alerts(log, state.read(WATERMARK), options)
    printer.logged([row.stored for row in found.rows])
    if found.next:
        say(f"{found.total:,} match. For older ones, add --before {found.next}, or raise --limit.")
    elif not found.rows:
        say(f"No alert matches, of the {len(log):,} that the state keeps.")
    return 0
