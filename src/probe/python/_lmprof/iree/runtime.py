"""Observes the calls that a program makes through IREE's Python runtime."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from typing import Any

from _lmprof import probe
from _lmprof.iree import calls
from _lmprof.iree.batches import Batches

EXPORTED = re.compile(r"(prefill|decode)_bs(\d+)")
# Beyond this many models, the oldest is forgotten.
MOST_MODELS = 1024

note_once = functools.lru_cache(maxsize=256)(probe.note)


class Model:
    """The functions that one VmContext has of one module."""

    def __init__(self, module_name: str) -> None:
        self.context = probe.new_context()
        probe.describe(
            self.context,
            {
                "engine.name": "IREE",
                "engine.package": package(),
                "model.description": f"module @{module_name}",
            },
        )
        self.batches = Batches()
        self.batch_size = 0
        self.functions: dict[str, tuple[calls.Function, str | None]] = {}

    def begin_call(self, vm_function: Any, arguments: Sequence[Any]) -> calls.Call | None:
        name = vm_function.name
        function, phase = self.functions.get(name) or self.add_function(vm_function)
        if phase is None:
            return None
        parts = []
        if phase != "evaluate":
            try:
                parts = self.batches.parts_of(phase, arguments)
            except Exception as error:  # the call must go ahead, whatever it was given
                phase = "evaluate"  # or its time would count against the other calls' tokens
                note_once(f"Calls of {name} are shown as evaluate, without tokens: {error}.")
        return calls.Call(function, phase, parts)

    def add_function(self, vm_function: Any) -> tuple[calls.Function, str | None]:
        """Returns the function and the phase name of its calls, or None if they aren't phases."""
        name = vm_function.name
        phase: str | None = "evaluate"
        abi = vm_function.reflection.get("iree.abi.model")
        if name.endswith("$async") or abi == "coarse-fences":
            phase = None
            note_once(f"{name} returns before IREE has done its work, so its calls are no phases.")
        elif exported := EXPORTED.fullmatch(name):
            phase = exported[1]
            if phase == "decode" and int(exported[2]) > self.batch_size:
                self.batch_size = int(exported[2])
                probe.set_property(self.context, "settings.batch_size", self.batch_size)
        return self.functions.setdefault(name, (calls.Function(name, self.context), phase))


# By the VmContext's id, which is never reused, and the module's name.
models: dict[tuple[int, str], Model] = {}
os.register_at_fork(after_in_child=models.clear)


@functools.cache
def package() -> str:
    try:
        version = __import__("iree.runtime.version", fromlist=["VERSION"]).VERSION
    except (ImportError, AttributeError):
        version = "(unknown release)"
    return f"iree-base-runtime {version}"


def begin_call(invoker: Any, arguments: Sequence[Any]) -> calls.Call | None:
    function = invoker._vm_function
    key = (invoker._vm_context.context_id, function.module_name)
    model = models.get(key)
    if model is None:
        if len(models) >= MOST_MODELS:
            models.pop(next(iter(models)), None)
        model = models.setdefault(key, Model(function.module_name))
    return model.begin_call(function, arguments)


def lacks(runtime: Any) -> list[str]:
    needed = {
        "FunctionInvoker": ("_vm_function", "_vm_context"),
        "VmFunction": ("name", "module_name", "reflection"),
        "VmContext": ("context_id",),
    }
    return [
        f"{kind}.{member}"
        for kind, members in needed.items()
        for member in members
        if not hasattr(getattr(runtime, kind, None), member)
    ]


def hook(runtime: Any) -> None:
    name = package()
    if absent := lacks(runtime):
        probe.note(
            f"lmprof doesn't know the interface of {name}, which has no "
            f"{absent[0]}. Its phases, tokens and CPU dispatches were not observed."
        )
        return
    calls.observe_dispatches("/iree/_runtime_libs")
    real = runtime.FunctionInvoker.__call__

    @functools.wraps(real)
    def invoke(invoker: Any, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            call = begin_call(invoker, arguments)
        except Exception as error:  # the call must go ahead, whatever it was given
            note_once(f"Calls to {name} were not observed: {error!r}.")
            call = None
        if call is None:
            return real(invoker, *arguments, **keywords)
        failed = True
        try:
            result = real(invoker, *arguments, **keywords)
            failed = False
        finally:
            call.end(failed=failed)
        return result

    runtime.FunctionInvoker.__call__ = invoke
