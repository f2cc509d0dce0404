"""`oddpair missing`."""

import argparse

from oddpair.cli.flags import load_options
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import say
from oddpair.model.output import HurdleReport
from oddpair.settings.queries import MissingOptions


def main(arguments: argparse.Namespace) -> int:
    options = load_options(arguments, MissingOptions)
    printer = Printer(as_json=arguments.json, as_csv=arguments.csv)
    with open_snapshot(arguments) as snapshot:
        if options.model != "default" and options.item is None:
            say("The article's method weighs every pair that met, which can take minutes.")
        rows, hurdles = snapshot.ranking(options)
    printer.missing(rows)
    for hurdle in hurdles:
        say(_described(hurdle))
    if not rows:
        holding = f" with {options.item!r}" if options.item else ""
        side = "less" if options.direction == "under" else "more"
        if options.substitutes:
            say(f"No pair{holding} looks like substitutes.")
        elif options.model == "default":
            say(
                f"No pair{holding} meets less often than the model predicts, beyond what chance "
                "explains. --substitutes lists those that stand in for each other."
            )
        else:
            say(f"No pair{holding} meets {side} often than the model predicts.")
    return 0


def _described(hurdle: HurdleReport) -> str:
    meeting = "every pair does"
    if hurdle.discrimination is not None:
        meeting = (
            f"discrimination {hurdle.discrimination:.3f} by predicted lift, "
            f"{hurdle.discrimination_by_count:.3f} by predicted count"
        )
    return (
        f"Hurdle model of {hurdle.vocabulary:,} items ({hurdle.relation}). Whether a pair meets: "
        f"{meeting}. Its lift if it does: correlation {hurdle.correlation:.3f}."
    )
