"""Ranges, phases and counters. Outside `lmprof record` they do nothing."""

import copy
import functools
import inspect
import operator
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self, TypeVar, cast, overload

from lmprof import _api

Function = TypeVar("Function", bound=Callable[..., Any])


def encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a marker's name must be a str, not {type(name).__name__}")
    return name.encode(errors="replace")


def is_on() -> bool:
    """torch.compile can't trace a call into the probe, and must make what it would anyway."""
    if _api.table is None:
        return False
    compiler = sys.modules.get("torch.compiler")
    return not (hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling())  # type: ignore[union-attr]


class Range:
    """A context manager and a decorator. It may be entered again while it is open."""

    def __init__(self, name: str) -> None:
        self._name = encoded(name)
        self._open: list[Any] = []

    def __enter__(self) -> Self:
        if is_on():
            marker = _api.Marker()
            self._open.append(marker)
            self._begin(marker)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if is_on():
            # A generator whose reader has had enough did not fail.
            failed = kind is not None and not issubclass(kind, GeneratorExit)
            _api.table.end(
                self._open.pop() if self._open else _api.Marker(), self._tokens(), failed
            )

    def __call__(self, function: Function) -> Function:
        """Covers each call: for a coroutine or a generator, from its first step to its last."""
        if _api.table is None:
            return function

        def run(*arguments: Any, **keywords: Any) -> Any:
            with self._fresh():
                return function(*arguments, **keywords)

        def run_generator(*arguments: Any, **keywords: Any) -> Any:
            with self._fresh():
                return (yield from function(*arguments, **keywords))

        async def run_coroutine(*arguments: Any, **keywords: Any) -> Any:
            with self._fresh():
                return await function(*arguments, **keywords)

        async def run_async_generator(*arguments: Any, **keywords: Any) -> Any:
            with self._fresh():
                steps = function(*arguments, **keywords)
                resume, given = steps.asend, None
                while True:
                    try:
                        item = await resume(given)
                    except StopAsyncIteration:
                        return
                    try:
                        resume, given = steps.asend, (yield item)
                    except GeneratorExit:
                        await steps.aclose()
                        raise
                    except BaseException as error:
                        resume, given = steps.athrow, error

        wrapper: Callable[..., Any] = run
        if inspect.isgeneratorfunction(function):
            wrapper = run_generator
        elif inspect.iscoroutinefunction(function):
            wrapper = run_coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = run_async_generator
        return cast(Function, functools.wraps(function)(wrapper))

    def _fresh(self) -> Self:
        """Calls on several threads or tasks must not end each other's markers."""
        if not is_on():
            return self
        fresh = copy.copy(self)
        fresh._open = []
        return fresh

    def _begin(self, marker: Any) -> None:
        _api.table.range_begin(marker, self._name)

    def _tokens(self) -> int:
        return 0


class Phase(Range):
    """`tokens` may be set until the phase ends. One that an exception leaves counts as failed."""

    def __init__(self, name: str, tokens: int = 0) -> None:
        super().__init__(name)
        self.tokens = tokens

    @property
    def tokens(self) -> int:
        return self._token_count

    @tokens.setter
    def tokens(self, tokens: int) -> None:
        if not 0 <= operator.index(tokens) < 2**32:
            raise ValueError(f"a phase can't have {tokens} tokens")
        self._token_count = operator.index(tokens)

    def _begin(self, marker: Any) -> None:
        _api.table.phase_begin(marker, self._name)

    def _tokens(self) -> int:
        return self._token_count


@overload
def range(name: str) -> Range: ...
@overload
def range(name: Function) -> Function: ...
def range(name: str | Function) -> Range | Function:
    """A stretch of the program's time. A bare `@lmprof.range` takes the function's name."""
    return Range(name.__qualname__)(name) if callable(name) else Range(name)


def phase(name: str, tokens: int = 0) -> Phase:
    """A part of inference. "prefill", "decode" and "sampling" give speeds and token latencies."""
    return Phase(name, tokens)


def counter(name: str, value: float, unit: str = "") -> None:
    """One reading of something that changes over time."""
    arguments = encoded(name), float(value), encoded(unit)
    if is_on():
        _api.table.counter(*arguments)


def is_recording() -> bool:
    return _api.table is not None
