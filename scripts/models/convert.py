#!/usr/bin/env python3
"""Convert a SmolLM2 checkpoint from Hugging Face's format to a Q8_0 GGUF, without torch."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from llama_gguf import Shape, model_writer
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = NDArray[np.float32]

Q8_0 = gguf.GGMLQuantizationType.Q8_0


def read_json(path: Path) -> Json:
    content: Json = json.loads(path.read_bytes())
    return content


def read_shape(config: Json) -> Shape:
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError("only the llama architecture without RoPE scaling is supported")
    return Shape(
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        ffn=config["intermediate_size"],
        vocab=config["vocab_size"],
        context=config["max_position_embeddings"],
        norm_epsilon=config["rms_norm_eps"],
    )


def read_safetensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Yield each tensor. The file is an 8-byte length, that much JSON, and then the data."""
    content = np.memmap(path, np.uint8, "r")
    data_start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:data_start].tobytes())
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            raise ValueError(f"{name} is {tensor['dtype']}, and only BF16 is supported")
        begin, end = (data_start + offset for offset in tensor["data_offsets"])
        if end > content.size:
            raise ValueError(f"{path.name} is cut short")
        # numpy has no bfloat16, but one is the upper half of a float32.
        bits = content[begin:end].view("<u2").astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(tensor["shape"])


def interleave_rotary_pairs(weights: Weights, head_width: int) -> Weights:
    """Reorder a Q or K projection's rows for ggml's RoPE.

    Within a head, transformers rotates row i with row i + head_width / 2, and ggml rotates
    neighbours.
    """
    pairs = np.arange(head_width).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(weights), head_width)
    return weights[np.add.outer(head_starts, pairs).ravel()]


def add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, size: int) -> None:
    tokenizer = read_json(checkpoint / "tokenizer.json")
    settings = read_json(checkpoint / "tokenizer_config.json")

    ids: dict[str, int] = tokenizer["model"]["vocab"]
    types = [gguf.TokenType.NORMAL] * size
    for token in tokenizer["added_tokens"]:
        ids[token["content"]] = token["id"]
        special = token["special"]
        types[token["id"]] = gguf.TokenType.CONTROL if special else gguf.TokenType.USER_DEFINED
    if sorted(ids.values()) != list(range(size)):
        raise ValueError(f"the tokenizer does not have the model's {size} tokens")
    # Newer versions of the tokenizers library store a merge as a pair, older ones as a string.
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]

    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.__getitem__))
    writer.add_token_types(types)
    writer.add_token_merges(merges)
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_unk_token_id(ids[settings["unk_token"]])
    writer.add_add_bos_token(False)  # the chat template begins with it
    writer.add_chat_template(settings["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, checkpoint: Path, shape: Shape, *, f32: bool) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    for source_name, weights in read_safetensors(checkpoint / "model.safetensors"):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if name is None:
            raise ValueError(f"{source_name} is not a tensor of a llama model")
        if name.endswith((".attn_q.weight", ".attn_k.weight")):
            weights = interleave_rotary_pairs(weights, shape.head_width)
        if f32 or weights.ndim == 1:
            writer.add_tensor(name, weights)  # ggml wants norms as float32
        else:
            writer.add_tensor(name, gguf.quantize(weights, Q8_0), raw_dtype=Q8_0)


def convert(checkpoint: Path, output: Path, *, f32: bool) -> None:
    config = read_json(checkpoint / "config.json")
    shape = read_shape(config)
    with model_writer(output, shape) as writer:
        writer.add_name(checkpoint.resolve().name)
        writer.add_file_type(gguf.LlamaFileType.ALL_F32 if f32 else gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_rope_freq_base(config["rope_theta"])
        add_vocabulary(writer, checkpoint, shape.vocab)
        add_tensors(writer, checkpoint, shape, f32=f32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a folder as download.py leaves it")
    parser.add_argument("output", type=Path, metavar="OUT.gguf")
    parser.add_argument("--f32", action="store_true", help="leave the weights unquantised")
    args = parser.parse_args()
    try:
        convert(args.checkpoint, args.output, f32=args.f32)
    except KeyError as error:
        sys.exit(f"{parser.prog}: cannot convert {args.checkpoint}: it lacks the field {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: cannot convert {args.checkpoint}: {error}")


if __name__ == "__main__":
    main()
