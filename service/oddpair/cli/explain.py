"""`oddpair explain`."""

import argparse

from oddpair.cli.flags import load_settings
from oddpair.cli.printing import Printer
from oddpair.cli.terminal import printable
from oddpair.queries.snapshot import Snapshot
from oddpair.settings.operating import DEFAULT_STATE


def main(arguments: argparse.Namespace) -> int:
    with Snapshot(load_settings(arguments).state or DEFAULT_STATE) as snapshot:
        rows = snapshot.explain(*arguments.items)
    printer = Printer(as_json=arguments.json)
    printer.rows(rows)
    for row in rows if printer.for_people else ():
        counts = zip(row.items, row.marginals, strict=True)
        marginals = ", ".join(f"{item} {count:,}" for item, count in counts)
        print()
        print(printable(f"As {row.relation}, in {row.records:,} records: {marginals}."))
        for reason in row.reasons:
            print(printable(f"  {reason}"))
    return 0
