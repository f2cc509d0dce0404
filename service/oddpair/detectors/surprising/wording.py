"""The words around a phrase's uses: whether they differ, and what the whole phrase is."""

from collections import Counter
from collections.abc import Sequence

import regex

from oddpair.sequence.recent import RecentWindow

MOST_OF_AN_AUTHOR = 2
_FEWEST, _SHARE, _ENOUGH = 6, 0.6, 8
_NEARBY = 8
_SHARED_WORDS, _LIKENESS = 2, 0.35
_USUAL, _TEMPLATE_WORDS = 0.75, 3
_LONGEST_ADDITION = 3
_UNSPACED = r"[\p{Han}\p{Katakana}]"
"""A dictionary cuts the new names of these scripts anywhere, so they grow by the character."""
_WORD_BEFORE = regex.compile(rf"(?:\w+(?:['’]\w+)?[ -]|{_UNSPACED})$")
_WORD_AFTER = regex.compile(rf"[ -]\w+(?:['’]\w+)?|{_UNSPACED}")


def independent_uses(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> list[int]:
    """Keep the uses that are in words of their own, and a few of each author's. Oldest come first.

    A use repeats an earlier one if two nearby words are the same, or a third of a short text's.
    That leaves one use of a template, a command, a quotation or a rewritten headline.
    """
    kept, seen, by_author = [], list[set[int]](), Counter[int]()
    for use in sorted(uses):
        nearby, author = _nearby(recent, use, items), recent.chains.authors[use]
        if not any(_are_alike(nearby, other) for other in seen):
            by_author[author] += 1
            if not author or by_author[author] <= MOST_OF_AN_AUTHOR:
                kept.append(use)
        seen.append(nearby)
    return kept


def are_enough(independent: int, uses: int) -> bool:
    """Whether enough of a phrase's uses are independent: six that are most of them, or eight."""
    return independent >= min(_ENOUGH, max(_FEWEST, _SHARE * uses))


def is_template(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> bool:
    """Whether most uses of a phrase have the same few words nearby, as the filings of a fund do."""
    others = Counter(item for use in uses for item in _nearby(recent, use, items))
    return sum(count >= _USUAL * len(uses) for count in others.values()) >= _TEMPLATE_WORDS


def _nearby(recent: RecentWindow, use: int, items: Sequence[int]) -> set[int]:
    members = recent.chains.items[recent.members(use)].tolist()
    at = members.index(items[0]) if items[0] in members else 0
    return set(members[max(0, at - _NEARBY) : at + len(items) + _NEARBY]).difference(items)


def _are_alike(one: set[int], other: set[int]) -> bool:
    shared = len(one & other)
    return shared >= _SHARED_WORDS or 2 * shared >= _LIKENESS * (len(one) + len(other))


def is_unspaced(name: str) -> bool:
    """Whether a phrase is in a script that puts no spaces between its words."""
    return bool(regex.search(_UNSPACED, name))


def whole_phrase(words: Sequence[str], texts: Sequence[str], stop_words: frozenset[str]) -> str:
    """Write a phrase as the texts do, with the words that nearly all of them have next to it.

    So "fly zone" becomes "no-fly zone", although "no" is a stop word and starts no tuple.
    """
    pattern = regex.compile(r"(?:['’]\w+)?\W{0,3}".join(map(regex.escape, words)), regex.IGNORECASE)
    found = [(match.string, *match.span()) for match in map(pattern.search, texts) if match]
    if not found:
        return " ".join(words)
    least = _USUAL * len(texts)
    for _ in range(_LONGEST_ADDITION):
        before = [(t, m.start(), z) for t, a, z in found if (m := _WORD_BEFORE.search(t, 0, a))]
        found = _agreeing(before, least) or found
        after = [(t, a, m.end()) for t, a, z in found if (m := _WORD_AFTER.match(t, z))]
        found = _agreeing(after, least) or found
    whole = Counter(text[start:end] for text, start, end in found).most_common(1)[0][0].split(" ")
    kept = [index for index, word in enumerate(whole) if word.casefold() not in stop_words]
    return " ".join(whole[kept[0] : kept[-1] + 1] if kept else words)


def _agreeing(spans: list[tuple[str, int, int]], least: float) -> list[tuple[str, int, int]]:
    """Return the spans that have the commonest wording, if there are enough of them."""
    forms = [text[start:end].casefold().replace("-", " ") for text, start, end in spans]
    for form, count in Counter(forms).most_common(1):
        if count >= least:
            return [span for span, own in zip(spans, forms, strict=True) if own == form]
    return []
