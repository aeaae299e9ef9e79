"""Keeps the hooks out of what torch.compile makes, so that it makes what it would without them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def is_compiling_function(torch: Any) -> Callable[[], bool]:
    """While it traces, the compiler takes this function for True, and follows only that branch."""
    found: Callable[[], bool] = getattr(
        getattr(torch, "compiler", None), "is_dynamo_compiling", torch._utils.is_compiling
    )
    return found


def has_compiled() -> bool:
    return bool(getattr(sys.modules.get("torch._dynamo.utils"), "counters", None))


def never_compile(torch: Any, *functions: Callable[..., Any], with_callees: bool = False) -> None:
    """Stops the compiler from starting at these, as it would at any frame under a compiled call."""
    frames = torch._C._dynamo.eval_frame
    for function in functions:
        if hasattr(frames, "set_code_exec_strategy"):
            actions = frames._FrameAction
            callees = actions.SKIP if with_callees else actions.DEFAULT
            frames.set_code_exec_strategy(
                function.__code__, frames._FrameExecStrategy(actions.SKIP, callees)
            )
        else:
            frames.skip_code(function.__code__)
