#!/usr/bin/env python3
"""Write a GGUF with a real model's shapes and seeded random Q4_0 weights.

Dense latency depends on shapes and types, not on weight values, so these stand in for real
checkpoints in timing checks. Their text is noise.
"""

import argparse
import sys
from pathlib import Path

import gguf
import numpy as np
from llama_gguf import Shape, model_writer

SHAPES = {
    "tiny": Shape(4, 256, 4, 2, 512, 1024),
    "135m": Shape(30, 576, 9, 3, 1536, 49152),  # SmolLM2-135M
    "360m": Shape(32, 960, 15, 5, 2560, 49152),  # SmolLM2-360M
    "500m": Shape(24, 896, 14, 2, 4864, 151936),  # Qwen2.5-0.5B
    "1b": Shape(16, 2048, 32, 8, 8192, 128256),  # Llama-3.2-1B
    "moe": Shape(5, 256, 4, 2, 512, 2048, experts=8, experts_used=2),
    "draft": Shape(1, 256, 4, 2, 512, 2048),  # has the vocabulary of moe
    "wide": Shape(1, 256, 4, 2, 512, 151936),  # has a vocabulary of Qwen's size
}

Q4_0 = gguf.GGMLQuantizationType.Q4_0
BLOCK_WEIGHTS, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[Q4_0]
# Each block starts with its scale. Random bytes there would include infinities and NaNs.
BLOCK_SCALE = np.array([0.005], np.float16).view(np.uint8)


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    kinds = gguf.TokenType
    tokens = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    types = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256
    fill = size - len(tokens)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens + [f"\u2581w{i}" for i in range(fill)])
    writer.add_token_types(types + [kinds.NORMAL] * fill)
    writer.add_token_scores([0.0] * size)


def add_tensors(writer: gguf.GGUFWriter, shape: Shape) -> None:
    rng = np.random.default_rng(0)

    def matrix(name: str, *dims: int) -> None:
        *rows, columns = dims
        blocks = rng.integers(0, 256, (*rows, columns // BLOCK_WEIGHTS, BLOCK_BYTES), np.uint8)
        blocks[..., : BLOCK_SCALE.size] = BLOCK_SCALE
        writer.add_tensor(f"{name}.weight", blocks.reshape(*rows, -1), raw_dtype=Q4_0)

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(shape.width, np.float32))

    matrix("token_embd", shape.vocab, shape.width)
    norm("output_norm")
    matrix("output", shape.vocab, shape.width)
    stack, suffix = ([shape.experts], "_exps") if shape.experts else ([], "")
    for block in (f"blk.{i}" for i in range(shape.layers)):
        norm(f"{block}.attn_norm")
        matrix(f"{block}.attn_q", shape.width, shape.width)
        matrix(f"{block}.attn_k", shape.kv_heads * shape.head_width, shape.width)
        matrix(f"{block}.attn_v", shape.kv_heads * shape.head_width, shape.width)
        matrix(f"{block}.attn_output", shape.width, shape.width)
        norm(f"{block}.ffn_norm")
        if shape.experts:
            router = rng.standard_normal((shape.experts, shape.width), dtype=np.float32)
            writer.add_tensor(f"{block}.ffn_gate_inp.weight", router)
        matrix(f"{block}.ffn_gate{suffix}", *stack, shape.ffn, shape.width)
        matrix(f"{block}.ffn_up{suffix}", *stack, shape.ffn, shape.width)
        matrix(f"{block}.ffn_down{suffix}", *stack, shape.width, shape.ffn)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("output", type=Path, metavar="OUT.gguf")
    args = parser.parse_args()

    shape = SHAPES[args.shape]
    try:
        with model_writer(args.output, shape) as writer:
            writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
            add_vocabulary(writer, shape.vocab)
            add_tensors(writer, shape)
    except OSError as error:
        sys.exit(f"{parser.prog}: cannot write {args.output}: {error}")


if __name__ == "__main__":
    main()
