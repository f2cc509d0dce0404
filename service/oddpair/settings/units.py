"""Setting values as people type them: lists, durations, addresses and assignments."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

DAY = 86_400_000
_MILLISECONDS = {"w": 7 * DAY, "d": DAY, "h": 3_600_000, "m": 60_000, "s": 1000}


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _distinct(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


def _assigned(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in _listed(value)]
    if not all(name and sign for name, sign, _ in pairs):
        raise ValueError("write it as NAME=VALUE")
    return {name.strip(): assigned.strip() for name, _, assigned in pairs}


def _conditions(value: Any) -> Any:
    if isinstance(value, Mapping):
        return sorted(f"{name}={one}" for name, wanted in value.items() for one in _several(wanted))
    if not all(isinstance(one, str) and one.find("=") > 0 for one in _several(value)):
        raise ValueError("write it as FIELD=VALUE")
    return sorted(_several(value))


def _several(value: Any) -> Collection[Any]:
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def allowed_values(conditions: tuple[str, ...]) -> dict[str, list[str]]:
    """Return the values that `--where` allows in each field."""
    allowed: dict[str, list[str]] = {}
    for name, _, value in (condition.partition("=") for condition in conditions):
        allowed.setdefault(name.strip(), []).append(value)
    return allowed


def field_and_cuts(typed: str) -> tuple[str, list[float]]:
    """Read `delay` or `delay=0:15:60`."""
    name, sign, listed = typed.partition("=")
    with suppress(ValueError):
        cuts = sorted({float(cut) for cut in listed.split(":")}) if sign else []
        if name.strip() and all(map(math.isfinite, cuts)):
            return name.strip(), cuts
    raise ValueError("write it as FIELD, or with colons between its cuts, as in delay=0:15:60")


def _not_one(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) == 1:
        raise ValueError("name two columns or more")
    return names


def _numbers(value: Any) -> Any:
    if isinstance(value, dict):
        pairs = ((name, ":".join(map(str, cuts or ()))) for name, cuts in value.items())
        return [f"{name}={cuts}" if cuts else name for name, cuts in pairs]
    return _listed(value)


def _tidy_numbers(entries: tuple[str, ...]) -> tuple[str, ...]:
    """Write the entries in one way, so that a state knows them again."""
    fields = dict(map(field_and_cuts, entries))
    if len(fields) < len(set(entries)):
        raise ValueError("it names a field twice")
    if any(entry.lstrip("-").replace(".", "").isdecimal() for entry in entries[1:]) and any(
        fields.values()
    ):
        raise ValueError("put colons between the cuts, as in delay=0:15:60")
    cuts = (":".join(repr(cut).removesuffix(".0") for cut in own) for own in fields.values())
    return tuple(f"{name}={own}" if own else name for name, own in zip(fields, cuts, strict=True))


def milliseconds_in(duration: str) -> int:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([wdhms])", duration.strip())
    if not match or float(match[1]) * _MILLISECONDS[match[2]] < 1:
        raise ValueError("write a duration such as 90s, 2m, 1h or 7d")
    return round(float(match[1]) * _MILLISECONDS[match[2]])


def _duration(value: str) -> str:
    milliseconds_in(value)
    return value


def _moment(value: Any) -> Any:
    if isinstance(value, timedelta):
        return f"{value / timedelta(days=1):.12f}d"
    return value.isoformat() if isinstance(value, date) else value


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it as HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _address(value: str) -> str:
    host_and_port(value)
    return value


def _urls(value: Any) -> Any:
    """A URL may itself hold commas."""
    return re.split(r"\s+|,\s*(?=\w+://)", value.strip()) if isinstance(value, str) else value


def check_url(url: str, flag: str) -> None:
    """Call it from a model's validator: a field's would show the value, and its password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise ValueError(f"{flag} takes URLs such as https://HOST/PATH, with any login percent-encoded")


def _unless_none(value: Any) -> Any:
    return None if value in ("", "none") else value


def _topic(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", value) or not value.strip("."):
        raise ValueError("a topic's name has up to 200 letters, digits, dots, dashes and _")
    return value


Listed = BeforeValidator(_listed)
Distinct = AfterValidator(_distinct)
Assigned = BeforeValidator(_assigned)
NoneIsEmpty = BeforeValidator(lambda value: () if value in ("none", ["none"]) else value)
Names = Annotated[tuple[str, ...], Listed, Distinct]
Columns = Annotated[Names, AfterValidator(_not_one)]
Numbers = Annotated[tuple[str, ...], BeforeValidator(_numbers), AfterValidator(_tidy_numbers)]
Urls = Annotated[tuple[str, ...], BeforeValidator(_urls), Distinct]
Conditions = Annotated[tuple[str, ...], BeforeValidator(_conditions)]
OptionalName = Annotated[str | None, BeforeValidator(_unless_none)]
Duration = Annotated[str, AfterValidator(_duration)]
Moment = Annotated[str | None, BeforeValidator(_moment)]
Address = Annotated[str, AfterValidator(_address)]
Topic = Annotated[str, AfterValidator(_topic)]
