import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from oddpair import Oddpair, Snapshot
from oddpair.cli.schemas import schemas
from oddpair.sources.generated.events import PILE_ON, STORIES
from oddpair.sources.generated.remarks import GAP, PHRASES
from oddpair.state.rocks import RocksStore
from tests.support.commands import (
    ODDPAIR,
    ROOT,
    by_kind,
    json_lines,
    oddpair,
    refusal,
    rows,
    write_lines,
)
from tests.support.plain import chatter


@pytest.fixture
def state(tmp_path):
    with Oddpair(state=tmp_path / "S", columns="name,breed") as pairs:
        pairs.feed([{"name": "[b]Rex\x1b[2J\x9b", "breed": "Pug"}] * 3 + [{"name": "Max"}] * 5)
    write_lines(tmp_path / "in.jsonl", [{"name": "Max", "breed": "Pug", "text": "red fox"}])
    return tmp_path / "S"


def on_a_terminal(*words):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm"}
    with subprocess.Popen([*ODDPAIR, *words], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen:  # noqa: PTH123
            try:
                while part := screen.read(1 << 16):
                    shown += part
            except OSError:  # How Linux ends a terminal's output.
                pass
    return shown.decode()


def test_the_demo_says_what_it_is_and_finds_what_was_planted():
    result = oddpair("demo")
    assert "generated" in result.stderr
    alerts = json_lines(result.stdout)
    surprising = {" ".join(alert["items"]) for alert in alerts if alert["kind"] == "surprising"}
    assert surprising == set(PHRASES)
    stories = [set(alert["items"]) for alert in alerts if alert["kind"] == "emerging"]
    told = [each.words[1:] for each in STORIES[:4]]  # A place may be too common to be named.
    planted = told[0], ("android", "failed"), told[1], PILE_ON.words, *told[2:]
    for items, words in zip(stories, planted, strict=True):
        assert items >= set(words)
    assert [a["site"] for a in alerts if a["kind"] == "campaign"] == ["easy-cash.example"]
    assert [a["items"] for a in alerts if a["kind"] == "ended"] == [["android", "failed"]]
    assert [set(a["items"]) for a in alerts if a["kind"] == "under_occurring"] == [set(GAP)]


def test_a_terminal_gets_a_bar_sentences_and_a_table(tmp_path):
    shown = on_a_terminal("run", write_lines(tmp_path / "in.jsonl", chatter(1500, phrases=5)))
    assert "100%" in shown
    assert "“first4 second4” has been seen" in shown
    assert "observed" in shown
    assert "{" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_one_word_is_explained_without_a_table_of_scores():
    with Oddpair(state="S") as pairs:
        pairs.feed(["red fox", "blue fox"])
    assert on_a_terminal("explain", "fox", "--state", "S").startswith("As words, in 2 records: fox")
    assert rows("explain", "fox", "--state", "S")[0]["observed"] == 2


def test_users_text_stays_text(state):
    for words in (["top"], ["explain", "pug", "name=[b]Rex\x1b[2J\x9b"]):
        shown = on_a_terminal(*words, "--state", state)
        assert "name=[b]Rex\\u001b[2J\\u009b" in shown
        assert "\x1b[2J" not in shown
    printed = oddpair("top", "--state", state).stdout
    assert "\x9b" not in printed
    assert json.loads(printed)["items"][0] == "[b]Rex\x1b[2J\x9b"


def test_a_locale_that_lacks_a_character_stops_nothing(monkeypatch):
    with Oddpair(state="S", columns="name,breed") as pairs:
        pairs.feed([{"name": "Zoë", "breed": "Pug"}] * 3 + [{"name": "Max"}] * 5)
        pairs.mute("Zoë")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "name=Zo\\xeb" in on_a_terminal("top", "--state", "S")
    assert oddpair("mute", "--state", "S").stdout == "Zoë\n"


def test_alerts_and_dead_letters_cannot_act_on_a_terminal(tmp_path):
    loud = "Rex\x1b]0;title\x07\x9b2J\u202e"
    records = [{"name": loud, "breed": "Pug"}, *[{"name": "Max", "breed": "Mix"}] * 30] * 30
    path = write_lines(tmp_path / f"{loud}.jsonl", [*records, {"name": loud, "time": loud}])
    with path.open("a") as file:
        file.write(f"{{{loud}\n")
    shown = on_a_terminal("run", path, "--columns", "name,breed", "--dead-letters", "/dev/stderr")
    assert all(part in shown for part in ("surprising", '"reason"', "The first is", "Rex\\u001b]0"))
    assert not any(part in shown for part in ("\x1b]", "\x07", "\x9b", "\u202e"))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("run in.jsonl --colums name,breed", 2, "Did you mean '--columns'?"),
        ("run in.jsonl --columns name,bred", 1, "Did you mean 'breed'?"),
        ("run in.jsonl --columns name", 2, "needs at least 2 fields in --columns"),
        ("run in.jsonl --relations phrase", 2, "--relations cannot be 'phrase'"),
        ("run in.jsonl --window soon", 2, "write a duration"),
        ("run in.jsonl --memory 1MiB", 2, "the least is"),
        ("run in.jsonl --relations phrases --alerts emerging", 2, "needs one of the relations"),
        ("run in.jsonl absent.csv --columns name,breed", 1, "Cannot read absent.csv"),
        ("run in.jsonl --columns name,breed --mute absent", 2, "Cannot read the list"),
        ("run in.jsonl", 2, "was counted with no --text and --columns name,breed"),
        ("run in.jsonl --columns name,breed --exact-items", 2, "counted with no --exact-items"),
        ("serve", 2, "--topic"),
        ("top --of words", 2, "does not count words"),
        ("top --with bred=Pug", 2, "no column 'bred'"),
        ("top --alpha -1", 2, "--alpha cannot be '-1'"),
        ("explain Pug Fido", 2, "'Fido' is not an item"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(state, words, status, message):
    assert message in refusal(*words.split(), "--state", state, status=status)
    with Snapshot(state) as snapshot:
        assert snapshot.records == 8


def test_a_folder_that_cannot_be_used_is_named(state, tmp_path):
    run = ["run", "in.jsonl", "--columns", "name,breed", "--state"]
    assert "no state in" in refusal("top", "--state", "absent")
    assert not (tmp_path / "absent").exists()
    assert "holds other files" in refusal(*run, tmp_path)
    assert "is a file" in refusal(*run, "in.jsonl")
    store = RocksStore.writer(state)
    assert "is locked" in refusal(*run, state)
    store.commit({b"identity": b'{"format": 99}'})
    store.close()
    assert "format 99" in refusal(*run, state)
    assert "format 99" in refusal("top", "--state", state)
    (state / "CURRENT").unlink()
    assert "damaged" in refusal(*run, state)


def test_flags_win_over_variables_and_those_over_the_file(tmp_path):
    write_lines(tmp_path / "in.jsonl", [{name: f"{name}1 {name}2" for name in "fvc"}])
    (tmp_path / "o.toml").write_text('text = ["c"]\nkeep-duplicates = true\n')
    for name, flags, env in (
        ("c", [], {}),
        ("v", [], {"ODDPAIR_TEXT": "v"}),
        ("f", ["--text", "f"], {"ODDPAIR_TEXT": "v"}),
    ):
        oddpair("run", "in.jsonl", "--config", "o.toml", "--state", name, *flags, env=env)
        assert rows("top", "--state", name, "--min-count", 1)[0]["items"][0] == f"{name}1"
    assert "ODDPAIR_WINDOW?" in refusal("top", status=2, env={"ODDPAIR_WINDWO": "1h"})
    (tmp_path / "o.toml").write_text('windwo = "1h"')
    assert "'window'?" in refusal("top", "--config", "o.toml", status=2)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_run_is_resumed(tmp_path, how):
    write_lines(tmp_path / "in.jsonl", chatter(120_000, phrases=500))
    run = ["run", "in.jsonl", "--relations", "phrases", "--state"]
    expected = rows(*run, "whole")
    # The alerts overfill this pipe, so the run cannot end before the signal.
    small_pipe = {"stdout": subprocess.PIPE, "pipesize": 4096, "bufsize": 0}
    with subprocess.Popen([*ODDPAIR, *run, "cut"], **small_pipe) as process:
        first = process.stdout.read(1)
        process.send_signal(how)
        printed = (first + process.stdout.read()).decode(errors="ignore")
    with Snapshot(tmp_path / "cut") as snapshot:
        assert 0 < snapshot.records < 120_000
    alerts = json_lines(printed.rpartition("\n")[0]) + rows(*run, "cut")
    assert by_kind({alert["id"]: alert for alert in alerts}.values()) == by_kind(expected)
    with Snapshot(tmp_path / "cut") as cut, Snapshot(tmp_path / "whole") as whole:
        assert (cut.records, cut.top(limit=2000)) == (whole.records, whole.top(limit=2000))


def test_a_signal_that_reaches_another_thread_ends_a_wait():
    program = """
import signal, threading
from oddpair.cli.terminal import stop_on_signals
stop = stop_on_signals()
assert not stop.wait(0.01)
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
assert stop.wait()
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0


@pytest.mark.parametrize(("words", "heavy"), [("run --help", "numpy"), ("top --state S", "numba")])
def test_quick_commands_leave_heavy_libraries_alone(state, words, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "oddpair", *words.split()]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "pydantic" in imported
    assert heavy not in imported


def test_the_schemas_are_current():
    stored = {path.name: path.read_text("utf-8") for path in (ROOT / "schemas").iterdir()}
    assert stored == schemas(), "run `make schemas`"


def test_a_misspelt_field_on_a_short_pipe_leaves_no_state(tmp_path):
    words = ["run", "-", "--columns", "a,zzz", "--state", "S"]
    assert "no field 'zzz'" in refusal(*words, input='{"a": "p", "b": "x"}\n')
    assert not (tmp_path / "S").exists()


def test_two_small_files_that_begin_alike_both_count(tmp_path):
    (tmp_path / "mon.csv").write_text("name,breed\nMax,Pug\n")
    (tmp_path / "tue.csv").write_text("name,breed\nMax,Pug\nBo,Lab\n")
    oddpair("run", "mon.csv", "tue.csv", "--columns", "name,breed", "--state", "S")
    with Snapshot("S") as snapshot:
        assert snapshot.records == 3
