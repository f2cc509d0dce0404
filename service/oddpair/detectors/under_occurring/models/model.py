"""The default model: pairs that meet far less often than the other items predict."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from oddpair.detectors.under_occurring.models import ridge
from oddpair.detectors.under_occurring.models.company import LINKS, company_of
from oddpair.detectors.under_occurring.models.leaders import Leaders
from oddpair.detectors.under_occurring.models.links import Link, describe_link
from oddpair.detectors.under_occurring.models.slots import Slots, Texts
from oddpair.detectors.under_occurring.models.substitutes import substitute_kind
from oddpair.detectors.under_occurring.models.triangle import Matrix
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.model.relations import Substitute
from oddpair.runtime.arrays import Floats, Ints

LISTED_CHANCE, LISTED_SCORE = 0.015, 2.0
"""A shortfall that is likelier, or weaker, is not listed and not given a cause."""
LISTED_LIFT, ALERT_LIFT = 1.25, 1.8
"""In text, how far the words' company must raise the prediction above independence."""
BAND = 32

ALERT_MIN_SCORE = 5.0
ALERT_MAX_SHARE = 1 / 3
_SUBSTITUTES = {
    "spelling": "they look like forms of one word",
    "context": "they keep the same company, as synonyms do",
    "template": "they look like rivals for one slot in a phrase",
}


class Gap(NamedTuple):
    """One pair's shortfall. Links lead from the first item to the second."""

    items: tuple[int, int]
    observed: int
    expected: float  # if the two were independent
    predicted: float
    p_value: float
    score: float
    substitute: Substitute | None
    links: tuple[Link, ...]
    is_text: bool = False
    is_formula: bool = False
    """Whether one of two words is mostly used in a fixed wording."""

    @property
    def predicted_lift(self) -> float:
        return self.predicted / self.expected

    def objection(self, most_p: float) -> str | None:
        """Return why the pair is no gap worth an alert, as a sentence, or None if it is one."""
        if usual := _too_usual(self.observed, self.predicted, most_p):
            return usual
        if self.substitute:
            return f"That is no gap, since {_SUBSTITUTES[self.substitute]}."
        if self.score <= ALERT_MIN_SCORE or (self.is_text and self.predicted_lift < ALERT_LIFT):
            return "That is no gap, since they belong to different kinds of record."
        if self.is_formula:
            return "That is no gap, since one of them is mostly used in a fixed wording."
        return None


def _too_usual(observed: float, predicted: float, most_p: float) -> str | None:
    if observed > ALERT_MAX_SHARE * predicted or not predicted:
        return "A gap needs a third of the prediction or less."
    if (chance := ridge.tail_probability(observed, predicted)) > most_p:
        return f"Chance could explain that (p = {chance:.2g}, above {most_p:g})."
    return None


