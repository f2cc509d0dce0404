"""A state as queries see it: items found by what people type, and tuples turned into rows."""

from typing import NamedTuple

import numpy as np

from oddpair.arrays import Floats, Ints
from oddpair.counts.counts import Counts
from oddpair.errors import SettingsError, closest
from oddpair.items.categories import field_of, value_key
from oddpair.items.words import BREAK, END, pieces, word_keys
from oddpair.output import Row
from oddpair.relations import Relation, Source
from oddpair.scores.surprise import lift, score
from oddpair.settings import Counting


class Scored(NamedTuple):
    """Tuples of one relation. `items` and `marginals` have one line for each member."""

    items: Ints
    marginals: Ints
    observed: Ints
    expected: Floats
    scores: Floats

    def part(self, which: Ints) -> "Scored":
        return Scored(*(values[..., which] for values in self))  # type: ignore[arg-type]


class View:
    def __init__(self, counts: Counts, counting: Counting, stop_words: list[str]) -> None:
        self.counts = counts
        self.counting = counting
        self.stop_words = frozenset(stop_words)

    def find(self, source: Source, typed: str) -> list[Ints]:
        """Return, for each thing that `typed` names, the items that it may mean.

        Text may name several words. A value without its column may be in any column.
        """
        lexicon, exact = self.counts.vocabularies[source].keys, self.counting.exact_items
        if source == "text":
            words = words_of(typed)
            numbers = lexicon.find(words if exact else word_keys(words)) if words else [-1]
            return [np.array([number] if number >= 0 else [], np.int64) for number in numbers]
        fields = range(len(self.counting.fields_of(source)) if source == "columns" else 1)
        name, sign, value = typed.partition("=")
        if source == "columns" and sign and (field := self._column(name.strip())) is not None:
            fields, typed = range(field, field + 1), value
        numbers = lexicon.find([value_key(field, typed, exact=exact) for field in fields])
        if source == "columns" and sign and len(fields) > 1 and numbers.max() < 0:
            self._refuse_column(name)
        return [numbers[numbers >= 0]]

    def scored(
        self, relation: Relation, items: Ints, observed: Ints, alpha: float = 1, toward: float = 1
    ) -> Scored:
        marginals = self.counts.marginals(relation).look_up(items.ravel()).reshape(items.shape)
        expected = self.counts.expected(relation, list(marginals))
        scores = score(observed, expected, alpha, toward)
        return Scored(items, marginals, observed, expected, scores)

    def rows(self, relation: Relation, scored: Scored) -> list[Row]:
        items, marginals, size = scored.items.T, scored.marginals.T, relation.size
        vocabulary, fields = self.counts.vocabularies[relation.source], None
        if relation.source == "columns":
            columns = self.columns_of(items)
            order = np.argsort(columns)
            items, marginals = (np.take_along_axis(each, order, 1) for each in (items, marginals))
            fields = [[self.counting.columns[at] for at in row] for row in np.sort(columns)]
        shown, lifts = vocabulary.shown(items.ravel()), lift(scored.observed, scored.expected)
        return [
            Row(
                items=shown[place * size : (place + 1) * size],
                fields=fields[place] if fields else None,
                relation=relation.label,
                observed=int(scored.observed[place]),
                expected=scored.expected[place],
                lift=lifts[place],
                score=scored.scores[place],
                marginals=marginals[place].tolist(),
            )
            for place in range(len(items))
        ]

    def columns_of(self, items: Ints) -> Ints:
        keys = self.counts.vocabularies["columns"].keys.names(items.ravel())
        return np.array(list(map(field_of, keys)), np.int64).reshape(items.shape)

    def _column(self, name: str) -> int | None:
        columns = self.counting.columns
        match = name if name in columns else closest(name, columns, cutoff=1)
        return columns.index(match) if match else None

    def _refuse_column(self, name: str) -> None:
        if self.counting.sources == ["columns"] or closest(name, self.counting.columns):
            known = ", ".join(self.counting.columns)
            raise SettingsError(f"There is no column {name!r}. The state has: {known}.")


def words_of(typed: str) -> list[str]:
    chunks = "".join(chunk + END for chunk in typed.split())
    return [piece for piece in pieces(chunks) if piece not in (BREAK, END)]
