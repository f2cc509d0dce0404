"""Topics on the real broker, and `oddpair serve` as a process."""

import json
import subprocess
import uuid
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import free_port
from tests.support.commands import ODDPAIR, by_kind, json_lines, wait_for

SCRAPE_PAUSE = 0.1  # Reading the metrics more often slows the service that is waited for.


class Topic:
    def __init__(self, broker, partitions=1, name=None, configs=None):
        self.brokers = broker.address
        self.name = name or f"t{uuid.uuid4().hex[:10]}"
        self.flags = ["--brokers", self.brokers, "--topic", self.name]
        options = {"num_partitions": partitions, "configs": configs or {}}
        with self.admin() as admin:
            admin.create_topics({self.name: options}, wait_for_metadata=True)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.brokers))

    def delete_group(self):
        """What the broker does by itself after a week without a commit."""
        group = f"oddpair.{self.name}.{self.name}.alerts"
        with self.admin() as admin:
            assert wait_for(lambda: admin.list_group_offsets(group)[group])
            admin.delete_groups([group])
            assert not admin.list_group_offsets(group)[group]

    def produce(self, values, partition=lambda number: 0, **options):
        options = {"batch_size": 1 << 18, "linger_ms": 5} | options
        with KafkaProducer(bootstrap_servers=self.brokers, **options) as producer:
            futures = [
                producer.send(self.name, encoded(value), b"k", partition=partition(number))
                for number, value in enumerate(values)
            ]
        assert all(future.succeeded() for future in futures)

    def committed(self, suffix, partition=0):
        """Return what a `read_committed` reader sees of a topic named after this one."""
        name = TopicPartition(self.name + suffix, partition)
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 50}
        with KafkaConsumer(bootstrap_servers=self.brokers, **options) as consumer:
            consumer.assign([name])
            consumer.seek_to_beginning()
            end, messages = consumer.end_offsets([name])[name], []
            while consumer.position(name) < end:
                messages += consumer.poll(200, 10_000).get(name, [])
        return messages

    def alerts(self, suffix=".alerts"):
        return by_kind(json.loads(message.value) for message in self.committed(suffix))


def encoded(value):
    return json.dumps(value).encode() if isinstance(value, dict) else value


class Service:
    def __init__(self, topic, state, *flags, command=ODDPAIR):
        self.port = free_port()
        self.log = state.with_name(f"{state.name}-{self.port}.log")
        words = ["serve", *topic.flags, "--state", state, "--listen", f"127.0.0.1:{self.port}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, *map(str, [*words, *flags])], stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            url = f"http://127.0.0.1:{self.port}{path}"
            with build_opener(ProxyHandler({})).open(url, timeout=30) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def metrics(self):
        return {
            " ".join([sample.name, *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
        }

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)

    def wait_for_records(self, least):
        counts = iter(lambda: self.metrics().get("oddpair_state_records", 0), None)
        wait_for(lambda: next(counts) >= least)
        return next(counts)

    def catch_up(self, records=0):
        """Wait until at least so many records are counted, with none to read and none to send."""

        def is_done():
            metrics = self.metrics()
            waiting = ("oddpair_consumer_lag", "oddpair_unsent", "oddpair_refits_pending")
            is_idle = not any(count for name, count in metrics.items() if name.startswith(waiting))
            return metrics.get("oddpair_state_records", -1) >= records and is_idle

        wait_for(is_done, pause=SCRAPE_PAUSE)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def failure(self):
        """Return the last message of a service that has to stop by itself."""
        assert self.process.wait(120) in (1, 2)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return self.entries()[-1]["message"]

    def entries(self):
        return json_lines(self.log.read_text())
