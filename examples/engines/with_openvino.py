"""Continues a prompt by 64 tokens on two threads: MODEL_FOLDER PROMPT"""

import sys

import openvino_genai as genai

# Left to itself, it computes in bfloat16 where the CPU has that, and quantises the KV cache.
pipeline = genai.LLMPipeline(
    sys.argv[1],
    "CPU",
    INFERENCE_NUM_THREADS=2,
    INFERENCE_PRECISION_HINT="f32",
    KV_CACHE_PRECISION="f32",
)
print(pipeline.generate(sys.argv[2], max_new_tokens=64, ignore_eos=True, apply_chat_template=False))
