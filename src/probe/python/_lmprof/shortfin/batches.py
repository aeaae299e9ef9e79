"""Follows the requests of shortfin's LLM server through its batches."""

from __future__ import annotations

import itertools
import threading
from dataclasses import dataclass
from typing import Any

from _lmprof import probe
from _lmprof.iree import calls as iree_calls
from _lmprof.probe import Part


@dataclass
class Request:
    rid: str
    sequence: int
    depth: int  # the position of the token that is chosen next
    context: int = 0


@dataclass
class Batch:
    task: Any
    function: iree_calls.Function
    phase: str
    parts: list[Part]
    began_late: bool
    failed: bool | None = None  # None until the batch is over


class Lane(threading.local):
    """The batches that a thread has under way. They share a queue on the device, so the phase of
    each begins when that of the one before ends."""

    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self.call: iree_calls.Call | None = None

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self.advance()

    def end(self, task: Any, failed: bool) -> None:
        for batch in self.batches:
            if batch.task is task and batch.failed is None:
                batch.failed = failed
        self.advance()

    def advance(self) -> None:
        while self.batches:
            first = self.batches[0]
            self.call = self.call or iree_calls.Call(first.function, first.phase, first.parts)
            if first.failed is None:
                return
            self.call.end(failed=first.failed, began_late=first.began_late)
            self.call = None
            del self.batches[0]


class Server:
    def __init__(self) -> None:
        self.is_observed = True
        self.lane = Lane()
        # By the id of shortfin's own function, since holding that would keep its model in memory.
        self.functions: dict[int, tuple[iree_calls.Function, str]] = {}
        self.requests: dict[str, Request] = {}
        # A request's settings are all that its decoder shares with what chooses its tokens.
        self.by_settings: dict[int, Request] = {}
        self.sequences: dict[int, str] = {}

    def add_model(self, service: Any, context: int) -> None:
        for phase in ("prefill", "decode"):
            for rows, own in getattr(service, f"{phase}_functions").items():
                function = iree_calls.Function(f"{phase}_bs{rows}", context)
                self.functions[id(own)] = (function, phase)

    def begin_request(self, decoder: Any, prefill_request: Any) -> None:
        rid = prefill_request.orig_instance_id
        sequence = next(n for n in itertools.count() if self.sequences.setdefault(n, rid) is rid)
        request = Request(rid, sequence, len(prefill_request.input_token_ids))
        self.requests[rid] = self.by_settings[id(decoder._decode_config)] = request

    def end_request(self, decoder: Any) -> None:
        if request := self.by_settings.pop(id(decoder._decode_config), None):
            probe.remove_sequence(request.context, request.sequence)
            del self.requests[request.rid], self.sequences[request.sequence]

    def begin_batch(self, process: Any) -> Any:
        """Returns the batch's task, or None if shortfin will refuse the batch."""
        task = process._llm_task
        inputs = task.task_inputs
        own = next((each for rows, each in process._functions.items() if rows >= len(inputs)), None)
        if own is None:
            return None  # shortfin refuses it
        function, phase = self.functions[id(own)]
        parts = []
        for row in inputs:
            request = self.requests[row.rid]
            request.context = function.context
            tokens = len(row.input_tokens) if phase == "prefill" else 1
            parts.append(Part(request.sequence, row.start_position or 0, tokens))
        self.lane.add(Batch(task, function, phase, parts, began_late=bool(self.lane.batches)))
        return task

    def end_batch(self, task: Any, failed: bool) -> None:
        self.lane.end(task, failed)

    def begin_sampling(self, selector: Any) -> probe.Phase:
        request = self.by_settings[id(selector._decode_config)]
        request.depth += 1
        part = Part(request.sequence, request.depth - 1, 1)
        return probe.Phase("sampling", request.context, [part])
