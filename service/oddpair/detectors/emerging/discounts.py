"""What a finding is worth, once the last stage has looked at where and by whom it was written.

The tests see only counts and wording. Each discount here lowers a strength and never raises it,
so a test can still leave out whatever is under the threshold.
"""

import numpy as np
from msgspec.structs import replace

from oddpair.alerting.stories import ToldWave
from oddpair.detectors.context import Context
from oddpair.detectors.emerging.bursts import NATS_PER_RECORD
from oddpair.detectors.emerging.rendering import StoryFinding
from oddpair.detectors.emerging.routine import LATELY, PastSurges, allow_for_routine
from oddpair.detectors.emerging.search import PairFinding
from oddpair.detectors.emerging.similar import SimilarFinding, beyond_chance
from oddpair.detectors.emerging.support import is_unsigned
from oddpair.detectors.emerging.traffic import allow_for_traffic
from oddpair.runtime.arrays import Ints, Small, label
from oddpair.runtime.compiled import kernel
from oddpair.sequence.recent import LOWER_CASE, TITLE_CASE, RecentWindow

_ANONYMOUS_CHARGE = 5.0
"""Texts with no author may all be one sender's, so their pairs need about one record more."""
_VARIED, _TEMPLATE = 0.25, 0.5
"""Shares of their other words that the supporting records have in common."""
_COMPARED, _FEWEST_WORDS, _FEWEST_TICKS = 32, 8, 4
_PLAIN, _HEADED, _HEADED_WEIGHT = 0.6, 0.85, 0.4
"""Shares of ordinary words that have a capital, and what a finding counts from the second on."""
_SPELLINGS = 8


def discounted(
    finding: StoryFinding, context: Context, past: PastSurges, least: float = -np.inf
) -> StoryFinding:
    """Return the finding with the strength that an alert on it is decided by.

    A strength that has fallen under `least` may miss some further discounts.
    """
    stream, source = context.stream, finding.relation.source
    recent = stream.windows[source]
    record = finding.record - recent.first
    if stream.counting.by:
        finding = allow_for_traffic(finding, recent, context.channels())
    if finding.is_watched or source != "text":
        return finding
    pace = recent.pace_at(record, context.scope.fixed_window)
    strength = finding.strength
    is_similar = isinstance(finding, SimilarFinding)
    if isinstance(finding, SimilarFinding) and not context.rules.per_day:
        length = np.ptp(recent.chains.times[np.array(finding.support) - recent.first])
        strength = beyond_chance(finding, length / pace.window)
    if not finding.is_flood and _is_told(finding, recent, context.stories.waves_at(finding.record)):
        strength = 0.0
    if len(finding.items) > 1 and recent.are_names(np.array(finding.items)).any():
        # Replies to one person share their words, so it takes a crowd, as for the name alone.
        strength = min(strength, NATS_PER_RECORD * len(finding.support))
    if is_unsigned(recent.chains, record, record):
        strength -= _ANONYMOUS_CHARGE * isinstance(finding, PairFinding)
        if strength >= least and not is_similar and pace.participant_weight == 1:
            strength *= _template_weight(finding, recent, pace.window)
        if strength >= least:
            strength *= _announcement_weight(finding, recent)
    finding = replace(finding, strength=strength)
    if pace.participant_weight < 1 and not isinstance(finding, SimilarFinding):
        return allow_for_routine(finding, recent, past, pace.window)
    return finding


def _is_told(finding: StoryFinding, recent: RecentWindow, waves: list[ToldWave]) -> bool:
    """Whether most of its records have half the words of a text that `campaign` has just named."""
    for wave in waves:
        if finding.record - wave.record <= LATELY and not set(wave.items).isdisjoint(finding.items):
            members = finding.members(recent)
            shared = members[np.isin(recent.chains.items[members], wave.items)]
            counts = np.unique(recent.chains.records[shared], return_counts=True)[1]
            if 2 * np.count_nonzero(counts >= max(2, len(wave.items) / 2)) > len(finding.support):
                return True
    return False


def _template_weight(finding: StoryFinding, recent: RecentWindow, window: int) -> float:
    """Discount records by the share of their other words that a quarter of them have.

    Filings and monthly figures share much. So may the reports of an event, but then the test of
    similar texts finds them, and that can tell the two apart. A batch of like texts is one
    sender's, however many they are.
    """
    items = recent.chains.items[finding.members(recent, _COMPARED)]
    least = max(2.0, min(len(finding.support), _COMPARED) / 4)
    words, share = _shared_words(items, np.array(finding.items), least)
    is_short = words < _FEWEST_WORDS
    if not is_short and share <= _VARIED:
        return 1.0
    if _is_batch(finding, recent, window):
        return 0.0
    if is_short:
        return 1.0  # This is a short text that many people type.
    return float(np.interp(share, [_VARIED, _TEMPLATE], [1, 0]))


def _is_batch(finding: StoryFinding, recent: RecentWindow, window: int) -> bool:
    """Whether half its records came at the same instant as another, by a clock that can tell."""
    times = recent.chains.times[: finding.record - recent.first + 1]
    own = times[np.array(finding.support[:_COMPARED]) - recent.first]
    tick = times[-1] - times[max(0, int(np.searchsorted(times, times[-1])) - 1)]
    return bool(0 < tick <= window // _FEWEST_TICKS and 2 * len(np.unique(own)) <= len(own))


@kernel(refcounts=True)
def _shared_words(items: Small, own: Ints, least: float) -> tuple[int, float]:
    """Return how many other words there are, and the common ones' share of their uses."""
    distinct, labels = label(items.astype(np.int64))
    words = uses = shared = 0
    for index, count in enumerate(np.bincount(labels)):
        if distinct[index] not in own:
            words, uses, shared = words + 1, uses + count, shared + count * (count >= least)
    return words, shared / max(1, uses)


def _announcement_weight(finding: StoryFinding, recent: RecentWindow) -> float:
    """Discount records that give capitals to ordinary words, as press releases do.

    A word is ordinary if one of its last 8 uses was in lower case. So names, German nouns, scripts
    without case and streams that are all in title case lose nothing.
    """

    chains, members = recent.chains, finding.members(recent, _COMPARED)
    is_headed = recent.cases(members) == TITLE_CASE
    if 2 * np.count_nonzero(is_headed) < len(members):
        return 1.0
    first = chains.starts[chains.oldest[finding.record - recent.first]]
    uses = _last_uses(chains.earlier, members, first)
    is_ordinary = (recent.cases(uses.ravel()) == LOWER_CASE).reshape(uses.shape).any(0)
    # One more word in lower case keeps a few first words of sentences from deciding it.
    share = np.count_nonzero(is_headed & is_ordinary) / (np.count_nonzero(is_ordinary) + 1)
    return float(np.interp(share, [_PLAIN, _HEADED], [1, _HEADED_WEIGHT]))


@kernel(refcounts=True)
def _last_uses(earlier: Small, members: Ints, first: int) -> Ints:
    """Return the members, and a row for each step back along their chains, as far as `first`."""
    uses = np.empty((_SPELLINGS + 1, len(members)), np.int64)
    for step in range(len(uses)):
        for index, member in enumerate(uses[step - 1] if step else members):
            uses[step, index] = earlier[member] if step and earlier[member] >= first else member
    return uses
