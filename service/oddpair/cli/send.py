"""`oddpair send`."""

import argparse
from contextlib import suppress

from oddpair.cli.flags import load_settings, require_topic
from oddpair.cli.terminal import counted, progress_bar, say, stop_on_signals
from oddpair.streams.files.blocks import StoppedError
from oddpair.streams.files.run import check_files
from oddpair.streams.kafka.send import send


def main(arguments: argparse.Namespace) -> int:
    settings, stop, sent = load_settings(arguments), stop_on_signals(), 0
    topic = require_topic(settings)
    # Records are sent whole, so none of their fields is required.
    settings = settings.model_copy(update={"optional": tuple(settings.fields)})
    with suppress(StoppedError), progress_bar(arguments.files) as advance:
        check_files(arguments.files, settings, stop)
        for path, size, records in send(arguments.files, topic, settings, stop):
            sent += records
            advance(path, size, sent)
    say(f"Sent {counted(sent, 'record')} to {topic!r}.")
    return 130 if stop.is_set() else 0
