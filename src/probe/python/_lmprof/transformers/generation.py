"""Records Hugging Face's generate() as phases: the model's calls, and the sampling between."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from _lmprof import patches, probe
from _lmprof.torch import compiling, modules
from _lmprof.torch.ops import sharing_phase
from _lmprof.transformers import contexts, direct_calls
from _lmprof.transformers.sequences import Sequences, first_of, shape_of_input

Function = Callable[..., Any]


class ThreadState(threading.local):
    generation: Generation | None = None
    last_context = 0  # whose tokens are most likely to be turned into text next
    is_in_model = False  # one that was called outside generate()


this_thread = ThreadState()


def forget() -> None:
    """Stops following the calls that are under way, which would miss steps from here on."""
    global this_thread
    this_thread = ThreadState()
    direct_calls.forget()
    contexts.known.clear()


class Generation:
    """One call of generate(). Sampling lasts from the model's return to the stopping criteria's."""

    def __init__(self, model: Any, arguments: Any, keywords: Any, outer: Generation | None) -> None:
        self.model = model
        context = contexts.context_of(model, is_draft=outer is not None)
        self.context = context.number
        self.drafts_for = outer.context if outer and outer.sequences.expects_drafts else 0
        self.media_configs = {
            type(getattr(model.config, name))
            for name in ("vision_config", "audio_config")
            if getattr(model.config, name, None) is not None
        }
        is_encoded = bool(getattr(model.config, "is_encoder_decoder", False))
        self.encoder = model.get_encoder() if is_encoded else None
        names = ("inputs", "inputs_embeds", "input_ids", model.main_input_name)
        prompt = (
            arguments[0] if arguments and arguments[0] is not None else first_of(keywords, *names)
        )
        mask = keywords.get("attention_mask")
        self.sequences: Sequences = Sequences(prompt, mask, context, is_encoded=is_encoded)
        self.sequences.end_ids = contexts.end_ids_of(model)
        config = keywords.get("generation_config") or getattr(model, "generation_config", None)
        is_random = keywords.get("do_sample", getattr(config, "do_sample", False))
        probe.set_property(self.context, "settings.sampler", "random" if is_random else "greedy")
        self.can_count = True
        self.is_in_call = False
        self.is_encoding = False
        self.sampling: probe.Phase | None = None

    def give_up(self, cause: str) -> None:
        self.can_count = False
        name = type(self.model).__name__
        probe.note(f"Not all tokens of {name}.generate() could be counted: {cause}.")

    def run_batch(
        self, batch: probe.Batch, tokens: int, work: Callable[[], Any], padding: int = 0
    ) -> Any:
        was_in_call, self.is_in_call = self.is_in_call, True
        # This runs inside the phase, so it acts only where the kind of step has changed.
        if probe.untouched[0] != modules.is_aside:
            modules.step_aside(bool(probe.untouched[0]))
        try:
            result = work()
        except BaseException:
            batch.end(failed=True)
            raise
        else:
            batch.end(tokens, padding=padding)
        finally:
            self.is_in_call = was_in_call
        return result

    def encode(self, work: Callable[[], Any]) -> Any:
        """Runs an encoder as a batch of its own, even inside the model's first call."""
        if self.is_encoding:
            return work()
        self.is_encoding = True
        try:
            batch = probe.Batch(self.context, [], probe.ENCODER, self.drafts_for)
            return self.run_batch(batch, 0, work)
        finally:
            self.is_encoding = False

    def draft(self, work: Callable[[], Any], arguments: Any, keywords: Any) -> Any:
        """For a head that predicts several tokens, and has no generate() of its own."""
        parts = []
        with contextlib.suppress(Exception):  # its input may be hidden states of any name
            count = shape_of_input(arguments, keywords)[1]
            parts = [probe.Part(number, -1, count) for number in self.sequences.numbers]
        batch = probe.Batch(self.context, parts, drafts_for=self.context)
        return self.run_batch(batch, sum(part.tokens for part in parts), work)

    def evaluate(self, work: Callable[[], Any], arguments: Any, keywords: Any) -> Any:
        parts: list[probe.Part] = []
        if self.can_count:
            try:
                parts = self.sequences.evaluate(arguments, keywords)
            except Exception as error:  # a model of a kind that nobody foresaw must still run
                self.give_up(repr(error))
        batch = probe.Batch(self.context, parts, drafts_for=self.drafts_for)
        tokens = sum([part.tokens for part in parts])
        result = self.run_batch(
            batch, tokens, work, self.sequences.positions - tokens if parts else 0
        )
        if self.sampling is None and self.can_count and self.sequences.awaits_sampling:
            self.sampling = probe.Phase("sampling")
        return result

    def sampled(self, token_ids: Any, is_done: Any) -> None:
        if not self.can_count or not self.sequences.numbers:
            return
        self.sampling = self.sampling or probe.Phase("sampling")
        parts = []
        try:
            parts = self.sequences.sample(token_ids, is_done)
        except Exception as error:  # a model of an unforeseen kind must still run
            self.give_up(repr(error))
        self.end_sampling(parts)
        if self.can_count and self.sequences.end_ids:
            with contextlib.suppress(Exception):  # token ids of an unforeseen shape
                self.sequences.find_ends(token_ids)

    def end_sampling(self, parts: list[probe.Part], *, failed: bool = False) -> None:
        if self.sampling is not None:
            self.sampling.describe(self.context, parts)
            self.sampling.end(len(parts), failed=failed)
            self.sampling = None

    def end(self, *, failed: bool) -> None:
        self.end_sampling([], failed=failed)
        is_followed = this_thread.generation is self
        if is_followed and self.can_count and not failed and not self.sequences.has_sampled:
            self.give_up("it is compiled as a whole, or has a loop of its own")
        self.sequences.release()
        probe.end_step()
        modules.step_aside(False)


