"""The parts of alerts that several detectors render alike."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from oddpair.alerting.examples import MOST_EXAMPLES, earlier_records
from oddpair.alerting.finding import AlertMessage, TupleFinding
from oddpair.counts.batch import Batch
from oddpair.detectors.context import Context
from oddpair.encode.bags import FIELD_SHIFT
from oddpair.encode.times import as_datetime
from oddpair.model.output import CustomAlert, SurprisingAlert
from oddpair.model.relations import Source
from oddpair.model.scores import figures, tail_probability
from oddpair.model.wording import phrase

_LOCATED = 20
"""How many of a tuple's latest records say where it is."""


def alert_id(kind: str, record: int, key: str) -> str:
    """Return an id that is the same on any replay of the stream."""
    return xxh3_128_hexdigest(f"{kind} {record} {key}".encode())


def column_names(context: Context, source: Source, columns: Iterable[int]) -> list[str] | None:
    names = context.stream.counting.columns
    return [names[column] for column in columns] if source == "columns" else None


def tuple_alert(
    model: type[SurprisingAlert | CustomAlert],
    own_fields: dict[str, Any],
    context: Context,
    batch: Batch,
    finding: TupleFinding,
    describe: Callable[[TupleFinding, str], str],
    shown: list[int] | None = None,
) -> AlertMessage:
    """Render one tuple, as it is spelt in its record.

    The examples are the records of the recent window at `shown`, or else the tuple's latest.
    """
    relation, source = finding.relation, finding.relation.source
    bags, recent = batch.bags[source], context.stream.windows[source]
    vocabulary = context.stream.counts.vocabularies[source]
    words = vocabulary.spellings.names(bags.spellings[finding.indexes])
    fields = column_names(context, source, bags.marks[finding.indexes] >> FIELD_SHIFT)
    key = relation.key(vocabulary.keys.names(np.array(finding.items)))
    record, muted = finding.record - recent.first, context.lists[source].muted_authors
    earlier = earlier_records(recent, record, list(finding.items), relation)
    unmuted = (other for other in earlier if recent.chains.authors[other] not in muted)
    most = _LOCATED if context.stream.counting.by else MOST_EXAMPLES
    support = shown or [record, *islice(unmuted, most - 1)]
    shown = shown or sorted(support[:MOST_EXAMPLES])
    if model is SurprisingAlert and source == "text":
        own_fields = {"pattern": "set"} | own_fields
    alert = model(
        schema_version=1,
        id=alert_id(own_fields.get("detector", own_fields["kind"]), finding.record, key),
        time=as_datetime(int(batch.times[finding.record - batch.first])),
        items=words,
        fields=fields,
        relation=relation.label,
        **figures(finding.observed, finding.expected),
        marginals=finding.marginals,
        p_value=tail_probability(np.array([finding.observed]), np.array([finding.expected]))[0],
        summary=describe(finding, phrase(words, fields, relation.name)),
        examples=context.examples.show(recent, shown, words),
        **own_fields,
    )
    return AlertMessage.of(
        finding.record, key, context.located(alert, recent.first + np.array(support))
    )


def duration(milliseconds: int) -> str:
    for unit, size in (("days", 86_400_000), ("hours", 3_600_000), ("minutes", 60_000)):
        if milliseconds >= 2 * size:
            return f"{math.ceil(milliseconds / size)} {unit}"
    return f"{seconds} seconds" if (seconds := math.ceil(milliseconds / 1000)) > 1 else "a second"
