"""Values framed for a schema registry, which a server on loopback stands in for."""

import io
import json
from datetime import UTC, datetime

import fastavro
import pytest

from oddpair.errors import InputError
from oddpair.streams import registry
from oddpair.streams.values import ValueReader
from tests.support.commands import rows
from tests.support.kafka import Service, Topic

USER = {"type": "record", "name": "User", "fields": [{"name": "name", "type": "string"}]}
FIELDS = {
    "text": ["null", "string"],
    "time": {"type": "long", "logicalType": "timestamp-millis"},
    "user": "User",
}
POST = {
    "type": "record",
    "name": "Post",
    "fields": [{"name": n, "type": t} for n, t in FIELDS.items()],
}
TIME = datetime(2024, 1, 1, tzinfo=UTC)


def framed(number, data):
    return b"\0" + number.to_bytes(4) + data


def avro(text):
    named, data = {}, io.BytesIO()
    fastavro.parse_schema(USER, named)
    record = {"text": text, "time": TIME, "user": {"name": "Ann"}}
    fastavro.schemaless_writer(data, fastavro.parse_schema(POST, named), record)
    return framed(1, data.getvalue())


@pytest.fixture
def url(web):
    answers = {
        "/schemas/ids/1": {
            "schema": json.dumps(POST),
            "references": [{"name": "User", "subject": "a/user", "version": 2}],
        },
        "/subjects/a%2Fuser/versions/2": {"schema": json.dumps(USER)},
        "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
        "/schemas/ids/3": {"schema": "", "schemaType": "PROTOBUF"},
    }
    web.pages |= {path: (200, {}, json.dumps(answer).encode()) for path, answer in answers.items()}
    web.pages["/schemas/ids/4"] = 404, {}, b'{"error_code": 40403}'
    return f"http://key:hunter2@{web.host}/"


def test_avro_and_json_are_read_and_each_schema_is_fetched_once(url, web):
    reader = ValueReader(["text", "time", "user.name"], "json", url)
    values = [avro("red fox"), framed(2, b'{"text": "owl"}'), b'{"text": "bat"}'] * 2
    records = reader.read(values)
    assert (records.columns["text"], records.faults) == (["red fox", "owl", "bat"] * 2, {})
    assert (records.columns["time"][0], records.columns["user.name"][0]) == (TIME, "Ann")
    assert set(reader.names(values)) == {"text", "time", "user.name"}
    assert len(web.requests) == 3


def test_bad_values_are_faults(url):
    bad = {avro("a")[:-2]: "not fit", avro("a") + b"x": "not fit", b"\0\0": "too short"}
    bad |= {framed(2, b"{"): "not fit", framed(3, b""): "PROTOBUF", framed(4, b""): "does not have"}
    faults = ValueReader(["text"], "auto", url).read(list(bad)).faults
    for place, cause in enumerate(bad.values()):
        assert cause in faults[place]


def test_a_framed_value_is_never_counted_as_text():
    assert "--schema-registry" in ValueReader(["text"], "auto").read([framed(2, b"{}")]).faults[0]


def test_a_failing_registry_makes_no_dead_letters(url, web, monkeypatch):
    monkeypatch.setattr(registry, "_PAUSES", [0])
    web.pages["/schemas/ids/1"] = 503, {}, b"down"
    with pytest.raises(InputError, match="status 503") as failure:
        ValueReader(["text"], "auto", url).read([avro("a")])
    assert "hunter2" not in str(failure.value)


def test_serve_counts_framed_values(url, broker, tmp_path):
    topic = Topic(broker, partitions=2)
    values = [avro("red fox"), framed(2, b'{"text": "red fox"}'), framed(4, b""), avro("red fox")]
    topic.produce(values, lambda number: number % 2)
    with Service(
        topic, tmp_path / "state", "--schema-registry", url, "--keep-duplicates"
    ) as service:
        service.catch_up(3)
        service.stop()
    assert rows("explain", "red", "fox", "--state", "state")[0]["observed"] == 3
    assert [letter.value for letter in topic.committed(".dead-letters")] == [framed(4, b"")]
