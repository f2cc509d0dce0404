"""Numbers, tuples and the titles of alerts, as they are written for a person."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from oddpair.model.relations import RelationName


def title_of(alert: Mapping[str, Any]) -> str | None:
    """Return the text that tells a story best. Other alerts, and redacted ones, have none."""
    if alert["kind"] != "emerging" or alert.get("relation") != "words" or not alert["examples"]:
        return None
    if alert.get("pattern") == "watched":  # Its summary names the entry, which matters more.
        return None
    excerpt: str | None = alert["examples"][0].get("excerpt")
    turn = alert.get("turn", 1)
    return f"Update {turn - 1}: {excerpt}" if excerpt and turn > 1 else excerpt


def headline_of(alert: Mapping[str, Any]) -> str:
    """Return one line for an alert in a list of its story's: its title, or else its summary."""
    return title_of({**alert, "turn": 1}) or alert["summary"]


def without_quotation(alert: Mapping[str, Any]) -> str:
    """Return the summary of an alert or of a digest's story, quoting no record."""
    summary: str = alert["summary"]
    if alert["kind"] != "campaign":
        return summary
    return re.sub("(?s)“.*”", lambda _: f"“{' '.join(alert['items'])}”", summary)


def figure(value: float) -> str:
    """Write a number for a sentence: to two digits, or whole."""
    if value < 0.001:
        return "almost none"
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def phrase(items: Sequence[str], fields: Sequence[str] | None, relation: RelationName) -> str:
    """Name a tuple for a person."""
    if relation in ("phrases", "trigrams"):
        return " ".join(items)
    if fields:
        items = [labelled(field, item) for field, item in zip(fields, items, strict=True)]
    return " + ".join(items)


def labelled(field: str, value: str) -> str:
    """Name a column's value, as in `breed=Pug` or `millis ≥ 420`. A word has no field."""
    if not field:
        return value
    return f"{field} {value}" if value[:2] in ("< ", "> ", "≥ ") else f"{field}={value}"
