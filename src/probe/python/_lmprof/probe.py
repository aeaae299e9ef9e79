"""The probe's functions, from functions.cpp. Importing this fails without a recording."""

from __future__ import annotations

import ctypes
import functools
import struct
import sys
from collections.abc import Mapping, Sequence
from ctypes import (
    c_bool,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any, NamedTuple

# The probe of `record --pid` is no global library, and hands over the function's address.
_address = getattr(sys.modules["_lmprof"], "finder_address", None)
_find: Any = (
    ctypes.PYFUNCTYPE(c_void_p)(_address) if _address else ctypes.PyDLL(None).lmprof_python_function
)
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
end_step = function("end_step", None)
remove_sequence = function("remove_sequence", None, c_uint32, c_int32)
end_text = function("end_text", None, c_uint32, c_int32)
_count_repeats = function(
    "count_repeats", c_uint64, c_void_p, c_uint32, c_int32, c_char_p, c_uint32
)
_name_id = function("name_id", c_uint32, c_char_p)
_note = function("note", None, c_char_p)
_set_text = function("set_text", None, c_uint32, c_char_p, c_char_p)
_set_number = function("set_number", None, c_uint32, c_char_p, c_int64)
_open = function("open_phase", None, c_void_p, c_uint32, c_uint32, c_char_p, c_size_t)
_open_batch = function(
    "open_batch", None, c_void_p, c_uint32, c_uint8, c_uint32, c_char_p, c_size_t
)
_describe = function("describe_phase", None, c_void_p, c_uint32, c_char_p, c_size_t)
_close = function("close_phase", None, c_void_p, c_uint32, c_uint32, c_bool)

# Room for an open phase or op, or for what is known of a prompt.
Handle = c_uint64 * 8
_SEQUENCE_TOKENS = struct.Struct("iiIIIIiI8x")

# As abi::Purpose and abi::Input.
UNSTATED, PROMPT, STEP, ENCODER = 0, 1, 2, 4
UNKNOWN, GIVEN, SAMPLED = 0, 1, 3

# untouched[0] is set during a step whose ops are not timed: see runtime/steps.h.
untouched = memoryview(c_uint8.from_address(function("untouched_cell", c_void_p)())).cast("B")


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
    """Sets each fact as a property of the context, unless it is empty, zero or None."""
    for key, value in facts.items():
        if isinstance(value, (str, int)) and value:
            set_property(context, key, value)


class Part(NamedTuple):
    """The tokens of a phase that belong to one sequence."""

    sequence: int
    depth: int
    tokens: int
    input: int = UNKNOWN
    outputs: int = -1
    repeated: int = 0
    seen_before: int = 0

    def with_repeats(self, prompt: Any, context: int, ids: Sequence[int]) -> Part:
        """Counts its tokens that earlier prompts had. `prompt` is the sequence's Handle."""
        packed = struct.pack(f"{len(ids)}i", *ids)
        counts = _count_repeats(prompt, context, self.depth, packed, len(ids))
        return self._replace(repeated=counts >> 32, seen_before=counts & 0xFFFFFFFF)


class Phase:
    """A phase that begins on construction. This thread's ops belong to it until it ends."""

    def __init__(self, name: str, context: int = 0, parts: Sequence[Part] = ()) -> None:
        self._name = name_id(name)
        self._handle = Handle()
        packed = self._packed(parts)
        _open(self._handle, self._name, context, packed, len(packed))

    def describe(self, context: int, parts: Sequence[Part]) -> None:
        packed = self._packed(parts)
        _describe(self._handle, context, packed, len(packed))

    def end(self, tokens: int = 0, *, padding: int = 0, failed: bool = False) -> None:
        _close(self._handle, tokens, padding, failed)

    def _packed(self, parts: Sequence[Part]) -> bytes:
        pack = _SEQUENCE_TOKENS.pack
        return b"".join(
            [pack(*part[:3], self._name, part[5], *part[3:5], part[6]) for part in parts]
        )


class Batch(Phase):
    """A batch, which analysis later classifies. It also begins a step: see runtime/steps.h."""

    def __init__(
        self, context: int, parts: Sequence[Part], purpose: int = UNSTATED, drafts_for: int = 0
    ) -> None:
        self._name = 0
        self._handle = Handle()
        packed = self._packed(parts)
        _open_batch(self._handle, context, purpose, drafts_for, packed, len(packed))
