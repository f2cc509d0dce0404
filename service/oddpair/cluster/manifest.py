"""What all stages must agree on, whatever flags their workers were started with."""

from typing import Any

import msgspec

from oddpair.model.errors import SettingsError
from oddpair.settings.alerting import Alerting
from oddpair.settings.base import validated
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.reading import Reading
from oddpair.state.identity import Identity, check_agreement

DynamicConfig = dict[str, Any]
"""The settings that may change. They travel with each batch, so all stages change at one record."""
_DYNAMIC = {*Alerting.model_fields, *Reading.model_fields, "history", "board_recent"}
_DYNAMIC -= {"mute", "watch"}  # The lists themselves travel, and not their paths.
_DYNAMIC -= {"marks"}  # Only the announcer reads them.


class Manifest(msgspec.Struct):
    """What is fixed for a cluster's life: its counting settings and its input topic."""

    identity: Identity
    topic: str
    may_forget: bool
    """Whether every stage keeps the journal, as --history needs."""

    def check(self, settings: ClusterSettings) -> None:
        check_agreement(self.identity, settings.counting, instead="a new --name")
        if settings.topic != self.topic:
            raise SettingsError(
                f"The cluster of this name counts the topic {self.topic!r}. Pass another --name."
            )
        if settings.history and not self.may_forget:
            raise SettingsError(
                "The cluster began without --history, so its shards have not kept the records. "
                "Move it to one that has: `oddpair gather --retire`, then `scatter --history`."
            )


def dynamic_config(settings: ClusterSettings) -> DynamicConfig:
    return settings.model_dump(mode="json", include=_DYNAMIC)


def with_config(config: DynamicConfig, settings: ClusterSettings) -> ClusterSettings:
    return validated(ClusterSettings, dict(settings) | config)
