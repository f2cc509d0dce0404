"""Each command, and the Python API, takes its own settings from those that all of them share."""

import re

import pytest

from oddpair import Oddpair, OddpairError
from oddpair.cli.flags import load_settings
from oddpair.cli.main import _parse
from oddpair.model.errors import SettingsError
from oddpair.settings import Settings, commands


@pytest.mark.parametrize("name", sorted(commands.EVERY_SETTING - Settings.model_fields.keys()))
def test_python_refuses_what_only_a_command_uses(name):
    with pytest.raises(OddpairError, match=f"The setting {name} belongs to `oddpair "):
        Oddpair(**{name: "x"})


def test_python_names_the_command_that_has_the_setting():
    with pytest.raises(OddpairError, match=re.escape("shards belongs to `oddpair serve`.")):
        Oddpair(shards=4, topic="x")


def test_one_file_serves_all_commands(tmp_path, monkeypatch):
    path = tmp_path / "all.toml"
    path.write_text('topic = "news"\nshards = 4\nsheet = "Sales"\nalerts-per-day = 3\n')
    monkeypatch.setenv("ODDPAIR_CONFIG", str(path))
    monkeypatch.setenv("ODDPAIR_BOARD_SIZE", "7")
    run = load_settings(_parse(["run"]), commands.RunSettings)
    serve = load_settings(_parse(["serve"]), commands.ClusterSettings)
    assert (run.sheet, run.alerts_per_day, hasattr(run, "topic")) == ("Sales", 3, False)
    assert (serve.topic, serve.shards, serve.board_size) == ("news", 4, 7)
    path.write_text("shard = 4\n")
    with pytest.raises(OddpairError, match="Did you mean 'shards'"):
        load_settings(_parse(["run"]), commands.RunSettings)


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("run", commands.RunSettings),
        ("serve", commands.ClusterSettings),
        ("rebuild", commands.ServeSettings),
        ("view", commands.ViewSettings),
    ],
)
def test_the_flags_are_those_of_the_model(command, model, capsys):
    with pytest.raises(SystemExit):
        _parse([command, "--help"])
    flags = set(re.findall(r"^  --([a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    wanted = {name.replace("_", "-") for name in model.model_fields if not model.is_secret(name)}
    assert flags - {"json", "config"} == wanted


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["run", "--csv"], "See `oddpair run --help`"),
        (["top", "--remove"], "See `oddpair top --help`"),
        (["mark", "--lists"], "Did you mean '--list'"),
    ],
)
def test_only_a_commands_own_flags_are_suggested(words, hint):
    with pytest.raises(SettingsError, match=hint):
        _parse(words)
