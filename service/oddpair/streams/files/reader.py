"""A file as chunks of records."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from oddpair.errors import InputError
from oddpair.settings import Settings
from oddpair.streams.files.blocks import TextFile
from oddpair.streams.files.lines import LineParser
from oddpair.streams.files.parsed import Parsed, Parser
from oddpair.streams.files.tables import TableParser

_FORMATS = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


class Chunk(NamedTuple):
    parsed: Parsed
    text: str
    """All the text since the last chunk, or since the start."""
    line: int
    """The number of the line where `parsed` starts, from 1."""


def chunks(file: TextFile, settings: Settings, skip: int = 0) -> Iterator[Chunk]:
    """Yield the records after the first `skip` characters. Skipped text has chunks of none."""
    blocks = file.blocks()
    rest = ""
    while not rest.strip():
        if (block := next(blocks, None)) is None:
            return
        rest += block
    parser = _parser(file, rest, settings)
    skip, line = max(skip, parser.header_length), 1
    for block in chain([""], blocks, [None]):
        text = rest + (block or "")
        skipped, text = text[:skip], text[skip:]
        skip, line = skip - len(skipped), line + _lines_in(skipped)
        parsed = parser.parse(text, final=block is None)
        used, rest = text[: parsed.length], text[parsed.length :]
        if skipped or used:
            yield Chunk(parsed, skipped + used, line)
        line += _lines_in(used)


def _parser(file: TextFile, opening: str, settings: Settings) -> Parser:
    if opening[:1000].count("\0") > min(len(opening), 1000) // 5:
        raise InputError(f"{file.name} is not {settings.encoding} text. Is it --encoding utf-16?")
    layout = settings.format if settings.format != "auto" else _layout(file.path, opening, settings)
    if layout == "csv":
        return TableParser(file.name, opening, settings)
    return LineParser(settings.fields, "json" if layout == "json" else "text")


def _layout(path: Path, opening: str, settings: Settings) -> str:
    if path.suffix.lower() in _COMPRESSIONS:
        path = path.with_suffix("")
    if path.suffix.lower() in _FORMATS:
        return _FORMATS[path.suffix.lower()]
    if opening.lstrip().startswith("{"):
        return "json"
    return "csv" if settings.names_a_field else "text"


def _lines_in(text: str) -> int:
    return text.count("\n") or text.count("\r")
