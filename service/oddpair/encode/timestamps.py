"""Reading the timestamps that programs write, in compiled code. `times` reads all the others."""

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes, Ints
from oddpair.runtime.compiled import kernel

UNUSUAL = -1 << 63

_ZERO, _DASH, _PLUS, _COLON, _POINT, _SPACE, _T, _Z = b"0-+:. TZ"
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_TO_1970 = 719_162


def usual_times(values: Strings, *, has_epochs: bool) -> Ints:
    """Return epoch milliseconds for RFC 3339 and for epochs of 10 or 13 digits, or `UNUSUAL`."""
    times = np.empty(len(values), np.int64)
    _read(values.data, values.firsts, values.ends, has_epochs, times)
    return times


@kernel
def _read(data: Bytes, firsts: Ints, ends: Ints, has_epochs: bool, times: Ints) -> None:
    for index in range(len(times)):
        text = data[firsts[index] : ends[index]]
        times[index] = UNUSUAL
        if len(text) >= 10 and text[4] == _DASH:
            times[index] = _from_rfc_3339(text)
        elif has_epochs and (len(text) == 10 or len(text) == 13) and text[0] != _ZERO:
            epoch = _number(text, 0, len(text))
            times[index] = UNUSUAL if epoch < 0 else epoch * (1000 if len(text) == 10 else 1)


@kernel
def _from_rfc_3339(text: Bytes) -> int:
    """The seconds, the whole time of day and the zone may be left out."""
    day = _day(_number(text, 0, 4), _number(text, 5, 2), _number(text, 8, 2))
    if day < 0 or text[7] != _DASH:
        return UNUSUAL
    minutes, thousandths, at = 0, 0, 10
    if len(text) > at:
        minutes, at = _minutes(text, at + 1) if text[at] == _T or text[at] == _SPACE else -1, 16
    if len(text) > at and text[at] == _COLON:
        thousandths, at = 1000 * _number(text, at + 1, 2), at + 3
        if len(text) > at + 1 and text[at] == _POINT and _number(text, at + 1, 1) >= 0:
            at, worth = at + 1, 100
            while _number(text, at, 1) >= 0:
                thousandths += _number(text, at, 1) * worth
                at, worth = at + 1, worth // 10
    if minutes < 0 or not 0 <= thousandths < 60_000:
        return UNUSUAL
    if len(text) == at + 6 and (text[at] == _PLUS or text[at] == _DASH):
        zone = _minutes(text, at + 1)
        if zone < 0:
            return UNUSUAL
        minutes -= zone if text[at] == _PLUS else -zone
    elif len(text) != at and (len(text) != at + 1 or text[at] != _Z):
        return UNUSUAL
    return ((day - _DAYS_TO_1970) * 1440 + minutes) * 60_000 + thousandths


@kernel
def _day(year: int, month: int, day: int) -> int:
    """Return the days since the year 1 began, or -1. The first and last years are left out."""
    if not (1 < year < 9999 and 1 <= month <= 12):
        return -1
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    first = _DAYS_BEFORE[month - 1] + (is_leap and month > 2)
    if not 1 <= day <= _DAYS_BEFORE[month] + (is_leap and month > 1) - first:
        return -1
    past = year - 1
    return int(365 * past + past // 4 - past // 100 + past // 400 + first + day - 1)


@kernel
def _minutes(text: Bytes, at: int) -> int:
    """Read HH:MM, or return -1."""
    hour, minute = _number(text, at, 2), _number(text, at + 3, 2)
    is_time = 0 <= hour < 24 and 0 <= minute < 60 and text[at + 2] == _COLON
    return 60 * hour + minute if is_time else -1


@kernel
def _number(text: Bytes, first: int, digits: int) -> int:
    """Return -1 unless there are so many digits."""
    if first + digits > len(text):
        return -1
    value = 0
    for at in range(first, first + digits):
        digit = text[at] - _ZERO
        if not 0 <= digit <= 9:
            return -1
        value = 10 * value + digit
    return value
