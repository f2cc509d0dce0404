"""An under-occurring pair as an alert that a person can read."""

import math
from collections.abc import Iterator

import numpy as np

from oddpair.detectors.context import Context
from oddpair.detectors.rendering import alert_id
from oddpair.detectors.under_occurring.report import Report, Shortfall
from oddpair.encode.authors import as_heard
from oddpair.encode.times import as_datetime
from oddpair.model.output import Example, UnderOccurringAlert, Window
from oddpair.model.relations import RELATIONS
from oddpair.model.scores import figures
from oddpair.model.wording import figure


def shortfall_alert(
    context: Context, shortfall: Shortfall, report: Report, *, has_examples: bool
) -> tuple[str, UnderOccurringAlert]:
    """Return the alert's Kafka key, and the alert."""
    relation = RELATIONS[shortfall.relation]
    vocabulary = context.stream.counts.vocabularies[relation.source]
    lists, spellings = context.lists[relation.source], report.spellings[relation.name]
    unmuted = [link for link in shortfall.links if lists.levels_of([link])[0] >= 0]
    spelt = np.array([spellings[item] for item in (*shortfall.items, *unmuted)])
    first, second, *links = vocabulary.spellings.names(spelt)
    key = relation.key(vocabulary.keys.names(np.array(shortfall.items)))
    expected = math.prod(shortfall.marginals) / shortfall.records
    return key, UnderOccurringAlert(
        schema_version=1,
        id=alert_id("under_occurring", report.records, key),
        kind="under_occurring",
        pattern=shortfall.pattern,
        time=as_datetime(report.time),
        window=Window(start=as_datetime(shortfall.began), end=as_datetime(report.time)),
        records=shortfall.records,
        items=[first, second],
        relation=relation.name,
        **figures(shortfall.observed, expected),
        marginals=list(shortfall.marginals),
        predicted=shortfall.predicted,
        predicted_lift=shortfall.predicted / expected,
        links=links,
        before=shortfall.before,
        p_value=shortfall.p_value,
        summary=_summary(shortfall, f"“{first}” and “{second}”", links),
        examples=list(_examples(context, shortfall, [first, second])) if has_examples else [],
    )


def _examples(context: Context, shortfall: Shortfall, words: list[str]) -> Iterator[Example]:
    """Show how a quiet pair used to meet, or the latest record of each item of a gap."""
    source, journal = RELATIONS[shortfall.relation].source, context.stream.journal
    for entry, record in shortfall.examples:
        batches = journal.read(journal.entry_start(entry))
        batch = next(each for each in batches if record < each.first + each.size)
        if as_heard(batch.authors)[record - batch.first] not in context.lists[source].muted_authors:
            yield from context.examples.from_journal(batch, record - batch.first, source, words)


def _summary(shortfall: Shortfall, pair: str, links: list[str]) -> str:
    met = f"{shortfall.observed:,}" if shortfall.observed else "none"
    predicted = figure(shortfall.predicted)
    if shortfall.pattern == "quiet":
        began = as_datetime(shortfall.began)
        since = f" since {began:%Y-%m-%d %H:%M}" if began else ""
        paces = " and ".join(f"{pace:.0%}" for pace in shortfall.paces)
        return (
            f"{pair} have gone quiet together{since}: "
            f"they met in {met} of the last {shortfall.records:,} records, where their earlier "
            f"pace would give {predicted}, though the two are still {paces} as common as they were."
        )
    company = f" ({', '.join(links[:3])})" if links else ""
    return (
        f"{pair} met in {met} of {shortfall.records:,} records, "
        f"where the company that they keep{company} would give {predicted}."
    )
