"""Tells the probe about the inputs from which it counts a run's tokens."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char_p, c_size_t, c_uint32, c_void_p
from typing import Any

from _lmprof import probe

_role_of = probe.function("ort_role_of", c_uint32, c_char_p)
_add = probe.function(
    "ort_add_input", None, c_void_p, c_uint32, c_char_p, c_size_t, c_void_p, c_size_t
)
forget_values = probe.function("ort_forget_values", None, c_void_p)

# These must match engines/onnxruntime/inputs.h.
Inputs = ctypes.c_uint64 * 160
NO_ROLE, MASK, CACHE = 0, 3, 4

BUFFER_PARAMETERS = ("device_type", "device_id", "element_type", "shape", "buffer_ptr")
ONNX_TYPES = {6: "int32", 7: "int64", 9: "bool"}  # by the numbers that bind_input takes too


@functools.lru_cache(maxsize=4096)
def role_of(name: str) -> int:
    return int(_role_of(name.encode(errors="replace")))


def inputs_with_token_counts(names: Iterable[str]) -> dict[str, int]:
    """The roles of the inputs that tell about tokens, by name. Only the first cache is kept."""
    roles: dict[str, int] = {}
    for name in names:
        role = role_of(name)
        if role != NO_ROLE and not (role == CACHE and CACHE in roles.values()):
            roles[name] = role
    return roles


def add_shape(inputs: Any, role: int, shape: Sequence[int], values: Any = None) -> None:
    packed = struct.pack(f"{len(shape)}q", *shape)
    if values is not None and values.dtype.kind in "iub":
        _add(inputs, role, packed, len(shape), values.tobytes(), values.itemsize)
    else:
        _add(inputs, role, packed, len(shape), None, 0)


def add(inputs: Any, role: int, value: Any) -> None:
    if hasattr(value, "device_name"):  # an OrtValue
        is_readable = role == MASK and value.device_name() == "cpu"
        add_shape(inputs, role, value.shape(), value.numpy() if is_readable else None)
    elif value is not None:
        if not hasattr(value, "itemsize"):
            value = __import__("numpy").asarray(value)
        add_shape(inputs, role, value.shape, value if role == MASK else None)


def of_feed(roles: Mapping[str, int], feed: Any) -> Any:
    inputs = Inputs()
    try:
        for name, role in roles.items():
            add(inputs, role, feed.get(name))
    except Exception:  # the runtime will raise its own error for this feed
        return Inputs()
    return inputs


def of_binding(binding: Any) -> Any:
    return vars(binding).setdefault("_lmprof_inputs", Inputs())


def hook_bindings(binding_class: Any) -> None:
    def wrap(method: str, describe: Callable[..., None]) -> None:
        real = getattr(binding_class, method)

        @functools.wraps(real)
        def bind(binding: Any, /, *arguments: Any, **keywords: Any) -> Any:
            result = real(binding, *arguments, **keywords)
            try:
                describe(binding, *arguments, **keywords)
            except Exception:  # a release with other arguments must still run
                clear(binding)
            return result

        setattr(binding_class, method, bind)

    def clear(binding: Any) -> None:
        vars(binding).pop("_lmprof_inputs", None)

    def add_value(binding: Any, name: str, arr_on_cpu: Any = None, ortvalue: Any = None) -> None:
        if role := role_of(name):
            add(of_binding(binding), role, ortvalue if arr_on_cpu is None else arr_on_cpu)

    def add_buffer(binding: Any, name: str, *arguments: Any, **keywords: Any) -> None:
        if not (role := role_of(name)):
            return
        given = dict(zip(BUFFER_PARAMETERS, arguments)) | keywords
        values = None
        if role == MASK and given["device_type"] == "cpu":
            numpy, kind = __import__("numpy"), given["element_type"]
            kind = numpy.dtype(ONNX_TYPES.get(kind, "f4") if isinstance(kind, int) else kind)
            if kind.kind in "iub":
                size = math.prod(given["shape"]) * kind.itemsize
                values = numpy.frombuffer(ctypes.string_at(given["buffer_ptr"], size), kind)
        add_shape(of_binding(binding), role, given["shape"], values)

    wrap("bind_cpu_input", add_value)
    wrap("bind_ortvalue_input", add_value)
    wrap("bind_input", add_buffer)
    wrap("clear_binding_inputs", clear)