class GapModel:
    """Predicts each pair's count from the other items, and finds the pairs that fall short.

    Fits on construction, and takes over `joint`. `names` follow the order of `vocabulary.ids`.

    Without names, it cannot tell two spellings of one word from a gap. `texts` gives the records
    of a relation whose items are in order.
    """

    def __init__(
        self,
        vocabulary: ModelVocabulary,
        names: Sequence[str],
        joint: Matrix,
        links: int = LINKS,
        texts: Texts | None = None,
    ) -> None:
        self.vocabulary = vocabulary
        self._names = names
        self._links = links
        self._slots = Slots(vocabulary, texts) if texts else None
        self._fit = ridge.fit_ridge(vocabulary, joint)

    def explain(self, a: int, b: int) -> Gap:
        """Assess any two items of the vocabulary, whether or not they fall short."""
        return self._gap(*self.vocabulary.pair(a, b))

    def rank(
        self,
        limit: int,
        with_item: int | None = None,
        min_joint: int = 0,
        *,
        substitutes: bool = False,
    ) -> list[Gap]:
        """Return the strongest gaps, or else substitutes, among all pairs or one item's."""
        position = None if with_item is None else self.vocabulary.position(with_item)
        strong = self._by_evidence(max(1000, 8 * limit), LISTED_SCORE, position)
        gaps = (self._gap(a, b) for _, a, b in strong if self._is_listed(a, b, min_joint))
        if substitutes:
            return list(islice((gap for gap in gaps if gap.substitute), limit))
        apart = (gap for gap in gaps if not gap.is_text or gap.predicted_lift >= LISTED_LIFT)
        return list(islice((gap for gap in apart if not gap.substitute), limit))

    def alerts(self, most_p: float) -> list[Gap]:
        """Return the pairs worth announcing, best first. The caller drops those already sent."""
        strong = self._by_evidence(10_000, ALERT_MIN_SCORE, None)
        # Most fail on their counts, which spares working out their company.
        gaps = (self._gap(a, b) for _, a, b in strong if self._is_stark(a, b, most_p))
        return [gap for gap in gaps if not gap.objection(most_p)]

    def _is_stark(self, a: int, b: int, most_p: float) -> bool:
        fit = self._fit
        observed, predicted, _ = ridge.assess(fit, a, b)
        if self._slots and predicted < ALERT_LIFT * fit.counts[a] * fit.counts[b] / fit.records:
            return False
        return not _too_usual(observed, predicted, most_p)

    def _is_listed(self, a: int, b: int, min_joint: int = 0) -> bool:
        observed, predicted, _ = ridge.assess(self._fit, min(a, b), max(a, b))
        return (
            observed >= min_joint and ridge.tail_probability(observed, predicted) <= LISTED_CHANCE
        )

    def _by_evidence(
        self, pool: int, floor: float, position: int | None
    ) -> Iterator[tuple[float, int, int]]:
        """Yield pairs, strongest first, sweeping again for a larger pool if one runs out."""
        done = 0
        while True:
            evidence, keys = self._sweep(Leaders(pool, floor), position)
            for value, key in zip(evidence[done:], keys[done:], strict=True):
                yield float(value), *divmod(int(key), len(self.vocabulary.ids))
            if len(keys) < pool:
                return
            done, pool = pool, 8 * pool

    def _sweep(self, leaders: Leaders, position: int | None) -> tuple[Floats, Ints]:
        size = len(self.vocabulary.ids)
        if position is not None:
            row = ridge.item_evidence(self._fit, position)
            leaders.offer(row, position * size + np.arange(size))
            return leaders.best()
        for start in range(0, size, BAND):
            stop = min(start + BAND, size)
            band = ridge.band_evidence(self._fit, start, stop, float(leaders.least))
            leaders.offer(band.ravel(), np.arange(start * size, stop * size))
        return leaders.best()

    def _gap(self, a: int, b: int) -> Gap:
        fit, ids = self._fit, self.vocabulary.ids
        observed, predicted, evidence = ridge.assess(fit, min(a, b), max(a, b))
        company = company_of(fit, a, b, max(LINKS, self._links))
        names = (self._names[a], self._names[b]) if self._names else None
        is_short, slots = bool(evidence) and self._is_listed(a, b), self._slots
        substitute = substitute_kind(fit, (a, b), names, company, slots) if is_short else None
        return Gap(
            items=(int(ids[a]), int(ids[b])),
            observed=int(observed),
            expected=float(fit.counts[a] * fit.counts[b] / fit.records),
            predicted=predicted,
            p_value=ridge.tail_probability(observed, predicted),
            score=evidence,
            substitute=substitute,
            links=tuple(self._link(a, int(link), b) for link in company.links[: self._links]),
            is_text=slots is not None,
            is_formula=bool(
                is_short and not substitute and slots and any(map(slots.is_in_formula, (a, b)))
            ),
        )

    def _link(self, a: int, link: int, b: int) -> Link:
        joint_in, joint_out = (self._fit.matrix[max(x, link), min(x, link)] for x in (a, b))
        return describe_link(self.vocabulary, (a, link, b), joint_in, joint_out)
