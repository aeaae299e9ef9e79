"""Makes a phase of a call to a function that IREE compiled, with its dispatches as kernels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_uint32, c_void_p

from _lmprof import probe

_observe = probe.function("iree_observe", None, c_char_p)
_begin = probe.function("iree_begin_call", None, c_void_p, c_uint32)
_end = probe.function("iree_end_call", None, c_void_p, c_uint32, c_bool, c_bool)
_function_numbers = itertools.count()

# The purpose of a batch, by what the name of the exported function starts with.
PURPOSES = {"prefill": probe.PROMPT, "decode": probe.STEP, "evaluate": probe.UNSTATED}


def observe_dispatches(runtime_file: str) -> None:
    """Call it before IREE loads any executable. `runtime_file` is part of its library's path."""
    _observe(runtime_file.encode())


class Function:
    def __init__(self, name: str, context: int) -> None:
        self.name = name
        self.context = context
        self.number = next(_function_numbers)


class Call:
    """A call that begins on construction. Its one step is named after the function."""

    def __init__(self, function: Function, entry: str, parts: Sequence[probe.Part]) -> None:
        self._step = probe.name_id(function.name)
        self._tokens = sum([part.tokens for part in parts])
        self._handle = probe.Handle()
        self._phase = None
        # A program that marks its own phases says more about such a call than lmprof could.
        if entry != "evaluate" or not probe.is_in_phase():
            self._phase = probe.Batch(function.context, parts, PURPOSES[entry])
        _begin(self._handle, function.number)

    def end(self, *, failed: bool, began_late: bool = False) -> None:
        _end(self._handle, self._step, failed, began_late)
        if self._phase is not None:
            self._phase.end(self._tokens, failed=failed)
            probe.end_step()
