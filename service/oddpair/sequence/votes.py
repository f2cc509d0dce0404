"""The watermark's work for each record: advancing it, and counting the votes for moving it."""

from oddpair.runtime.arrays import Flags, Ints
from oddpair.runtime.compiled import kernel

HOUR = 3_600_000
_DAY = 24 * HOUR
QUORUM = 3
"""The fewest votes that move the watermark."""
_RECOUNT = 16
"""A long vote is looked at only so often, which keeps a flood of late records in the kernel."""
_OPEN_FOR = 16
"""A vote for a jump is over once it has stood at zero for so many records."""


@kernel
def _is_due(votes: int) -> bool:
    return votes >= QUORUM and (votes < _RECOUNT or votes % _RECOUNT == 0)


@kernel
def _may_undo(undoable: Ints, times: Ints, votes: int, window: int) -> bool:
    latest = max(times[0], times[1], times[2])
    for jump in range(len(undoable)):
        if undoable[jump, 0] - window <= latest and votes >= undoable[jump, 1]:
            return True
    return False


@kernel
def follow(
    times: Ints,
    may_vote: Flags,
    stream: Ints,
    index: int,
    counters: Ints,
    latest: Ints,
    undoable: Ints,
    window: int,
    no_time: int,
) -> tuple[int, bool]:
    """Fill `stream` from `index`, and stop after a record that begins an hour or makes a vote due.

    Return the end, and whether it stopped. A record adds a vote to its own side, and takes one
    from the other. Late records must be in order among themselves, so that shuffled or descending
    dates make no case for going back. `undoable` has each jump's origin, and the fewest votes that
    could undo it.
    """
    now, kept_up, early, late, ahead, behind, since, voting, open_for = counters
    hour, stops = now // HOUR, False
    while index < len(times) and not stops:
        time, votes = times[index], int(may_vote[index])
        # Times that are only dates keep up by moving to the next day.
        if time > now + window and not (time == now + _DAY and time % _DAY == 0):
            early += 1 - votes
            if votes:
                ahead, behind = ahead + 1, max(0, behind - 1)
                latest[0, 0], latest[0, 1], latest[0, 2] = latest[0, 1], latest[0, 2], time
                stops = _is_due(ahead)
        elif time != no_time:
            early, ahead = early + min(ahead, votes), max(0, ahead - votes)
            if time >= now - window:
                now, kept_up, behind = max(now, time), kept_up + votes, max(0, behind - votes)
                stops = now // HOUR != hour
            else:
                late += 1
                if votes:
                    is_in_order = time >= max(since, latest[1, 2] - window)
                    behind = behind + 1 if is_in_order else max(1, behind - 2)
                    since = time if behind == 1 else since
                    latest[1, 0], latest[1, 1], latest[1, 2] = latest[1, 1], latest[1, 2], time
                    stops = _is_due(behind) and _may_undo(undoable, latest[1], behind, window)
        open_for = _OPEN_FOR if ahead else max(0, open_for - 1)
        voting = voting + 1 if open_for else 0
        stream[index], index = now, index + 1
    for at, value in enumerate((now, kept_up, early, late, ahead, behind, since, voting, open_for)):
        counters[at] = value
    return index, stops
