"""The settings for the page, the JSON API and reports."""

from pathlib import Path

from pydantic import SecretStr

from oddpair.settings.base import Options, option
from oddpair.settings.units import Address, Moment


class Listening(Options):
    """Where the page, the API and the metrics are served."""

    listen: Address = option("127.0.0.1:9464", "HOST:PORT", "the address to listen on")
    token: SecretStr | None = None
    token_file: Path | None = option(
        None, "FILE", "a file with a token for reading the page and the API; or set ODDPAIR_TOKEN"
    )
    write_token: SecretStr | None = None
    write_token_file: Path | None = option(
        None, "FILE", "a file with a token for marks and list edits; or set ODDPAIR_WRITE_TOKEN"
    )


class ReportOptions(Options):
    """What a report holds."""

    title: str | None = option(None, "TEXT", "its title; the name of the state folder by default")
    since: Moment = option(None, "WHEN", "only the alerts from then on, and that period as Now")
    cards: int = option(40, "N", "the latest alerts of each kind to hold", ge=0, le=1000)
    partners: int = option(600, "N", "how many items to hold the partners of", ge=0, le=1000)
    no_examples: bool = option(False, "", "leave out the alerts' example records")
