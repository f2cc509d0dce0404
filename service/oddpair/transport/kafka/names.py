"""What a service is known by in Kafka."""

from typing import NamedTuple, Self

from oddpair.model.errors import SettingsError
from oddpair.settings.commands import TopicSettings

CONTROL, STAGES = ".control", ".stages"
"""After its name, the topic that makes a service a cluster: today, and in release 0.2.0."""


class Names(NamedTuple):
    """A service's input topic, output topics and consumer group."""

    topic: str
    alerts: str
    dead_letters: str
    group: str
    """The consumer group, which is also the transactional id."""

    @property
    def edits(self) -> str:
        return f"{self.alerts}.edits"

    @classmethod
    def of(cls, settings: TopicSettings) -> Self:
        assert settings.topic
        alerts = settings.alerts_topic or f"{settings.topic}.alerts"
        dead_letters = settings.dead_letter_topic or f"{settings.topic}.dead-letters"
        if len({settings.topic, alerts, dead_letters}) < 3:
            raise SettingsError("--topic, --alerts-topic and --dead-letter-topic must all differ.")
        group = settings.name or f"oddpair.{settings.topic}.{alerts}"
        return cls(settings.topic, alerts, dead_letters, group)
