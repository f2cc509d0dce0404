"""Writing whole columns as MessagePack, with no Python object for any of their values."""

from array import array
from typing import Any

import msgspec
import numpy as np

from oddpair.encode.strings import Integers, Strings
from oddpair.runtime.arrays import Bytes, Ints
from oddpair.runtime.compiled import kernel

_ARRAY_32, _UINT_32, _INT_64, _FIXSTR, _STR_8, _STR_32 = 0xDD, 0xCE, 0xD3, 0xA0, 0xD9, 0xDB


def as_msgpack(column: Any) -> msgspec.Raw:
    """An `enc_hook` for `Strings`, `Integers` and `array("q")`, which are read back as lists."""
    if isinstance(column, Strings):
        body = np.empty(column.sizes.sum() + 5 * len(column), np.uint8)
        members = body[: _pack(column.data, column.firsts, column.ends, body)]
    elif isinstance(column, Integers | array):
        values = column.values if isinstance(column, Integers) else np.frombuffer(column, np.int64)
        tag, layout = (_INT_64, ">i8") if (values >> 32).any() else (_UINT_32, ">u4")
        members = np.empty(len(values), [("tag", "u1"), ("value", layout)])
        members["tag"], members["value"] = tag, values
    else:
        raise NotImplementedError(type(column))
    return msgspec.Raw(bytes([_ARRAY_32]) + len(column).to_bytes(4) + members.tobytes())


@kernel
def _pack(data: Bytes, firsts: Ints, ends: Ints, out: Bytes) -> int:
    at = 0
    for index in range(len(firsts)):
        text = data[firsts[index] : ends[index]]
        width = 0 if len(text) < 32 else 1 if len(text) < 256 else 4
        out[at] = _FIXSTR | len(text) if width == 0 else _STR_8 if width == 1 else _STR_32
        for byte in range(width):
            out[at + width - byte] = len(text) >> 8 * byte & 0xFF
        target = out[at + 1 + width :]
        for offset in range(len(text)):
            target[offset] = text[offset]
        at += 1 + width + len(text)
    return at
