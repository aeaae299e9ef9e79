"""generate_loop.py MODEL TOKENS PAIRS lmprof|profiler|detailed

Times generate() with and without the observer, in turn, and prints each pair's seconds. `detailed`
is the profiler with shapes and modules, as lmprof has them, until it has collected its events.
"""

import contextlib
import gc
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import torch
import transformers
from transformers import GenerationMixin, PreTrainedModel, StoppingCriteriaList

name, tokens, pairs, observer = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
prompt = torch.arange(100, 116)[None]
Condition = Callable[[], AbstractContextManager[object]]


@contextlib.contextmanager
def without_lmprof() -> Iterator[None]:
    originals = [
        (torch.nn.Module, "__call__", torch.nn.Module._wrapped_call_impl),
        (PreTrainedModel, "__call__", torch.nn.Module._wrapped_call_impl),
        (GenerationMixin, "generate", GenerationMixin.generate.__wrapped__),
        (StoppingCriteriaList, "__call__", StoppingCriteriaList.__call__.__wrapped__),
    ]
    hooks = [(owner, method, getattr(owner, method)) for owner, method, _ in originals]
    for owner, method, original in originals:
        setattr(owner, method, original)
    torch.autograd._enable_record_function(False)
    yield
    torch.autograd._enable_record_function(True)
    for owner, method, hook in hooks:
        setattr(owner, method, hook)


def seconds(condition: Condition) -> float:
    gc.collect(0)
    time.sleep(0.15)  # so that lmprof's recorder is done with the run before
    with condition():
        begin = time.perf_counter()
        model.generate(prompt, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
        end = time.perf_counter()
    return (time.perf_counter() if observer == "detailed" else end) - begin


SIDES: dict[str, list[Condition]] = {
    "lmprof": [without_lmprof, contextlib.nullcontext],
    "profiler": [contextlib.nullcontext, torch.profiler.profile],
    "detailed": [
        contextlib.nullcontext,
        lambda: torch.profiler.profile(record_shapes=True, with_stack=True),
    ],
}
sides = SIDES[observer]
for pair in range(pairs + 1):
    times = {side: seconds(sides[side]) for side in random.sample([0, 1], 2)}
    if pair > 0:  # the first warms up
        print(times[0], times[1])
