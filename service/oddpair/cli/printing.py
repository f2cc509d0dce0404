"""Rows and alerts: for people on a terminal, and as JSON Lines anywhere else."""

import json
import sys
from collections.abc import Iterable, Sequence

from oddpair.cli.terminal import printable
from oddpair.output import Row, phrase


class Printer:
    def __init__(self, *, as_json: bool) -> None:
        self.for_people = not as_json and sys.stdout.isatty()

    def alerts(self, alerts: list[bytes]) -> None:
        if not self.for_people:
            _lines(alert.decode() for alert in alerts)
            return
        for alert in map(json.loads, alerts):
            time = (alert["time"] or "")[:16].replace("T", " ")
            print(printable(f"{time}  {alert['kind']:<11} {alert['summary']}".lstrip()), flush=True)

    def rows(self, rows: Sequence[Row]) -> None:
        if not self.for_people:
            _lines(row.model_dump_json() for row in rows)
        elif rows:
            _table(rows)


def _lines(lines: Iterable[str]) -> None:
    sys.stdout.flush()
    # JSON is UTF-8, whatever the locale says.
    sys.__stdout__.buffer.writelines(f"{printable(line)}\n".encode() for line in lines)  # type: ignore[union-attr]
    sys.__stdout__.flush()  # type: ignore[union-attr]


def _table(rows: Sequence[Row]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column("items", overflow="fold")
    table.add_column("relation")
    for heading in ("observed", "expected", "lift", "score"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        name = Text(printable(phrase(row.items, row.fields, row.relation)))
        expected = f"{row.expected:,.3f}" if row.expected >= 0.0005 else f"{row.expected:.1g}"
        figures = f"{row.observed:,}", expected, f"{row.lift:,.1f}", f"{row.score:,.3f}"
        table.add_row(name, row.relation, *figures)
    Console().print(table)
