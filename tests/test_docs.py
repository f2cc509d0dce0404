import doctest
import importlib
import re

import pytest

from oddpair.cli.settings_table import with_table
from oddpair.settings.base import flag
from oddpair.settings.commands import EVERY_SETTING
from tests.support.commands import ROOT

SOURCE = ROOT / "service"
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in SOURCE.rglob("*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_in_docstrings_hold(name):
    outcome = doctest.testmod(importlib.import_module(name))
    assert outcome.attempted and not outcome.failed


PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/detectors.md"])
def test_python_examples_hold(name):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)
    assert examples
    example = "\n".join(examples)
    assert "assert" in example
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            slugs = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
            assert anchor in [slug.replace(" ", "-") for slug in slugs]


def test_the_benchmarks_that_are_named_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    present = {path.stem for path in (ROOT / "benchmarks").iterdir()}
    assert set() < set(re.findall(r"benchmarks\.([a-z_]+)", text)) <= present


def test_the_table_of_settings_is_current_and_whole():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    assert page == with_table(page), "Run `make schemas`."
    listed = set(re.findall(r"^\| `(--[\w-]+)", page, re.MULTILINE))
    unlisted = set(map(flag, EVERY_SETTING)) - listed
    assert unlisted == {"--sasl-password", "--tls-key-password", "--token", "--write-token"}
