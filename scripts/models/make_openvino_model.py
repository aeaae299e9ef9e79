#!/usr/bin/env python3
"""Write a llama GGUF that OpenVINO GenAI opens, with seeded random weights.

OpenVINO reads only byte-level BPE vocabularies. This one has a token for each byte, so a text of N
ASCII characters is N tokens. The model chooses only letters, and never ends an answer.
"""

import argparse
import sys
from pathlib import Path

import gguf
import numpy as np
from llama_gguf import Shape, model_writer
from numpy.typing import NDArray

Weights = NDArray[np.floating]

SHAPES = {
    "tiny": Shape(layers=3, width=128, heads=4, kv_heads=2, ffn=384, vocab=320),
    "deep": Shape(layers=30, width=64, heads=2, kv_heads=1, ffn=128, vocab=320),
    "135m": Shape(layers=30, width=576, heads=9, kv_heads=3, ffn=1536, vocab=49152),  # SmolLM2
}
Q8_0 = gguf.GGMLQuantizationType.Q8_0
LETTERS = range(ord("a"), ord("z") + 1)
CHAT_TEMPLATE = "{% for m in messages %}[{{ m['content'] }}]{% endfor %}["


def byte_tokens() -> list[str]:
    """Byte-level BPE spells a printable byte as itself, and the others from U+0100 on."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    stand_ins = iter(range(0x100, 0x200))
    return [chr(byte if byte in printable else next(stand_ins)) for byte in range(256)]


def add_vocabulary(writer: gguf.GGUFWriter, shape: Shape) -> None:
    # The tokenizer needs a merge. No text has this one's bytes.
    tokens = byte_tokens()
    merged = [tokens[1], tokens[2]]
    tokens.append("".join(merged))
    special = ["<|begin|>", "<|end|>", "<|pad|>"]
    tokens += [f"unused{i}" for i in range(shape.vocab - len(tokens) - len(special))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens + special)
    writer.add_token_types(
        [gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.CONTROL] * len(special)
    )
    writer.add_token_merges([" ".join(merged)])
    writer.add_bos_token_id(len(tokens))
    writer.add_eos_token_id(len(tokens) + 1)
    writer.add_pad_token_id(len(tokens) + 2)
    writer.add_chat_template(CHAT_TEMPLATE)


def add_tensors(writer: gguf.GGUFWriter, shape: Shape, *, q8: bool) -> None:
    rng = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> Weights:
        weights = rng.standard_normal((rows, columns), np.float32)
        return np.asarray(weights / columns**0.5, np.float16)

    width, kv_width = shape.width, shape.kv_heads * shape.head_width
    gain = np.ones(width, np.float32)
    head = np.zeros((shape.vocab, width), np.float16)
    head[LETTERS] = matrix(len(LETTERS), width)
    tensors: dict[str, Weights] = {
        "token_embd": matrix(shape.vocab, width),
        "output_norm": gain,
        "output": head,
    }
    for layer in range(shape.layers):
        block: dict[str, Weights] = {
            "attn_norm": gain,
            "attn_q": matrix(width, width),
            "attn_k": matrix(kv_width, width),
            "attn_v": matrix(kv_width, width),
            "attn_output": matrix(width, width),
            "ffn_norm": gain,
            "ffn_gate": matrix(shape.ffn, width),
            "ffn_up": matrix(shape.ffn, width),
            "ffn_down": matrix(width, shape.ffn),
        }
        tensors |= {f"blk.{layer}.{name}": weights for name, weights in block.items()}
    for name, weights in tensors.items():
        if q8 and weights.ndim > 1:
            writer.add_tensor(f"{name}.weight", gguf.quantize(weights, Q8_0), raw_dtype=Q8_0)
        else:
            writer.add_tensor(f"{name}.weight", weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT.gguf")
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    parser.add_argument("--q8", action="store_true", help="quantise the weights to 8 bits")
    args = parser.parse_args()
    shape = SHAPES[args.shape]
    try:
        with model_writer(args.output, shape) as writer:
            types = gguf.LlamaFileType
            writer.add_file_type(types.MOSTLY_Q8_0 if args.q8 else types.MOSTLY_F16)
            add_vocabulary(writer, shape)
            add_tensors(writer, shape, q8=args.q8)
    except OSError as error:
        sys.exit(f"{parser.prog}: cannot write {args.output}: {error}")


if __name__ == "__main__":
    main()
