"""CSV and its relatives."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, compress
from operator import itemgetter
from typing import Any

from oddpair.encode.columns import absent
from oddpair.encode.field_check import missing_field
from oddpair.encode.headings import spelt_as
from oddpair.encode.records import ABSENT, Records
from oddpair.model.errors import InputError
from oddpair.settings.commands import FileSettings
from oddpair.sources.files.headers import LONGEST_CELL, find_header
from oddpair.sources.files.parsed import Parsed, lines_of, spans_of, valid_utf_8, whole_lines
from oddpair.sources.files.totals import LABELS, Totals

_WORTH_ARROW = 1 << 19
"""So many characters take longer to read row by row than Arrow takes to import."""
_NO_HEADINGS = (
    " If the file has no headings, and a basket on each line, pass --format text --basket text."
)

Rows = list[list[str]]


class TableParser:
    """Parses CSV and other delimited tables."""

    is_by_line = True

    def __init__(self, name: str, opening: str, settings: FileSettings) -> None:
        csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
        self._header = find_header(opening, settings.fields)
        self.header_length = self._header.length
        try:
            self._names = spelt_as(self._header.headings, settings.fields)
        except InputError as error:
            raise InputError(f"In {name}, {error}") from None
        indexes = {heading: index for index, heading in enumerate(self._names)}
        self._indexes = {field: indexes.get(field) for field in settings.fields}
        for field in settings.required_fields:
            if field not in indexes:
                otherwise = "" if settings.columns else _NO_HEADINGS
                raise missing_field(name, field, self._names, self._names, otherwise)
        # Typed rows may leave out their last empty cells, but a note below the table is no row.
        first_item = min(indexes.get(field, 0) for field in settings.item_fields)
        is_one_cell_a_row = len(self._names) <= 2 or len(settings.basket) > 1
        self._fewest_cells = max(first_item + 1, 1 if is_one_cell_a_row else 2)
        self._opening = opening
        first, *others = self._header.headings or [""]
        self._repeats = [[mark + first, *others] for mark in ("", "\ufeff") if others]
        self._special_cells = LABELS | {repeat[0] for repeat in self._repeats}

    def parse(self, text: str, *, final: bool) -> Parsed:
        text = whole_lines(text, final=final)
        row_by_row = cache(partial(self._row_by_row, text, final=final))
        data = valid_utf_8(text) if len(text) >= _WORTH_ARROW else None
        if not data or self._header.is_padded or (records := self._at_once(data)) is None:
            return row_by_row()
        spans, messages = partial(_row_spans, data), lambda: row_by_row().messages()
        return Parsed(records, len(text), spans, lambda: self._names, messages, data)

    def _at_once(self, data: bytes) -> Records | None:
        from oddpair.sources.files.arrow_csv import arrow_columns

        indexes = [index for index in self._indexes.values() if index is not None]
        shape = self._header.delimiter, len(self._names)
        if (found := arrow_columns(data, *shape, indexes, self._special_cells)) is None:
            return None
        size = len(found[0])
        columns: dict[str, Sequence[Any]] = {
            field: absent(size) if index is None else found[index]
            for field, index in self._indexes.items()
        }
        return Records(size, columns)

    def _row_by_row(self, text: str, *, final: bool) -> Parsed:
        lines = io.StringIO(text, newline="").readlines()
        rows, ends, errors = self._rows(lines, final=final)
        # Spreadsheets leave empty rows, and files that were joined repeat their headings.
        filled = list(compress(range(len(rows)), map(str.strip, map("".join, rows))))
        is_plain = self._special_cells.isdisjoint(map(itemgetter(0), filter(None, rows)))
        filled = filled if is_plain else [at for at in filled if rows[at] not in self._repeats]
        rows = rows if len(filled) == len(rows) else list(map(rows.__getitem__, filled))
        faults = self._misshapen(rows) | ({} if is_plain else self._rows_of_totals(rows))
        if errors:
            faults |= {at: errors[row] for at, row in enumerate(filled) if row in errors}
        columns: dict[str, Sequence[Any]] = {
            field: [ABSENT] * len(rows) if index is None else list(map(itemgetter(index), rows))
            for field, index in self._indexes.items()
        }

        def spans() -> list[slice]:
            starts = [0, *accumulate(map(len, lines))]
            last = [ends[row + 1] - 1 for row in filled]
            stops = [starts[line] + len(lines[line].rstrip("\r\n")) for line in last]
            return list(map(slice, (starts[ends[row]] for row in filled), stops))

        def messages() -> Iterator[str]:
            whole = spans() if faults else []
            for index, row in enumerate(rows):
                yield _unreadable(text[whole[index]]) if index in faults else self._as_json(row)

        length = len(text) - sum(map(len, lines[ends[-1] :]))
        records = Records(len(rows), columns, faults)
        return Parsed(records, length, spans, lambda: self._names, messages)

    def _rows(self, lines: list[str], *, final: bool) -> tuple[Rows, list[int], dict[int, str]]:
        """Return the rows, the line where each starts and the last ends, and the broken rows."""
        rows: Rows = []
        errors: dict[int, str] = {}
        ends = [0]
        while (first := ends[-1]) < len(lines):
            reader = self._reader(map(lines.__getitem__, range(first, len(lines))))
            try:
                for row in reader:
                    rows.append(row)
                    ends.append(first + reader.line_num)
            except csv.Error as error:
                if not final and "unexpected end of data" in str(error):
                    break
                # A stray quote must not swallow the lines after it, so each is read alone.
                for line in lines[ends[-1] : max(ends[-1] + 1, first + reader.line_num - 1)]:
                    row, fault = self._alone(line)
                    errors |= {len(rows): fault} if fault else {}
                    rows.append(row)
                    ends.append(ends[-1] + 1)
        return rows, ends, errors

    def _alone(self, line: str) -> tuple[list[str], str | None]:
        try:
            return next(self._reader([line])), None
        except csv.Error as error:
            # Many programs write TSV with no quoting, so there a quote may be plain text.
            row = line.rstrip("\r\n").split("\t")
            if self._header.delimiter == "\t" and len(row) == len(self._names):
                return row, None
            return [line], f"the row is not valid CSV: {error}"

    def _reader(self, lines: Iterable[str]) -> Any:
        _, delimiter, is_padded, _ = self._header
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, strict=True)

    def _misshapen(self, rows: Rows) -> dict[int, str]:
        """Pad the short rows, and return why some rows do not fit the header."""
        width, faults = len(self._names), {}
        if set(map(len, rows)) <= {width}:
            return {}
        for index, row in enumerate(rows):
            is_short = len(row) < self._fewest_cells or row == ["```"]
            if is_short or "".join(row[width:]).strip():
                cells = f"{len(row)} cell{'s' * (len(row) > 1)}"
                faults[index] = f"the row has {cells}, and the header has {width}"
            row += [""] * (width - len(row))
        return faults

    def _rows_of_totals(self, rows: Rows) -> dict[int, str]:
        labelled = (index for index, row in enumerate(rows) if row[0] in LABELS)
        reason = "the row holds totals, not a record"
        return {index: reason for index in labelled if self._totals.holds(rows[index])}

    @cached_property
    def _totals(self) -> Totals:
        lines = io.StringIO(self._opening[self.header_length :], newline="").readlines()
        rows = self._rows(lines, final=True)[0]
        rows = [row for row in rows if "".join(row).strip() and row not in self._repeats]
        self._misshapen(rows)
        return Totals(rows)

    def _as_json(self, row: list[str]) -> str:
        return json.dumps(dict(zip(self._names, row, strict=False)), ensure_ascii=False)


def _row_spans(data: bytes) -> list[slice]:
    """Only for what Arrow has read, which is well quoted and has no blank row."""
    return spans_of(lines_of(data, is_quoted=True))


def _unreadable(row: str) -> str:
    """Wrap a broken row, which `serve` would otherwise count as plain text."""
    return json.dumps({"unreadable_row": row}, ensure_ascii=False)
