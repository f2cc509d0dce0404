"""The JSON API of `oddpair view`, against the command line and its own description."""

import re
import tarfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from operator import itemgetter
from pathlib import Path

import jsonschema
import psutil
import pytest
from openapi_spec_validator import validate

from oddpair import Oddpair, Snapshot
from tests.support.commands import ROOT, oddpair, refusal, wait_for
from tests.web.serving import Site, events
from tests.web.town import IMAGE, SCRIPT

ASKED = {
    "digest": {},
    "state": {},
    "lists": {},
    "alerts": {"limit": 1000},
    "alerts/series": {"number": 1},
    "top": {"since": "24h"},
    "items": {"text": "b"},
    "series": {"items": ["otter", "fountain"]},
    "missing": {"of": "basket", "limit": 40},
    "explain": {"items": ["desk=<b>1</b>", "mood=mood 2"]},
    "map": {"of": "basket"},
    "records": {"limit": 3},
}


def dumped(rows):
    return [row.model_dump(mode="json") for row in rows]


def test_every_answer_fits_the_description(site):
    described = site.ask("openapi.json")
    validate(described)
    assert set(described["paths"]) == {
        f"/api/{name}" for name in (*ASKED, "alerts/stream", "marks")
    }
    for name, parameters in ASKED.items():
        operation = described["paths"][f"/api/{name}"]["get"]
        assert set(parameters) <= {each["name"] for each in operation["parameters"]}
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        answer = site.ask(name, **parameters)
        assert answer.get("rows", True) or name == "lists", name
        jsonschema.validate(answer, schema | {"components": described["components"]})


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"item": "otter", "alpha": 0, "limit": 5},
        {"item": SCRIPT, "of": "basket"},
        {"since": "8h", "until": "2h", "rising": True},
    ],
    ids=str,
)
def test_top_is_that_of_the_python_api(site, state, asked):
    with Snapshot(state) as snapshot:
        answer = site.ask("top", **asked)
        assert answer["rows"] == dumped(snapshot.top(**asked)) != []
        assert answer["records"] == snapshot.period(asked.get("since"), asked.get("until")).records


def test_a_gap_comes_with_the_paths_that_explain_gives(site, state):
    gap = site.ask("missing", of="basket", limit=40)["rows"][0]
    assert set(gap["items"]) == {SCRIPT, "audit"}
    with Snapshot(state) as snapshot:
        explained = snapshot.explain(*gap["items"], of="basket")[-1]
    assert gap["paths"] == dumped(explained.paths)
    assert [path["item"] for path in gap["paths"]] == gap["links"]


@pytest.mark.parametrize(
    ("name", "parameters", "status", "cause"),
    [
        ("top", {"alpha": -1}, 400, "^alpha cannot be '-1'"),
        ("top", {"alfa": 1}, 400, "no parameter 'alfa'"),
        ("top", {"limit": [1, 2]}, 400, "twice"),
        ("top", {"limit": 10**9}, 400, "over 1000"),
        ("top", {"since": "lately"}, 400, "^since cannot be 'lately'"),
        ("top", {"of": "trigrams"}, 400, "does not count trigrams"),
        ("series", {}, 400, "items is needed"),
        ("series", {"items": ["otter", "unheard"]}, 400, "no tuple"),
        ("alerts/series", {"number": 10**30}, 404, "no alert"),
        ("alerts/stream", {"after": "x"}, 400, "^after cannot be"),
        ("nothing", {}, 404, "Not Found"),
    ],
)
def test_a_mistake_is_named(site, name, parameters, status, cause):
    reply = site.get(f"/api/{name}", **parameters)
    assert reply.status == status
    assert re.search(cause, reply.json["error"])


@pytest.mark.parametrize("name", ["top", "missing"])
def test_a_ranking_comes_as_the_csv_that_the_command_prints(site, state, name):
    with site.open(f"/api/{name}", {"Accept": "text/csv"}, limit=5) as response:
        sent = response.read().decode().splitlines()
    printed = oddpair(name, "--csv", "--limit", 5, "--state", state).stdout.splitlines()
    assert len(sent) > 1 and sent[0] == printed[0]
    assert [line.split(",")[:4] for line in sent] == [line.split(",")[:4] for line in printed]


def test_a_query_only_reads(site):
    assert {site.get("/api/top", method=verb).status for verb in ("POST", "DELETE")} == {405}


def test_pages_of_alerts_are_what_was_printed(site, counted):
    printed, found, before = counted[1], [], {}
    while rows := site.ask("alerts", limit=7, **before)["rows"]:
        found, before = found + rows, {"before": rows[-1]["number"]}
    numbered = [{"number": number, "alert": alert} for number, alert in enumerate(printed, 1)]
    assert found[::-1] == sorted(numbered, key=lambda row: row["alert"]["time"])
    emerging = [row for row in found if row["alert"]["kind"] == "emerging"]
    assert site.ask("alerts", kind="emerging", limit=1000)["rows"] == emerging != []


def test_a_stream_resumes_after_the_last_id(site, counted):
    numbered = list(enumerate(counted[1], 1))
    cases = [({"Last-Event-ID": "3"}, 0, 3), ({}, 5, 5), ({}, 10**6, 0)]
    for headers, after, skipped in cases:
        with site.open("/api/alerts/stream", headers, after=after) as response:
            assert response.headers["Content-Type"].startswith("text/event-stream")
            assert list(islice(events(response), len(numbered) - skipped)) == numbered[skipped:]


def test_view_follows_a_writer_and_stops_with_a_stream_open():
    def feed(pair):
        rows = [{"tags": pair}] * 20 + [{"tags": [f"x{n}", f"y{n}"]} for n in range(600)]
        return dumped(writer.feed(rows))

    with Oddpair(basket="tags", alerts="surprising", state="S") as writer:
        assert feed(["a", "b"]) + feed(["a", "b"])
        with Site("view", "--state", "S") as site, site.open("/api/alerts/stream") as response:
            assert site.ask("top", item=IMAGE)["rows"] == []
            raised = feed([IMAGE, "c"])
            assert [alert for _, alert in islice(events(response), len(raised))] == raised != []
            (row,) = wait_for(lambda: site.ask("top", item=IMAGE)["rows"])
            assert (row["items"], row["observed"]) == ([IMAGE, "c"], 20)
            site.stop()


def test_a_query_in_progress_does_not_delay_a_stop(state):
    with Site("view", "--state", state) as site, ThreadPoolExecutor() as thread:
        reply = thread.submit(site.get, "/api/map")
        (child,) = wait_for(psutil.Process(site.process.pid).children)
        wait_for(lambda: "oddpair.web.child" in child.cmdline())
        child.suspend()
        site.stop()
        assert reply.result().json == {"error": "The server is stopping."}
        assert not child.is_running()


def test_a_state_of_the_released_version_has_no_alerts_to_show():
    with tarfile.open(ROOT / "tests" / "released" / "format-1.tar.gz") as archive:
        archive.extractall(filter="data")
    with Site("view", "--state", next(Path().rglob("CURRENT")).parent) as site:
        assert itemgetter("last", "rows")(site.ask("alerts")) == (0, [])
        row = site.ask("top", of="words")["rows"][0]
        points = site.ask("series", items=row["items"], of="words")["points"]
        assert sum(point["observed"] for point in points) == row["observed"]


def test_view_needs_a_state_and_a_free_port(site, state):
    assert "no state in nowhere" in refusal("view", "--state", "nowhere")
    taken = site.url.removeprefix("http://")
    assert "Cannot listen" in refusal("view", "--state", state, "--listen", taken, status=2)
