"""The rules for words that depend on `--language`, `--stop-words` and `--stem`."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property

import regex

from oddpair.encode.stop_words import stop_words
from oddpair.encode.unspaced import is_unspaced
from oddpair.encode.words import BREAK, END, pieces, word_keys
from oddpair.settings.counting import Counting

ELIDED = {
    "fr": "c d j l m n qu s t jusqu lorsqu puisqu quoiqu",
    "it": "c d l m n s t v un all coll dall dell nell sull agl dagl degl negl sugl gl anch com dov "
    "cos quell quest nessun senz",
    "pt": "d",
}
"""Function words that lose their vowel before another word, and join it with an apostrophe."""
LONGEST_ACRONYM = 3

_SAME_SPELLINGS = {
    "da": (("aa", "å"),),
    "de": (("ae", "ä"), ("oe", "ö"), ("(?<![aeäq])ue", "ü")),
    "fr": ((r"(?m)^[éèê]", "e"), (r"(?m)^î", "i"), (r"(?m)^â", "a")),  # Capitals often lack them.
    "it": ((r"(?m)é$", "è"),),
    "no": (("aa", "å"),),
}
# The endings of English contractions are not Turkish suffixes.
_TURKISH_SUFFIX = regex.compile(r"['’‘`ʼ´](?<=(?:\w\w|\d).)(?!(?:t|d|ll|re|ve)\b)[\p{L}\p{M}]++")
# In capitals, these are far more often stressed than short for anything.
_NO_ACRONYMS = (
    "rt all am an and any are at be but by can did do few for had has he her him his how if in "
    "ll ve me my no nor not now of off on our out own re she so the to too up was we why you"
)


class WordRules:
    """Splits chunks into words and gives each its key, under one state's settings.

    A segmenter may cut a word that is typed alone, though it kept it whole in a sentence. So a
    query's word is not cut if `is_counted` knows its key.
    """

    def __init__(
        self,
        counting: Counting,
        stored_stop_words: Collection[str] | None = None,
        is_counted: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.counting, self._is_counted = counting, is_counted
        self._stored_stop_words = stored_stop_words
        languages = counting.language
        self._is_turkish = "tr" in languages
        self._elided = {word for code in languages for word in ELIDED.get(code, "").split()}
        self._respellings = [rule for code in languages for rule in _SAME_SPELLINGS.get(code, ())]

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """Their plain keys. A state's own list may have been keyed by earlier rules."""
        words = self._stored_stop_words
        if words is None:
            words = stop_words(self.counting.language, self.counting.stop_words)
        keys = {*self.plain_keys([*words, *self.counting.stop_words]), *self._elided}
        if self._is_turkish:  # An English "It" is keyed with a dotless i.
            keys |= set(self.plain_keys([word.capitalize() for word in words if word.isascii()]))
        return frozenset(keys)

    def pieces(self, chunks: str) -> list[str]:
        """Like `words.pieces`, with what an apostrophe has joined to a word taken off."""
        found = pieces(_TURKISH_SUFFIX.sub("", chunks) if self._is_turkish else chunks)
        if not self._elided:
            return found
        return [part for piece in found for part in self._without_elisions(piece)]

    def plain_keys(self, words: list[str]) -> list[str]:
        """Return the forms under which spellings of one word match, before any stemming."""
        if self._is_turkish:
            words = [word.replace("I\u0307", "i").replace("I", "ı") for word in words]
        keys = word_keys(words)
        if not self._respellings or not keys:
            return keys
        text = END.join(keys)
        for pattern, usual in self._respellings:
            text = regex.sub(pattern, usual, text, concurrent=False)
        return text.split(END)

    def item_keys(self, words: list[str], plain_keys: list[str]) -> list[str]:
        """Return the keys that words are counted under."""
        if self.counting.exact_items:
            return words
        if not self.counting.stem:
            return plain_keys
        from Stemmer import Stemmer

        stems = Stemmer(self.counting.language[0], 0).stemWords(plain_keys)
        # "Willing" must not become the stop word "will", nor "#cats" the tag "#cat".
        return [
            stem if stem and key.isalpha() and self.stop_words.isdisjoint((key, stem)) else key
            for key, stem in zip(plain_keys, stems, strict=True)
        ]

    def may_be_acronym(self, word: str, plain_key: str) -> bool:
        """Whether a stop word may stand for something else, as WHO and IT do."""
        return (
            1 < len(word) <= LONGEST_ACRONYM
            and word.isupper()
            and word.isalpha()
            and plain_key in self.stop_words
            and plain_key not in self._never_acronyms
        )

    def typed_keys(self, typed: str) -> list[str]:
        """Return the keys of the words in a query. An acronym's key is in capitals."""
        words = self.typed_words(typed)
        plain = self.plain_keys(words)
        keyed = zip(words, plain, self.item_keys(words, plain), strict=True)
        return [word if self.may_be_acronym(word, key) else item for word, key, item in keyed]

    def typed_stops(self, typed: str) -> list[bool]:
        """Return whether each word in a query is a stop word."""
        words = self.typed_words(typed)
        keyed = zip(words, self.plain_keys(words), strict=True)
        return [
            key in self.stop_words and not self.may_be_acronym(word, key) for word, key in keyed
        ]

    @cached_property
    def _never_acronyms(self) -> frozenset[str]:
        """The user's own stop words match in any case."""
        return frozenset(self.plain_keys([*_NO_ACRONYMS.split(), *self.counting.stop_words]))

    def typed_words(self, typed: str) -> list[str]:
        """Return the words in a query, as they are spelt there."""
        found = []
        for chunk in typed.split():
            is_whole = any(map(self._is_counted, self.uncut_keys(chunk)))
            found += [chunk] if is_whole else self.pieces(chunk + END)
        return [piece for piece in found if piece not in (BREAK, END)]

    def uncut_keys(self, chunk: str) -> list[str]:
        """Return the key that a chunk has as one word, if it is in a script without spaces."""
        return self.item_keys([chunk], self.plain_keys([chunk])) if is_unspaced(chunk) else []

    def _without_elisions(self, piece: str) -> Iterator[str]:
        parts = [piece] if piece.isascii() and piece.isalpha() else _at_apostrophe(piece)
        if len(parts) == 2 and parts[0].lower() in self._elided:
            yield parts[0]
            yield from pieces(parts[1] + END)[:-1]
        else:
            yield piece


def _at_apostrophe(word: str) -> list[str]:
    return regex.split("['’‘`ʼ]", word, maxsplit=1, concurrent=False)
