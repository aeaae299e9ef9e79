"""Continues a prompt by 64 tokens on two threads: MODEL_NAME PROMPT"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

torch.set_num_threads(2)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
prompt = tokenizer(sys.argv[2], return_tensors="pt")
tokens = model.generate(**prompt, max_new_tokens=64, do_sample=False)
print(tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :]))
