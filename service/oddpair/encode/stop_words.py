"""Stop words: the short lists in `stop_words.toml`, and stopwords-iso for other languages.

Its lists are longer and hide news: its English has "fire", and its Italian "stato" and "paese".
"""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from oddpair.encode.words import word_keys

_CONTRACTIONS = ("'d", "'ll", "'m", "'re", "'ve")


def stop_words(languages: Iterable[str], own: Iterable[str]) -> list[str]:
    """Return the keys of the stop words of these languages, and of the user's own."""
    words = set(own)
    for language in set(languages) - {"none"}:
        words |= _listed(language)
    return sorted(set(word_keys(list(words))))


def _listed(language: str) -> set[str]:
    if not (listed := set(_short_lists().get(language, ()))):
        from stopwordsiso import stopwords  # It reads all its lists.

        listed = set(stopwords(language))
    return _with_contractions(listed) if language == "en" else listed


@cache
def _short_lists() -> dict[str, list[str]]:
    return tomllib.loads(files("oddpair.encode").joinpath("stop_words.toml").read_text("utf-8"))


def _with_contractions(words: set[str]) -> set[str]:
    contracted = {word + ending for word in words if word.isalpha() for ending in _CONTRACTIONS}
    return words | contracted | {"can't", "cannot", "ain't", "could", "would", "rt"}
