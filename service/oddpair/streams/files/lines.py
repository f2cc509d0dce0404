"""Files with a JSON object, or a text, on each line."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal

from oddpair.streams.files.parsed import Parsed
from oddpair.streams.values import ValueReader, names_in


class LineParser:
    header_length = 0

    def __init__(self, fields: Sequence[str], layout: Literal["json", "text"]) -> None:
        self._reader = ValueReader(fields, layout)
        self._is_json = layout == "json"

    def parse(self, text: str, *, final: bool) -> Parsed:
        plain = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        lines = plain.split("\n")
        values = list(filter(str.strip, lines))

        def originals() -> list[tuple[int, str]]:
            return [(number, line) for number, line in enumerate(lines) if line.strip()]

        def messages() -> Iterable[str]:
            return values if self._is_json else (json.dumps({"text": line}) for line in values)

        records = self._reader.read(values)
        return Parsed(records, len(text), originals, lambda: names_in(values), messages)
