"""The settings for webhooks and the board topic."""

from oddpair.settings.base import Options


class Notifying(Options):
    """Who else is told of alerts."""


class Boarding(Options):
    """The topic of current rankings."""
