"""An alert as a Slack message, in which users' text mentions nobody and is never markup."""

import html
import json
from typing import Any
from urllib.parse import urlsplit

from oddpair.controls import blanked

_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_LONGEST = 2000
"""Slack refuses a whole message if one of its texts is too long."""


def is_slack(url: str) -> bool:
    parts = urlsplit(url)
    # Slack's workflows have URLs there too, and take any JSON.
    return parts.hostname in _HOSTS and parts.path.startswith("/services/")


def as_message(alert: bytes) -> bytes:
    fields = json.loads(alert)
    time = fields["time"] and f"{fields['time'][:16].replace('T', ' ')} UTC"
    about = " · ".join(filter(None, [fields["kind"].replace("_", "-"), time]))
    excerpts = [example["excerpt"] for example in fields["examples"] if example.get("excerpt")]
    notes = [*(f"“{excerpt}”" for excerpt in excerpts), about]
    message = {
        "text": _inert(fields["summary"]),  # For notifications.
        "blocks": [
            {"type": "section", "text": _plain(fields["summary"])},
            *({"type": "context", "elements": [_plain(note)]} for note in notes),
        ],
        **dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False),
    }
    return json.dumps(message, ensure_ascii=False).encode()


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _inert(text), "emoji": False}


def _inert(text: str) -> str:
    # The invisible joiner is for chat servers that take Slack's format and act on any @name.
    text = html.escape(blanked(text), quote=False).replace("@", "@\u2060")
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
