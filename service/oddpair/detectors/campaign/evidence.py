"""Whether the latest posts of a text or a link are a wave. See docs/methods/campaigns.md."""

import math
from typing import NamedTuple

import numpy as np

from oddpair.alerting.stories import Scope
from oddpair.counts.reposts import Reposts
from oddpair.detectors.campaign.search import FEWEST_ACCOUNTS, Post
from oddpair.detectors.spans import REACH, earliest_support, peak_authors
from oddpair.runtime.arrays import Ints, tally
from oddpair.sequence.authors import SESSION_MS, SESSION_RECORDS
from oddpair.sequence.recent import RecentWindow

_BRIEF = 16
_OUTSIDERS, _REGULAR = 4.5, 0.25
_MOSTLY_REGULARS, _MANY_POSTS = 0.4, 15
_RATIO, _MANYFOLD = 10, 3
_PADDING = 50
_OUTLET_SHARE, _OUTLET_RECORDS = 0.02, 20
_USUAL_SHARE, _USUAL_TEXTS = 1 / 200, 3


class Customs(NamedTuple):
    """How much reposting is usual in a stream."""

    fewest_accounts: int
    outlets: Ints
    """The authors of a large share of all posts, such as news outlets and bots."""


class Surge(NamedTuple):
    """The posts of a span, in which a text or a link has far more accounts than it used to."""

    posts: Reposts
    rate: float
    """How many posts there used to be for each counted record."""
    expected: float
    """How many posts the span would have had at the earlier rate."""

    @property
    def strength(self) -> float:
        """−ln of the chance of so many accounts, under a geometric distribution."""
        return (count_accounts(self.posts) - 1) * math.log1p(1 / self.expected)


def count_accounts(posts: Reposts) -> int:
    return len(np.unique(posts.authors))


def customs_of(authors: Ints, rows: Reposts) -> Customs:
    """Measure a run of counted records, given their authors and their reposts."""
    rows = rows.part(rows.keys < 0)
    copied = np.unique(np.stack([rows.records, rows.authors]), axis=1)
    accounts = np.sort(tally(copied[0])[1])[::-1] + 1
    rank = max(_USUAL_TEXTS, int(_USUAL_SHARE * len(authors)))
    usual = int(accounts[rank]) if rank < len(accounts) else 1
    authors, posts = np.unique(np.concatenate([authors, copied[1]]), return_counts=True)
    outlets = authors[posts >= max(_OUTLET_RECORDS, _OUTLET_SHARE * posts.sum())]
    return Customs(max(FEWEST_ACCOUNTS, _MANYFOLD * usual), outlets)


def surge_of(
    recent: RecentWindow, scope: Scope, post: Post, posts: Reposts, searched: int, fewest: int
) -> Surge | None:
    """Return the longest span in which these posts are a wave. They reach back to `searched`."""
    latest = np.array([post.latest - recent.first])
    pace, surge = recent.pace_at(int(latest[0]), scope.fixed_window), None
    window = pace.window
    # On a slow stream, a few people may well post one story in the course of a window.
    short = min(window, scope.window)
    for span, factor in (short // _BRIEF + 1, 1), (short, 1), (REACH * window, 2):
        earliest = recent.first + int(
            earliest_support(recent, latest, scope, np.array([window]), span / window)[0]
        )
        is_now = posts.positions >= 2 * earliest
        now, before = posts.part(is_now), posts.part(~is_now)
        if (accounts := count_accounts(now)) < factor * fewest:
            continue
        start = int(now.positions[0]) // 2
        if pace.participant_weight < 1 and _is_small_talk(recent, now, post, factor):
            continue
        past, length = start - searched, post.latest - start + 1
        rate = (before.size + 1) / max(1, past)
        expected = rate * (length + _PADDING)
        # A text that as many have posted before is a catchphrase. A site may well be a usual one.
        usual = peak_authors(before.times, before.authors, span) * _MANYFOLD
        usual = usual if post.site else max(usual, count_accounts(before) + 1)
        if past >= _MANYFOLD * length and accounts >= max(
            _RATIO * min(expected, before.size), usual
        ):
            surge = Surge(now, rate, expected)
    return surge


def _is_small_talk(recent: RecentWindow, posts: Reposts, post: Post, factor: int) -> bool:
    """A few regulars who quote the show, or give one answer to a question, are no campaign.

    An account that took part before these posts began counts a quarter. If many did, or if most
    typed the text in their own way and did not paste it, a text also takes more posts.
    """
    chains, start = recent.chains, int(posts.positions[0]) // 2 - recent.first
    first = max(int(chains.oldest[post.latest - recent.first]), start - SESSION_RECORDS)
    is_recent = chains.times[first:start] >= posts.times[0] - SESSION_MS
    is_regular = np.isin(np.unique(posts.authors), chains.authors[first:start][is_recent])
    is_typed = 2 * np.count_nonzero(posts.positions % 2) > posts.size
    is_doubtful = not post.site and (is_typed or is_regular.mean() > _MOSTLY_REGULARS)
    if is_doubtful and posts.size < _MANY_POSTS:
        return True
    return bool(np.where(is_regular, _REGULAR, 1).sum() < factor * _OUTSIDERS)


def surge_since(start: int, rate: float, post: Post, posts: Reposts) -> Surge | None:
    """Return a running wave's posts from the position `start` on, unless it has died down."""
    posts = posts.part(posts.positions >= start)
    expected = rate * (post.latest - start // 2 + 1 + _PADDING)
    return Surge(posts, rate, expected) if count_accounts(posts) >= _MANYFOLD * expected else None
