"""Continues a prompt by 64 tokens on two threads: MODEL.litertlm PROMPT"""

import sys

import litert_lm

with litert_lm.Engine(sys.argv[1], litert_lm.Backend.CPU(thread_count=2)) as engine:
    greedy = litert_lm.SamplerConfig(top_k=1)
    with engine.create_session(
        apply_prompt_template=False, sampler_config=greedy, max_output_tokens=64
    ) as session:
        session.run_prefill([sys.argv[2]])
        print(session.run_decode().texts[0])
