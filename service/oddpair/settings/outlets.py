"""The settings for webhooks and the board topic."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from oddpair.settings.base import Options, option
from oddpair.settings.units import Duration, Topic, Urls, check_url

_LONGEST_PAGE_URL = 200


class Notifying(Options):
    """Who else is told of alerts."""

    webhook: Urls = option(
        (),
        "URL",
        "post each alert to this URL; ODDPAIR_WEBHOOK keeps the URL out of `ps`",
        repr=False,
    )
    digest_webhook: Urls = option(
        (), "URL", "post a digest of each day's stories to this URL", repr=False
    )
    digest_hour: int = option(
        0, "HOUR", "the hour in UTC at which a digest's day ends; midnight by default", ge=0, le=23
    )
    webhook_format: Literal["auto", "json", "slack", "mattermost", "discord", "teams"] = option(
        "auto",
        "FORMAT",
        "json, slack, mattermost, discord or teams; by default the URL's own service, or else json",
    )
    page_url: str | None = option(
        None, "URL", "where readers reach the page; each message then links to its alert"
    )

    @model_validator(mode="after")
    def _webhooks_are_urls(self) -> Self:
        for url in self.webhook:
            check_url(url, "--webhook")
        for url in self.digest_webhook:
            check_url(url, "--digest-webhook")
        if self.page_url:
            check_url(self.page_url, "--page-url")
            if "@" in urlsplit(self.page_url).netloc or len(self.page_url) > _LONGEST_PAGE_URL:
                raise ValueError(
                    f"--page-url goes into every message, so it can have no login, and at most "
                    f"{_LONGEST_PAGE_URL} characters"
                )
        return self


class Boarding(Options):
    """The topic of current rankings."""

    board_topic: Topic | None = option(
        None, "TOPIC|none", "the compacted topic for the current rankings; TOPIC.board by default"
    )
    board_size: int = option(
        20, "N", "how many rows each of the board's rankings has", ge=1, le=1000
    )
    board_recent: Duration = option(
        "24h", "DURATION", "the period of the board's recent and rising rankings"
    )
    board_every: Duration = option(
        "10s", "DURATION", "the least time between refreshes of the board"
    )

    @property
    def has_board(self) -> bool:
        return self.board_topic != "none"
