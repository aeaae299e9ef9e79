"""Continues a prompt by 64 tokens on two threads: MODEL_FOLDER PROMPT"""

import json
import sys

import onnxruntime_genai as genai

config = genai.Config(sys.argv[1])
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": 2}}}}))
model = genai.Model(config)
tokenizer = genai.Tokenizer(model)
prompt = tokenizer.encode(sys.argv[2])
parameters = genai.GeneratorParams(model)
parameters.set_search_options(do_sample=False, max_length=len(prompt) + 64)
generator = genai.Generator(model, parameters)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(tokenizer.decode(generator.get_sequence(0)[len(prompt) :]))
