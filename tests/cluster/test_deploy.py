"""What can be checked of deploy/cluster/ with no container engine."""

import pytest
import yaml

from oddpair.settings.base import validated
from oddpair.settings.commands import ClusterSettings
from tests.deploy.test_deploy import DEPLOY, output_of, tool

CLUSTER = DEPLOY / "cluster"


def compose():
    files = ["-f", DEPLOY / "compose.yaml", "-f", CLUSTER / "compose.yaml"]
    services = yaml.safe_load(output_of(tool("docker-compose"), *files, "config"))["services"]
    assert str(CLUSTER / "prometheus.yml") in str(services["prometheus"]["volumes"])
    return services["worker"]["environment"], services["worker"]["deploy"]["replicas"]


def kubernetes():
    *_, stateful_set = yaml.safe_load_all((CLUSTER / "kubernetes.yaml").read_text())
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    variables = {variable["name"]: variable["value"] for variable in container["env"]}
    return variables, stateful_set["spec"]["replicas"]


@pytest.mark.parametrize("example", [compose, kubernetes])
def test_an_example_has_valid_settings_and_a_stage_for_each_worker(example):
    variables, workers = example()
    named = {name.removeprefix("ODDPAIR_").lower(): value for name, value in variables.items()}
    assert 1 < workers <= validated(ClusterSettings, named).shards + 3


def test_prometheus_takes_its_configuration():
    output_of(tool("promtool"), "check", "config", "--syntax-only", CLUSTER / "prometheus.yml")
