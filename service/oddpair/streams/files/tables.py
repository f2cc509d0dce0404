"""CSV and its relatives."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from operator import itemgetter

from oddpair.errors import InputError
from oddpair.items.field_check import missing_field
from oddpair.items.records import ABSENT, Records
from oddpair.settings import Settings
from oddpair.streams.files.parsed import Parsed

_DELIMITERS = ",;\t|"
_LONGEST_CELL = 2 << 20


class TableParser:
    def __init__(self, name: str, opening: str, settings: Settings) -> None:
        csv.field_size_limit(max(_LONGEST_CELL, csv.field_size_limit()))
        lines = io.StringIO(opening, newline="").readlines()
        try:
            headers = {delimiter: _header(lines, delimiter) for delimiter in _DELIMITERS}
        except csv.Error as error:
            raise InputError(f"{name} does not start with a row of headings: {error}.") from None
        self._delimiter = max(headers, key=lambda mark: _fit(headers[mark][0], settings.fields))
        self._header, self.header_length = headers[self._delimiter]
        self._places = {field: _place(self._header, field, name) for field in settings.fields}
        for field in settings.required_fields:
            if self._places[field] is None:
                raise missing_field(name, field, self._header, self._header)

    def parse(self, text: str, *, final: bool) -> Parsed:
        lines = io.StringIO(text, newline="").readlines()
        rows, ends, errors = self._rows(lines, final=final)
        length = len(text) - sum(map(len, lines[ends[-1] :]))
        # Spreadsheets leave rows with nothing in them.
        filled = list(compress(range(len(rows)), map(str.strip, map("".join, rows))))
        rows = list(map(rows.__getitem__, filled))
        faults = (
            {at: errors[row] for at, row in enumerate(filled) if row in errors} if errors else {}
        )
        self._even_out(rows, faults)
        columns = {
            field: [ABSENT] * len(rows) if place is None else list(map(itemgetter(place), rows))
            for field, place in self._places.items()
        }

        def originals() -> list[tuple[int, str]]:
            texts = ("".join(lines[ends[row] : ends[row + 1]]).rstrip("\r\n") for row in filled)
            return list(zip(map(ends.__getitem__, filled), texts, strict=True))

        def messages() -> Iterator[str]:
            whole = originals() if faults else []
            for place, row in enumerate(rows):
                cells = dict(zip(self._header, row, strict=False))
                yield whole[place][1] if place in faults else json.dumps(cells, ensure_ascii=False)

        records = Records(len(rows), columns, faults)
        return Parsed(records, length, originals, lambda: self._header, messages)

    def _rows(
        self, lines: list[str], *, final: bool
    ) -> tuple[list[list[str]], list[int], dict[int, str]]:
        """Return the rows, the line where each starts and the last ends, and the broken rows."""
        rows: list[list[str]] = []
        ends, errors = [0], {}
        while (first := ends[-1]) < len(lines):
            rest = map(lines.__getitem__, range(first, len(lines)))
            reader = csv.reader(rest, delimiter=self._delimiter, strict=True)
            try:
                for row in reader:
                    rows.append(row)
                    ends.append(first + reader.line_num)
            except csv.Error as error:
                if not final and "unexpected end of data" in str(error):
                    break
                # Only its first line is given up: a stray quote must not swallow the next rows.
                errors[len(rows)] = f"the row is not valid CSV: {error}"
                rows.append([lines[ends[-1]]])
                ends.append(ends[-1] + 1)
        return rows, ends, errors

    def _even_out(self, rows: list[list[str]], faults: dict[int, str]) -> None:
        width = len(self._header)
        if set(map(len, rows)) <= {width}:
            return
        for place, row in enumerate(rows):
            if "".join(row[width:]).strip():
                faults[place] = f"the row has {len(row)} cells, and the header has {width}"
            row += [""] * (width - len(row))


def _header(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    """Return the first row that is not empty, and how many characters there are up to its end."""
    reader = csv.reader(lines, delimiter=delimiter)
    row = next((row for row in reader if "".join(row).strip(_DELIMITERS + " ")), [])
    return [cell.strip() for cell in row], sum(map(len, islice(lines, reader.line_num)))


def _fit(header: list[str], fields: Iterable[str]) -> tuple[int, int]:
    return len(set(map(str.casefold, header)) & set(map(str.casefold, fields))), len(header)


def _place(header: Sequence[str], field: str, name: str) -> int | None:
    exact = [at for at, cell in enumerate(header) if cell == field]
    places = exact or [at for at, cell in enumerate(header) if cell.casefold() == field.casefold()]
    if len(places) > 1:
        raise InputError(f"{name} has {len(places)} columns named {field!r}. Rename all but one.")
    return places[0] if places else None
