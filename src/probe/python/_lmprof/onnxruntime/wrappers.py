"""Wraps the methods that create and run ONNX Runtime's sessions."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import threading
from collections.abc import Callable
from ctypes import c_bool, c_void_p
from typing import Any

from _lmprof import probe
from _lmprof.onnxruntime import inputs as onnx_inputs
from _lmprof.onnxruntime.library import address_of, runtime, version
from _lmprof.onnxruntime.sessions import Handle, Session, needs_session_profiles


def with_and_without_gil(name: str, result: Any, *arguments: Any) -> tuple[Any, Any]:
    """Two forms of a function. The second releases the GIL, so it can wait for other threads."""
    function = probe.function(name, result, *arguments)
    address = ctypes.cast(function, c_void_p).value or 0
    return function, ctypes.CFUNCTYPE(result, *arguments)(address)


_prepare, _prepare_waiting = with_and_without_gil(
    "ort_prepare", c_bool, c_void_p, c_void_p, c_void_p
)
_begin, _begin_waiting = with_and_without_gil("ort_begin", None, c_void_p, c_void_p, c_void_p)
_after_call = probe.function("ort_after_call", c_bool, c_void_p)
_end = probe.function("ort_end", None, c_void_p, c_bool)
_note_asynchronous_run = probe.function("ort_note_asynchronous_run", None, c_void_p)

# The parameters that each wrapped method must start with.
PARAMETERS = {
    "_create_inference_session": ["self", "providers"],
    "run": ["self", "output_names", "input_feed", "run_options"],
    "run_with_ort_values": ["self", "output_names", "input_dict_ort_values", "run_options"],
    "run_with_iobinding": ["self", "iobinding", "run_options"],
    "run_with_ortvaluevector": ["self", "run_options", "feed_names", "feeds"],
    "end_profiling": ["self"],
}


class ThreadState(threading.local):
    options: Any = None  # the RunOptions for runs to which the program passes none


this_thread = ThreadState()
changing_options = threading.RLock()  # threads may share one SessionOptions


def as_run(state: Session, inputs: Any, options: Any, call: Callable[[Any], Any]) -> Any:
    run = Handle()
    prepare = _prepare if state.profiled is None else _prepare_waiting
    failed = True
    try:
        if not prepare(run, state.handle, inputs):
            _begin(run, inputs, None)
        elif options is None:
            options = this_thread.options = this_thread.options or runtime().RunOptions()
            _begin(run, inputs, address_of(options))
        else:
            _begin_waiting(run, inputs, address_of(options))
        result = call(options)
        failed = False
    finally:
        try:
            if _after_call(run):
                state.end_profile()
        finally:  # a signal's handler may raise after any call
            _end(run, failed)
    return result


def names_of(providers: Any) -> list[str]:
    named = (each[0] if isinstance(each, tuple) else each for each in providers or [])
    return [name for name in named if isinstance(name, str)]


def create(real: Any, session: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with changing_options if needs_session_profiles() else contextlib.nullcontext():
        return load(real, session, *arguments, **keywords)


def load(real: Any, session: Any, providers: Any, *arguments: Any, **keywords: Any) -> Any:
    # After a failure the runtime tries again with the CPU, which is not what was asked for.
    asked = vars(session).pop("_lmprof_failed_providers", None) or names_of(providers)
    session._lmprof = None
    state = Session()
    if not state.handle:
        return real(session, providers, *arguments, **keywords)
    given, model_path = session._sess_options, getattr(session, "_model_path", None)
    options = given or runtime().SessionOptions()
    programs_prefix = options.profile_file_prefix
    if prefix := state.own_profile_prefix(options, model_path):
        options.enable_profiling, options.profile_file_prefix = True, prefix
        session._sess_options = options
    try:
        result = real(session, providers, *arguments, **keywords)
    except BaseException:
        state.end_load(failed=True)
        session._sess_options, session._lmprof_failed_providers = given, asked
        raise
    finally:
        # Also restore the session's copy of the options, which programs may read and reuse.
        for changed in (options, session._sess_options) if prefix else ():
            if changed is not None:
                changed.enable_profiling, changed.profile_file_prefix = False, programs_prefix
    state.end_load(failed=False)
    try:
        state.describe(session._sess, model_path, asked)
        session._lmprof = state
    except Exception as error:  # the program must run on, whatever this release looks like
        probe.note(f"A session of ONNX Runtime {version()} could not be observed: {error!r}.")
    return result


def state_of(session: Any) -> Session | None:
    state: Session | None = getattr(session, "_lmprof", None)
    if state is None and not hasattr(session, "_lmprof"):
        session._lmprof = None
        probe.note(
            "A session of ONNX Runtime was made in a way that lmprof can't see, "
            "and was not observed."
        )
    return state


def run(real: Any, session: Any, output_names: Any, feed: Any, options: Any) -> Any:
    state = state_of(session)
    if state is None:
        return real(session, output_names, feed, options)
    inputs = onnx_inputs.of_feed(state.roles, feed)
    return as_run(state, inputs, options, lambda used: real(session, output_names, feed, used))


def run_bound(real: Any, session: Any, binding: Any, options: Any) -> Any:
    state = state_of(session)
    if state is None or not hasattr(binding, "__dict__"):
        return real(session, binding, options)
    inputs = onnx_inputs.of_binding(binding)
    try:
        return as_run(state, inputs, options, lambda used: real(session, binding, used))
    finally:
        onnx_inputs.forget_values(inputs)


def run_vector(real: Any, session: Any, options: Any, *rest: Any, **keywords: Any) -> Any:
    state = state_of(session)
    if state is None:
        return real(session, options, *rest, **keywords)
    return as_run(
        state, onnx_inputs.Inputs(), options, lambda used: real(session, used, *rest, **keywords)
    )


def run_async(real: Any, session: Any, *arguments: Any, **keywords: Any) -> Any:
    options = keywords.get("run_options", arguments[4] if len(arguments) > 4 else None)
    _note_asynchronous_run(address_of(options))
    # These runs can't be counted or waited for, so the probe's profile must not be on during them.
    if (state := state_of(session)) and state.has_own_profile:
        state.end_profile_if_idle()
    return real(session, *arguments, **keywords)


def end_profiling(real: Any, session: Any) -> Any:
    state = state_of(session)
    if state is None:
        return real(session)
    state.end_profile()
    path, state.programs_profile = state.programs_profile, ""
    return path or real(session)


def is_known(session_class: Any) -> bool:
    def starts_with(name: str, expected: list[str]) -> bool:
        parameters = list(inspect.signature(getattr(session_class, name)).parameters)
        # These wrappers pass on only what they know.
        is_exact = name in ("run", "run_with_ort_values", "run_with_iobinding", "end_profiling")
        return (parameters if is_exact else parameters[: len(expected)]) == expected

    return version().startswith("1.") and all(
        hasattr(session_class, name) and starts_with(name, expected)
        for name, expected in PARAMETERS.items()
    )


def hook(module: Any) -> None:
    sessions = module.InferenceSession
    if not is_known(sessions):
        probe.note(
            f"lmprof doesn't know the interface of ONNX Runtime {version()}, "
            "so its runs and nodes were not observed."
        )
        return
    real = {name: getattr(sessions, name, None) for name in [*PARAMETERS, "run_async"]}
    wrappers: dict[str, Callable[..., Any]] = {
        "_create_inference_session": lambda self, providers, *rest, **keywords: create(
            real["_create_inference_session"], self, providers, *rest, **keywords
        ),
        "run": lambda self, output_names, input_feed, run_options=None: run(
            real["run"], self, output_names, input_feed, run_options
        ),
        "run_with_ort_values": lambda self, output_names, input_dict_ort_values, run_options=None: (
            run(real["run_with_ort_values"], self, output_names, input_dict_ort_values, run_options)
        ),
        "run_with_iobinding": lambda self, iobinding, run_options=None: run_bound(
            real["run_with_iobinding"], self, iobinding, run_options
        ),
        "run_with_ortvaluevector": lambda self, run_options, *rest, **keywords: run_vector(
            real["run_with_ortvaluevector"], self, run_options, *rest, **keywords
        ),
        "run_async": lambda self, *rest, **keywords: run_async(
            real["run_async"], self, *rest, **keywords
        ),
        "end_profiling": lambda self: end_profiling(real["end_profiling"], self),
    }
    for name, wrapper in wrappers.items():
        if (original := real[name]) is not None:
            setattr(sessions, name, functools.wraps(original)(wrapper))
    onnx_inputs.hook_bindings(module.IOBinding)
