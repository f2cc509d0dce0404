"""The wheel, and an install from git, run the main job from outside the checkout."""

import os
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, json_lines


def run(*words, **options):
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.soak)])
def test_an_installed_copy_counts_and_ranks(tmp_path, route):
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)
        (package,) = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/pip", "install", "--no-compile", package, env=environment)
    (tmp_path / "in.csv").write_text("name,breed\n" + "Snoopy,Beagle\n" * 3 + "Max,Pug\n" * 9)
    flags = ["--columns", "name,breed", "--state", "S"]
    run("fresh/bin/oddpair", "run", "in.csv", *flags, env=environment)
    top = json_lines(run("fresh/bin/oddpair", "top", "--state", "S", env=environment))
    assert (top[0]["items"], top[0]["expected"]) == (["Snoopy", "Beagle"], 0.75)
