"""Records' own times, as epoch milliseconds."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import numpy as np

from oddpair.arrays import Ints
from oddpair.items.records import Records, UnreadableError, describe, is_nothing

NO_TIME = -(1 << 62)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EARLIEST, _LATEST = -62_135_000_000_000, 253_402_000_000_000  # The years 1 to 9999.


def record_times(records: Records, name: str | None) -> Ints:
    """Return each record's own time, or else its time of arrival, or else `NO_TIME`."""
    times = np.full(records.size, NO_TIME)
    if name is not None:
        values = records.columns[name]
        try:
            parsed = {value: milliseconds(value) for value in set(values)}
            times = np.fromiter(map(parsed.__getitem__, values), np.int64, records.size)
        except (UnreadableError, TypeError):
            times = np.array(records.converted(name, milliseconds, NO_TIME), np.int64)
    if records.arrivals is not None:
        times = np.where(times == NO_TIME, np.asarray(records.arrivals, np.int64), times)
    return times


def milliseconds(value: Any) -> int:
    """Read ISO 8601, RFC 2822 or an epoch number. A time with no zone is in UTC."""
    if isinstance(value, str):
        value = _parsed(value)
    elif is_nothing(value):
        return NO_TIME
    if isinstance(value, datetime):
        time = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    elif isinstance(value, date):
        time = (value - _EPOCH.date()) // _MILLISECOND
    elif value is None:
        return NO_TIME
    elif isinstance(value, int | float | np.number) and not isinstance(value, bool):
        time = _from_epoch_number(value)
    else:
        raise UnreadableError(f"holds {describe(value)}, not a time")
    if not _EARLIEST <= time <= _LATEST:
        raise UnreadableError("holds a time outside the years 1 to 9999")
    return time


def as_datetime(time: int) -> datetime | None:
    return None if time == NO_TIME else _EPOCH + time * _MILLISECOND


def _parsed(text: str) -> datetime | float | None:
    text = text.strip()
    # Python would read the first eight digits of an epoch number as a date.
    if len(text) > 8 and text[4:5] != "-":
        with suppress(ValueError):
            return float(text)
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(text)
        with suppress(ValueError):
            return float(text)
    raise UnreadableError(f"holds {text[:40]!r}, which is not ISO 8601, RFC 2822 or an epoch time")


def _from_epoch_number(number: Any) -> int:
    """Tell seconds from milli-, micro- and nanoseconds by size, which is sure for 1974 to 5138."""
    for most, per_second in ((1e11, 1), (1e14, 1e3), (1e17, 1e6), (1e20, 1e9)):
        if abs(number) < most:
            return round(float(number) * (1000 / per_second))
    raise UnreadableError("holds a number that is not a time")
