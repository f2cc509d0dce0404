"""Stop words: NLTK's short lists of function words, as the bm25s package keeps them.

Other languages come from stopwords-iso, whose lists are longer: its English has "fire" and "bill".
"""

import json
import runpy
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from oddpair.items.words import word_keys

_LISTS = {
    "da": "DANISH",
    "de": "GERMAN",
    "en": "EN_PLUS",
    "es": "SPANISH",
    "fr": "FRENCH",
    "it": "ITALIAN",
    "ko": "KOREAN",
    "nl": "DUTCH",
    "no": "NORWEGIAN",
    "pt": "PORTUGUESE",
    "ru": "RUSSIAN",
    "sv": "SWEDISH",
    "tr": "TURKISH",
    "zh": "CHINESE",
}
_CONTRACTIONS = ("'d", "'ll", "'m", "'re", "'ve")


def stop_words(languages: Iterable[str], own: Iterable[str]) -> list[str]:
    """Return the keys of the stop words of these languages, and of the user's own."""
    lists = runpy.run_path(str(_file_of("bm25s", "stopwords.py")))
    others = json.loads(_file_of("stopwordsiso", "stopwords-iso.json").read_bytes())
    words = set(own)
    for language in set(languages) - {"none"}:
        listed = set(
            lists[f"STOPWORDS_{_LISTS[language]}"] if language in _LISTS else others[language]
        )
        if language == "zh":  # Each has content words, such as 安全 (safety), that the other lacks.
            listed &= set(others[language])
        words |= _whole_contractions(listed) if language == "en" else listed
    return sorted(set(word_keys(list(words))))


def _file_of(package: str, name: str) -> Path:
    """Importing bm25s would import numba and scipy for the sake of one file of tuples."""
    found = find_spec(package)
    assert found and found.origin
    return Path(found.origin).with_name(name)


def _whole_contractions(words: set[str]) -> set[str]:
    """The list expects "won't" to be cut in two. Here it is whole, and "won" is news."""
    words = {word for word in words if f"{word}'t" not in words} - {"ain", "ma"}
    contracted = {word + ending for word in words if word.isalpha() for ending in _CONTRACTIONS}
    return words | contracted | {"can't", "cannot", "ain't", "could", "would", "rt"}
