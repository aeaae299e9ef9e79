"""Exports a small Llama with random weights through ExecuTorch's own exporter: FOLDER [135m]

model.pte has float weights and the exporter's fused attention. plain.pte has 4-bit weights, and its
attention in separate ops, since the wheel's C++ libraries lack the fused one. With
`135m`, there is only model.pte, in the shape of SmolLM2-135M.
"""

import gc
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from executorch.backends.xnnpack import _passes
from executorch.examples.models.llama.export_llama_lib import build_args_parser, export_llama
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.extension.llm.export.builder import LLMEdgeManager

CONTEXT = 256
LARGEST_BATCH = 32
SIZES = ("dim", "hidden_dim", "head_dim", "n_heads", "n_kv_heads", "n_layers", "vocab_size")
IS_TINY = sys.argv[2:] != ["135m"]
SHAPE = dict(
    zip(
        SIZES,
        (64, 160, 24, 4, 2, 2, 320) if IS_TINY else (576, 1536, 64, 9, 3, 30, 49152),
        strict=True,
    )
)
VOCABULARY = SHAPE["vocab_size"]


def write_tokenizer(path: Path) -> None:
    """A token for each byte, so that a prompt has as many tokens as letters."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    letters = {byte: chr(byte) for byte in printable}
    letters |= {byte: chr(256 + place) for place, byte in enumerate(others)}
    # Any token may be generated, and Python takes only whole UTF-8. So none is a byte above 127.
    pieces = [letters[byte] for byte in range(128)]
    pieces += [f"<{token}>" for token in range(128, VOCABULARY)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    model = {"type": "BPE", "vocab": {piece: token for token, piece in enumerate(pieces)}}
    tokenizer: dict[str, Any] = {
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": model | {"merges": []},
    }
    path.write_text(json.dumps(tokenizer))


def state_largest_batch() -> None:
    """The exporter takes one token less than it tells the runner, so long prompts would fail."""
    start = LLMEdgeManager.__init__

    def start_and_correct(manager: Any, *arguments: Any, **named: Any) -> None:
        start(manager, *arguments, **named)
        manager.metadata["get_max_seq_len"] = LARGEST_BATCH

    LLMEdgeManager.__init__ = start_and_correct


def skip_needless_work() -> None:
    """None of this changes a byte of the files."""
    torch.fx.config.do_not_emit_stack_traces = True
    gc.set_threshold(1_000_000)
    # Each pass traces each of the delegate's graphs anew, even if it finds nothing to change.
    for_other_models = "Fp16|Upsample|SDPA|BatchNorm|Activation|Concat|Conv1d|PReLU|Channels|Copy"
    start = _passes.XNNPACKPassManager.__init__

    def start_with_fewer(manager: Any, *arguments: Any, **named: Any) -> None:
        start(manager, *arguments, **named)
        manager.passes = [
            each for each in manager.passes if not re.search(for_other_models, each.__name__)
        ]

    _passes.XNNPACKPassManager.__init__ = start_with_fewer


def export(path: Path, *more_flags: str) -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        weights, shape = Path(scratch, "weights.pth"), Path(scratch, "shape.json")
        torch.save(construct_transformer(ModelArgs(**SHAPE)).state_dict(), weights)
        shape.write_text(json.dumps(SHAPE))
        # No token ends a text, so that an answer's length is the one that was asked for.
        metadata = {"get_bos_id": 1, "get_eos_ids": [VOCABULARY]}
        flags = [
            *("--checkpoint", weights, "--params", shape, "--metadata", json.dumps(metadata)),
            *("--max_seq_length", LARGEST_BATCH + 1, "--max_context_length", CONTEXT),
            *("--use_kv_cache", "--xnnpack", "--xnnpack-extended-ops", "--output_name", path),
            *more_flags,
        ]
        export_llama(build_args_parser().parse_args(list(map(str, flags))))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    state_largest_batch()
    skip_needless_work()
    write_tokenizer(folder / "tokenizer.json")
    export(folder / "model.pte", "--use_sdpa_with_kv_cache")
    if IS_TINY:
        export(folder / "plain.pte", "--quantization_mode", "8da4w", "--group_size", "32")
