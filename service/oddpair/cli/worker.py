"""`oddpair serve --shards`."""

import logging
import sys
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from threading import Event

from oddpair.cli.logs import set_up_log
from oddpair.cluster.plan import Plan
from oddpair.model.errors import SettingsError
from oddpair.serving.metrics import Metrics
from oddpair.settings.commands import ClusterSettings
from oddpair.state.worker_lock import own_folder
from oddpair.transport.kafka.cluster import KafkaCluster, explained
from oddpair.transport.kafka.names import Names
from oddpair.web.cluster import ClusterReader
from oddpair.web.listening import listening

_log = logging.getLogger(__name__)
_FOLLOW_SECONDS = 0.3


def work(settings: ClusterSettings, metrics: Metrics, stop: Event) -> int:
    if find_spec("quixstreams") is None:
        raise SettingsError("--shards needs the extra `cluster`: pip install '.[cluster]'.")
    # A child that multiprocessing spawns first imports what the main module says that it is.
    sys.modules["__main__"].__spec__ = import_module("oddpair.cluster.quiet").__spec__
    from oddpair.cluster.host import StageHost
    from oddpair.cluster.worker import prepare, repeat, serve_stages

    names = Names.of(settings)
    plan = Plan(names.group, settings.shards or 1)
    metrics.demand.beside = settings.memory * len(plan.counting)
    with explained(f"serving {names.topic!r}"), ExitStack() as cleanup:
        cleanup.enter_context(own_folder(settings.folder))
        cluster = cleanup.enter_context(closing(KafkaCluster(settings)))
        page = cleanup.enter_context(closing(ClusterReader(cluster, plan, settings, stop)))
        metrics.url = cleanup.enter_context(listening(settings, metrics, page))
        cleanup.callback(stop.set)
        prepare(cluster, plan, settings)
        repeat(page.follow, _FOLLOW_SECONDS, stop)
        message = "Joining the cluster %r, which reads %r and publishes to %r."
        _log.info(message, plan.name, names.topic, names.alerts, extra={"event": "started"})
        message = "The page is at %s/, and metrics are at /metrics."
        _log.info(message, metrics.url, extra={"event": "listening"})
        host = StageHost(plan, settings, cluster, metrics, stop)
        serve_stages(host, [settings.folder, page.folder], partial(set_up_log, settings.log_format))
    _log.info("Stopped.", extra={"event": "stopped"})
    return 0
