"""The alerts of an incident: that it has begun, and that it has ended."""

import math
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from oddpair.alerting.examples import MOST_EXAMPLES
from oddpair.alerting.finding import AlertMessage
from oddpair.detectors.change.incidents import RECOVERY, Incident
from oddpair.detectors.change.scoring import Change, ChangeScorer
from oddpair.detectors.context import Context
from oddpair.detectors.rendering import alert_id, column_names
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.output import (
    EmergingAlert,
    EndedAlert,
    Example,
    Rates,
    UnderOccurringAlert,
    Window,
)
from oddpair.model.relations import Relation
from oddpair.model.scores import figures
from oddpair.model.wording import labelled
from oddpair.runtime.arrays import Flags, Ints
from oddpair.sequence.rows import RecentRows, RecentTable
from oddpair.settings.units import DAY

MOST_ITEMS = 8


class _Named(NamedTuple):
    """An incident's items as its alerts write them, with the indexes of its value and givens."""

    words: list[str]
    fields: list[str] | None
    value: int
    given: list[int]

    @classmethod
    def of(cls, context: Context, relation: Relation, incident: Incident) -> "_Named":
        spellings = context.stream.counts.vocabularies[relation.source].spellings
        fields = column_names(context, relation.source, incident.columns)
        value, *given = map(incident.items.index, (incident.value, *incident.given))
        return cls(spellings.names(np.array(incident.spellings)), fields, value, given)

    @property
    def noun(self) -> str:
        return "records" if self.fields else "baskets"

    def quoted(self, *places: int) -> str:
        return " and ".join(
            f"“{labelled(self.fields[at], self.words[at]) if self.fields else self.words[at]}”"
            for at in places
        )


def name_items(context: Context, scorer: ChangeScorer, change: Change, incident: Incident) -> None:
    """Note how an incident's items are written, since its end may come when they are long gone.

    A rise among baskets names the whole set: the products that most of its baskets hold. One
    among columns names its other symptoms.
    """
    table, details = scorer.table, scorer.table.rows.recent.details
    if change.sign > 0:
        others = scorer.company(change)
        levels = context.lists[table.rows.recent.source].levels_of(others)
        unmuted = (item for item, level in zip(others, levels, strict=True) if level >= 0)
        incident.items = list(dict.fromkeys([*incident.items, *unmuted]))[:MOST_ITEMS]
    # The first two go in the order of their columns, or as they were last written.
    incident.items[:2] = sorted(
        incident.items[:2], key=lambda i: (table.column(i), table.member(i))
    )
    members = list(map(table.member, incident.items))
    incident.spellings = details.spellings[members].tolist()
    incident.columns = details.fields[members].tolist()


def change_alert(
    context: Context, relation: Relation, scorer: ChangeScorer, change: Change, incident: Incident
) -> AlertMessage:
    """Render a new incident. Its counts are exact, whichever rows the test left out."""
    table, named = scorer.table, _Named.of(context, relation, incident)
    holders = _holders(table, incident, incident.start, table.end)
    kind = "emerging" if change.sign > 0 else "under_occurring"
    alert = _shared_fields(relation, named, holders, incident, kind, table.end)
    rates, support = alert["rates"], scorer.support(change)
    span = _span(incident.start_time, int(table.times[-1]), table.end - incident.start)
    before = _holders(table, incident, table.first, incident.start)
    alert.update(
        time=as_datetime(table.rows.time(table.end)),
        window=_window(incident.start_time, int(table.times[-1])),
        p_value=min(1.0, math.exp(-change.evidence)),
        summary=_summary(named, rates, span, holders, before, change.is_new),
        examples=_examples(context, table, support, named),
    )
    if change.sign < 0:
        usual = _usual_count(named, holders, before, rates)
        model: Any = UnderOccurringAlert(
            **alert,
            pattern="quiet",
            predicted=usual,
            predicted_lift=usual / alert["expected"] if alert["expected"] else 0,
            links=[],
            records=table.end - incident.start,
            before=_count(before[:2]),
        )
    else:
        both = change.start + np.flatnonzero(holders[0] & holders[1])
        recent = table.rows.recent
        model = EmergingAlert(
            **alert,
            pairs=_pairs(named, holders, support - change.start),
            baseline=_count(before[:2]) * len(holders[0]) / len(before[0]),
            authors=table.count_authors(both),
            copies=recent.duplicates_of(
                both + table.first - recent.first, table.end - recent.first
            ),
        )
    return AlertMessage.of(table.end, alert["story"], context.located(model, table.first + support))


def ended_alert(
    context: Context, relation: Relation, rows: RecentRows, incident: Incident
) -> AlertMessage:
    """Render an incident's end. Its counts are those since its recovery, or its last record."""
    table, named = rows.before(incident.end or 0), _Named.of(context, relation, incident)
    first = max(incident.seen if incident.has_stopped else incident.recovered, table.first)
    holders = _holders(table, incident, first, table.end)
    alert = _shared_fields(relation, named, holders, incident, "ended", table.end)
    rates, (records, matches) = alert["rates"], incident.counts[:2]
    shown = _all([holders[at] for at in named.given]) & (
        holders[named.value] == (incident.sign < 0)
    )
    until = rows.time(first) if incident.has_stopped else incident.recovered_time
    length = _duration(incident.start_time, until, first - incident.start)
    support = first - table.first + np.flatnonzero(shown)
    value, given = named.quoted(named.value), f"{named.noun} with {named.quoted(*named.given)}"
    if incident.has_stopped:
        records, matches = records + incident.counts[2], matches + incident.counts[3]
        span = _span(until, int(table.times[-1]), table.end - first)
        summary = f"There have been no {given} {span}, after about {length} with {value} at"
    else:
        way = "down" if incident.sign > 0 else "up"
        summary = f"{value} is back {way} to {_percent(rates.rate)} of the {given}"
        summary += f", after about {length} at"
    model = EndedAlert(
        **alert,
        time=as_datetime(rows.time(table.end)),
        window=_window(rows.time(first), int(table.times[-1])),
        began=as_datetime(incident.start_time),
        p_value=math.exp(-RECOVERY),
        summary=(
            f"{summary} {_percent(matches / records)}. "
            f"Before that it was {_percent(rates.usual_rate)}."
        ),
        examples=_examples(context, table, support, named),
    )
    return AlertMessage.of(table.end, alert["story"], context.located(model, table.first + support))


