"""What can be checked of deploy/ with no container engine."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from oddpair.settings.base import validated
from oddpair.settings.commands import ClusterSettings
from tests.conftest import skip
from tests.support.broker import free_port
from tests.support.commands import ROOT, wait_for
from tests.support.kafka import Service, Topic
from tests.support.plain import chatter

DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus" / "rules.yml"
METRIC = re.compile(r"\b(?:oddpair|process)_[a-z_]+")


def tool(name):
    return shutil.which(name) or skip(f"{name} is not on PATH")


def output_of(*words):
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return result.stdout


def compose_variables():
    checked = output_of(tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config")
    services = yaml.safe_load(checked)["services"]
    mounted = re.findall(r"\./[\w./]+(?=:/)", (DEPLOY / "compose.yaml").read_text())
    assert mounted and all((DEPLOY / path).exists() for path in mounted)
    return services["oddpair"]["environment"]


def kubernetes_variables():
    _, stateful_set = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable["value"] for variable in container["env"]}


def systemd_variables():
    unit = (DEPLOY / "oddpair.service").read_text()
    return dict(re.findall(r"^Environment=(ODDPAIR_(?!CONFIG)\w+)=(.*)", unit, re.MULTILINE))


@pytest.mark.parametrize("variables", [compose_variables, kubernetes_variables, systemd_variables])
def test_an_example_has_valid_settings_that_bound_the_state(variables):
    named = {name.removeprefix("ODDPAIR_").lower(): value for name, value in variables().items()}
    settings = validated(ClusterSettings, {name: value for name, value in named.items() if value})
    assert (settings.history_days, settings.examples) == (90, "none")


def test_the_systemd_unit_has_a_user_that_exists_while_it_is_stopped():
    """`restore` runs as that user. A dynamic one is gone by then, and its folder is root's."""
    unit = (DEPLOY / "oddpair.service").read_text()
    options = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    kind, user, *_ = (DEPLOY / "oddpair.sysusers").read_text().split()
    assert (kind, user) == ("u", options["User"])
    assert "DynamicUser" not in options
    assert f"sudo -u {user} " in (ROOT / "docs" / "operations.md").read_text("utf-8")


def test_the_rules_fire_when_they_should():
    output_of(tool("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    output_of(tool("promtool"), "test", "rules", Path(__file__).with_name("rules.yml"))


def test_compiling_ahead_reaches_every_kernel():
    output_of(sys.executable, DEPLOY / "compile_kernels.py")


class Prometheus:
    """It has the shipped configuration, but for the target and the pace."""

    def __init__(self, target):
        config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
        Path("prometheus.yml").write_text(yaml.safe_dump(config))
        shutil.copy(RULES, ".")
        self._address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        flags.append(f"--web.listen-address={self._address}")
        self._process = subprocess.Popen([tool("prometheus"), *flags])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url, timeout=30) as answer:
            return json.load(answer)["data"]

    def has(self, query):
        with suppress(OSError):
            return self.get("query", query=query)["result"]


def test_prometheus_finds_all_that_the_dashboard_the_rules_and_the_docs_name(broker, tmp_path):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    topic = Topic(broker)
    topic.produce(chatter(1500, phrases=5))
    with socket.create_server(("127.0.0.1", 0)) as hook:
        webhook = f"http://127.0.0.1:{hook.getsockname()[1]}/"
        with (
            Service(topic, tmp_path / "state", "--webhook", webhook) as service,
            Prometheus(f"127.0.0.1:{service.port}") as prometheus,
        ):
            wait_for(lambda: prometheus.has("oddpair_state_records == 1500"))
            wait_for(lambda: prometheus.has("count_over_time(oddpair_state_records[1m]) > 2"))
            for query in queries:
                filled = query.replace("$__rate_interval", "1m").replace("$instance", ".*")
                assert prometheus.has(filled), query
            exported = set(prometheus.get("label/__name__/values"))
            (group,) = prometheus.get("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert set(METRIC.findall(RULES.read_text() + " ".join(queries))) <= exported
    documented = set(METRIC.findall((ROOT / "docs" / "monitoring.md").read_text("utf-8")))
    families = {re.sub("_(bucket|count|sum)$", "", name) for name in exported}
    own = {name for name in families if name.startswith("oddpair_") and "_created" not in name}
    assert own == {name for name in documented if name.startswith("oddpair_")}
