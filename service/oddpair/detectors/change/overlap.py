"""How a change relates to the incidents that are known already."""

from oddpair.detectors.change.candidates import Candidate
from oddpair.detectors.change.incidents import Incident
from oddpair.detectors.change.scoring import Change, ChangeScorer
from oddpair.runtime.bits import RowSet
from oddpair.sequence.rows import RecentTable

_LARGEST_SET = 64
_MOST_COVERED = 256
_LONG = 1 / 20
"""An incident of this share of the past skews every rate in it."""


def explaining(
    incidents: list[Incident], scorer: ChangeScorer, change: Change, threshold: float
) -> list[Incident]:
    """Return the incidents of which a change may be a part, a side effect or the aftermath."""
    table, items, found = scorer.table, {*change.items}, []
    lately = table.end - 2 * (table.size - change.start)
    for incident in incidents:
        if incident.end is not None and incident.end <= lately:
            length = incident.end - max(incident.start, table.first)
            if length <= (_LONG * table.size if items.isdisjoint(incident.items) else 0):
                continue
        if incident.is_routine and items.issubset(incident.items):
            continue  # It may yet outgrow the routine.
        if _novelty(incident, scorer, change) < threshold:
            found.append(incident)
    return found


def outside(incidents: list[Incident], table: RecentTable) -> RowSet:
    """Return the rows that lack each incident's given values, or lie outside its time."""
    rows = table.everything
    for incident in incidents:
        # It may have begun somewhat before the likeliest start.
        start = incident.start - (incident.noticed - incident.start) // 2
        end = incident.end or table.end
        rows &= ~table.having(*incident.given).between(start - table.first, end - table.first)
    return rows


def join_set(incidents: list[Incident], table: RecentTable, change: Change) -> bool:
    """Add a pair of products to a set that has one of them, and has changed the same way."""
    for incident in incidents:
        is_alike = incident.sign == change.sign and incident.is_open_at(table.first + change.start)
        if is_alike and not {*change.items}.isdisjoint(incident.items):
            incident.items = list(dict.fromkeys([*incident.items, *change.items]))[:_LARGEST_SET]
            return True
    return False


def note_covered(
    incidents: list[Incident], candidate: Candidate, scorer: ChangeScorer, change: Change
) -> None:
    """Have the latest incident remember a pair that it explains, unless that may be news soon."""
    latest = next((each for each in reversed(incidents) if each.is_open_at(candidate.start)), None)
    has_room = latest and len(latest.covered) < _MOST_COVERED
    if latest and has_room and _novelty(latest, scorer, change) < change.evidence / 2:
        before = latest.covered.get(candidate.trend, 0)
        latest.covered[candidate.trend] = max(before, candidate.evidence / candidate.length)


def is_part(old: Incident, new: Incident, table: RecentTable) -> bool:
    """Whether an open incident has the same value, and most of its rows lie within the new one."""
    is_alike = (old.value, old.sign) == (new.value, new.sign) and old.is_routine >= new.is_routine
    if not (is_alike and old.is_open_at(table.end)):
        return False
    rows = table.having(*old.given).between(new.start - table.first, table.size)
    return 2 * (rows & table.having(*new.given)).count() > rows.count()


def _novelty(incident: Incident, scorer: ChangeScorer, change: Change) -> float:
    """Return the evidence for a change even from how things have been in an open incident."""
    table = scorer.table
    if not incident.is_open_at(table.end) or table.first + change.start <= incident.noticed:
        return 0.0
    since = scorer.kept.between(incident.start - table.first, change.start)
    return scorer.against(change, scorer.counts(change, since))
