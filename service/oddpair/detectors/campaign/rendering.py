"""A wave as an alert that a person can read."""

import math
from collections import Counter
from itertools import chain

import numpy as np

from oddpair.alerting.examples import MOST_EXAMPLES
from oddpair.alerting.finding import AlertMessage
from oddpair.counts.reposts import Reposts
from oddpair.detectors.campaign.evidence import Surge, count_accounts
from oddpair.detectors.campaign.search import Post
from oddpair.detectors.campaign.waves import Wave
from oddpair.detectors.context import Context
from oddpair.detectors.rendering import alert_id, duration
from oddpair.encode.times import as_datetime
from oddpair.model.output import CampaignAlert, Window
from oddpair.model.scores import figures
from oddpair.model.wording import figure
from oddpair.runtime.arrays import Ints, spans
from oddpair.sequence.recent import RecentWindow

MOST_ITEMS = 8
_MOST_WORDS, _LATEST_TEXTS = 64, 32
_QUOTED = 100


def shared_items(recent: RecentWindow, posts: Reposts) -> list[int]:
    """Return the items that most of the latest texts hold, in the order of the commonest text."""
    chains, indexes = recent.chains, np.unique(posts.records)[-_LATEST_TEXTS:] - recent.first
    held = Counter(
        chains.items[spans(chains.starts[indexes], chains.starts[indexes + 1])[1]].tolist()
    )
    own = chains.items[recent.members(_commonest(posts) - recent.first)].tolist()
    return ([item for item in own if 2 * held[item] > len(indexes)] or own)[:_MOST_WORDS]


def campaign_alert(
    context: Context, post: Post, wave: Wave, surge: Surge, site: str | None
) -> AlertMessage:
    recent, posts = context.stream.windows["text"], surge.posts
    commonest = _commonest(posts)
    words = [site] if site else _spelt(context, recent, commonest, wave.items[:MOST_ITEMS])
    others = np.setdiff1d(posts.records, [commonest])[1 - MOST_EXAMPLES :]
    examples = context.examples.show(
        recent, (np.append(commonest, others) - recent.first).tolist(), words
    )
    text = examples[0].excerpt if examples else None
    start, accounts = int(posts.times[0]), count_accounts(posts)
    per_minute = 60_000 * (posts.size - 1) / max(post.time - start, 1000)
    what = f"links to {site}" if site else _quoted(text or " ".join(words))
    if not site and _is_varied(context, recent, posts):
        what = f"variants of {what}"
    summary = (
        f"{accounts:,} accounts {'have now ' * wave.has_alerted}posted {what} {posts.size:,} times "
        f"within {duration(post.time - start)}, which is {figure(per_minute)} a minute."
    )
    record = post.position // 2
    alert = CampaignAlert(
        schema_version=1,
        id=alert_id("campaign", record, f"{wave.id} {accounts}"),
        kind="campaign",
        time=as_datetime(post.time),
        pattern="link" if site else "text",
        story=wave.id,
        items=words,
        relation="words",
        **figures(posts.size, surge.expected),
        marginals=[posts.size] * len(words),
        window=Window(start=as_datetime(start), end=as_datetime(post.time)),
        text=text,
        site=site,
        accounts=accounts,
        per_minute=per_minute,
        p_value=math.exp(-surge.strength),
        summary=summary,
        examples=examples,
    )
    return AlertMessage.of(record, wave.id, context.located(alert, posts.records))


def _commonest(posts: Reposts) -> int:
    """The record whose text was posted most often, or the first of several."""
    return int(Counter(posts.records.tolist()).most_common(1)[0][0])


def _is_varied(context: Context, recent: RecentWindow, posts: Reposts) -> bool:
    """Whether the posts have more than one wording."""
    if len(np.unique(recent.chains.wordings[posts.records - recent.first])) > 1:
        return True
    copies = posts.part(posts.positions % 2 == 0)
    wanted = set(zip(copies.records, copies.authors, copies.times, strict=True))
    stored = context.stream.journal.duplicates_after(int(posts.positions[0]) // 2 - 1)
    for each in chain(stored, context.examples.latest[1].duplicates) if wanted else ():
        if (key := (each.original, each.author, each.stream_time)) in wanted:
            if not each.is_verbatim:
                return True
            wanted.remove(key)  # The batch may go on past the alert.
    return False


def _spelt(context: Context, recent: RecentWindow, record: int, items: list[int]) -> list[str]:
    members = recent.members(record - recent.first)
    spellings: Ints = recent.details.spellings[members][
        np.isin(recent.chains.items[members], items)
    ].astype(np.int64)
    return context.stream.counts.vocabularies["text"].spellings.names(spellings)


def _quoted(text: str) -> str:
    return f"“{text}”" if len(text) <= _QUOTED else f"“{text[:_QUOTED].rstrip()}…”"
