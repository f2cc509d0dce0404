"""Catching up in silence, for a state that is older than what has been published from it.

It goes by positions and not by the alerts' numbers or ids, since partitions may merge in
another order the second time, and the settings or the start of the topic may have changed.
"""

import sys
from collections.abc import Mapping

import numpy as np

from oddpair.sources.kafka.batches import Messages
from oddpair.transport.kafka.commit_metadata import CommitMetadata


class Replay:
    """Tracks the input that an older state counts silently, as its alerts were published."""

    def __init__(
        self,
        metadata: CommitMetadata | None,
        offsets: Mapping[int, int],
        ends: Mapping[int, int],
        topic_id: str = "",
    ) -> None:
        marked = metadata.offsets_in(topic_id) if metadata else {}
        reachable = {number: min(marked.get(number, 0), end) for number, end in ends.items()}
        self.until = {number: end for number, end in reachable.items() if end > offsets[number]}
        """The alerts of messages before these offsets were sent. It is empty once past them."""
        # Under other settings, the same messages may make more records than were committed.
        checked = (
            metadata.checked if metadata and not (metadata.is_checked and self.until) else None
        )
        self.checked = sys.maxsize * bool(self.until) if checked is None else checked
        """The alerts of checkpoints up to so many records were sent."""

    def covered(self, messages: Messages) -> int:
        """Return how many of the first of these messages have had their alerts sent."""
        is_old = np.zeros(len(messages) + 1, np.bool_)
        for number, end in self.until.items():
            is_old[:-1] |= (messages.partitions == number) & (messages.offsets < end)
        return int(is_old.argmin())

    def remaining(self, offsets: Mapping[int, int]) -> int:
        return sum(max(0, end - offsets[number]) for number, end in self.until.items())

    def furthest(self, offsets: Mapping[int, int]) -> dict[int, int]:
        return {number: max(own, self.until.get(number, 0)) for number, own in offsets.items()}

    def advance(self, offsets: Mapping[int, int], records: int) -> bool:
        """Take note of what has been counted, and return whether that ends the replay."""
        if self.remaining(offsets):
            return False
        # A state that lacks the start of the topic has fewer records than the one before it.
        self.checked = min(self.checked, records)
        has_ended, self.until = bool(self.until), {}
        return has_ended