def _holders(table: RecentTable, incident: Incident, first: int, end: int) -> list[Flags]:
    items = incident.items[: len(incident.spellings)]
    return [
        table.holding_unsampled(item)[first - table.first : end - table.first] for item in items
    ]


def _all(holders: list[Flags]) -> Flags:
    return reduce(np.logical_and, holders)


def _count(holders: list[Flags]) -> int:
    return int(np.count_nonzero(_all(holders)))


def _shared_fields(
    relation: Relation, named: _Named, holders: list[Flags], incident: Incident, kind: str, at: int
) -> dict[str, Any]:
    marginals = [_count([flags]) for flags in holders]
    given = [holders[place] for place in named.given]
    records, matches = _count(given), _count([*given, holders[named.value]])
    return {
        "schema_version": 1,
        "id": alert_id(kind, at, incident.story or ""),
        "kind": kind,
        "story": incident.story,
        "items": named.words,
        "fields": named.fields,
        "relation": relation.label,
        **figures(_count(holders[:2]), marginals[0] * marginals[1] / len(holders[0])),
        "marginals": marginals,
        "rates": Rates(
            given=[named.words[place] for place in named.given],
            value=named.words[named.value],
            records=records,
            matches=matches,
            rate=matches / max(1, records),
            usual_rate=incident.usual_rate,
        ),
    }


def _usual_count(named: _Named, holders: list[Flags], before: list[Flags], rates: Rates) -> float:
    """Return how often the first two items would have met at their usual rate."""
    if len(rates.given) == 1:
        return rates.usual_rate * rates.records
    given = named.given[0]
    return _count([holders[given]]) * _count(before[:2]) / max(1, _count([before[given]]))


def _pairs(named: _Named, holders: list[Flags], support: Ints) -> list[tuple[str, str]]:
    return [
        (named.words[one], named.words[other])
        for one, other in combinations(range(len(holders)), 2)
        if 2 * np.count_nonzero(holders[one][support] & holders[other][support]) > len(support)
    ]


def _examples(context: Context, table: RecentTable, rows: Ints, named: _Named) -> list[Example]:
    """Show the latest rows, by different authors where there are any."""
    recent, shown = table.rows.recent, dict[int, int]()
    muted = context.lists[recent.source].muted_authors
    for row in rows[~np.isin(table.authors[rows], muted)][::-1].tolist():
        shown.setdefault(int(table.authors[row]) or -row, table.first + row - recent.first)
        if len(shown) == MOST_EXAMPLES:
            break
    return context.examples.show(recent, sorted(shown.values()), named.words)


def _summary(
    named: _Named, rates: Rates, span: str, holders: list[Flags], before: list[Flags], is_new: bool
) -> str:
    value, given = named.quoted(named.value), named.quoted(*named.given)
    among = f"of the {named.noun} with {given}"
    counted = f"{rates.matches:,} of {rates.records:,} {span}"
    rest = [named.quoted(at) for at in range(len(named.given) + 1, len(named.words))]
    also = f" Many of them also have {', '.join(rest)}." if rest else ""
    if is_new:
        new = [at for at in range(len(named.given) + 1) if 4 * before[at].sum() <= rates.matches]
        are_new = f"{named.quoted(*new)} {'are' if new[1:] else 'is'} new. " if new else ""
        others = _count([holders[named.value]]) - rates.matches, len(holders[1]) - rates.records
        return (
            f"{are_new}{value} is in {_percent(rates.rate)} {among} ({counted}), and in "
            f"{_percent(others[0] / max(1, others[1]))} of the others.{also}"
        )
    verb = "risen" if rates.rate > rates.usual_rate else "fallen"
    moved = f"has {verb} to {_percent(rates.rate)}" if rates.matches else "is now in none"
    return f"{value} {moved} {among} ({counted}), from a usual {_percent(rates.usual_rate)}.{also}"


def _window(start: int, end: int) -> Window:
    return Window(start=as_datetime(start), end=as_datetime(end))


def _percent(rate: float) -> str:
    if 0 < rate < 0.001:
        return "under 0.1%"
    return f"{rate:.1%}" if 0 < rate < 0.02 or 0.98 < rate < 0.9995 else f"{rate:.0%}"


def _span(start: int, end: int, records: int) -> str:
    """A window of dates has the whole of its last day."""
    is_dates = start % DAY == end % DAY == 0
    return f"in the last {_duration(start, end + DAY * is_dates, records)}".replace(" 1 ", " ")


def _duration(start: int, end: int, records: int) -> str:
    length, is_dates = end - start, start % DAY == end % DAY == 0
    if start == NO_TIME or length < 1000:
        return f"{records:,} records"
    units = ("day", DAY), ("hour", 3_600_000), ("minute", 60_000)
    unit, size = next((u for u in units if is_dates or length >= 2 * u[1]), ("second", 1000))
    count = round(length / size)
    return f"{count:,} {unit}{'s' * (count != 1)}"
