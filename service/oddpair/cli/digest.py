"""`oddpair digest`, as text, Markdown, HTML or JSON."""

import argparse
import html
import sys
from collections.abc import Iterator
from urllib.parse import quote

from oddpair.cli.flags import given, load_options
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import say
from oddpair.model.controls import blanked
from oddpair.model.digest import Digest, DigestStory
from oddpair.settings.queries import DigestFormat, DigestOptions
from oddpair.sinks.webhooks.formats import as_commonmark


def main(arguments: argparse.Namespace) -> int:
    options = load_options(arguments, DigestOptions)
    form = "json" if arguments.json else load_options(arguments, DigestFormat).format
    with open_snapshot(arguments) as snapshot:
        digest = snapshot.digest(**dict(options))
    lines = {"text": _text, "markdown": _markdown, "html": _html, "json": _json}[form](digest)
    sys.stdout.buffer.writelines(f"{blanked(line)}\n".encode() for line in lines)
    if not digest.stories and not given(arguments, ["since", "until"]):
        sys.stdout.flush()
        say("That is the stream's last 24 hours. For a longer period, pass --since.")
    return 0


def _json(digest: Digest) -> Iterator[str]:
    yield digest.model_dump_json()


def _text(digest: Digest) -> Iterator[str]:
    yield digest.heading
    for rank, story in enumerate(digest.stories, 1):
        yield from ("", f"{rank:>2}. {story.title}", f"    {_details(story)}")
        if link := _link(story):
            yield f"    {link}"


def _markdown(digest: Digest) -> Iterator[str]:
    yield from (f"# {digest.heading}", "")
    for rank, story in enumerate(digest.stories, 1):
        title, link = as_commonmark(story.title), _link(story)
        yield f"{rank}. **{f'[{title}]({link})' if link else title}**  "
        yield f"{'':{len(str(rank)) + 2}}{as_commonmark(_details(story))}"


def _html(digest: Digest) -> Iterator[str]:
    """It has no style sheet and no script, so that it can be the body of an e-mail."""
    yield from ("<!doctype html>", '<meta charset="utf-8">', f"<title>{digest.heading}</title>")
    yield from (f"<h1>{digest.heading}</h1>", "<ol>")
    for story in digest.stories:
        title, details = html.escape(story.title), html.escape(_details(story))
        if link := _link(story):
            title = f'<a href="{html.escape(link)}">{title}</a>'
        yield f'<li><p dir="auto"><strong>{title}</strong><br><small>{details}</small></p></li>'
    yield "</ol>"


def _details(story: DigestStory) -> str:
    return f"{story.about}: {', '.join(story.items)}"


def _link(story: DigestStory) -> str | None:
    """Return the first web address among the title record's --show fields."""
    values = (value for example in story.examples for value in (example.shown or {}).values())
    links = (value for value in values if value.startswith(("http://", "https://")))
    return next((quote(link, safe="%/:?#=&+,;@~") for link in links), None)
