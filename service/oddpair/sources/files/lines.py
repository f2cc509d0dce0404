"""Files with a JSON object, or a text, on each line."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes
from oddpair.sources.files.parsed import Parsed, valid_utf_8, whole_lines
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
            return [slice(*line.span()) for line in _LINE.finditer(text) if line[0].strip()]

        def names() -> Iterable[str]:
            return self._reader.names(values())

        def messages() -> Iterable[str]:
            if self._is_json:
                return values()
            return (json.dumps({"text": line}, ensure_ascii=False) for line in values())

        data = valid_utf_8(text) if self._is_json else None
        lines = _lines(np.frombuffer(data, np.uint8)) if data else None
        records = self._reader.scan(lines, lines.__getitem__) if lines else None
        records = records or self._reader.read(values())
        return Parsed(records, len(text), spans, names, messages, data)


def _lines(data: Bytes) -> Strings:
    """Return the lines that are not blank."""
    controls = np.flatnonzero(data <= ord("\r"))
    breaks = controls[(data[controls] == ord("\n")) | (data[controls] == ord("\r"))]
    lines = Strings(data, np.append(0, breaks + 1), np.append(breaks, len(data)))
    lines = lines.take(np.flatnonzero(lines.sizes))
    doubtful = np.flatnonzero(data[lines.firsts] != ord("{"))
    blank = doubtful[[line.isspace() for line in lines.take(doubtful)]]
    return lines.take(np.delete(np.arange(len(lines)), blank)) if len(blank) else lines
