"""A real, single-node Apache Kafka on loopback. `make kafka` runs this module."""

import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

POM = Path(__file__).with_name("pom.xml")
CLASSPATH = POM.parents[2] / ".kafka" / "classpath"
PROPERTIES = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
controller.listener.names=CONTROLLER
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
"""


def lacking():
    """Return why no broker can run here, if none can."""
    absent = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    return absent and f"Kafka needs Java 17 and Maven, and {' and '.join(absent)} is not on PATH"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def classpath():
    is_fresh = CLASSPATH.exists() and CLASSPATH.stat().st_mtime > POM.stat().st_mtime
    if not is_fresh or not all(Path(jar).exists() for jar in CLASSPATH.read_text().split(":")):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        options = ["-q", "-B", "-DincludeScope=runtime", f"-Dmdep.outputFile={CLASSPATH}"]
        subprocess.run(["mvn", "-f", POM, *options, goal], check=True)
        CLASSPATH.touch()
    return CLASSPATH.read_text()


class Broker:
    def __init__(self, folder, port=None):
        port = port or free_port()
        self.address = f"127.0.0.1:{port}"
        self.log = folder / "broker.log"
        self._config = folder / "server.properties"
        self._config.write_text(PROPERTIES.format(port=port, controller=free_port(), folder=folder))
        self._java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        self._java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath()]
        formatting = ["format", "--standalone", "-t", "b2RkcGFpci1icm9rZXItMQ", "-c", self._config]
        subprocess.run(
            [*self._java, "kafka.tools.StorageTool", *formatting], check=True, capture_output=True
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            command = [*self._java, "kafka.Kafka", self._config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(KafkaError):
                KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=2000).close()
                return
        self.kill()
        raise RuntimeError(f"The broker did not start:\n{self.log.read_text()[-3000:]}")

    def kill(self):
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    if reason := lacking():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as scratch,
        Broker(Path(scratch), 9092) as broker,
    ):
        print(f"Kafka is at {broker.address}. Ctrl-C stops it, and removes its topics.", flush=True)
        broker.process.wait()
