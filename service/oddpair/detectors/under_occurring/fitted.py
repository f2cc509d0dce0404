"""An under-occurrence model, fitted on demand to the counts of one relation."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from oddpair.counts.blocks import Run, split
from oddpair.counts.table import Table
from oddpair.detectors.under_occurring.concepts import Concepts
from oddpair.detectors.under_occurring.models.article import ArticleModel
from oddpair.detectors.under_occurring.models.company import LINKS
from oddpair.detectors.under_occurring.models.links import Link
from oddpair.detectors.under_occurring.models.model import GapModel
from oddpair.detectors.under_occurring.models.ridge import one_thread
from oddpair.detectors.under_occurring.models.triangle import Matrix, joint_triangle
from oddpair.detectors.under_occurring.models.vocabulary import (
    ARTICLE_RULE,
    DEFAULT_RULE,
    ModelVocabulary,
    VocabularyRule,
    select_vocabulary,
)
from oddpair.model.errors import SettingsError
from oddpair.model.output import LinkPath
from oddpair.model.relations import RELATIONS, RelationName
from oddpair.model.scores import figures
from oddpair.runtime.arrays import Ints
from oddpair.settings.queries import ModelOptions
from oddpair.stream.view import View

ARTICLE_LINKS = 10
_SMALL_MODEL = 5000
_BESIDE_THE_MATRIX = 400 << 20


class Fitted:
    """An under-occurrence model of one relation's counts.

    The vocabulary is chosen at once, and the costly fit waits until it is needed.
    """

    def __init__(self, view: View, relation: RelationName, options: ModelOptions) -> None:
        self.relation = relation
        self.options = options
        rule = _rule(options)
        self.view = view
        self._source = RELATIONS[relation].source
        items = view.counts.vocabularies[self._source]
        self._concepts = Concepts(view) if options.concepts and relation == "words" else None
        self._namer = self._concepts or items
        self._frequencies: Table | Run = items.frequencies
        if self._concepts:
            self._frequencies = self._concepts.frequencies(rule.min_count)
        runs = (
            [self._frequencies] if isinstance(self._frequencies, Run) else self._frequencies.scan()
        )
        self._by_rule = select_vocabulary(view.counts.records, runs, rule)
        self._use(self._by_rule)

    def include(self, items: list[int]) -> None:
        """Look at these items too, whatever the rule says, in place of any included before."""
        wanted = np.setdiff1d(np.array(items, np.int64), self._by_rule.ids)
        if isinstance(self._frequencies, Run):
            added = self._frequencies.part(np.isin(self._frequencies.keys, wanted))
        else:
            added = Run(wanted, self._frequencies.get(wanted))
        vocabulary = self._by_rule.including(added)
        if not np.array_equal(vocabulary.ids, self.vocabulary.ids):
            self._use(vocabulary)

    @cached_property
    def model(self) -> GapModel | ArticleModel:
        self._check_memory()
        options, names = self.options, list(self.names.values())
        if options.model == "default":
            texts = self._texts if self.relation == "words" else None
            # On a busy machine, BLAS threads wait on each other for longer than a small fit takes.
            with one_thread() if len(names) <= _SMALL_MODEL else nullcontext():
                joint = self._triangle()
                return GapModel(self.vocabulary, names, joint, options.links or LINKS, texts)
        links, least = options.links or ARTICLE_LINKS, options.min_count or 1
        names = [name.lower() for name in names]
        return ArticleModel(self.vocabulary, names, self._triangle(), options.model, links, least)

    def find(self, typed: str) -> int | None:
        """Return the one item that `typed` names, whether or not the vocabulary has it."""
        found = self.view.find(self._source, typed)
        if not all(map(len, found)):
            return None
        words = [int(choices[0]) for choices in found]
        if self._concepts:
            return self._concepts.item(words)
        return words[0] if len(words) == 1 else None

    def row(self, pair: tuple[int, int], observed: int, predicted: float) -> dict[str, Any]:
        """Return the fields that a pair has under every model."""
        marginals = [int(self.vocabulary.counts[at]) for at in self.vocabulary.pair(*pair)]
        expected = math.prod(marginals) / self.vocabulary.records
        return {
            "items": [self.names[item] for item in pair],
            "relation": self.relation,
            **figures(observed, expected),
            "marginals": marginals,
            "model": self.options.model,
            "predicted": predicted,
            "predicted_lift": predicted / expected,
        }

    def link_names(self, links: tuple[Link, ...]) -> list[str]:
        return [self.names[link.item] for link in links]

    def link_paths(self, links: tuple[Link, ...]) -> list[LinkPath]:
        paths = ((self.names[link.item], *link[1:]) for link in links)
        return [LinkPath(**dict(zip(LinkPath.model_fields, each, strict=True))) for each in paths]

    def _use(self, vocabulary: ModelVocabulary) -> None:
        vars(self).pop("model", None)
        self.vocabulary: ModelVocabulary = vocabulary
        shown = self._namer.shown(vocabulary.ids)
        self.names: dict[int, str] = dict(zip(vocabulary.ids.tolist(), shown, strict=True))

    def _texts(self) -> Iterator[tuple[Ints, Ints]]:
        if self._concepts:
            yield from self._concepts.records()
            return
        for batch in self.view.journal.read(self.view.journal.start):
            starts, indexes = batch.bags["text"].members()
            yield starts, batch.bags["text"].items[indexes]

    def _triangle(self) -> Matrix:
        if self._concepts:
            return self._concepts.triangle(self.vocabulary)
        runs = self.view.counts.joints[self.relation].among(np.sort(self.vocabulary.ids))
        matrix = joint_triangle(self.vocabulary, ((*split(run.keys), run.counts) for run in runs))
        self.view.counts.drop_caches()  # The fit has no use for those blocks, and needs the room.
        return matrix

    def _check_memory(self) -> None:
        size, available = len(self.names), self.view.memory_limit - _BESIDE_THE_MATRIX
        if 4 * size**2 > available:
            needed = math.ceil((4 * size**2 + _BESIDE_THE_MATRIX) / (1 << 20))
            raise SettingsError(
                f"A model of {size:,} items needs --memory {needed}MiB. "
                f"Allow that, or ask for --vocabulary {math.isqrt(available // 4)}."
            )


def fitted_to(view: View, relation: RelationName, options: ModelOptions) -> Fitted:
    """The view keeps the last model, so further questions of the same counts need no new fit."""
    asked = relation, *(getattr(options, name) for name in ModelOptions.model_fields)
    return view.cached("model", asked, lambda: Fitted(view, relation, options))


def left_out(name: str) -> str:
    return f"{name!r} is in every record, or in too few, for the model to look at it."


def modelled(view: View, options: ModelOptions) -> list[RelationName]:
    """Return the relations that a model can be fitted to."""
    counted = view.counts.joints
    wanted: list[RelationName] = [options.of] if options.of else ["words", "basket"]
    if found := [name for name in wanted if name in counted]:
        return found
    raise SettingsError(
        f"The model needs {' or '.join(wanted)}, and the state counts only {', '.join(counted)}."
    )


def _rule(options: ModelOptions) -> VocabularyRule:
    usual = DEFAULT_RULE if options.model == "default" else ARTICLE_RULE
    return VocabularyRule(
        options.min_records or usual.min_count,
        options.max_share or usual.max_share,
        options.vocabulary or usual.max_size,
    )
