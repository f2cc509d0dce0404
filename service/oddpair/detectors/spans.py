"""How far back a detector looks for the records that support a finding."""

import numpy as np

from oddpair.alerting.stories import Scope
from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Ints
from oddpair.sequence.recent import RecentWindow

REACH = 4
"""The longest span, in windows."""
WARM_UP, WARM_UP_RECORDS = 2, 1000
"""For so many windows there is no past to compare with. Without --window, 1,000 records do."""
_HISTORY_SHARE = 0.25


def earliest_support(
    recent: RecentWindow, records: Ints, scope: Scope, windows: Ints, reach: float | Ints = REACH
) -> Ints:
    """Return the oldest record within `reach` windows of each of these, or -1 in the warm-up."""
    times, numbers = recent.chains.times[: recent.size], recent.before + records
    earliest = np.searchsorted(times, times[records] - (reach * windows).astype(np.int64))
    # Most of the stream has to be left as the past.
    earliest = np.maximum(earliest, records - (numbers * _HISTORY_SHARE).astype(np.int64))
    earliest = np.maximum(earliest, recent.chains.oldest[records])
    is_warm = times[records] >= scope.began + WARM_UP * windows
    is_warm |= scope.is_paced & (numbers >= WARM_UP_RECORDS)
    return np.where(is_warm & (times[records] != NO_TIME), earliest, -1)


def peak_authors(times: Ints, authors: Ints, length: float) -> int:
    """Return how many authors some posts, in order, had in their fullest stretch of that length.

    Each post with no author counts as having one of its own.
    """
    if not len(times):
        return 0
    firsts = np.searchsorted(times, times - int(length))
    last = int(np.argmax(np.arange(len(times)) - firsts))
    authors = authors[firsts[last] : last + 1]
    return len(np.unique(authors[authors != 0])) + int(np.count_nonzero(authors == 0))
