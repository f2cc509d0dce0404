"""Files to a topic."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from threading import Event

from oddpair.errors import BrokerError
from oddpair.settings import Settings
from oddpair.streams.files.blocks import TextFile
from oddpair.streams.files.reader import chunks
from oddpair.streams.kafka.cluster import Cluster, explained, first_refused


def send(
    paths: Sequence[Path], topic: str, settings: Settings, stop: Event
) -> Iterator[tuple[Path, int, int]]:
    """Send every record, broken ones too: `serve` makes dead letters of those.

    Yields a file, how many of its bytes are read, and how many more records the broker has.
    """
    with explained(f"sending to {topic!r}"), closing(Cluster(settings)) as cluster:
        cluster.ensure(topic)
        producer = cluster.producer(linger_ms=20, compression_type="lz4")
        try:
            for path in paths:
                with TextFile(path, settings.encoding, stop) as file:
                    for chunk in chunks(file, settings):
                        futures = [
                            producer.send(topic, message.encode(errors="surrogateescape"))
                            for message in chunk.parsed.messages()
                        ]
                        # Waiting for each chunk is the producer's only backpressure.
                        if (place := first_refused(producer, futures)) is not None:
                            line = chunk.line + chunk.parsed.originals()[place][0]
                            raise BrokerError(
                                f"{topic!r} refused the record at line {line} of {file.name} "
                                f"({futures[place].exception}). All before it were sent."
                            )
                        yield path, file.bytes_read, len(futures)
        finally:
            producer.close(timeout=5)
