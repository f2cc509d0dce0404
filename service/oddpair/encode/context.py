"""Words that are stop words in one text and not in another.

"WHO" is an acronym unless its line shouts, and "die" is a function word only in German or Dutch.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from oddpair.encode.bags import DOUBTFUL, JOINED, STOP, VOTE_SHIFT
from oddpair.encode.guessing import FIRST_GUESSED, GUESSED, NO_VOTE, SURE, TELLING, USUAL, clues
from oddpair.encode.languages import WordRules
from oddpair.runtime.arrays import Growing, Ints, Small
from oddpair.runtime.compiled import kernel

LINE_START = 8
"""A mark that tokens have only until `settle`."""

# How a word is written. A tag, a handle or an emoji has no shape.
_NO_SHAPE, _CAPITALS, _CAPITALISED, _PLAIN, _ACCENTED = range(5)
_SHOUTED_RUN = 4
"""So many words in capitals, one after another, are not acronyms."""
_LANGUAGES, _TIE_BITS = len(GUESSED), 20


class _Traits(NamedTuple):
    """What is known of each spelling."""

    shapes: Small
    acronyms: Small
    """The number of its twin that is no stop word, or 0."""
    languages: Small
    weights: Small
    """The two parts of its `Clue`."""


class KnownWords:
    """The spellings that a tokeniser has met, and their keys."""

    def __init__(self, rules: WordRules) -> None:
        self.spellings: list[str] = []
        self.keys: list[str] = []
        self._rules = rules
        self._traits = [Growing(np.int32) for _ in _Traits._fields]

    def add(self, words: list[str]) -> Ints:
        """Give new spellings the next numbers, and return their marks."""
        rules, plain = self._rules, self._rules.plain_keys(words)
        is_stop = list(map(rules.stop_words.__contains__, plain))
        stops = compress(range(len(words)), is_stop)
        acronyms = [at for at in stops if rules.may_be_acronym(words[at], plain[at])]
        twins = [words[at] for at in acronyms]
        traits = _Traits(*np.zeros((len(self._traits), len(words) + len(twins)), np.int32))
        traits.shapes[:] = np.fromiter(map(_shape, words + twins), np.int32)
        traits.acronyms[acronyms] = len(self.spellings) + len(words) + np.arange(len(twins))
        known = clues() if rules.counting.guesses_language else {}
        for at in compress(range(len(words)), map(known.__contains__, plain)):
            traits.languages[at], weight = known[plain[at]]
            is_acronym = words[at].isupper()
            traits.weights[at] = 0 if is_stop[at] else max(weight - is_acronym, 0)
        for stored, new in zip(self._traits, traits, strict=True):
            stored.extend(new)
        self.spellings += words + twins
        self.keys += rules.item_keys(words, plain) + twins
        marks = np.array(is_stop, np.int64) * STOP
        is_foreign = (traits.languages[: len(words)] != 0) & (marks == 0)
        marks[is_foreign | (traits.acronyms[: len(words)] != 0)] |= DOUBTFUL
        return marks

    def settle(self, starts: Ints, tokens: Ints, marks: Ints) -> None:
        """Decide, in place, which doubtful tokens are stop words, as far as their text shows."""
        traits = _Traits(*(trait.values for trait in self._traits))
        _settle(starts, tokens, marks, traits, np.zeros(_LANGUAGES, np.int64))


def _shape(word: str) -> int:
    first = word[0]
    if not first.isalpha():
        return _NO_SHAPE
    if first.isupper():
        return _CAPITALS if word.isupper() else _CAPITALISED
    return _PLAIN if word.isascii() else _ACCENTED


@kernel
def _settle(starts: Ints, tokens: Ints, marks: Ints, traits: _Traits, scores: Ints) -> None:
    for record in range(len(starts) - 1):
        first, end, seen = starts[record], starts[record + 1], 0
        for at in range(first, end):
            seen |= marks[at]
        vote = NO_VOTE
        if seen & DOUBTFUL:
            own_tokens, own_marks = tokens[first:end], marks[first:end]
            _score(own_tokens, own_marks, traits, scores)
            vote, languages = _verdict(scores)
            _settle_text(own_tokens, own_marks, traits, languages, vote != USUAL)
        elif seen & STOP:
            for at in range(first, end):
                if marks[at] & STOP and not traits.languages[tokens[at]]:
                    vote = USUAL
                    break
        for at in range(first, end):
            marks[at] &= ~LINE_START
        if vote:
            marks[first] |= vote << VOTE_SHIFT  # `StreamLanguage` takes it out again.


@kernel
def _settle_text(
    tokens: Ints, marks: Ints, traits: _Traits, languages: int, may_be_foreign: bool
) -> None:
    first = 0
    while first < len(tokens):
        end, shouts = first, True
        while end < len(tokens) and (end == first or not marks[end] & LINE_START):
            shouts &= traits.shapes[tokens[end]] <= _CAPITALS
            end += 1
        for at in range(first, end):
            token = tokens[at]
            if not marks[at] & DOUBTFUL:
                continue
            is_name = not shouts and _stands_out(tokens, marks, traits, at)
            if is_name and traits.acronyms[token]:
                tokens[at], marks[at] = traits.acronyms[token], marks[at] & ~STOP
            elif not is_name and traits.languages[token] & languages:
                marks[at] |= STOP
            if is_name or marks[at] & STOP or not may_be_foreign:
                marks[at] &= ~DOUBTFUL
        first = end


@kernel
def _stands_out(tokens: Ints, marks: Ints, traits: _Traits, at: int) -> bool:
    """Whether a word is in capitals, and not part of a shout such as "WHO IS THAT"."""
    if traits.shapes[tokens[at]] != _CAPITALS:
        return False
    run = 1
    for step in (-1, 1):
        other = at + step
        while (
            run < _SHOUTED_RUN
            and 0 <= other < len(tokens)
            and marks[max(other, other - step)] & (JOINED | LINE_START) == JOINED
            and traits.shapes[tokens[other]] == _CAPITALS
        ):
            run += _SHOUTED_RUN if marks[other] & STOP else 1
            other += step
    return run < _SHOUTED_RUN


@kernel
def _score(tokens: Ints, marks: Ints, traits: _Traits, scores: Ints) -> None:
    """Score each language by the weights of its function words in a text.

    A stop word of the default languages counts against those that lack it, and a word with an
    accent a little for all. The low bits break ties, by how many words a language explains.
    """
    scores[:] = 0
    for at in range(len(tokens)):
        token = tokens[at]
        shape, languages, weight = traits.shapes[token], traits.languages[token], 0
        if marks[at] & STOP:
            languages, weight = ~languages, -TELLING
        elif languages:
            may_be_name = shape == _CAPITALISED and marks[at] & JOINED
            weight = max(traits.weights[token] - (1 if may_be_name else 0), 0)
        elif shape == _ACCENTED:
            languages, weight = -1, 1
        for language in range(_LANGUAGES if languages else 0):
            scores[language] += (languages >> language & 1) * (
                (weight << _TIE_BITS) + (weight >= 0)
            )


@kernel
def _verdict(scores: Ints) -> tuple[int, int]:
    """Return a text's vote, and the bits of the languages that it is surely in."""
    best, leaders, vote = scores[0], 0, NO_VOTE
    for language in range(_LANGUAGES):
        best = max(best, scores[language])
    for language in range(_LANGUAGES):
        if scores[language] == best:
            vote = NO_VOTE if leaders else FIRST_GUESSED + language
            leaders |= 1 << language
    best >>= _TIE_BITS
    if best < TELLING:
        return (USUAL if best < 0 else NO_VOTE), 0
    return vote, (leaders if best >= SURE else 0)
