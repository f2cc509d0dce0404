"""Each command's settings, and the parts that several commands share.

One TOML file and one set of variables serve all commands. Each takes what its model has.
"""

from collections.abc import Iterable
from typing import Self

from pydantic import model_validator

from oddpair.model.errors import SettingsError, suggestion
from oddpair.settings import RecordSettings, Settings
from oddpair.settings.alerting import Alerting
from oddpair.settings.base import Options
from oddpair.settings.kafka import Connecting, Serving
from oddpair.settings.operating import Keeping
from oddpair.settings.outlets import Boarding, Notifying
from oddpair.settings.reading import Files, Formats, Running
from oddpair.settings.sharding import Sharding
from oddpair.settings.web import Listening


class FileSettings(Files, Formats, RecordSettings):
    """What reading records from files and feeds needs."""


class TopicSettings(Serving, Connecting):
    """Where a service is in Kafka: its brokers, its topics and its name."""


class WebhookSettings(Notifying, Alerting):
    """Where alerts are posted, and how much of their examples may be kept meanwhile."""


class ViewSettings(Listening, Keeping):
    """The settings of `view`: a state, and the address of its page."""


class RunSettings(Running, WebhookSettings, FileSettings, Settings):
    """The settings of `run`."""

    @model_validator(mode="after")
    def _feeds_show_their_links(self) -> Self:
        if self.feed and self.examples == "text" and "show" not in self.model_fields_set:
            object.__setattr__(self, "show", ("link",))
        return self


class SendSettings(Connecting, FileSettings):
    """The settings of `send`."""


class ServeSettings(Boarding, WebhookSettings, ViewSettings, TopicSettings, Formats, Settings):
    """The settings of `serve` in one process, and of `rebuild`."""


class ClusterSettings(Sharding, ServeSettings):
    """The settings of a cluster's worker, and of `gather` and `scatter`."""


_COMMANDS: dict[str, type[Options]] = {
    "run": RunSettings,
    "serve": ClusterSettings,
    "send": SendSettings,
    "view": ViewSettings,
}
EVERY_SETTING = {name for model in _COMMANDS.values() for name in model.model_fields}


def holds_settings(model: type[Options]) -> bool:
    """Whether a model's fields are settings, and not the options of a query."""
    return any(issubclass(whole, model) for whole in _COMMANDS.values())


def refuse_misspelt(names: Iterable[str]) -> None:
    """Raise a `SettingsError` for a name that no command knows."""
    for name in names:
        if name not in EVERY_SETTING:
            raise SettingsError(f"There is no setting {name!r}.{suggestion(name, EVERY_SETTING)}")


def refuse_those_of_commands(names: Iterable[str]) -> None:
    """Raise a `SettingsError` for a setting that the Python API would have to ignore."""
    for name in names:
        owners = [f"`oddpair {each}`" for each in _COMMANDS if name in _COMMANDS[each].model_fields]
        if owners and name not in Settings.model_fields:
            raise SettingsError(
                f"The setting {name} belongs to {' and '.join(owners)}. `Oddpair` has no use for "
                "it: it counts what `feed` is given, returns the alerts, and lists unreadable "
                "records in `dead_letters`."
            )
