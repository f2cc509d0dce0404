"""The last stage: findings in, alerts out."""

from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from oddpair.alerts.examples import Examples, records_holding
from oddpair.alerts.recent import Recent
from oddpair.alerts.surprising import Crossing
from oddpair.counts.batch import Batch
from oddpair.counts.counts import Counts
from oddpair.items.bags import FIELD_SHIFT
from oddpair.items.times import as_datetime
from oddpair.output import Alert, phrase
from oddpair.scores.surprise import score, tail_probability
from oddpair.settings import Settings


class Raised(NamedTuple):
    key: str
    """What the alert is about, as a Kafka key."""
    alert: Alert


class Announcer:
    def __init__(self, counts: Counts, examples: Examples, settings: Settings) -> None:
        self._counts = counts
        self._examples = examples
        self._settings = settings

    def surprising(self, crossing: Crossing, batch: Batch, recent: Recent) -> Raised:
        relation, places = crossing.relation, crossing.places
        bags, vocabulary = batch.bags[relation.source], self._counts.vocabularies[relation.source]
        words = vocabulary.spellings.names(bags.spellings[places])
        keys = vocabulary.keys.names(bags.items[places])
        key = f"{relation.name}:{'|'.join(keys if relation.adjacent else sorted(keys))}"
        fields = None
        if relation.source == "columns":
            fields = [self._settings.columns[at] for at in bags.marks[places] >> FIELD_SHIFT]
        number = batch.first + crossing.record
        items = bags.items[places].tolist()
        shown = records_holding(recent, number - recent.first, items, adjacent=relation.adjacent)
        observed, expected = np.array([crossing.observed]), np.array([crossing.expected])
        alert = Alert(
            schema_version=1,
            id=xxh3_128_hexdigest(f"surprising {number} {key}".encode()),
            kind="surprising",
            time=as_datetime(int(batch.times[crossing.record])),
            items=words,
            fields=fields,
            relation=relation.label,
            observed=crossing.observed,
            expected=crossing.expected,
            lift=crossing.observed / crossing.expected,
            score=score(observed, expected)[0],
            marginals=crossing.marginals,
            p_value=tail_probability(observed, expected)[0],
            summary=(
                f"“{phrase(words, fields, relation.name)}” has been seen {crossing.observed} "
                f"times, where chance would give {crossing.expected:.2g}."
            ),
            examples=self._examples.show(recent, shown, words),
        )
        return Raised(key, alert)
