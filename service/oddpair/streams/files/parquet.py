"""A Parquet file as JSON Lines, read a few rows at a time."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from oddpair.items.headings import spelt_as
from oddpair.settings import Settings

_BATCH_ROWS = 1000


def as_text(file: IO[bytes], settings: Settings) -> Iterator[str]:
    table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    names = spelt_as(table.schema_arrow.names, settings.fields)
    encoder = msgspec.json.Encoder(enc_hook=str)
    for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
        rows = zip(*map(_values, batch.columns), strict=True)
        yield encoder.encode_lines([dict(zip(names, row, strict=True)) for row in rows]).decode()


def _values(column: Any) -> list[Any]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):  # Python has no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    if column.type in (pa.binary(), pa.large_binary()):  # Older writers leave text unmarked.
        return [(value or b"").decode(errors="backslashreplace") for value in column.to_pylist()]
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    if column.null_count and column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return [value or "" for value in values]  # An empty cell, as in any other table.
    return values
