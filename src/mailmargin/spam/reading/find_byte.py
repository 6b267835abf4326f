"""Finding a byte from compiled code. A plain loop takes one byte at a time; the C library takes dozens."""

from typing import Any

import numpy as np
from numba import types

from mailmargin.support.jit import compiled

_memchr: Any = types.ExternalFunction("memchr", types.uintp(types.uintp, types.intc, types.uintp))


@compiled
def find_byte(data: np.ndarray, byte: int, start: int) -> int:
    """The place of the first `byte` in the uint8 array `data` from `start` on, or else the length of `data`."""
    if start >= len(data):
        return len(data)
    address = np.uintp(data.ctypes.data)
    found = _memchr(address + np.uintp(start), np.intc(byte), np.uintp(len(data) - start))
    return int(np.int64(found - address)) if found else len(data)
