"""Hooks shortfin's LLM server: its loading, its tokenizer, its batches and its choice of tokens."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from _lmprof import probe
from _lmprof.iree import calls as iree_calls
from _lmprof.shortfin.batches import Server

COMPONENTS = "shortfin_apps.llm.components."
TASK_INPUT_FIELDS = ("rid", "input_tokens", "start_position")

server = Server()


def class_named(module: str, name: str) -> Any:
    return getattr(sys.modules.get(COMPONENTS + module), name, None)


@functools.cache
def package() -> str:
    from importlib import metadata

    try:
        return f"shortfin {metadata.version('shortfin')}"
    except metadata.PackageNotFoundError:
        return "shortfin (unknown release)"


def observed(function: Callable[..., Any], *arguments: Any) -> Any:
    """Runs a step of the observation. After one has failed, the server runs on unobserved."""
    if not server.is_observed:
        return None
    try:
        return function(*arguments)
    except Exception as error:  # the interface differs in a way that its signatures don't show
        server.is_observed = False
        probe.note(
            f"lmprof doesn't know the interface of {package()}: {error!r}. "
            "From then on, its phases and tokens were not observed."
        )
        return None


def wrap(owner: Any, method: str, body: Callable[..., Any]) -> None:
    real = getattr(owner, method)

    async def awaited(*arguments: Any, **keywords: Any) -> Any:
        return await body(real, *arguments, **keywords)

    def called(*arguments: Any, **keywords: Any) -> Any:
        if not server.is_observed:
            return real(*arguments, **keywords)
        return body(real, *arguments, **keywords)

    wrapper = awaited if inspect.iscoroutinefunction(real) else called
    setattr(owner, method, functools.wraps(real)(wrapper))


def in_phase(phase: probe.Phase, work: Callable[[], Any], count: Callable[[Any], int]) -> Any:
    try:
        result = work()
    except BaseException:
        phase.end(failed=True)
        raise
    phase.end(observed(count, result) or 0)
    return result


def describe(service: Any) -> None:
    model = service.model_params
    facts = {
        "engine.name": "shortfin",
        "engine.package": package().removeprefix("shortfin "),
        "model.description": f"module @{model.module_name}",
        "model.layers": model.transformer_block_count,
        "settings.batch_size": max(model.decode_batch_sizes),
        "settings.context_size": model.max_seq_len,
    }
    context = probe.new_context()
    probe.describe(context, facts)
    server.add_model(service, context)


def start(real: Any, service: Any) -> Any:
    result = in_phase(probe.Phase("load"), lambda: real(service), lambda _: 0)
    observed(describe, service)
    return result


def encode(real: Any, tokenizer: Any, texts: Any) -> Any:
    return in_phase(
        probe.Phase("tokenize"),
        lambda: real(tokenizer, texts),
        lambda encodings: sum(len(each.ids) for each in encodings),
    )


def decode(real: Any, tokenizer: Any, sequences: Any) -> Any:
    return in_phase(
        probe.Phase("detokenize"),
        lambda: real(tokenizer, sequences),
        lambda _: sum(map(len, sequences)),
    )


async def answer(real: Any, decoder: Any, input_ids: Any) -> Any:
    try:
        return await real(decoder, input_ids)
    finally:
        observed(server.end_request, decoder)


def create_prefill_request(real: Any, decoder: Any, input_ids: Any) -> Any:
    request = real(decoder, input_ids)
    observed(server.begin_request, decoder, request)
    return request


def choose_token(real: Any, selector: Any, logits: Any, indices: Any) -> Any:
    phase = observed(server.begin_sampling, selector)
    if phase is None:
        return real(selector, logits, indices)
    return in_phase(phase, lambda: real(selector, logits, indices), lambda _: 1)


async def run_batch(real: Any, process: Any) -> Any:
    task = observed(server.begin_batch, process)
    try:
        return await real(process)
    finally:
        # The process keeps a failure to itself. After a success, the batch has ended already.
        observed(server.end_batch, task, True)


async def fetch_results(
    real: Any, task: Any, args: Any, logits: Any, indices: Any, device0: Any
) -> Any:
    results = await real(task, args, logits, indices, device0)
    observed(server.end_batch, task, False)  # before the requests are woken
    return results


# Each of these takes the real method, its self, and then arguments of the same names.
BODIES: dict[tuple[str, str, str], Callable[..., Any]] = {
    ("service", "LlmGenerateService", "start"): start,
    ("tokenizer", "Tokenizer", "encode"): encode,
    ("tokenizer", "Tokenizer", "decode"): decode,
    ("decoder.decoder", "LlmDecoder", "run"): answer,
    ("decoder.decoder", "LlmDecoder", "create_prefill_req"): create_prefill_request,
    ("decoder.decoder", "TokenSelector", "step"): choose_token,
    ("invocation", "LlmInvocationProcess", "run"): run_batch,
    ("invocation", "LlmTask", "process_results"): fetch_results,
}


def can_stand_in(body: Any, real: Any) -> bool:
    return (
        inspect.isfunction(real)
        and inspect.iscoroutinefunction(real) == inspect.iscoroutinefunction(body)
        and list(inspect.signature(real).parameters)[1:]
        == list(inspect.signature(body).parameters)[2:]
    )


def differences() -> list[str]:
    fields = getattr(class_named("invocation", "LlmTaskInput"), "__dataclass_fields__", ())
    return [
        f"{name}.{method}"
        for (module, name, method), body in BODIES.items()
        if not can_stand_in(body, getattr(class_named(module, name), method, None))
    ] + [f"LlmTaskInput.{field}" for field in TASK_INPUT_FIELDS if field not in fields]


def hook(_: Any) -> None:
    if different := differences():
        probe.note(
            f"lmprof doesn't know the interface of {package()}, whose {different[0]} differs. "
            "Its phases, tokens and CPU dispatches were not observed."
        )
        return
    iree_calls.observe_dispatches("/libshortfin")
    for (module, name, method), body in BODIES.items():
        wrap(class_named(module, name), method, body)
