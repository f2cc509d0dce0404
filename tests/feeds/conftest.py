import pytest

from tests.feeds.server import serving


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving() as server:
        yield server
