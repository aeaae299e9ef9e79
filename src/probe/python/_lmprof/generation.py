"""Makes phases of what Hugging Face's generate() does: the model's calls, and what lies between."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from _lmprof import compiling, modules, probe
from _lmprof.sequences import Sequences, first_of

Function = Callable[..., Any]


class ThreadState(threading.local):
    generation: Generation | None = None


this_thread = ThreadState()
# By the id of the model. A child of a fork gets contexts of its own.
contexts: dict[int, tuple[int, weakref.ref[Any]]] = {}
os.register_at_fork(after_in_child=contexts.clear)


def describe(model: Any, context: int) -> None:
    torch = sys.modules["torch"]
    parameters = list(model.parameters())
    config = model.config
    text_config = config.get_text_config() if hasattr(config, "get_text_config") else config
    version = sys.modules["transformers"].__version__
    facts = {
        "engine.name": "PyTorch",
        "engine.package": f"torch {torch.version.__version__}, transformers {version}",
        "model.file": PurePath(model.name_or_path or "").name,
        "model.description": f"{type(model).__name__} {str(model.dtype).rpartition('.')[2]}",
        "model.parameters": sum(parameter.numel() for parameter in parameters),
        "model.bytes": sum(each.numel() * each.element_size() for each in parameters),
        "model.layers": getattr(text_config, "num_hidden_layers", None),
        "settings.threads": torch.get_num_threads(),
        "settings.batch_threads": torch.get_num_threads(),
    }
    for key, value in facts.items():
        if isinstance(value, (str, int)) and value:
            probe.set_property(context, key, value)


def context_of(model: Any) -> int:
    if id(model) not in contexts:
        reference = weakref.ref(model, functools.partial(contexts.pop, id(model)))
        contexts[id(model)] = (probe.new_context(), reference)
        if probe.records_ops():
            modules.name_all(model)
        describe(model, contexts[id(model)][0])
    return contexts[id(model)][0]


class Generation:
    """One call of generate(). Sampling lasts from the model's return until it is known who stops."""

    def __init__(self, model: Any, prompt: Any, *, is_draft: bool) -> None:
        self.model = model
        self.context = context_of(model)
        is_encoded = bool(getattr(model.config, "is_encoder_decoder", False))
        self.encoder = model.get_encoder() if is_encoded else None
        self.sequences: Sequences | None = Sequences(
            prompt, is_encoded=is_encoded, is_draft=is_draft
        )
        self.is_in_call = False
        self.sampling: probe.Phase | None = None

    def give_up(self, error: Exception) -> None:
        self.sequences = None
        probe.note(
            f"The tokens of {type(self.model).__name__}.generate() could not be counted: {error!r}."
        )

    def call(self, module: Any, real: Function, arguments: Any, keywords: Any) -> Any:
        self.end_sampling()
        name, parts = "encode" if module is self.encoder else "evaluate", []
        if module is self.model and self.sequences is not None:
            try:
                name, parts = self.sequences.evaluate(arguments, keywords)
            except Exception as error:  # a model of a kind that nobody foresaw must still run
                self.give_up(error)
        tokens = sum(part.tokens for part in parts)
        self.is_in_call = True
        phase = probe.Phase(name, self.context, parts, evaluates=True)
        try:
            result = real(*arguments, **keywords)
        except BaseException:
            phase.end(failed=True)
            raise
        finally:
            self.is_in_call = False
        phase.end(tokens)
        if module is self.model:
            self.sampling = probe.Phase("sampling")
        return result

    def sampled(self, token_ids: Any, is_done: Any) -> None:
        if self.sampling is None:
            return
        parts = []
        try:
            parts = self.sequences.sample(token_ids, is_done) if self.sequences else []
        except Exception as error:  # as above
            self.give_up(error)
        self.sampling.describe(self.context, parts)
        self.end_sampling(len(parts))

    def end_sampling(self, tokens: int = 0, *, failed: bool = False) -> None:
        if self.sampling is not None:
            self.sampling.end(tokens, failed=failed)
            self.sampling = None


def call_model(module: Any, real: Function, /, *arguments: Any, **keywords: Any) -> Any:
    generation = this_thread.generation
    if (
        generation is None
        or generation.is_in_call
        or (module is not generation.model and module is not generation.encoder)
    ):
        return real(*arguments, **keywords)
    return generation.call(module, real, arguments, keywords)


def hook_generate(utils: Any) -> None:
    real = utils.GenerationMixin.generate

    @functools.wraps(real)
    def generate(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        outer = this_thread.generation
        prompt = arguments[0] if arguments else first_of(keywords, "inputs", "input_ids")
        try:
            generation = Generation(model, prompt, is_draft=outer is not None)
        except Exception as error:  # as above
            probe.note(f"{type(model).__name__}.generate() could not be observed: {error!r}.")
            return real(model, *arguments, **keywords)
        this_thread.generation = generation
        try:
            return real(model, *arguments, **keywords)
        except BaseException:
            generation.end_sampling(failed=True)
            raise
        finally:
            generation.end_sampling()
            this_thread.generation = outer

    utils.GenerationMixin.generate = generate


def hook_stopping(criteria: Any) -> None:
    real = criteria.StoppingCriteriaList.__call__

    @functools.wraps(real)
    def call(self: Any, /, input_ids: Any, *arguments: Any, **keywords: Any) -> Any:
        is_done = real(self, input_ids, *arguments, **keywords)
        if this_thread.generation is not None:
            this_thread.generation.sampled(input_ids, is_done)
        return is_done

    criteria.StoppingCriteriaList.__call__ = call


def hook_models(modeling: Any) -> None:
    torch = sys.modules["torch"]
    base = modeling.PreTrainedModel
    is_compiling = compiling.is_compiling_function(torch)
    real_load = base.from_pretrained.__func__

    def call(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        real = super(base, model).__call__
        if is_compiling():
            return real(*arguments, **keywords)
        return call_model(model, real, *arguments, **keywords)

    @functools.wraps(real_load)
    def load(cls: Any, /, *arguments: Any, **keywords: Any) -> Any:
        phase = probe.Phase("load")
        try:
            with phase.shared():  # a pool of threads converts the weights
                model = real_load(cls, *arguments, **keywords)
        except BaseException:
            phase.end(failed=True)
            raise
        phase.end()
        return model

    base.__call__ = call
    base.from_pretrained = classmethod(load)
    if real_compiled := getattr(base, "get_compiled_call", None):

        @functools.wraps(real_compiled)
        def get_compiled_call(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return functools.partial(
                call_model, model, real_compiled(model, *arguments, **keywords)
            )

        base.get_compiled_call = get_compiled_call
