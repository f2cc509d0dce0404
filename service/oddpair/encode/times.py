"""Records' own times, as epoch milliseconds."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from oddpair.encode.dates import from_iso, spelt_date
from oddpair.encode.records import Records, UnreadableError, are_absent, describe, is_nothing
from oddpair.encode.strings import Integers, picked
from oddpair.encode.timestamps import UNUSUAL, usual_times
from oddpair.runtime.arrays import Flags, Ints
from oddpair.settings.reading import Dates

NO_TIME = -(1 << 62)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EARLIEST, _LATEST = -62_135_000_000_000, 253_402_000_000_000  # The years 1 to 9999.
_EARLIEST_ARRIVAL = 10**12  # In 2001. A producer may leave a timestamp unset, or give seconds.
_DAY = 86_400_000
_DAY_ZERO = {"serial": -25_569, "days": 0}
"""Where each kind of day number starts, in days since 1970."""
_DIGITS_OF_A_DATE = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")


def own_times(records: Records, name: str | None, dates: Dates = "auto") -> Ints:
    """Return each record's own time, or `NO_TIME`."""
    if name is None or are_absent(records.columns[name]):
        return np.full(records.size, NO_TIME)
    values, dates = records.columns[name], records.dates if dates == "auto" else dates
    written = values.digits if isinstance(values, Integers) else records.strings(name)
    times = np.full(records.size, UNUSUAL)
    if written is not None:
        times = usual_times(written, has_epochs=dates not in _DAY_ZERO)
    if len(unusual := np.flatnonzero(times == UNUSUAL)):
        convert = partial(milliseconds, dates=dates)
        others = Records(len(unusual), {name: picked(values, unusual)})
        times[unusual] = others.converted(name, convert, NO_TIME).array(np.int64)
        for index, reason in others.faults.items():
            records.faults.setdefault(int(unusual[index]), reason)
    return times


def or_arrivals(times: Ints, records: Records) -> Ints:
    if records.arrivals is None:
        return times
    return np.where(times == NO_TIME, np.asarray(records.arrivals, np.int64), times)


def are_impossible(times: Ints, records: Records) -> Flags:
    """Flag the times that are over a day, and so more than any time zone, after their arrival."""
    if records.arrivals is None:
        return np.zeros(len(times), np.bool_)
    arrivals = np.asarray(records.arrivals, np.int64)
    return (times > arrivals + _DAY) & (arrivals > _EARLIEST_ARRIVAL)


def are_live(times: Ints, records: Records) -> Flags:
    """Flag the times that are within a day of their arrival."""
    if records.arrivals is None:
        return np.zeros(len(times), np.bool_)
    return np.abs(times - np.asarray(records.arrivals, np.int64)) <= _DAY


def milliseconds(value: Any, dates: Dates = "auto") -> int:
    """Read a date, a time or an epoch number. A time with no zone is in UTC."""
    if isinstance(value, str):
        value = _parsed(value, dates)
    elif is_nothing(value):
        return NO_TIME
    elif hasattr(value, "to_datetime64"):  # That of pandas may lie beyond Python's years.
        value = value.to_datetime64()
    if isinstance(value, np.datetime64):
        if np.isnat(value):
            return NO_TIME
        time = int(value.astype("datetime64[ms]").astype(np.int64))
    elif isinstance(value, datetime):
        time = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    elif isinstance(value, date):
        time = (value - _EPOCH.date()) // _MILLISECOND
    elif value is None:
        return NO_TIME
    elif isinstance(value, int | float | np.number | Decimal) and not isinstance(value, bool):
        time = _from_number(value, dates)
    else:
        raise UnreadableError(f"holds {describe(value)}, not a time")
    if not _EARLIEST <= time <= _LATEST:
        raise UnreadableError("holds a time outside the years 1 to 9999")
    return time


def as_datetime(time: int) -> datetime | None:
    return None if time == NO_TIME else _EPOCH + time * _MILLISECOND


def _parsed(text: str, dates: Dates) -> datetime | float | None:
    text = text.strip()
    # Python would read the first eight digits of an epoch number as a date.
    if text[4:5] != "-":
        with suppress(ValueError):
            return float(text.replace(",", ".") if dates in _DAY_ZERO else text)
    try:
        return from_iso(text) if text else None
    except ValueError:
        return spelt_date(text, dates)


def _from_number(number: Any, dates: Dates) -> int:
    """Tell seconds from milli-, micro- and nanoseconds by size, which is sure for 1974 to 5138."""
    if not abs(number) < 1e20:
        raise UnreadableError("holds a number that is not a time")
    if dates in _DAY_ZERO:
        return round((float(number) + _DAY_ZERO[dates]) * _DAY / 1000) * 1000
    if dates != "epoch" and (digits := _DIGITS_OF_A_DATE.fullmatch(str(int(number)))):
        with suppress(ValueError):  # Such as 20240131, which as seconds would be in 1970.
            return milliseconds(datetime.fromisoformat(f"{digits[1]}T{digits[2] or '00'}"))
    size = abs(number)
    per_second = 1 if size < 1e11 else 1e3 if size < 1e14 else 1e6 if size < 1e17 else 1e9
    return round(float(number) * (1000 / per_second))
