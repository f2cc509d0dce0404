"""The settings for the page, the JSON API and reports."""

from oddpair.settings.base import Options, option
from oddpair.settings.units import Address


class Listening(Options):
    """Where the page, the API and the metrics are served."""

    listen: Address = option("127.0.0.1:9464", "HOST:PORT", "where /metrics and the probes are")


class ReportOptions(Options):
    """What a report holds."""
