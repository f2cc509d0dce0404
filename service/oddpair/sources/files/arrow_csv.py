"""Reading a stretch of CSV with Arrow, where no row of it needs a second look."""

from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oddpair.encode.strings import Strings
from oddpair.sources.files.headers import LONGEST_CELL

_SAMPLED_BYTES = LONGEST_CELL // 256
_STARTS_SPACE = np.isin(np.arange(256), [*range(33), 0xC2, 0xE1, 0xE2, 0xE3])
"""Whether a byte is the first of some white space in UTF-8."""


def arrow_columns(
    data: bytes, delimiter: str, width: int, indexes: Sequence[int], special_cells: Collection[str]
) -> dict[int, Strings] | None:
    """Return None if any row is misquoted, misshapen or blank, or has any of `special_cells`."""
    names, indexes = list(map(str, range(width))), sorted({0, *indexes})
    if data.startswith(BOM_UTF8) or not _is_well_quoted(data, delimiter):
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                null_values=list(special_cells),
                strings_can_be_null=True,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[index] for index in indexes],
            ),
            pa.system_memory_pool(),
        )
    except ValueError:  # Arrow's errors.
        return None
    if not len(table) or any(column.null_count for column in table.columns):
        return None
    columns = [_strings(*column.chunks) for column in table.columns]
    return None if _has_blank_row(columns) else dict(zip(indexes, columns, strict=True))


def _is_well_quoted(text: bytes, delimiter: str) -> bool:
    """Arrow would take `"a"b` as `ab`, and let a stray quote swallow the rows after it."""
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    beside = np.append(quotes[::2] - 1, quotes[1::2] + 1)
    neighbours = data[beside[(beside >= 0) & (beside < len(data))]]
    if len(quotes) % 2:
        return False
    # A few ends of rows are enough to show that no row is long.
    newlines = np.array([text.find(b"\n", at) for at in range(0, len(text), _SAMPLED_BYTES)])
    ends = newlines[(newlines >= 0) & (np.searchsorted(quotes, newlines) % 2 == 0)]
    if np.diff(ends, prepend=0, append=len(data)).max() > LONGEST_CELL:
        return False
    return bool(np.isin(neighbours, [*f'"\r\n{delimiter}'.encode()]).all())


def _has_blank_row(columns: list[Strings]) -> bool:
    rows = np.arange(len(columns[0]))
    for column in columns:
        if len(rows):
            firsts, data = column.firsts[rows], np.append(column.data, np.uint8(0))
            doubtful = rows[(firsts == column.ends[rows]) | _STARTS_SPACE[data[firsts]]]
            rows = doubtful[[not cell.strip() for cell in column.take(doubtful)]]
    return bool(len(rows))


def _strings(column: Any) -> Strings:
    _, offsets, data = column.buffers()
    starts = np.frombuffer(offsets, np.int32, len(column) + 1).astype(np.int64)
    return Strings(np.frombuffer(data, np.uint8, starts[-1]), starts[:-1], starts[1:])
