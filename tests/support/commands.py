"""Running oddpair as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parents[2]
ODDPAIR = [sys.executable, "-m", "oddpair"]


def oddpair(*words, status=0, env=None, **options):
    result = subprocess.run(
        [*ODDPAIR, *map(str, words)],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def rows(*words, **options):
    return json_lines(oddpair(*words, **options).stdout)


def by_kind(alerts):
    """Only the order within each kind of alert is promised."""
    return sorted(alerts, key=lambda alert: alert["kind"])


def refusal(*words, status=1, **options):
    """Return the one message of a command that has to fail."""
    result = oddpair(*words, status=status, **options)
    messages = [line for line in result.stderr.splitlines() if "Compiling" not in line]
    assert len(messages) == 1, result.stderr
    assert not result.stdout
    return messages[0]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def assert_valid(name, values):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    assert values
    for value in values:
        validator.validate(value)


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return outcome


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
