"""Which waves of one text or link become alerts."""

from collections.abc import Iterator

import numpy as np

from oddpair.alerting.finding import AlertMessage, Finding
from oddpair.alerting.stories import ToldWave
from oddpair.counts.batch import Batch
from oddpair.detectors.base import Detector, Subject
from oddpair.detectors.campaign.evidence import (
    Customs,
    Surge,
    count_accounts,
    customs_of,
    surge_of,
    surge_since,
)
from oddpair.detectors.campaign.rendering import campaign_alert, shared_items
from oddpair.detectors.campaign.search import Post, posts_like, posts_to_test, rows_in_sight
from oddpair.detectors.campaign.waves import GROWTH, TEXT, Wave, Waves
from oddpair.encode.links import link_key
from oddpair.model.relations import RELATIONS
from oddpair.sequence.recent import RecentWindow


class Campaign(Detector[Finding]):
    """Alerts when many accounts post one text, lightly varied, or links to one page or site.

    It needs no joint counts, so all of its work is done in the last stage.
    """

    kind = "campaign"
    explains_words = True
    state_type = Waves

    _customs: tuple[tuple[int, ...], Customs] | None = None
    """The last that were measured, with what they were measured on."""

    def alert(self, batch: Batch, findings: list[Finding]) -> Iterator[AlertMessage]:
        if not self.relations:
            return
        context, recent = self.context, self.context.stream.windows["text"]
        sites = {link_key(site): site for site in batch.sites}
        for post in posts_to_test(recent, batch, context.scope):
            if not (news := self._news(recent, post)):
                continue
            wave, surge = news
            site, has_grown = sites.get(post.site), wave.accounts > 0
            wave.accounts = count_accounts(surge.posts)
            items = [] if site else shared_items(recent, surge.posts)
            if self._is_muted(items):
                continue
            support = np.unique(surge.posts.records)[::-1].tolist()
            found = Finding(
                relation=RELATIONS["words"],
                record=post.latest,
                items=tuple(items),
                strength=surge.strength,
                support=support,
            )
            if context.is_within_budget(
                self.kind, surge.strength, post.time, found, is_exempt=has_grown
            ):
                wave.items = items
                alert = campaign_alert(context, post, wave, surge, site)
                wave.has_alerted = True
                if items:
                    context.stories.add_wave(ToldWave(alert.record, items), batch.first)
                yield alert
            else:
                context.suppressed[self.kind] += 1

    def explain(self, subject: Subject) -> Iterator[str]:
        for wave in self.state.running if subject.relation.name in self.relations else ():
            if set(subject.items).issubset(wave.items):
                yield f"an alert has told of a text with this, from {wave.accounts:,} accounts."

    def go_back(self, time: int) -> None:
        for wave in self.state.running:
            wave.time = min(wave.time, time)

    def forget(self, cutoff: int) -> None:
        self.state.running = [wave for wave in self.state.running if wave.time >= cutoff]

    def _news(self, recent: RecentWindow, post: Post) -> tuple[Wave, Surge] | None:
        """Return the wave that a post begins, or has made manyfold larger."""
        scope, customs, waves = self.context.scope, self._customs_at(recent, post), self.state
        posts, searched = posts_like(recent, post)
        if posts.size < customs.fewest_accounts:
            return None
        ignored = np.concatenate([[0], self.context.lists["text"].muted_authors, customs.outlets])
        if post.author in ignored:
            return None
        posts, subject = posts.part(~np.isin(posts.authors, ignored)), max(post.key, TEXT)
        if wave := waves.continued_by(subject, posts, post.time):
            if not (surge := surge_since(wave.start, wave.rate, post, posts)):
                return None
            wave.follow(surge.posts)
            return (wave, surge) if count_accounts(surge.posts) >= GROWTH * wave.accounts else None
        if not (surge := surge_of(recent, scope, post, posts, searched, customs.fewest_accounts)):
            return None
        window = recent.pace_at(post.latest - recent.first, scope.fixed_window).window
        items = [] if post.site else shared_items(recent, surge.posts)
        wave = waves.join(subject, surge, items, window)
        return None if wave.accounts else (wave, surge)

    def _customs_at(self, recent: RecentWindow, post: Post) -> Customs:
        sample = recent.sample_at(post.latest - recent.first)
        first, end = recent.first + sample.start, recent.first + sample.stop
        rows = rows_in_sight(recent, post)
        rows = rows.part(slice(*np.searchsorted(rows.positions, [2 * first, 2 * end])))
        if not self._customs or self._customs[0] != (first, end, rows.size):
            measured = customs_of(recent.chains.authors[sample], rows.part(rows.records >= first))
            self._customs = (first, end, rows.size), measured
        return self._customs[1]

    def _is_muted(self, items: list[int]) -> bool:
        return bool(self.context.lists["text"].levels_of(items).min(initial=0) < 0)
