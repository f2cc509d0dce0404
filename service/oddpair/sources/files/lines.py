"""Files with a JSON object, or a text, on each line."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.sources.files.parsed import Parsed, lines_of, spans_of, valid_utf_8, whole_lines
from oddpair.sources.values import ValueReader

_LINE = re.compile(r"[^\r\n]+")


class LineParser:
    """Parses a file that has a JSON object, or a text, on each line."""

    header_length = 0
    is_by_line = True

    def __init__(
        self, fields: Sequence[str], layout: Literal["json", "text"], *, strings: bool = False
    ) -> None:
        self._reader = ValueReader(fields, layout, strings=strings)
        self._is_json = layout == "json"

    def parse(self, text: str, *, final: bool) -> Parsed:
        text = whole_lines(text, final=final)
        values = cache(lambda: list(filter(str.strip, text.replace("\r", "\n").split("\n"))))

        def spans() -> list[slice]:
            if lines:
                return spans_of(lines)
            return [slice(*line.span()) for line in _LINE.finditer(text) if line[0].strip()]

        def names() -> Iterable[str]:
            return self._reader.names(values())

        def messages() -> Iterable[str]:
            if self._is_json:
                return values()
            return (json.dumps({"text": line}, ensure_ascii=False) for line in values())

        data = valid_utf_8(text) if self._is_json else None
        lines = _filled(lines_of(data)) if data else None
        records = self._reader.scan(lines, lines.__getitem__) if lines else None
        records = records or self._reader.read(values())
        return Parsed(records, len(text), spans, names, messages, data)


def _filled(lines: Strings) -> Strings:
    """Return the lines that are not blank."""
    doubtful = np.flatnonzero(lines.data[lines.firsts] != ord("{"))
    blank = doubtful[[line.isspace() for line in lines.take(doubtful)]]
    return lines.take(np.delete(np.arange(len(lines)), blank)) if len(blank) else lines
