"""Why a high score in columns or baskets may be no news: the obvious, and the already told."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from oddpair.alerting.examples import earlier_records
from oddpair.alerting.finding import TupleFinding
from oddpair.counts.batch import Batch
from oddpair.counts.keys import PairKeys
from oddpair.detectors.change.detector import CHANGES
from oddpair.detectors.change.overlap import outside
from oddpair.detectors.context import Context
from oddpair.detectors.surprising.crossings import CHANCE
from oddpair.detectors.variants import ProductNames
from oddpair.encode.bags import FIELD_SHIFT
from oddpair.model.relations import RELATIONS, Source
from oddpair.model.scores import score, tail_probability
from oddpair.runtime.arrays import Ints
from oddpair.sequence.rows import RecentRows

TOLD = "told-surprising"
"""The note of the pairs in a set that has alerted."""
LINKED, VARIANTS, BULK, SAME_SET = "linked", "variants", "bulk", "same-set"
INCIDENT = "incident"
REASONS = {
    INCIDENT: "was held back because most of its records are in an incident that has alerted",
    SAME_SET: "was held back as a part of a set that has alerted",
    LINKED: "was held back because such scores are the rule between these columns",
    VARIANTS: "was held back because their names show them to be of one kind or range",
    BULK: "was held back because large baskets, repeats or a shared launch explain it",
}
_FEWEST, _LEAD_IN = 10, 500
"""The fewest customers of a pair, and the records before a launch that are compared too."""
_MOST_COMPARED = 64
_MOST_OTHERS = 6


class CategoryGuard:
    """Judges the crossings of one source, columns or baskets, on its recent records."""

    def __init__(self, context: Context, source: Source) -> None:
        self._context = context
        self._source = source
        self._rows = RecentRows(context.stream.windows[source])
        self._names = ProductNames(context.stream, self._rows) if source == "basket" else None
        self._told: set[int] = set()

    def objection(self, batch: Batch, finding: TupleFinding) -> str | None:
        if self._source == "columns":
            columns = (batch.bags["columns"].marks[finding.indexes] >> FIELD_SHIFT).tolist()
            profile = self._rows.profile(finding.record)
            if any(profile.association(*pair).is_linked for pair in combinations(columns, 2)):
                return LINKED
            if finding.relation.size == 2 and self._is_from_incident(finding):
                return INCIDENT
        elif self._names and self._names.are_alike(finding.items, finding.record):
            return VARIANTS
        elif self._is_from_bulk(finding):
            return BULK
        return SAME_SET if self._repeats_a_set(finding) else None

    def untold(self, findings: list[TupleFinding]) -> Iterator[TupleFinding]:
        """Pass over the baskets' pairs that have alerted, even among the findings before."""
        relation = RELATIONS["basket"]
        keys = np.unique([each.key for each in findings if each.relation == relation])
        keys = keys.astype(np.int64)
        self._told = set(keys[self._context.stream.notes.get(relation, TOLD, keys) > 0].tolist())
        return (
            each for each in findings if each.key not in self._told or each.relation != relation
        )

    def tell(self, finding: TupleFinding) -> list[str]:
        """Note that a pair alerts. For a basket, return the other members of its set."""
        if finding.relation.size > 2:
            return []
        others = self._company(finding) if self._source == "basket" else {}
        levels = self._context.lists[self._source].levels_of(list(others))
        shown = [item for item, level in zip(others, levels, strict=True) if level >= 0]
        keys = _keys(list(combinations([*finding.items, *shown[:_MOST_OTHERS]], 2)))
        self._context.stream.notes.count(finding.relation, TOLD, keys)
        if self._source == "basket":
            self._told.update(keys.tolist())
        spellings = self._context.stream.counts.vocabularies[self._source].spellings
        return spellings.names(np.array([others[item] for item in shown[:_MOST_OTHERS]], np.int64))

    def _is_from_incident(self, finding: TupleFinding) -> bool:
        """Whether most of its records lie in changes that have alerted, and not ended."""
        wanted = self._context.rules.relations
        if all("columns" not in wanted.get(kind, ()) for kind in ("emerging", "under_occurring")):
            return False  # Incidents of an earlier run are no longer followed.
        state = self._context.stream.transaction.tracked(CHANGES).get("columns")
        if not state or not (incidents := state.told_at(finding.record)):
            return False
        table = self._rows.until(finding.record)
        within = table.having(*finding.items) & ~outside(incidents, table)
        return 2 * within.count() > finding.observed

    def _is_from_bulk(self, finding: TupleFinding) -> bool:
        """Test the pair again, with each customer once, and against baskets of the same sizes."""
        table = self._rows.until(finding.record)
        support = np.flatnonzero(table.holding(*finding.items))
        observed = table.count_authors(support)
        if 2 * np.count_nonzero(table.authors[-_LEAD_IN:]) > min(table.size, _LEAD_IN):
            # Where most customers are known, the others may well be one, such as a reseller.
            observed = len(np.unique(table.authors[support]))
        scale = 1.0
        if table.first > self._rows.recent.forgotten:  # The recent records stand for the others.
            both = map(table.holding_unsampled, finding.items)
            scale = finding.observed / np.count_nonzero(np.logical_and(*both))
        if scale * observed < _FEWEST:
            return True
        # Two products that were launched together had no chance to be apart before.
        launch = max(int(table.holding(item).argmax()) for item in finding.items)
        start = max(0, launch - _LEAD_IN)
        expected = np.array(
            [scale * table.expected_for_sizes(finding.items[0], finding.items[1], start)]
        )
        counts = np.array([round(scale * observed)]), expected
        threshold = self._context.rules.thresholds[finding.relation.name]
        return bool(score(*counts)[0] < threshold or tail_probability(*counts)[0] > CHANCE)

    def _repeats_a_set(self, finding: TupleFinding) -> bool:
        """Whether most of its records hold a pair that has alerted and shares an item with it."""
        is_alone = self._source == "columns" and len(self._context.stream.counting.columns) == 2
        if is_alone or finding.relation.size > 2:
            return False
        pairs = [(item, other) for other in self._company(finding) for item in finding.items]
        notes = self._context.stream.notes
        return bool(pairs and notes.get(finding.relation, TOLD, np.unique(_keys(pairs))).any())

    def _company(self, finding: TupleFinding) -> dict[int, int]:
        """Return the other items in most of the pair's latest records, each with a spelling."""
        recent = self._rows.recent
        rarer_first = [
            item for _, item in sorted(zip(finding.marginals, finding.items, strict=True))
        ]
        record = finding.record - recent.first
        earlier = earlier_records(recent, record, rarer_first, finding.relation)
        records = [record, *islice(earlier, _MOST_COMPARED)]
        counts, spellings = Counter[int](), dict[int, int]()
        for own in map(recent.members, reversed(records)):
            items = recent.chains.items[own].tolist()
            counts.update(items)
            spellings.update(zip(items, recent.details.spellings[own].tolist(), strict=True))
        common = (item for item, count in counts.most_common() if 2 * count > max(2, len(records)))
        return {item: spellings[item] for item in common if item not in finding.items}


def _keys(pairs: list[tuple[int, ...]] | list[tuple[int, int]]) -> Ints:
    return PairKeys(ordered=False).of(list(np.array(pairs).T))
