"""A state as queries see it: items found by what people type, and tuples turned into rows."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from oddpair.encode.categories import field_of
from oddpair.encode.languages import WordRules
from oddpair.encode.strings import check_typed
from oddpair.encode.typed import column_named, keys_named
from oddpair.encode.words import word_keys
from oddpair.model.errors import SettingsError, closest
from oddpair.model.output import Row
from oddpair.model.relations import Relation, Source
from oddpair.model.scores import lift, score
from oddpair.runtime.arrays import Floats, Ints
from oddpair.stream.state import StreamState

Result = TypeVar("Result")


class Scored(NamedTuple):
    """Tuples of one relation. `items` and `marginals` have one line for each member."""

    items: Ints
    marginals: Ints
    observed: Ints
    expected: Floats
    scores: Floats

    def part(self, which: Ints) -> "Scored":
        return Scored(*(values[..., which] for values in self))  # type: ignore[arg-type]

    def joined(self, other: "Scored") -> "Scored":
        return Scored(*map(np.hstack, zip(self, other, strict=True)))  # type: ignore[arg-type]


class View:
    """What queries read: the counts of the whole stream, or of one period of it."""

    def __init__(self, stream: StreamState, memory_limit: int) -> None:
        self.stream = stream
        self.counting = stream.counting
        self.word_rules = WordRules(
            stream.counting, stream.identity.stop_words, partial(_is_counted, stream)
        )
        self.counts = stream.counts
        """In the view of a period or of `--where`, these are its own, and `stream` has all."""
        self.all_time = stream.counts
        """In the view of a period, the counts that it is a part of."""
        self.journal = stream.journal
        self.memory_limit = memory_limit
        self._cache: dict[str, tuple[Hashable, Any]] = {}

    def cached(self, slot: str, asked: Hashable, make: Callable[[], Result]) -> Result:
        """Keep the last costly result of one sort, until the records or what is asked change."""
        key = asked, self.journal.start, self.journal.end
        if slot not in self._cache or self._cache[slot][0] != key:
            self._cache.pop(slot, None)  # Frees its memory first.
            self._cache[slot] = key, make()
        result: Result = self._cache[slot][1]
        return result

    def freeze(self) -> None:
        """Prepare for rankings, where the counts are not flushed and will not change."""
        for joint in self.counts.joints.values():
            joint.freeze()

    def find(self, source: Source, typed: str) -> list[Ints]:
        """Return, for each thing that `typed` names, the items that it may mean."""
        check_typed(typed)
        vocabulary = self.stream.counts.vocabularies[source]
        found = list(map(vocabulary.counted, keys_named(source, typed, self.word_rules)))
        if source == "columns" and "=" in typed and not len(found[0]):
            self._check_column(typed)
        return found

    def absence(self, typed: str) -> str:
        kept = ", and that --history has kept" if self.stream.counts.forgotten else ""
        is_wordless = "text" in self.counting.sources and not self.word_rules.typed_keys(typed)
        why = " In text, numbers, links and punctuation give no word." if is_wordless else ""
        return f"{typed!r} is not an item of any record that was counted{kept}.{why}"

    def why_uncounted(self, typed: str) -> str | None:
        """Say why no tuple can hold what `typed` names, if that is so."""
        found = {source: self.find(source, typed) for source in self.counting.sources}
        known = {source for source, own in found.items() if all(map(len, own))}
        is_stop = "text" in found and (
            set(self.word_rules.typed_stops(typed)) == {True}
            or self.stream.language.is_stop_word(word_keys([typed.strip()])[0])
        )
        if is_stop and known <= {"text"}:
            return f"{typed!r} is a stop word, so it starts and ends no tuple."
        return None if known else self.absence(typed)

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
                items=shown[index * size : (index + 1) * size],
                fields=fields[index] if fields else None,
                relation=relation.label,
                observed=int(scored.observed[index]),
                expected=scored.expected[index],
                lift=lifts[index],
                score=scored.scores[index],
                marginals=marginals[index].tolist(),
            )
            for index in range(len(items))
        ]

    def columns_of(self, items: Ints) -> Ints:
        keys = self.counts.vocabularies["columns"].keys.names(items.ravel())
        return np.array(list(map(field_of, keys)), np.int64).reshape(items.shape)

    def column(self, name: str) -> int:
        """Return the number of a column. Raises if the state has none of that name."""
        if (column := column_named(f"{name}=", self.counting)) is None:
            columns = ", ".join(self.counting.columns) or "none"
            raise SettingsError(f"There is no column {name!r}. The state has: {columns}.")
        return column

    def _check_column(self, typed: str) -> None:
        name, columns = typed.partition("=")[0], self.counting.columns
        is_meant = self.counting.sources == ["columns"] or closest(name, columns)
        if is_meant and column_named(typed, self.counting) is None:
            self.column(name)


def _is_counted(stream: StreamState, word_key: str) -> bool:
    words = stream.counts.vocabularies.get("text")
    return words is not None and len(words.counted([word_key])) > 0
