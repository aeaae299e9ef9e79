"""Uses llama-cpp-python and prints what it did as JSON. Usage: python_driver.py MODE MODEL COUNT"""

import ctypes
import json
import sys

import llama_cpp

mode, model, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
llm = llama_cpp.Llama(
    model,
    n_ctx=min(8192, 512 + 2 * count),
    n_batch=16,
    n_threads=1,
    n_threads_batch=1,
    seed=1,
    logits_all=mode == "all-logits",
    verbose=False,
)
# One token more than a batch holds.
prompt = list(range(300, 317))


def generate():
    made = []
    # A logits processor becomes a sampler without a name.
    processors = [lambda _tokens, logits: logits] if mode == "custom-sampler" else None
    for token in llm.generate(prompt, temp=0.8, logits_processor=processors):
        made.append(token)
        print(llm.detokenize([token]).hex(), flush=True)
        if len(made) == count:
            return made
    return made


def process_opaque_batches():
    """Drives llama_process as llama.cpp's newest programs do, through a bare dlsym."""
    lib = ctypes.CDLL(llama_cpp.llama_cpp._lib._name)
    lib.llama_batch_ext_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(llm.ctx)
    batch = ctypes.c_void_p(lib.llama_batch_ext_init(context))
    sampler = llama_cpp.llama_sampler_init_greedy()
    made, pending, position = [], prompt[:16], 0
    while len(made) < count:
        lib.llama_batch_ext_clear(batch)
        for token in pending:
            index = lib.llama_batch_ext_add_token(batch, 0, token)
            lib.llama_batch_ext_set_pos(batch, index, (ctypes.c_int32 * 4)(position))
            position += 1
        lib.llama_batch_ext_set_output_logits(batch, index, True)
        assert lib.llama_process(context, 1, batch) == 0
        pending = [llama_cpp.llama_sampler_sample(sampler, llm.ctx, -1)]
        made += pending
    return made


made = process_opaque_batches() if mode == "process" else generate()
counters = llama_cpp.llama_perf_context(llm.ctx)
print(json.dumps({"made": made, "evaluated": counters.n_p_eval + counters.n_eval}))
