"""Continues a prompt by 64 tokens on two threads: MODEL.pte PROMPT

The model's tokenizer.json lies beside it. The runner prints the text itself.
"""

import sys
from pathlib import Path

from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (registers attention)
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool

_unsafe_reset_threadpool(2)
runner = TextLLMRunner(sys.argv[1], str(Path(sys.argv[1]).with_name("tokenizer.json")))
runner.generate(sys.argv[2], GenerationConfig(echo=False, max_new_tokens=64, temperature=0))
