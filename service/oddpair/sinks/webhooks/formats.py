"""An alert as a chat message, in which users' text mentions nobody and is never markup."""

import html
import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import regex

from oddpair.model.controls import blanked
from oddpair.model.digest import Digest
from oddpair.model.wording import title_of

Escape = Callable[[str], str]

# Each is matched against a URL's host and path. Slack's workflows and Azure's Logic Apps are left
# out, as they take any JSON. Mattermost is self-hosted, so only its path tells it.
_URLS = {
    "slack": r"hooks\.slack(-gov)?\.com/services/.*",
    "discord": r"(\w+\.)?discord(app)?\.com/api(/v\d+)?/webhooks/\d+/[^/]+/?",
    "teams": r"[^/]+\.(webhook\.office\.com|api\.powerplatform\.com/powerautomate)/.*",
    "mattermost": r".*/hooks/[a-z0-9]{26}",
}
# A service refuses the whole message if it is too long. These are in UTF-16 code units.
_SLACK_TEXT = 2000
_DISCORD_MESSAGE = 2000
_MATTERMOST_MESSAGE = 4000
_TEAMS_CARD = 4000
"""Teams takes 28 KB, and a unit may be six bytes of JSON."""
_MOST_EXCERPTS = 5
_OPEN = "Open this alert"
_JOINER = "\u2060"
"""It is invisible, and breaks up what a service would act on."""
_MARKDOWN = regex.compile(
    r"""[\\`*_~\[\]<>#|$]
    | (?<!\d):(?=\S) | :(?=[^\s\d])  # Emoji and URLs, but not times of day.
    | \.(?=[^\W\d]) | (?<=www)\.  # Host names, which would become links.
    | ^[-+] | ^\d+\K[.)](?=\s)  # Lists.
    """,
    regex.VERBOSE,
)


def format_of(url: str) -> str:
    """Return the format that a URL's service takes."""
    parts = urlsplit(url)
    address = f"{parts.hostname}{parts.path}"
    return next((name for name, form in _URLS.items() if regex.fullmatch(form, address)), "json")


def formatter(name: str, url: str, page: str | None = None) -> Callable[[bytes], bytes]:
    """Return what turns an alert's JSON into the body to post, under `--webhook-format name`.

    With the URL of the `page`, the body has the alert's address there.
    """
    name = format_of(url) if name == "auto" else name
    # Other servers take Slack's format too. They ignore its blocks, and show its text as Markdown.
    slack = partial(_slack, escape=_as_slack if format_of(url) == "slack" else as_commonmark)
    formats: dict[str, Callable[[list[str], str], dict[str, Any]]]
    formats = {"slack": slack, "mattermost": _mattermost, "discord": _discord, "teams": _teams}

    def body(alert: bytes) -> bytes:
        fields = json.loads(alert) if page else {}
        link = _address(page, fields["id"]) if page and fields["kind"] != "digest" else ""
        if name != "json":
            return json.dumps(formats[name](_lines(alert), link), ensure_ascii=False).encode()
        return json.dumps(fields | {"url": link}).encode() if link else alert

    return body


def _address(page: str, alert: str) -> str:
    """It has no character that would end a link in Slack's markup, or in Markdown."""
    base = quote(page.partition("#")[0].rstrip("/"), safe=":/%[]")
    return f"{base}/#alert?id={quote(alert, safe='')}"


def _lines(alert: bytes) -> list[str]:
    """Return any title, the summary, the other excerpts, and a line with the kind and the time."""
    fields = json.loads(alert)
    if fields["kind"] == "digest":
        digest = Digest.model_validate(fields)
        ranked = enumerate(digest.stories, 1)
        return _defused([digest.heading, *(f"{n}. {one.title} ({one.about})" for n, one in ranked)])
    time = fields["time"] and f"{fields['time'][:16].replace('T', ' ')} UTC"
    about = " · ".join(filter(None, [fields["kind"].replace("_", "-"), time]))
    excerpts = [f"“{each['excerpt']}”" for each in fields["examples"] if each.get("excerpt")]
    titles = [title] if (title := title_of(fields)) else []
    lines = *titles, fields["summary"], *excerpts[len(titles) : _MOST_EXCERPTS], about
    return _defused(lines)


def _defused(lines: Sequence[str]) -> list[str]:
    return [blanked(line).strip().replace("@", f"@{_JOINER}") for line in lines]


def _slack(lines: list[str], link: str, escape: Escape) -> dict[str, Any]:
    head, *notes = (
        {"type": "plain_text", "text": _cut(line, _as_slack, _SLACK_TEXT), "emoji": False}
        for line in lines
    )
    if link:
        notes.append({"type": "mrkdwn", "text": f"<{link}|{_OPEN}>"})
    return {
        "text": _cut(lines[0], escape, _SLACK_TEXT),  # For notifications.
        "blocks": [
            {"type": "section", "text": head},
            *({"type": "context", "elements": [note]} for note in notes),
        ],
        **dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False),
    }


def _mattermost(lines: list[str], link: str) -> dict[str, Any]:
    return {"text": _markdown(lines, link, as_commonmark, _MATTERMOST_MESSAGE)}


def _discord(lines: list[str], link: str) -> dict[str, Any]:
    return {
        "content": _markdown(lines, link, _as_markdown, _DISCORD_MESSAGE),
        "allowed_mentions": {"parse": []},
        "flags": 4,  # No previews of links.
    }


def _markdown(lines: list[str], link: str, escape: Escape, limit: int) -> str:
    ending = f"\n[{_OPEN}]({link})" if link else ""
    return "\n".join(_fitted(lines, escape, limit - len(ending))) + ending


def _teams(lines: list[str], link: str) -> dict[str, Any]:
    """An Adaptive Card. Its TextRun, unlike its TextBlock, is not read as Markdown."""
    runs = [
        {"type": "TextRun", "text": line, "isSubtle": index > 0}
        for index, line in enumerate(_fitted(lines, _as_text_run, _TEAMS_CARD))
    ]
    body = [{"type": "RichTextBlock", "inlines": [run]} for run in runs]
    card: dict[str, Any] = {"type": "AdaptiveCard", "version": "1.2", "body": body}
    if link:
        card["actions"] = [{"type": "Action.OpenUrl", "title": _OPEN, "url": link}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _as_slack(text: str) -> str:
    return html.escape(text, quote=False)


def _as_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def as_commonmark(text: str) -> str:
    """Mattermost makes a link of Slack's <url|text> even after a backslash, so < is an entity."""
    return _as_markdown(_as_slack(text))


def _as_text_run(text: str) -> str:
    return regex.sub(r"[{<]", rf"\g<0>{_JOINER}", text)  # As in {{DATE(…)}} and <at>.


def _fitted(lines: list[str], escape: Escape, limit: int) -> list[str]:
    """Escape lines, and cut the longest so that all fit in `limit`, each with a line break."""
    fitted: dict[str, str] = {}
    for done, line in enumerate(sorted(lines, key=lambda line: _length(escape(line)))):
        fitted[line] = fitted.get(line) or _cut(line, escape, limit // (len(lines) - done) - 1)
        limit -= _length(fitted[line]) + 1
    return [fitted[line] for line in lines]


def _cut(text: str, escape: Escape, limit: int) -> str:
    """The text is cut before it is escaped, so that no escape is split."""
    if _length(escaped := escape(text)) <= limit:
        return escaped
    kept = bisect_left(range(limit), limit, key=lambda size: _length(escape(text[:size]))) - 1
    return escape(text[:kept]) + "…"


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
