"""Continues a prompt by 64 tokens on two threads: MODEL_FOLDER PROMPT"""

import sys

import MNN.llm

model = MNN.llm.create(f"{sys.argv[1]}/config.json")
model.set_config(
    {"thread_num": 2, "sampler_type": "greedy", "max_new_tokens": 64, "use_template": False}
)
model.load()
print(model.response(sys.argv[2]))
