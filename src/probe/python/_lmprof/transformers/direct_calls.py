"""Records a model's calls outside generate(): embedding, scoring, or a program's own loop."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from _lmprof import probe
from _lmprof.torch import modules
from _lmprof.torch.ops import unobserved
from _lmprof.transformers import contexts
from _lmprof.transformers.sequences import Sequences, count_input, first_of, has_values, tokens_held

Function = Callable[..., Any]


class LastCall:
    sequences: Sequences | None = None
    first_row: list[int] | None = None  # its tokens, if it had no cache

    def __del__(self) -> None:
        # A server may start a thread for each request.
        if self.sequences is not None:
            with contextlib.suppress(Exception):  # the interpreter may be half gone
                self.sequences.release()


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.last = LastCall()


this_thread = ThreadState()
recording_gradients: set[int] = set()  # the contexts whose last call did


def forget() -> None:
    global this_thread
    this_thread = ThreadState()
    recording_gradients.clear()


def note_gradients(model: Any, context: int) -> None:
    is_recorded = sys.modules["torch"].is_grad_enabled()
    is_recorded = is_recorded and any(each.requires_grad for each in model.parameters())
    if is_recorded != (context in recording_gradients):
        recording_gradients.symmetric_difference_update({context})
        probe.set_property(context, "settings.gradients", "on" if is_recorded else "off")


def follow(
    model: Any, ids: Any, arguments: Any, keywords: Any
) -> tuple[Sequences, list[probe.Part]]:
    """A call generates if it adds one token to the last, with a cache or with all tokens again."""
    thread, context = this_thread.last, contexts.context_of(model, is_draft=False)
    (rows, count), held = ids.shape, tokens_held(keywords)
    with unobserved():
        first_row = ids[0].tolist() if held == 0 else None
    last = thread.sequences
    if last is not None and (last.context, len(last.numbers)) == (context.number, rows):
        adds_one = first_row[:-1] == thread.first_row if first_row else count == 1
        last.has_sampled = adds_one and held + count == last.held + 1
        goes_on = last.has_sampled or 0 < held == last.held
    else:
        goes_on = False
    if last is None or not goes_on:
        if last is not None:
            last.release()
        last = Sequences(ids, keywords.get("attention_mask"), context, is_encoded=False)
        note_gradients(model, context.number)
    thread.sequences, thread.first_row = last, first_row
    last.held, last.awaits_sampling = held, False
    return last, last.evaluate(arguments, {**keywords, "use_cache": None})


def is_in_earlier_generate() -> bool:
    """One that began before `record --pid` came. Its calls alone would miss its last token."""
    owners = set()
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "generate":
            owners.add(frame.f_globals.get("__name__"))
        frame = frame.f_back
    return "transformers.generation.utils" in owners and f"{__package__}.generation" not in owners


def begin(model: Any, arguments: Any, keywords: Any) -> tuple[probe.Phase, int, int] | None:
    """The call's phase, its tokens and its padding."""
    if is_in_earlier_generate():
        return None
    if not model.can_generate():
        if keywords.get("use_cache"):
            return None
        counts = count_input(arguments, keywords)
        note_gradients(model, 0)
        return probe.Phase("embed"), *counts
    ids = arguments[0] if arguments else keywords.get("input_ids")
    cache = first_of(keywords, "cache", "past_key_values")
    if ids is None or not has_values(ids, keywords.get("attention_mask")):
        return None
    is_plain = not model.config.is_encoder_decoder and len(arguments) <= 1
    if not is_plain or ids.ndim != 2 or not (cache is None or hasattr(cache, "get_seq_length")):
        return None
    if first_of(keywords, "cache_params", "state") is not None:  # its length can't be read
        return None
    sequences, parts = follow(model, ids, arguments, keywords)
    tokens = sum(part.tokens for part in parts)
    return probe.Batch(sequences.context, parts), tokens, sequences.positions - tokens


def call(model: Any, real: Function, arguments: Any, keywords: Any) -> Any:
    begun = None
    if not model.training and not probe.is_in_phase():
        with contextlib.suppress(Exception):  # a model of a kind that nobody foresaw must still run
            begun = begin(model, arguments, keywords)
    if begun is None:
        return real(*arguments, **keywords)
    phase, tokens, padding = begun
    is_step, failed = isinstance(phase, probe.Batch), True
    try:
        if is_step and probe.untouched[0]:
            modules.step_aside(True)
        result = real(*arguments, **keywords)
        failed = False
    finally:
        phase.end(tokens, padding=padding, failed=failed)
        if is_step:
            probe.end_step()
            modules.step_aside(False)
    return result
