"""The preloaded probe's functions, from functions.cpp. Importing this fails without a recording."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

_find = ctypes.PyDLL(None).lmprof_python_function
_find.argtypes = [c_char_p]
_find.restype = c_void_p


def function(name: str, result: Any, *arguments: Any) -> Any:
    address = _find(name.encode())
    if not address:
        raise ImportError(f"the probe has no {name}")
    # These keep the GIL: handing it over would cost more than they do, and let other threads in.
    return ctypes.PYFUNCTYPE(result, *arguments)(address)


records_ops = function("records_ops", c_bool)
new_context = function("new_context", c_uint32)
is_in_phase = function("is_in_phase", c_bool)
_name_id = function("name_id", c_uint32, c_char_p)
_note = function("note", None, c_char_p)
_set_text = function("set_text", None, c_uint32, c_char_p, c_char_p)
_set_number = function("set_number", None, c_uint32, c_char_p, c_int64)
_open = function("open_phase", None, c_void_p, c_uint32, c_uint32, c_bool, c_char_p, c_size_t)
_describe = function("describe_phase", None, c_void_p, c_uint32, c_char_p, c_size_t)
_close = function("close_phase", None, c_void_p, c_uint32, c_bool)

# Room for an open phase or op.
Handle = c_uint64 * 8
_SEQUENCE_TOKENS = struct.Struct("iiIII4x")


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


@functools.lru_cache(maxsize=4096)
def name_id(text: str) -> int:
    return int(_name_id(_encoded(text)))


def note(text: str) -> None:
    _note(_encoded(text))


def set_property(context: int, key: str, value: str | int) -> None:
    if isinstance(value, str):
        _set_text(context, key.encode(), _encoded(value))
    else:
        _set_number(context, key.encode(), value)


def describe(context: int, facts: Mapping[str, object]) -> None:
    """Sets those that are known: not empty, zero or None."""
    for key, value in facts.items():
        if isinstance(value, (str, int)) and value:
            set_property(context, key, value)


class Part(NamedTuple):
    """The tokens of a phase that belong to one sequence."""

    sequence: int
    depth: int
    tokens: int


class Phase:
    """Begins when it is made. The ops that this thread runs belong to it until it ends."""

    def __init__(
        self, name: str, context: int = 0, parts: Sequence[Part] = (), *, evaluates: bool = False
    ) -> None:
        self._name = name_id(name)
        self._handle = Handle()
        packed = self._packed(parts)
        _open(self._handle, self._name, context, evaluates, packed, len(packed))

    def describe(self, context: int, parts: Sequence[Part]) -> None:
        packed = self._packed(parts)
        _describe(self._handle, context, packed, len(packed))

    def end(self, tokens: int = 0, *, failed: bool = False) -> None:
        _close(self._handle, tokens, failed)

    def _packed(self, parts: Sequence[Part]) -> bytes:
        return b"".join([_SEQUENCE_TOKENS.pack(*part, self._name, 0) for part in parts])