def call_alone(module: Any, real: Function, arguments: Any, keywords: Any) -> Any:
    thread = this_thread
    thread.is_in_model = True
    try:
        return direct_calls.call(module, real, arguments, keywords)
    finally:
        thread.is_in_model = False


def call_model(module: Any, real: Function, /, *arguments: Any, **keywords: Any) -> Any:
    generation = this_thread.generation
    if generation is None and not this_thread.is_in_model:
        return call_alone(module, real, arguments, keywords)
    if generation is None or (generation.is_in_call and not generation.media_configs):
        return real(*arguments, **keywords)
    work = functools.partial(real, *arguments, **keywords)
    if generation.is_in_call:
        is_media = type(module.config) in generation.media_configs
        return generation.encode(work) if is_media else work()
    if module is generation.model:
        return generation.evaluate(work, arguments, keywords)
    if module is generation.encoder or type(module.config) in generation.media_configs:
        return generation.encode(work)
    if generation.sequences.expects_drafts and not generation.sequences.awaits_sampling:
        return generation.draft(work, arguments, keywords)
    return work()


def hook_generate(utils: Any) -> None:
    torch = sys.modules["torch"]
    is_compiling = compiling.is_compiling_function(torch)
    real = utils.GenerationMixin.generate

    @functools.wraps(real)
    def generate(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return real(model, *arguments, **keywords)
        thread = this_thread
        outer = thread.generation
        try:
            generation = Generation(model, arguments, keywords, outer)
        except Exception as error:  # a model of an unforeseen kind must still run
            probe.note(f"{type(model).__name__}.generate() could not be observed: {error!r}.")
            return real(model, *arguments, **keywords)
        thread.generation, thread.last_context = generation, generation.context
        failed = True
        try:
            result = real(model, *arguments, **keywords)
            failed = False
        finally:
            generation.end(failed=failed)
            thread.generation = outer
            thread.last_context = (outer or generation).context
        return result

    compiling.never_compile(torch, generate)
    compiling.never_compile(torch, Generation.__init__, Generation.end, with_callees=True)
    patches.replace(utils.GenerationMixin, "generate", generate)
    if real_assisted := getattr(utils.GenerationMixin, "_assisted_decoding", None):

        @functools.wraps(real_assisted)
        def assisted(model: Any, /, input_ids: Any, *arguments: Any, **keywords: Any) -> Any:
            if generation := this_thread.generation:
                generation.sequences.expect_drafts(input_ids)
            return real_assisted(model, input_ids, *arguments, **keywords)

        patches.replace(utils.GenerationMixin, "_assisted_decoding", assisted)
    hook_media(utils.GenerationMixin)


def hook_media(mixin: Any) -> None:
    """Newer releases encode images before the first call, with the projection that follows."""
    name = "_prepare_multimodal_encoder_kwargs_for_generation"
    if real := getattr(mixin, name, None):

        @functools.wraps(real)
        def encode(model: Any, model_kwargs: Any, /, *rest: Any, **keywords: Any) -> Any:
            work = functools.partial(real, model, model_kwargs, *rest, **keywords)
            has_media = any(key.startswith(("pixel_", "image_patches")) for key in model_kwargs)
            generation = this_thread.generation
            return generation.encode(work) if generation and has_media else work()

        patches.replace(mixin, name, encode)


def hook_stopping(criteria: Any) -> None:
    real = criteria.StoppingCriteriaList.__call__

    @functools.wraps(real)
    def call(self: Any, /, input_ids: Any, *arguments: Any, **keywords: Any) -> Any:
        is_done = real(self, input_ids, *arguments, **keywords)
        if generation := this_thread.generation:
            generation.sampled(input_ids, is_done)
        return is_done

    patches.replace(criteria.StoppingCriteriaList, "__call__", call)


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
            with sharing_phase():  # a pool of threads converts the weights
                model = real_load(cls, *arguments, **keywords)
        except BaseException:
            phase.end(failed=True)
            raise
        phase.end()
        return model

    call.__name__ = "__call__"  # by which a bound method is pickled
    patches.replace(base, "__call__", call)
    patches.replace(base, "from_pretrained", classmethod(load))
    if real_compiled := getattr(base, "get_compiled_call", None):

        @functools.wraps(real_compiled)
        def get_compiled_call(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return functools.partial(
                call_model, model, real_compiled(model, *arguments, **keywords)
            )

        patches.replace(base, "get_compiled_call", get_compiled_call)
