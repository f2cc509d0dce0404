"""Rows and alerts: for people on a terminal, and as JSON Lines anywhere else."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from oddpair.model import spreadsheets
from oddpair.model.controls import printable
from oddpair.model.errors import SettingsError
from oddpair.model.output import (
    Alert,
    MissingRow,
    Output,
    RisingRow,
    Row,
    StoredRecord,
    SurprisingAlert,
    read_alert,
)
from oddpair.model.tabular import flattened
from oddpair.model.wording import phrase, title_of

AnyRow = TypeVar("AnyRow", bound=Output)
_WORDS = ("kind", "alert", "id", "record", "items", "relation", "substitute", "links")


class Printer:
    """Writes rows and alerts: for people on a terminal, and as JSON Lines anywhere else."""

    def __init__(self, *, as_json: bool, as_csv: bool = False) -> None:
        if as_json and as_csv:
            raise SettingsError("Pass --json or --csv, not both.")
        self.for_people = not (as_json or as_csv) and sys.stdout.isatty()
        self._is_csv = as_csv

    def alerts(self, alerts: list[bytes]) -> None:
        if not self.for_people:
            _lines(alert.decode() for alert in alerts)
            return
        for alert in map(json.loads, alerts):
            time = (alert["time"] or "")[:16].replace("T", " ")
            head = f"{time}  {alert['kind']:<15} ".lstrip()
            for line in filter(None, (title_of(alert), alert["summary"])):
                print(printable(head + line), flush=True)
                head = " " * len(head)

    def logged(self, alerts: list[bytes]) -> None:
        """Like `alerts`, with the ids by which other commands name them, or as CSV."""
        if self._is_csv or self.for_people:
            self._print(list(map(read_alert, alerts)), SurprisingAlert, _alert_cells)
        else:
            self.alerts(alerts)

    def rows(self, rows: Sequence[Row]) -> None:
        self._print(rows, Row, _row_cells)

    def rising(self, rows: Sequence[RisingRow]) -> None:
        self._print(rows, RisingRow, _rising_cells)

    def missing(self, rows: Sequence[MissingRow]) -> None:
        self._print(rows, MissingRow, _missing_cells)

    def records(self, rows: Sequence[StoredRecord]) -> None:
        self._print(rows, StoredRecord, _record_cells)

    def _print(
        self, rows: Sequence[AnyRow], shape: type[AnyRow], cells: Callable[[AnyRow], dict[str, str]]
    ) -> None:
        if self._is_csv:
            _write([spreadsheets.as_csv(flattened(rows, shape))])
        elif not self.for_people:
            _lines(row.model_dump_json() for row in rows)
        elif rows:
            _table(list(map(cells, rows)))


def _lines(lines: Iterable[str]) -> None:
    _write(f"{printable(line)}\n".encode() for line in lines)


def _write(parts: Iterable[bytes]) -> None:
    """JSON and CSV are UTF-8, whatever the locale says."""
    sys.stdout.flush()
    sys.__stdout__.buffer.writelines(parts)  # type: ignore[union-attr]
    sys.__stdout__.flush()  # type: ignore[union-attr]


def _row_cells(row: Row) -> dict[str, str]:
    return {
        "items": phrase(row.items, row.fields, row.relation),
        "relation": row.relation,
        "observed": f"{row.observed:,}",
        "expected": f"{row.expected:,.3f}" if row.expected >= 0.0005 else f"{row.expected:.1g}",
        "lift": f"{row.lift:,.1f}",
        "score": f"{row.score:,.3f}",
    }


def _alert_cells(alert: Alert) -> dict[str, str]:
    told = filter(None, (title_of(alert.model_dump()), alert.summary))
    time = f"{alert.time:%F %T}" if alert.time else ""
    return {"time": time, "kind": alert.kind, "alert": " — ".join(told), "id": alert.id[:8]}


def _rising_cells(row: RisingRow) -> dict[str, str]:
    cells = {
        name: cell for name, cell in _row_cells(row).items() if name not in ("expected", "lift")
    }
    return cells | {"baseline": f"{row.baseline:,.1f}", "strength": f"{row.strength:,.1f}"}


def _missing_cells(row: MissingRow) -> dict[str, str]:
    cells = {
        "items": phrase(row.items, row.fields, row.relation),
        "observed": f"{row.observed:,}",
        "predicted": f"{row.predicted:,.1f}",
    }
    if row.model == "default":
        cells |= {"p": f"{row.p_value:.0e}"}
        cells |= {"substitute": row.substitute} if row.substitute else {}
    else:
        cells |= {"lift": f"{row.lift:,.2f}", "predicted lift": f"{row.predicted_lift:,.2f}"}
    return cells | {"links": ", ".join(row.links)}


def _record_cells(row: StoredRecord) -> dict[str, str]:
    words = f"({', '.join(row.words)})" if row.words else ""
    if row.is_copy:
        words = f"(a copy of {'a forgotten record' if row.copy_of is None else row.copy_of})"
    fields = "".join(f"  {name}={value}" for name, value in (row.shown or {}).items())
    time = f"{row.time:%F %T}" if row.time else ""
    return {"time": time, "id": str(row.id), "record": (row.text or words) + fields}


def _table(rows: Sequence[dict[str, str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        if heading in _WORDS:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row.values()))
    Console().print(table)
