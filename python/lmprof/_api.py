"""The table of functions behind lmprof.h, from the probe that `lmprof record` preloads."""

import ctypes
from ctypes import POINTER, PYFUNCTYPE, c_char_p, c_double, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

Marker = ctypes.c_uint64 * 6


class Table(ctypes.Structure):
    # These keep the GIL: handing it over would cost more than they do.
    _fields_ = (
        ("size", c_size_t),
        ("range_begin", PYFUNCTYPE(None, c_void_p, c_char_p)),
        ("phase_begin", PYFUNCTYPE(None, c_void_p, c_char_p)),
        ("kernel_begin", c_void_p),
        ("end", PYFUNCTYPE(None, c_void_p, c_uint32, c_int)),
        ("counter", PYFUNCTYPE(None, c_char_p, c_double, c_char_p)),
    )


def connect() -> Any:
    find = getattr(ctypes.PyDLL(None), "lmprof_marker_api", None)
    if find is None:
        return None
    find.restype = POINTER(Table)
    table = find()
    return table.contents if table else None


# None while nothing records.
table = connect()
