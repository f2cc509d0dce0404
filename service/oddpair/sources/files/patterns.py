"""`--line-pattern`: logs and chat transcripts, whose lines hold several fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

import regex

from oddpair.encode.markup import without_colours
from oddpair.encode.records import from_mappings
from oddpair.settings.commands import FileSettings
from oddpair.sources.files.parsed import Parsed, whole_lines

_LINES = re.compile(r"[^\r\n]+").finditer
# Exports set marks of direction around names, and a narrow space before "PM".
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\u200e\u200f\u202a\u202c\ufeff")
_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.? ?[Mm]\b\.?)?(?:Z| ?[+-]\d\d:?\d\d)?"
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} +\d\d?(?:,? \d{4})?"
_STAMPED = regex.compile(
    rf"(?P<before>[\[(]?)(?P<time>(?:{_DATE}),?[ T]{_CLOCK}|(?=\d\d?:){_CLOCK})(?P<after>[\])]?)"
)
_SPEAKERS = (r"<(?P<author>[^>]+)> ", r"(?P<author>[^:]{1,50}): ")
_SAMPLED = 200
_UNMATCHED = "the line does not match --line-pattern"


class PatternParser:
    """A line that matches starts a record, whose fields are the pattern's named groups.

    After a line that starts with a time, lines that do not are more of its text. So such a record
    is left unused until the next one begins.
    """

    header_length = 0
    is_by_line = True

    def __init__(self, settings: FileSettings) -> None:
        assert settings.line_pattern
        self._pattern = regex.compile(settings.line_pattern)
        self._fields = settings.fields
        self._time = settings.time or "time"
        names = self._pattern.groupindex
        self._continued = next((name for name in (*settings.text, "text") if name in names), None)

    def parse(self, text: str, *, final: bool) -> Parsed:
        text = whole_lines(text, final=final)
        rows: list[dict[str, Any] | None] = []
        spans: list[slice] = []
        open_row = None
        for start, end, line in _lines(text):
            row, is_stamped = self._row(line), bool(_STAMPED.match(line, concurrent=False))
            if row is None and open_row is not None and not is_stamped:
                is_paragraph = text[spans[-1].stop : start] not in ("\n", "\r\n", "\r")
                open_row[self._continued] += "\n" * (1 + is_paragraph) + line
                spans[-1] = slice(spans[-1].start, end)
                continue
            open_row = row if is_stamped and self._continued else None
            rows.append(row)
            spans.append(slice(start, end))
        length = len(text)
        if open_row is not None and not final:
            length = spans.pop().start
            rows.pop()
        records = from_mappings([row or {} for row in rows], self._fields)
        records.faults |= {index: _UNMATCHED for index, row in enumerate(rows) if row is None}

        def messages() -> Iterator[str]:
            for row, span in zip(rows, spans, strict=True):
                yield json.dumps(row or {"unreadable_row": text[span]}, ensure_ascii=False)

        return Parsed(records, length, lambda: spans, lambda: self._pattern.groupindex, messages)

    def _row(self, line: str) -> dict[Any, Any] | None:
        if not (match := self._pattern.search(line, concurrent=False)):
            return None
        row = match.groupdict("")
        if self._time != "date" and "date" in row:
            row[self._time] = f"{row['date']} {row.get(self._time, '')}".strip()
        return row


def suggested_pattern(opening: str) -> str | None:
    """Return a pattern for a file in which most lines start with a time."""
    lines = [line for _, _, line in _lines(opening[: _SAMPLED * 200])][:_SAMPLED]
    stamps = list(filter(None, map(_STAMPED.match, lines)))
    if len(stamps) * 2 <= len(lines):
        return None
    first = stamps[0]
    shape = regex.sub(r"\d+|[A-Za-z]{2,}| +|.", _generalised, first["time"])
    # A time of day, or a date with no year, cannot be a record's time.
    has_year = len(regex.findall(r"\d+", regex.sub(_CLOCK + "$", "", first["time"]))) > 1
    stamp = f"(?P<time>{shape})" if has_year else shape
    start = f"^{regex.escape(first['before'])}{stamp}{regex.escape(first['after'])}[ :|-]*"
    for speaker in _SPEAKERS:
        if sum(bool(regex.match(start + speaker, line)) for line in lines) * 2 > len(stamps):
            return f"{start}{speaker}(?P<text>.*)"
    return f"{start}(?P<text>.*)"


def _generalised(part: regex.Match[str]) -> str:
    if part[0].isdigit():
        return r"\d+"
    if part[0].isspace():
        return " +"
    return r"\w+" if len(part[0]) > 1 else regex.escape(part[0], special_only=True)


def _lines(text: str) -> Iterator[tuple[int, int, str]]:
    for line in _LINES(text):
        if not line[0].isspace():
            plain = without_colours(line[0])
            yield *line.span(), plain if plain.isascii() else plain.translate(_UNSEEN)
