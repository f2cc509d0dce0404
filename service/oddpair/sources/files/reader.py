"""A file as chunks of records."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from oddpair.encode.groups import Grouper
from oddpair.encode.records import Records
from oddpair.model.errors import InputError
from oddpair.settings.commands import FileSettings
from oddpair.sources.files.blocks import Block, TextFile
from oddpair.sources.files.grouped import GroupParser
from oddpair.sources.files.headers import SEARCHED_ROWS
from oddpair.sources.files.layouts import parser_for
from oddpair.sources.files.parsed import Parsed, Parser, line_endings, utf_8, whole_lines

LONGEST_RECORD = 16 << 20
_OPENING = 1 << 18
_RECORD_BYTES = 48
"""What a record counts as in a step, however short it is."""
_SAMPLING = 61
"""A prime, so that lines of one length are sampled evenly unless they are too long to matter."""


class Chunk(NamedTuple):
    """The records of one block of a file, with their position in it."""

    parsed: Parsed
    skipped: str
    """The header, or what an earlier run counted, between the last chunk and this."""
    text: str
    """The text that `parsed` was made from."""
    line: int
    """The number of the line where `text` starts, from 1."""
    is_last: bool

    @property
    def data(self) -> bytes:
        """`text` as UTF-8."""
        return self.parsed.data or utf_8(self.text)

    def originals(self, indexes: Iterable[int]) -> Iterator[tuple[int, str]]:
        """Yield the first line's number and the text of some records, given in rising order."""
        spans, line, reached = None, self.line, 0
        for index in indexes:
            spans = spans or self.parsed.spans()
            line += line_endings(self.text[reached : spans[index].start])
            reached = spans[index].start
            yield line, self.text[spans[index]]

    def part(self, indexes: slice, records: Records) -> "Chunk":
        """Return the chunk of some consecutive `records`, with all the text up to the next."""
        is_first, is_last = not indexes.start, indexes.stop == self.parsed.records.size
        if is_first and is_last:
            return self
        spans = self.parsed.spans()
        first = 0 if is_first else spans[indexes.start].start
        text = self.text[first : None if is_last else spans[indexes.stop].start]
        own = [slice(span.start - first, span.stop - first) for span in spans[indexes]]
        parsed = self.parsed._replace(
            records=records, length=len(text), spans=lambda: own, data=None
        )
        line = self.line + line_endings(self.text[:first])
        return Chunk(parsed, self.skipped * is_first, text, line, self.is_last and is_last)


def chunks(
    file: TextFile, settings: FileSettings, skip: int = 0, grouper: Grouper | None = None
) -> Iterator[Chunk]:
    """Yield the records after the first `skip` characters. Skipped text has chunks of none."""
    blocks = file.blocks()
    parser, opening = _opened(file, blocks, settings)
    if parser is None:
        return
    parser = GroupParser(parser, grouper) if grouper else parser
    skip, line, rest, is_mid_line = max(skip, parser.header_length), 1, "", False
    halved = partial(_halved, most_lines=settings.step_bytes // _RECORD_BYTES)
    for block, is_last in chain.from_iterable(map(halved, chain([opening], blocks))):
        text = rest + block
        skipped, text = text[:skip], text[skip:]
        skip, line = skip - len(skipped), line + line_endings(skipped)
        is_mid_line = parser.is_by_line and skipped[-1] not in "\r\n" if skipped else is_mid_line
        # Cut here, so that the parser and the chunk share one string.
        whole = whole_lines(text, final=is_last) if parser.is_by_line else text
        parsed = parser.parse(whole, final=is_last)
        used, rest = whole[: parsed.length], text[parsed.length :]
        chunk = Chunk(parsed, skipped, used, line, is_last)
        if is_mid_line and chunk.text:
            is_mid_line = False
            _refuse_rest_of_line(chunk)
        line += line_endings(chunk.data)
        if len(text) > LONGEST_RECORD:
            _check_sizes(file.name, chunk, (line, rest))
        if skipped or chunk.text or is_last:
            yield chunk


def _opened(
    file: TextFile, blocks: Iterator[Block], settings: FileSettings
) -> tuple[Parser | None, Block]:
    """Read enough to choose a parser. A pipe may pause, so there a line that fits is enough."""
    text = ""
    for block, is_last in blocks:
        text += block
        is_enough = is_last or len(text) >= _OPENING
        opening = text[:_OPENING] if is_enough else whole_lines(text, final=False)
        if is_enough or (file.is_live and opening.strip()):
            try:
                parser = parser_for(file, opening, settings) if text.strip() else None
            except InputError:
                if is_enough or line_endings(opening) > SEARCHED_ROWS:
                    raise
                continue
            if parser or is_last:
                return parser, Block(text, is_last)
    raise AssertionError("the last block always decides")


def _halved(block: Block, most_lines: int) -> Iterator[Block]:
    """Each record takes memory of its own, and may raise alerts."""
    text, middle = block.text, len(block.text) // 2
    if max(map(text[::_SAMPLING].count, "\r\n")) * _SAMPLING <= most_lines:
        yield block
    else:
        yield from _halved(Block(text[:middle], False), most_lines)
        yield from _halved(Block(text[middle:], block.is_last), most_lines)


def _refuse_rest_of_line(chunk: Chunk) -> None:
    if chunk.parsed.records.size and chunk.text.splitlines()[0].strip():
        reason = "it is the rest of a line that an earlier run counted before it was complete"
        chunk.parsed.records.faults[0] = reason


def _check_sizes(name: str, chunk: Chunk, unfinished: tuple[int, str]) -> None:
    for line, text in (*chunk.originals(range(chunk.parsed.records.size)), unfinished):
        if len(text) > LONGEST_RECORD:
            raise InputError(
                f"{name} has a record of over {LONGEST_RECORD:,} characters at line {line:,}. "
                "Split or remove it. JSON records should be one to a line, in a bare array, "
                "or in a list that --records names."
            )
