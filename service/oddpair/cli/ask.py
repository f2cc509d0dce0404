"""`oddpair top --cluster`."""

import argparse
from contextlib import closing
from threading import Event

from oddpair.cli.flags import load_settings
from oddpair.cluster.control import Control
from oddpair.cluster.rankings import ask_for
from oddpair.cluster.topics import existing
from oddpair.model.errors import BrokerError
from oddpair.model.output import Period, Row
from oddpair.settings.commands import TopicSettings
from oddpair.settings.queries import TopOptions
from oddpair.transport.kafka.cluster import KafkaCluster, explained
from oddpair.transport.kafka.names import Names

_TIMEOUT_SECONDS = 300


def ask_the_shards(
    arguments: argparse.Namespace, options: TopOptions
) -> tuple[list[Row], Period, Period]:
    """Return the rows, their period, and that of the whole stream."""
    settings = load_settings(arguments, TopicSettings)
    name = Names.of(settings).group
    with explained(f"asking {name!r}"), closing(KafkaCluster(settings)) as cluster:
        plan = existing(cluster, name)
        with closing(Control(cluster, plan)) as control:
            control.check_begun()
        if not cluster.admin.describe_groups([name])[name]["members"]:
            raise BrokerError(
                f"The cluster {name!r} has no worker. Start one, or `oddpair gather`."
            )
        found = ask_for(cluster, plan, [options], _TIMEOUT_SECONDS, Event())
    return *found.rankings[0].read(options), Period.model_validate_json(found.whole)
