"""Continues a prompt by 64 tokens on two threads: MODEL.gguf PROMPT"""

import sys

from llama_cpp import Llama

model = Llama(sys.argv[1], n_threads=2, n_threads_batch=2, verbose=False)
print(model(sys.argv[2], max_tokens=64, temperature=0)["choices"][0]["text"])
