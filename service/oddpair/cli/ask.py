"""`oddpair top --cluster`."""

from contextlib import closing
from threading import Event

from oddpair.cli.flags import require_topic
from oddpair.errors import BrokerError
from oddpair.output import Period, Row
from oddpair.queries.options import TopOptions
from oddpair.settings import Settings
from oddpair.streams.kafka.cluster import Cluster, explained
from oddpair.streams.kafka.names import Names
from oddpair.streams.shards.asking import ask, question_of
from oddpair.streams.shards.topics import begun, existing

_PATIENCE_SECONDS = 300


def ask_the_shards(settings: Settings, options: TopOptions) -> tuple[list[Row], Period, Period]:
    """Return the rows, their period, and that of the whole stream."""
    require_topic(settings)
    name = Names.of(settings).group
    with explained(f"asking {name!r}"), closing(Cluster(settings)) as cluster:
        plan = existing(cluster, name)
        begun(cluster, plan)
        if not cluster.admin.describe_groups([name])[name]["members"]:
            raise BrokerError(
                f"The cluster {name!r} has no worker. Start one, or `oddpair gather`."
            )
        answers = ask(cluster, plan, question_of([options]), _PATIENCE_SECONDS, Event())
    return *answers.rankings[0], answers.whole
