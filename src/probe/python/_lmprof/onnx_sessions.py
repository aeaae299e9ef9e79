"""The probe's side of each session of ONNX Runtime, and the profile that gives its nodes."""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
import weakref
from ctypes import c_bool, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from _lmprof import onnx_inputs, probe

_api = probe.function("ort_api", c_void_p, c_void_p, c_char_p, c_void_p)
_begin_load = probe.function("ort_begin_load", c_void_p, c_void_p, c_char_p, c_void_p)
_own_prefix = probe.function("ort_own_prefix", c_char_p, c_void_p)
_end_load = probe.function("ort_end_load", None, c_void_p, c_bool)
_describe = probe.function(
    "ort_describe", c_uint32, c_void_p, c_char_p, c_int64, c_bool, c_bool, c_uint64
)
_free = probe.function("ort_free_session", None, c_void_p)
_names_cache = probe.function("ort_names_cache", c_bool, c_char_p)
_can_end_profile = probe.function("ort_can_end_profile", c_bool, c_void_p)
_take_profile = probe.function("ort_take_profile", None, c_void_p, c_char_p)

# Room for a run or a load that is under way.
Handle = c_uint64 * 16


def runtime() -> Any:
    return sys.modules["onnxruntime.capi._pybind_state"]


def version() -> str:
    return str(
        getattr(sys.modules.get("onnxruntime"), "__version__", "") or runtime().get_version_string()
    )


def address_of(options: Any) -> int | None:
    """An object of pybind11 starts with a pointer to its C++ object."""
    if type(options) is not runtime().RunOptions or type(type(options)).__name__ != "pybind11_type":
        return None
    return c_void_p.from_address(id(options) + object.__basicsize__).value


@functools.cache
def single_run_api() -> int | None:
    """The C API of the wheel's shared library, if it can have the module's runs profiled."""
    library = Path(runtime().__file__).with_name(f"libonnxruntime.so.{version()}")
    if not probe.records_ops() or int(version().split(".")[1]) < 25 or not library.exists():
        return None
    options = runtime().RunOptions()
    options.logid = "lmprof"
    try:
        get_api_base = ctypes.cast(ctypes.CDLL(str(library)).OrtGetApiBase, c_void_p)
    except (OSError, AttributeError):
        return None
    address = address_of(options)
    return _api(get_api_base, version().encode(), address) if address else None


class Session:
    """Begins the load phase when it is made."""

    def __init__(self) -> None:
        self.handle = None
        self.roles: dict[str, int] = {}
        self.profiled: Any = None  # the runtime's session, while its profile is on
        self.has_own_profile = False
        self.programs_profile = ""  # its path, if it was ended before the program asked for it
        self._load = Handle()
        self.handle = _begin_load(single_run_api(), version().encode(), self._load)

    def __del__(self, free: Any = _free) -> None:
        if self.profiled is not None and not sys.is_finalizing():
            self.end_profile_if_idle()
        free(self.handle)

    def own_profile_prefix(self, options: Any) -> str:
        """Empty unless the nodes can only be had by profiling the whole session."""
        if not probe.records_ops() or single_run_api() or options.enable_profiling:
            return ""
        prefix = os.fsdecode(_own_prefix(self.handle))
        self.has_own_profile = bool(prefix)
        return prefix

    def end_load(self, *, failed: bool) -> None:
        _end_load(self._load, failed)

    def describe(self, session: Any, asked_providers: list[str]) -> None:
        inputs = [each.name for each in session.get_inputs()]
        names = inputs + [each.name for each in session.get_outputs()]
        self.roles = onnx_inputs.telling_inputs(inputs)
        start_ns = session.get_profiling_start_time_ns()
        context = _describe(
            self.handle,
            os.fsencode(getattr(session, "_model_path", None) or ""),
            session.get_session_options().intra_op_num_threads,
            any(_names_cache(name.encode(errors="replace")) for name in names),
            self.has_own_profile,
            start_ns,
        )
        providers = (name.removesuffix("ExecutionProvider") for name in asked_providers)
        probe.set_property(context, "settings.providers", ", ".join(providers))
        if start_ns and probe.records_ops():
            self.profiled = session._sess
            being_profiled.add(self)

    def end_profile(self) -> None:
        session, self.profiled = self.profiled, None
        if session is None:
            return
        path = ""
        try:
            path = session.end_profiling()
        finally:
            _take_profile(self.handle, os.fsencode(path))
        if not self.has_own_profile:
            self.programs_profile = path

    def end_profile_if_idle(self) -> None:
        if _can_end_profile(self.handle):
            self.end_profile()


being_profiled: weakref.WeakSet[Session] = weakref.WeakSet()


@atexit.register
def end_profiles() -> None:
    for session in list(being_profiled):
        session.end_profile_if_idle()
