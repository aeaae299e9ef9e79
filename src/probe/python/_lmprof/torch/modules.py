"""Tells the probe which module, and which layer, each op runs in."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from ctypes import c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from _lmprof import patches, probe
from _lmprof.torch import compiling

_module_cell = probe.function("torch_module_cell", c_void_p)
_begin_as_op = probe.function("torch_begin_module_as_op", None, c_void_p, c_uint64, c_uint32)
_end_op = probe.function("torch_end_op", None, c_void_p)

NO_LAYER = 0xFFFFFFFF

# Set by `follow`. They are globals, because `step_aside` swaps code and so rules out a closure.
real: Callable[..., Any]
is_compiling: Callable[[], bool]
times_modules = False
can_step_aside = False
is_aside = False
untouched = probe.untouched


class Known(NamedTuple):
    code: int  # the name id of its path in the upper 32 bits, and its layer in the lower
    kind: int  # its class's name if it holds no other module, or else 0
    reference: weakref.ref[Any]


# By id, since a module need not be hashable, and must not gain an attribute that pickle would see.
known: dict[int, Known] = {}


class ThreadState(threading.local):
    def __init__(self) -> None:
        # A store costs a tenth of a call through ctypes.
        word = c_uint64.from_address(_module_cell())
        self.module = memoryview(word).cast("B").cast("Q")


this_thread = ThreadState()


def code_of(path: str) -> int:
    """The layer is the first number in the path: "layers.3.mlp" is "layers.mlp" in layer 3."""
    names = path.split(".")
    place = next((place for place, name in enumerate(names) if name.isdecimal()), None)
    layer = NO_LAYER if place is None else min(int(names.pop(place)), 2**31 - 1)
    return probe.name_id(".".join(names) or "layer") << 32 | layer


def name_all(root: Any) -> None:
    for path, module in root.named_modules():
        kind = type(module).__name__
        known[id(module)] = Known(
            code_of(path or kind),
            0 if module._modules else probe.name_id(kind),
            weakref.ref(module, functools.partial(known.pop, id(module))),
        )


def run_as_op(module: Any, entry: Known, arguments: Any, keywords: Any) -> Any:
    op = probe.Handle()
    _begin_as_op(op, entry.code, entry.kind)
    try:
        return real(module, *arguments, **keywords)
    finally:
        _end_op(op)


def call(module: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if is_compiling():
        return real(module, *arguments, **keywords)
    if untouched[0]:
        if can_step_aside and module._compiled_call_impl is None:
            return module._call_impl(*arguments, **keywords)
        return real(module, *arguments, **keywords)
    entry = known.get(id(module))
    current = this_thread.module
    outer = current[0]
    try:
        # A module that is created during a call counts as part of the module that created it.
        if entry is None and not outer:
            name_all(module)
            entry = known[id(module)]
        if entry is not None:
            current[0] = entry.code
        if times_modules and entry and entry.kind:
            return run_as_op(module, entry, arguments, keywords)
        return real(module, *arguments, **keywords)
    finally:
        current[0] = outer


def call_untouched(module: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Takes the place of PyTorch's own wrapper, which only passes the call on."""
    if module._compiled_call_impl is None:
        return module._call_impl(*arguments, **keywords)
    return real(module, *arguments, **keywords)


FOLLOWING = call.__code__


def step_aside(is_wanted: bool) -> None:
    """Takes the wrapper's work out of untouched steps, or puts it back. Its check costs over 1%.

    Replacing `Module.__call__` would make Python forget what it knows of every subclass, so its
    code is replaced. Compiled code checks that too, and would be compiled again.
    """
    global is_aside
    is_aside = is_wanted and can_step_aside and not compiling.has_compiled()
    call.__code__ = call_untouched.__code__ if is_aside else FOLLOWING


def follow(torch: Any, *, as_ops: bool) -> None:
    global real, is_compiling, times_modules, can_step_aside
    if patches.is_in_place(torch.nn.Module, "__call__"):
        return
    real = torch.nn.Module.__call__
    is_compiling = compiling.is_compiling_function(torch)
    times_modules = as_ops
    can_step_aside = real is getattr(torch.nn.Module, "_wrapped_call_impl", None)
    compiling.never_compile(torch, call, call_untouched, run_as_op)
    compiling.never_compile(torch, name_all, ThreadState.__init__, with_callees=True)
    call.__name__ = "__call__"  # by which a bound method is pickled
    patches.replace(torch.nn.Module, "__call__", call)
