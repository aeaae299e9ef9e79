#!/usr/bin/env python3
"""Write a tiny GGUF of another architecture than llama's, with seeded random weights.

They have the vocabulary of make_model.py's `tiny`. `projector` is the image encoder of `qwen2vl`.
"""

import argparse
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from make_model import SHAPES, add_vocabulary

TINY = SHAPES["tiny"]
WIDTH = TINY.width
Shapes = dict[str, tuple[int, ...]]  # by tensor, outermost first


def language_model(writer: gguf.GGUFWriter, layer: Shapes) -> Shapes:
    writer.add_context_length(TINY.context)
    writer.add_block_count(TINY.layers)
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(TINY.norm_epsilon)
    add_vocabulary(writer, TINY.vocab)
    return {
        "token_embd.weight": (TINY.vocab, WIDTH),
        "output_norm.weight": (WIDTH,),
        "output.weight": (TINY.vocab, WIDTH),
    } | {f"blk.{i}.{name}": dims for i in range(TINY.layers) for name, dims in layer.items()}


def mamba(writer: gguf.GGUFWriter) -> Shapes:
    inner, state, rank, kernel = 2 * WIDTH, 16, 16, 4
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    layer: Shapes = {
        "attn_norm.weight": (WIDTH,),
        "ssm_in.weight": (2 * inner, WIDTH),
        "ssm_conv1d.weight": (inner, kernel),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (rank + 2 * state, inner),
        "ssm_dt.weight": (inner, rank),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, state),
        "ssm_d": (inner,),
        "ssm_out.weight": (WIDTH, inner),
    }
    return language_model(writer, layer)


def with_biases(matrices: Shapes) -> Shapes:
    weights = {f"{name}.weight": dims for name, dims in matrices.items()}
    return weights | {f"{name}.bias": dims[:1] for name, dims in matrices.items()}


def qwen2vl(writer: gguf.GGUFWriter) -> Shapes:
    writer.add_feed_forward_length(TINY.ffn)
    writer.add_head_count(TINY.heads)
    writer.add_head_count_kv(TINY.heads)
    writer.add_rope_dimension_sections([8, 12, 12, 0])
    layer: Shapes = {
        "attn_norm.weight": (WIDTH,),
        "attn_output.weight": (WIDTH, WIDTH),
        "ffn_norm.weight": (WIDTH,),
        "ffn_gate.weight": (TINY.ffn, WIDTH),
        "ffn_up.weight": (TINY.ffn, WIDTH),
        "ffn_down.weight": (WIDTH, TINY.ffn),
    }
    return language_model(writer, layer | with_biases({f"attn_{x}": (WIDTH, WIDTH) for x in "qkv"}))


def projector(writer: gguf.GGUFWriter) -> Shapes:
    width, patch = 64, 14
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("qwen2vl_merger")
    writer.add_vision_embedding_length(width)
    writer.add_vision_feed_forward_length(2 * width)
    writer.add_vision_head_count(2)
    writer.add_vision_block_count(1)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_size(560)
    writer.add_vision_patch_size(patch)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    matrices: Shapes = {f"v.blk.0.attn_{x}": (width, width) for x in ("q", "k", "v", "out")}
    matrices |= {"v.blk.0.ffn_up": (2 * width, width), "v.blk.0.ffn_down": (width, 2 * width)}
    matrices |= dict.fromkeys(("v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"), (width,))
    matrices |= {"mm.0": (4 * width, 4 * width), "mm.2": (WIDTH, 4 * width)}
    patches = dict.fromkeys(
        ("v.patch_embd.weight", "v.patch_embd.weight.1"), (width, 3, patch, patch)
    )
    return with_biases(matrices) | patches


ARCHITECTURES: dict[str, Callable[[gguf.GGUFWriter], Shapes]] = {
    "mamba": mamba,
    "qwen2vl": qwen2vl,
    "projector": projector,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=ARCHITECTURES)
    parser.add_argument("output", type=Path, metavar="OUT.gguf")
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    name = "clip" if args.architecture == "projector" else args.architecture
    with closing(gguf.GGUFWriter(args.output, name)) as writer:
        for tensor, dims in ARCHITECTURES[args.architecture](writer).items():
            values = rng.normal(1 if "norm" in tensor else 0, 0.05, dims)
            # A state must decay, or it grows without end.
            decays = tensor.endswith("ssm_a")
            writer.add_tensor(tensor, (-abs(values) if decays else values).astype(np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


if __name__ == "__main__":
    main()
