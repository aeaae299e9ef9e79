"""Starts the observation of PyTorch's ops, or falls back on timing its modules."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from ctypes import c_bool, c_void_p
from typing import Any

from _lmprof import probe
from _lmprof.torch import modules

_observe = probe.function("torch_observe", c_bool)
_learn_from = probe.function("torch_learn_from", None, c_void_p, c_void_p)
_knows_layout = probe.function("torch_knows_layout", c_bool)
_has_observers_on = probe.function("torch_has_observers_on", c_bool)
_share_phase = probe.function("torch_share_phase", None, c_bool)

# The releases whose private interface is the one in engines/torch/record_function.h.
OLDEST = (2, 1)
NEWEST = (2, 16)


def hook(torch: Any) -> None:
    version = str(torch.version.__version__)
    release = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    sees_ops = OLDEST <= release <= NEWEST and _observe()
    if not probe.records_ops():
        return
    if sees_ops:
        learn_layout(torch, version)
    else:
        probe.note(
            f"lmprof doesn't know the private interface of PyTorch {version}, so its innermost "
            "modules were timed in place of its ops. Under torch.autograd.profiler.emit_itt() "
            "the ops are seen too, and a newer lmprof may know this release."
        )
    modules.follow(torch, as_ops=not sees_ops)


def learn_layout(torch: Any, version: str) -> None:
    with unobserved():
        first = torch.empty((3, 5, 7), dtype=torch.float32, device="cpu")
        second = torch.empty((11, 13), dtype=torch.int64, device="cpu")
    _learn_from(first._cdata, second._cdata)
    try:
        first.is_same_size(second)
    finally:
        _learn_from(None, None)
    if not _knows_layout():
        probe.note(
            f"This build of PyTorch {version} has a layout that lmprof doesn't know, "
            "so its ops have no shapes."
        )


@contextlib.contextmanager
def sharing_phase() -> Iterator[None]:
    """Within the block, the ops of threads that are in no phase belong to this thread's."""
    _share_phase(True)
    try:
        yield
    finally:
        _share_phase(False)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hides the hooks' own ops from lmprof, and from the program's profiler and dispatch modes."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as undo:
        if torch is not None:
            if _has_observers_on():
                torch.autograd._enable_record_function(False)
                undo.callback(torch.autograd._enable_record_function, True)
            undo.enter_context(torch._C._DisableTorchDispatch())
            undo.enter_context(torch._C.DisableTorchFunction())
        yield
