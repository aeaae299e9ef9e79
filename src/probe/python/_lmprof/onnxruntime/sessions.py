"""The probe's side of each session of ONNX Runtime, and the profile that gives its nodes."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from ctypes import c_bool, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from typing import Any

from _lmprof import probe
from _lmprof.onnxruntime import inputs as onnx_inputs
from _lmprof.onnxruntime.library import scratch_prefix, single_run_api, version

_begin_load = probe.function("ort_begin_load", c_void_p, c_void_p, c_char_p, c_void_p)
_end_load = probe.function("ort_end_load", None, c_void_p, c_bool)
_describe = probe.function(
    "ort_describe", c_uint32, c_void_p, c_char_p, c_int64, c_bool, c_bool, c_bool, c_uint64
)
_free = probe.function("ort_free_session", None, c_void_p)
_names_cache = probe.function("ort_names_cache", c_bool, c_char_p)
_can_end_profile = probe.function("ort_can_end_profile", c_bool, c_void_p)
_take_profile = probe.function("ort_take_profile", None, c_void_p, c_char_p)

# Room for a run or a load that is under way.
Handle = c_uint64 * 16


def needs_session_profiles() -> bool:
    return bool(probe.records_ops()) and not single_run_api()


def has_cache(tensors: Any) -> bool:
    return any(_names_cache(each.name.encode(errors="replace")) for each in tensors)


class Session:
    """The probe's state for one InferenceSession. Constructing it begins the load phase."""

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

    def own_profile_prefix(self, options: Any, model_path: str | None) -> str:
        """Empty unless the nodes can only be had by profiling the whole session."""
        # A profiled session that fails to load prints an error of its own.
        is_missing = model_path and not os.access(model_path, os.R_OK)
        if not needs_session_profiles() or options.enable_profiling or is_missing:
            return ""
        prefix = scratch_prefix()
        self.has_own_profile = bool(prefix)
        return prefix

    def end_load(self, *, failed: bool) -> None:
        _end_load(self._load, failed)

    def describe(self, session: Any, model_path: str | None, asked_providers: list[str]) -> None:
        """`session` is the native one, since a subclass may override InferenceSession's methods."""
        self.roles = onnx_inputs.inputs_with_token_counts(each.name for each in session.inputs_meta)
        start_ns = session.get_profiling_start_time_ns
        context = _describe(
            self.handle,
            os.fsencode(model_path or ""),
            session.session_options.intra_op_num_threads,
            has_cache(session.inputs_meta),
            has_cache(session.outputs_meta),
            self.has_own_profile,
            start_ns,
        )
        providers = (name.removesuffix("ExecutionProvider") for name in asked_providers)
        probe.set_property(context, "settings.providers", ", ".join(providers))
        if start_ns and probe.records_ops():
            self.profiled = session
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
