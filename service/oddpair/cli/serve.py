"""`oddpair serve`."""

import argparse
import logging
from contextlib import closing
from importlib import import_module

from oddpair.cli.flags import load_settings, require_topic
from oddpair.cli.terminal import stop_on_signals
from oddpair.compiled import on_compiling
from oddpair.settings.operating import DEFAULT_STATE
from oddpair.store.rocks import RocksStore
from oddpair.streams.kafka.service import serve
from oddpair.streams.metrics import Metrics
from oddpair.web.probes import listening


def main(arguments: argparse.Namespace) -> int:
    settings, stop, metrics = load_settings(arguments), stop_on_signals(), Metrics()
    require_topic(settings)
    log = logging.getLogger("oddpair")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    on_compiling(log.info)
    if settings.shards:
        return int(import_module("oddpair.cli.worker").work(settings, metrics, stop))
    with (
        closing(RocksStore.writer(settings.state or DEFAULT_STATE)) as store,
        listening(settings, metrics) as metrics.url,
    ):
        serve(settings, store, metrics, stop)
    log.info("Stopped.")
    return 0
