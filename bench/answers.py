"""Loads a model on each engine, and gives a function that answers a prompt and times its decode."""

import contextlib
import ctypes
import sys
import time
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

PROMPT = list(range(100, 116))
Answer = Callable[[], float]
Originals = list[tuple[Any, str, Any]]  # of the methods that lmprof wraps in Python


@dataclass
class Settings:
    tokens: int = 16
    threads: int = 1  # more only for PyTorch, ONNX Runtime and llama.cpp
    switch_library: str = ""


settings = Settings()
timed_calls: list[float] = []  # the seconds of each


def timed(call: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def timing(*arguments: Any, **keywords: Any) -> Any:
        begin = time.perf_counter()
        result = call(*arguments, **keywords)
        seconds.append(time.perf_counter() - begin)
        timed_calls.append(seconds[-1])
        return result

    return timing


def pytorch(name: str) -> tuple[Answer, Originals]:
    import torch
    import transformers
    from transformers import GenerationMixin, PreTrainedModel, StoppingCriteriaList

    torch.set_num_threads(settings.threads)
    if name == "small-qwen2":
        sizes = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": 512}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
        config = transformers.Qwen2Config(num_hidden_layers=6, **sizes, **heads)
        model = transformers.Qwen2ForCausalLM(config).eval()
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    seconds: list[float] = []

    def answer() -> float:
        seconds.clear()
        count = settings.tokens + 1
        model.generate(torch.tensor([PROMPT]), min_new_tokens=count, max_new_tokens=count)
        return sum(seconds[1:])

    unwrapped = torch.nn.Module._wrapped_call_impl
    return answer, [
        (torch.nn.Module, "__call__", unwrapped),
        (PreTrainedModel, "__call__", unwrapped),
        (type(model), "__call__", timed(unwrapped, seconds)),
        (GenerationMixin, "generate", GenerationMixin.generate.__wrapped__),
        (StoppingCriteriaList, "__call__", StoppingCriteriaList.__call__.__wrapped__),
    ]


def onnx_runtime(folder: str) -> tuple[Answer, Originals]:
    import numpy as np
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = ort.InferenceSession(f"{folder}/model.onnx", options)
    inputs = session.get_inputs()
    names = [each.name for each in inputs]

    def answer() -> float:
        seconds: list[float] = []
        tokens, mask = np.array([PROMPT]), np.ones((1, len(PROMPT)), np.int64)
        caches = [np.zeros((1, each.shape[1], 0, 64), "f4") for each in inputs[2:]]
        for _ in range(settings.tokens + 1):
            feed = dict(zip(names, [tokens, mask, *caches], strict=True))
            logits, *caches = timed(session.run, seconds)(None, feed)
            tokens = logits[:, -1:].argmax(-1)
            mask = np.hstack([mask, np.ones_like(tokens)])
        return sum(seconds[1:])

    return answer, [(ort.InferenceSession, "run", ort.InferenceSession.run.__wrapped__)]


def genai(folder: str) -> tuple[Answer, Originals]:
    import onnxruntime_genai

    model = onnxruntime_genai.Model(folder)

    def answer() -> float:
        seconds: list[float] = []
        parameters = onnxruntime_genai.GeneratorParams(model)
        length = len(PROMPT) + settings.tokens + 1
        parameters.set_search_options(min_length=length, max_length=length)
        generator = onnxruntime_genai.Generator(model, parameters)
        generator.append_tokens(PROMPT)
        for _ in range(settings.tokens + 1):
            timed(generator.generate_next_token, seconds)()
        return sum(seconds)  # with sampling

    return answer, []


def executorch(folder: str) -> tuple[Answer, Originals]:
    import torch
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
    from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
    from executorch.runtime import Runtime

    _unsafe_reset_threadpool(1)
    method = Runtime.get().load_program(f"{folder}/model.pte").load_method("forward")

    def answer() -> float:
        seconds: list[float] = []
        tokens, position = torch.tensor([PROMPT]), 0
        for _ in range(settings.tokens + 1):
            logits = timed(method.execute, seconds)([tokens, torch.tensor([position])])[0]
            position += tokens.shape[1]
            tokens = logits.argmax().reshape(1, 1)
        return sum(seconds[1:])

    return answer, []


def litert(file: str) -> tuple[Answer, Originals]:
    """A model's nodes get their hooks as it is loaded and first run, so each side has a model."""
    import litert_lm

    def load() -> Any:
        return litert_lm.Engine(file, litert_lm.Backend.CPU(thread_count=1))

    def answer() -> float:
        seconds: list[float] = []
        options = {"apply_prompt_template": False, "max_output_tokens": settings.tokens + 1}
        with side.engine.create_session(**options) as session:
            session.run_prefill(["a" * len(PROMPT)])
            timed(session.run_decode, seconds)()
        # The first step is the prompt's, and takes as long as the others.
        return seconds[0] * settings.tokens / (settings.tokens + 1)

    with unhooked([]):
        side = types.SimpleNamespace(engine=load())
        answer()
    bare, side.engine = side.engine, load()
    return answer, [(side, "engine", bare)]


def mnn(folder: str) -> tuple[Answer, Originals]:
    """The hooks in its virtual table stay in, and return at once while the level is off."""
    import MNN.llm

    model = MNN.llm.create(f"{folder}/config.json")
    model.set_config({"max_new_tokens": settings.tokens})
    model.load()

    def answer() -> float:
        model.response("a" * len(PROMPT))
        ctypes.CDLL(None).fflush(None)  # its log must come before the results
        return float(model.context.decode_us) / 1e6

    return answer, []


def openvino(model_file: str, back_end: str) -> tuple[Answer, Originals]:
    """The probe stays OpenVINO's collector of ITT, with its ranges off as in an untouched step."""
    import openvino_genai

    pipeline = openvino_genai.LLMPipeline(model_file, "CPU", ATTENTION_BACKEND=back_end)

    def answer() -> float:
        options = {"max_new_tokens": settings.tokens + 1, "apply_chat_template": False}
        metrics = pipeline.generate(["a" * len(PROMPT)], **options).perf_metrics.raw_metrics
        return float(sum(metrics.token_infer_durations[1:])) / 1e6

    return answer, []


def llama_cpp(library: str, model_file: str) -> tuple[Answer, Originals]:
    class Struct(ctypes.Structure):
        _fields_ = (("room", ctypes.c_uint64 * 64),)  # for any that is only passed on

    llama = ctypes.CDLL(library)
    pointer, number = ctypes.c_void_p, ctypes.c_int32

    def function(name: str, result: Any, *parameters: Any) -> Any:
        return ctypes.CFUNCTYPE(result, *parameters)((f"llama_{name}", llama))

    load = function("model_load_from_file", pointer, ctypes.c_char_p, Struct)
    model = load(model_file.encode(), function("model_default_params", Struct)())
    defaults = function("context_default_params", Struct)()
    context = function("init_from_model", pointer, pointer, Struct)(model, defaults)
    if settings.threads > 1:
        function("set_n_threads", None, pointer, number, number)(context, *[settings.threads] * 2)
    memory = function("get_memory", pointer, pointer)(context)
    clear = function("memory_clear", None, pointer, ctypes.c_bool)
    batch_of = function("batch_get_one", Struct, pointer, number)
    decode = function("decode", number, pointer, Struct)
    logits = function("get_logits_ith", pointer, pointer, number)
    tokens = (number * len(PROMPT))(*PROMPT)

    def evaluate(batch: Any) -> None:
        if decode(context, batch) != 0:
            sys.exit("decode failed")
        logits(context, -1)

    def answer() -> float:
        seconds: list[float] = []
        clear(memory, False)
        for count in [2, *[1] * settings.tokens]:
            timed(evaluate, seconds)(batch_of(tokens, count))
        return sum(seconds[1:])

    return answer, []


@contextlib.contextmanager
def unhooked(originals: Originals) -> Iterator[None]:
    switch = ctypes.CDLL(settings.switch_library).switch_hooks
    hooks = [(owner, name, vars(owner).get(name)) for owner, name, _ in originals]
    for owner, name, original in originals:
        setattr(owner, name, original)
    torch = sys.modules.get("torch")
    if torch:
        torch.autograd._enable_record_function(False)
    switch(False)
    yield
    switch(True)
    if torch:
        torch.autograd._enable_record_function(True)
    for owner, name, hook in hooks:
        if hook is None:
            delattr(owner, name)
        else:
            setattr(owner, name, hook)


ENGINES: dict[str, Callable[..., tuple[Answer, Originals]]] = {
    "pytorch": pytorch,
    "onnxruntime": onnx_runtime,
    "genai": genai,
    "executorch": executorch,
    "litert": litert,
    "mnn": mnn,
    "openvino": openvino,
    "llama.cpp": llama_cpp,
}
