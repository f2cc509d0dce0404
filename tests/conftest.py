import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker, lacking

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("soak", settings.get_profile("seeded"), max_examples=300)
settings.load_profile("seeded")


def skip(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI may skip nothing: {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ODDPAIR_DATA"):
        skip("ODDPAIR_DATA does not name the folder of real data")
    return Path(os.environ["ODDPAIR_DATA"])


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := lacking():
        skip(reason)
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
