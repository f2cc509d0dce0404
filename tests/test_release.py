"""Giving memory back for a query, in mid-stream."""

from oddpair import Oddpair
from tests.support.faults import Known, counts_of


def test_releasing_memory_changes_no_alert_and_no_count():
    records, outcomes = Known().records[:4000], []
    for releases in (False, True):
        with Oddpair(keep_duplicates=True) as pairs:
            alerts = []
            for first in range(0, len(records), 1000):
                alerts += pairs.feed(records[first : first + 1000])
                if releases:
                    pairs._open().release()
            outcomes.append((alerts, counts_of(pairs)))
    assert outcomes[0] == outcomes[1]
    assert "under_occurring" in {alert.kind for alert in outcomes[0][0]}
