"""`oddpair gather`."""

import argparse
from contextlib import closing

from oddpair.cli.flags import load_settings
from oddpair.cli.terminal import counted, say
from oddpair.cluster.gathering import gather
from oddpair.runtime.compiled import on_compiling
from oddpair.settings.commands import ClusterSettings
from oddpair.transport.kafka.cluster import KafkaCluster, explained
from oddpair.transport.kafka.names import Names


def main(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments, ClusterSettings)
    on_compiling(say)
    name, folder = Names.of(settings).group, settings.folder
    with explained(f"gathering {name!r}"), closing(KafkaCluster(settings)) as cluster:
        records, shards = gather(cluster, name, settings, folder, retire=arguments.retire)
    say(f"{folder} now holds {counted(records, 'record')}, from {counted(shards, 'shard')}.")
    if arguments.retire:
        say("The cluster takes in nothing more. Stop its workers.")
    return 0
