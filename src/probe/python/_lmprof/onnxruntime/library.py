"""The wheel's shared library, which can switch on a run's profile where Python's module can't."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import c_char_p, c_void_p
from pathlib import Path
from typing import Any

from _lmprof import probe

_api = probe.function("ort_api", c_void_p, c_void_p, c_char_p, c_void_p)
_own_prefix = probe.function("ort_own_prefix", c_char_p)

SONAME, OTHER_SONAME = b"libonnxruntime.so.1\0", b"liblmprof-onnx.so.1\0"


def runtime() -> Any:
    return sys.modules["onnxruntime.capi._pybind_state"]


def version() -> str:
    named = getattr(sys.modules.get("onnxruntime"), "__version__", "")
    return str(named or runtime().get_version_string())


def scratch_prefix() -> str:
    """Empty if there is no folder for temporary files."""
    return os.fsdecode(_own_prefix())


def address_of(options: Any) -> int | None:
    """An object of pybind11 starts with a pointer to its C++ object."""
    if type(options) is not runtime().RunOptions or type(type(options)).__name__ != "pybind11_type":
        return None
    return c_void_p.from_address(id(options) + object.__basicsize__).value


def load_renamed(library: Path, copy: Path) -> ctypes.CDLL:
    """Loads a copy with another SONAME, so that no release loaded later resolves to this one."""
    try:
        is_renamed = False
        with library.open("rb") as source, copy.open("wb") as target:
            while piece := source.read(1 << 20):
                is_renamed = is_renamed or SONAME in piece
                target.write(piece.replace(SONAME, OTHER_SONAME))
        if not is_renamed:
            raise OSError(f"{library.name} has an unknown name")
        return ctypes.CDLL(str(copy))
    finally:
        copy.unlink(missing_ok=True)


@functools.cache
def single_run_api() -> int | None:
    """The shared library's C API, or None if it can't switch on the profile of single runs."""
    if not probe.records_ops() or int(version().split(".")[1]) < 25:
        return None
    options = runtime().RunOptions()
    options.logid = "lmprof"
    address, prefix = address_of(options), scratch_prefix()
    if not address or not prefix:
        return None
    library = Path(runtime().__file__).with_name(f"libonnxruntime.so.{version()}")
    try:
        get_api_base = load_renamed(library, Path(f"{prefix}library.so")).OrtGetApiBase
    except (OSError, AttributeError):
        return None
    api: int | None = _api(ctypes.cast(get_api_base, c_void_p), version().encode(), address)
    return api
