"""What one line of a mute or watch list names. docs/tuning.md gives the rules."""

import fnmatch
import re
from dataclasses import dataclass, field

from oddpair.encode.categories import LONGEST_VALUE, value_key
from oddpair.encode.languages import WordRules
from oddpair.encode.text import LONGEST_WORD
from oddpair.encode.typed import column_named, keys_named, spelt_out
from oddpair.encode.words import folded, loose_key
from oddpair.model.errors import closest
from oddpair.model.relations import Source
from oddpair.sequence.ranges import range_names

AUTHOR = "author:"
HOST = r"(?:[\w-]{1,63}\.){1,8}[a-z][\w-]{1,24}"

_STAR = re.compile(r"(?<!\\)\*+")
_SITE = re.compile(rf"(?:site: ?|https?://)?(?:www\.)?({HOST}(?:/\S*?)?)/?", re.IGNORECASE)
_RANGE = re.compile(r"[<>≥]|\S+ to <|\D*$")
# Scripts that are written without spaces have no edges between their words.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


@dataclass
class ListEntry:
    """A line of a list, as each of the things that it can match.

    Keys and patterns match items. The rest is what no item holds, and so matches whole records.
    """

    typed: str
    keys: dict[Source, list[list[str]]] = field(default_factory=dict)
    """For each item that a record needs, the keys that it may have."""
    patterns: dict[Source, re.Pattern[str]] = field(default_factory=dict)
    """Each matches the whole of a key."""
    author: str | re.Pattern[str] | None = None
    site: str | None = None
    """A host and any path, in lower case."""
    passage: re.Pattern[str] | None = None
    """It is searched for in the text as it was written."""
    is_channel: bool = False
    """Whether it names values of `--by`."""

    def has_value(self, key: str) -> bool:
        """Whether it names this key of a column's value."""
        pattern = self.patterns.get("columns")
        return bool(pattern.match(key)) if pattern else key in self.keys["columns"][0]


def entry_of(typed: str, rules: WordRules) -> ListEntry:
    entry, counting = ListEntry(typed), rules.counting
    if typed.startswith(AUTHOR):
        parts = _parts(typed.removeprefix(AUTHOR).strip())
        entry.author = _glob(parts, "", re.IGNORECASE) if len(parts) > 1 else parts[0]
        return entry
    column = column_named(spelt_out(typed, counting), counting)
    parts = _parts(typed)
    entry.is_channel = column is not None and counting.columns[column] == counting.by
    sources: list[Source] = counting.sources if column is None else ["columns"]
    for source in sources:
        if source == "text":
            _read_as_text(entry, parts, rules)
        elif len(parts) == 1:
            entry.keys[source] = keys_named(source, parts[0], rules)
        else:
            value = parts if column is None else _parts(typed.partition("=")[2].strip())
            value = value if counting.exact_items else list(map(folded, value))
            entry.patterns[source] = _glob(value, r"\d+:" if column is None else f"{column}:", 0)
    return entry


def objection(
    entry: ListEntry, rules: WordRules, *, has_authors: bool, is_muting: bool
) -> str | None:
    """Say why an entry can never have an effect, if that is so."""
    counting = rules.counting
    if entry.author is not None:
        if not has_authors:
            return "no authors are read (--author)"
        return None if entry.author else "it names no author"
    typed = spelt_out(entry.typed, counting)
    name, sign, value = typed.partition("=")
    if (column := column_named(typed, counting)) is not None:
        return None if entry.patterns else _value_objection(column, value, rules)
    if sign and "basket" not in entry.keys:
        if meant := closest(name.strip(), counting.columns):
            return f"there is no column {name!r}, but there is {meant!r}"
        if counting.sources == ["columns"]:
            return f"there is no column {name!r}"
    if entry.keys.keys() != {"text"} or entry.site:
        return None
    if is_muting and all(rules.typed_stops(typed)):
        return "it has only stop words, which raise no alert"
    if any(len(key) > LONGEST_WORD for key, *_ in entry.keys["text"]):
        return f"no word has over {LONGEST_WORD} characters"
    return None


