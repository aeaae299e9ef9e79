"""Records calls of Hugging Face's tokenizers as tokenize and detokenize phases."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

from _lmprof import patches, probe
from _lmprof.torch.ops import unobserved
from _lmprof.transformers import contexts, generation


class ThreadState(threading.local):
    is_in_call = False  # the methods call each other


this_thread = ThreadState()


def count_ids(ids: Any) -> int:
    if isinstance(ids, (list, tuple)):
        return len(ids) if ids and isinstance(ids[0], int) else sum(map(count_ids, ids))
    return int(math.prod(getattr(ids, "shape", ())))


def count_ones(mask: Any) -> int:
    if isinstance(mask, (list, tuple)):
        return sum(mask) if mask and isinstance(mask[0], int) else sum(map(count_ones, mask))
    with unobserved():
        return int(mask.sum())


def count_result(result: Any, _arguments: Any, _keywords: Any) -> int:
    if not isinstance(result, Mapping):
        return count_ids(result)
    mask = result.get("attention_mask")
    return count_ids(result["input_ids"]) if mask is None else count_ones(mask)


def count_given(_result: Any, arguments: Any, keywords: Any) -> int:
    return count_ids(
        arguments[0] if arguments else keywords.get("token_ids", keywords.get("sequences"))
    )


def as_phase(name: str, real: Callable[..., Any], count: Callable[[Any, Any, Any], int]) -> Any:
    @functools.wraps(real)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if this_thread.is_in_call:
            return real(self, *arguments, **keywords)
        this_thread.is_in_call = True
        phase = probe.Phase(
            name, generation.this_thread.last_context if name == "detokenize" else 0
        )
        try:
            result = real(self, *arguments, **keywords)
        except BaseException:
            phase.end(failed=True)
            raise
        finally:
            this_thread.is_in_call = False
        tokens = 0
        try:
            with contextlib.suppress(Exception):  # a result of a kind that nobody foresaw
                tokens = count(result, arguments, keywords)
        finally:
            phase.end(tokens)
        with contextlib.suppress(Exception):  # a tokenizer that is still being made
            contexts.remember_ends(self)
        return result

    return method


def hook(utils: Any) -> None:
    base = utils.PreTrainedTokenizerBase
    for name in ("__call__", "encode"):
        patches.replace(base, name, as_phase("tokenize", getattr(base, name), count_result))
    for name in ("decode", "batch_decode"):
        patches.replace(base, name, as_phase("detokenize", getattr(base, name), count_given))
