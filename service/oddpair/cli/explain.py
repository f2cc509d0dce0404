"""`oddpair explain`."""

import argparse
from collections.abc import Iterator

from oddpair.cli.flags import given
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_snapshot
from oddpair.model.controls import printable
from oddpair.model.output import Explanation
from oddpair.settings.queries import ModelOptions


def main(arguments: argparse.Namespace) -> int:
    with open_snapshot(arguments) as snapshot:
        rows = snapshot.explain(*arguments.items, **given(arguments, ModelOptions.model_fields))
    printer = Printer(as_json=arguments.json)
    # A word by itself has no expected count, lift or score that would tell a reader anything.
    table = [row for row in rows if len(row.items) > 1 or not printer.for_people]
    printer.rows(table)
    for row in rows if printer.for_people else ():
        counts = zip(row.items, row.marginals, strict=True)
        marginals = ", ".join(f"{item} {count:,}" for item, count in counts)
        if table or row is not rows[0]:
            print()
        print(printable(f"As {row.relation}, in {row.records:,} records: {marginals}."))
        for line in (*row.reasons, *_prediction(row)):
            print(printable(f"  {line}"))
    return 0


def _prediction(row: Explanation) -> Iterator[str]:
    if row.paths is None:
        return
    first, second = row.items
    yield (
        f"P({second} | {first}) is {row.probability:.3g}, a lift of {row.lift:.2f}. "
        f"The {row.model} model predicts {row.predicted_probability:.3g}, "
        f"a lift of {row.predicted_lift:.2f}."
    )
    for path in row.paths:
        yield (
            f"  {first} → {path.probability_in:.3f} (lift {path.lift_in:.2f}) → {path.item} "
            f"→ {path.probability_out:.3f} (lift {path.lift_out:.2f}) → {second}"
        )