def _value_objection(column: int, value: str, rules: WordRules) -> str | None:
    counting = rules.counting
    if not value.strip() or loose_key(value) in map(loose_key, counting.missing_values):
        return "an empty cell is no item"
    if len(value) > LONGEST_VALUE:
        return f"no value has over {LONGEST_VALUE:,} characters"
    if (cuts := counting.cuts.get(counting.columns[column])) is None:
        return None
    if not cuts:
        # Of learnt ranges, only that of 0 has no sign in its name.
        return None if _RANGE.match(value) or value == "0" else "that field's values are ranges"
    keys = [value_key(column, name, exact=False) for name in (value, *range_names(cuts))]
    if keys[0] in keys[1:] or not any(map(str.isdigit, value)):
        return None
    return f"that field's ranges are {'; '.join(range_names(cuts))}"


def _read_as_text(entry: ListEntry, parts: list[str], rules: WordRules) -> None:
    """Match words where they keep all that was typed, and else the text as it was written."""
    sample, is_pattern = "xx".join(parts), len(parts) > 1
    chunks = sample.split()
    site = _SITE.fullmatch(sample)
    words = rules.typed_keys(sample.removeprefix("site:"))
    is_number = any(map(str.isdigit, sample)) and not any(map(str.isalpha, "".join(parts)))
    loses_something = (
        is_number
        or not words
        or any(
            chunk[0] in "!/" or (any(map(str.isdigit, chunk)) and not rules.typed_keys(chunk))
            for chunk in chunks
        )
    )
    flags = 0 if rules.counting.exact_items else re.IGNORECASE
    if site and not is_pattern:
        entry.site = site[1].lower()
        if len(words) == 1:  # As "Amazon.com" is, outside a link.
            entry.keys["text"] = [words]
    elif loses_something or (is_pattern and (site or len(words) > 1)):
        entry.passage = _passage([parts[0].removeprefix("site:"), *parts[1:]], flags)
    elif is_pattern:
        entry.patterns["text"] = _glob(rules.plain_keys(parts) if flags else parts, "", flags)
    else:
        entry.keys["text"] = [
            list(dict.fromkeys([key, *rules.uncut_keys(chunk)]))
            for chunk in sample.removeprefix("site:").split()
            for key in rules.typed_keys(chunk)
        ]


def _parts(typed: str) -> list[str]:
    """Return what stands before, between and after the stars."""
    return [part.replace(r"\*", "*") for part in _STAR.split(typed)]


def _glob(parts: list[str], prefix: str, flags: int) -> re.Pattern[str]:
    """Unlike a plain `.*`, the translation by fnmatch never backtracks far."""
    plain = (re.sub(r"[*?[]", r"[\g<0>]", part) for part in parts)
    return re.compile(prefix + fnmatch.translate("*".join(plain)), flags)


def _passage(parts: list[str], flags: int) -> re.Pattern[str]:
    """Match text between the edges of words. A star stands for anything but a space."""
    first, last = parts[0][:1], parts[-1][-1:]
    escaped = [r"\s+".join(map(re.escape, part.split(" "))) for part in parts if part]
    start = r"(?<!\S)" if first in ("!", "/") else ""
    end = ""
    if re.match(_LETTER, first):
        start = rf"(?<!{_LETTER})" + r"(?<!\d[.,])" * first.isdigit()
    if re.match(_LETTER, last):
        end = rf"(?!{_LETTER})" + r"(?![.,]\d)" * last.isdigit()
    elif not last and not parts[-2][-1:].isalnum():
        end = r"(?=\w)"  # `!*` means a command, and not "!!!".
    inner = "".join(rf"(?>\S{{0,200}}?{part})" for part in escaped[1:-1])
    ending = rf"\S{{0,200}}?{escaped[-1]}" if len(escaped) > 1 else ""
    return re.compile(start + escaped[0] + inner + ending + end, flags)
