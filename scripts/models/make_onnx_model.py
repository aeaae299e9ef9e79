#!/usr/bin/env python3
"""Write a small decoder with seeded random weights, for ONNX Runtime and onnxruntime-genai.

Its inputs, outputs and node names follow those of onnxruntime-genai's model builder.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HEAD_WIDTH, VOCABULARY, CONTEXT = 64, 258, 65536
PAD, END = 256, 257
BLOCK = 32  # of 4-bit weights


class Shape(NamedTuple):
    layers: int
    heads: int
    kv_heads: int
    ffn: int

    @property
    def width(self) -> int:
        return self.heads * HEAD_WIDTH


SHAPES = {"tiny": Shape(4, 4, 2, 512), "135m": Shape(30, 9, 3, 1536)}  # layers as in make_model.py


class Graph:
    def __init__(self, size: Shape, accuracy_level: int | None) -> None:
        self.size = size
        self.accuracy_level = accuracy_level
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, value: Any) -> str:
        self.weights.append(numpy_helper.from_array(value, f"weight{len(self.weights)}"))
        return str(self.weights[-1].name)

    def matrix(self, rows: int, columns: int) -> Any:
        return self.random.standard_normal((rows, columns), np.float32) / np.float32(rows**0.5)

    def add(
        self, path: str, op: str, *inputs: str, more: tuple[str, ...] = (), **given: Any
    ) -> str:
        name = f"/model/{path}/{op}"
        output = given.pop("output", f"{name}/output")
        self.nodes.append(helper.make_node(op, inputs, [output, *more], name, **given))
        return str(output)

    def project(self, path: str, state: str, rows: int, columns: int) -> str:
        if self.accuracy_level is None:
            return self.add(path, "MatMul", state, self.constant(self.matrix(rows, columns)))
        blocks = rows // BLOCK
        packed = self.random.integers(0, 256, (columns, blocks, BLOCK // 2), np.uint8)
        scales = np.full(columns * blocks, 0.2 / rows**0.5, "f4")
        return self.add(
            *(path, "MatMulNBits", state, self.constant(packed), self.constant(scales)),
            domain="com.microsoft",
            K=rows,
            N=columns,
            bits=4,
            block_size=BLOCK,
            accuracy_level=self.accuracy_level or None,
        )

    def norm(self, path: str, state: str) -> str:
        return self.add(
            path, "LayerNormalization", state, self.constant(np.ones(self.size.width, "f4"))
        )


def add_layer(graph: Graph, layer: int, state: str, lengths: tuple[str, str]) -> str:
    path, size = f"layers.{layer}", graph.size
    normed = graph.norm(f"{path}/input_layernorm", state)
    attended = graph.add(
        f"{path}/attn",
        "GroupQueryAttention",
        graph.project(f"{path}/attn/q_proj", normed, size.width, size.width),
        graph.project(f"{path}/attn/k_proj", normed, size.width, size.kv_heads * HEAD_WIDTH),
        graph.project(f"{path}/attn/v_proj", normed, size.width, size.kv_heads * HEAD_WIDTH),
        f"past_key_values.{layer}.key",
        f"past_key_values.{layer}.value",
        *lengths,
        more=(f"present.{layer}.key", f"present.{layer}.value"),
        domain="com.microsoft",
        num_heads=size.heads,
        kv_num_heads=size.kv_heads,
    )
    mixed = graph.project(f"{path}/attn/o_proj", attended, size.width, size.width)
    state = graph.add(f"{path}/attn", "Add", state, mixed)
    up = graph.project(
        f"{path}/mlp/up_proj", graph.norm(f"{path}/mlp", state), size.width, size.ffn
    )
    down = graph.project(
        f"{path}/mlp/down_proj", graph.add(f"{path}/mlp", "Tanh", up), size.ffn, size.width
    )
    return graph.add(f"{path}/mlp", "Add", state, down)


def make_model(size: Shape, accuracy_level: int | None = None) -> onnx.ModelProto:
    graph = Graph(size, accuracy_level)
    one = graph.constant(np.array([1]))
    held = graph.add("mask", "ReduceSum", "attention_mask", one, keepdims=0)
    last = graph.add("mask/last", "Cast", graph.add("mask", "Sub", held, one), to=TensorProto.INT32)
    shape = graph.add("mask", "Shape", "attention_mask")
    width = graph.add("mask", "Gather", shape, graph.constant(np.array(1)))
    total = graph.add("mask/total", "Cast", width, to=TensorProto.INT32)

    embeddings = graph.constant(graph.matrix(VOCABULARY, size.width))
    state = graph.add("embed_tokens", "Gather", embeddings, "input_ids")
    for layer in range(size.layers):
        state = add_layer(graph, layer, state, (last, total))
    head = graph.matrix(size.width, VOCABULARY)
    head[:, [PAD, END]] = 0  # so that a generation has the length that is asked for
    graph.add("lm_head", "MatMul", graph.norm("norm", state), graph.constant(head), output="logits")

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape: list[int | str] = ["batch", size.kv_heads, length, HEAD_WIDTH]
        return [
            helper.make_tensor_value_info(f"{prefix}.{layer}.{part}", TensorProto.FLOAT, shape)
            for layer in range(size.layers)
            for part in ("key", "value")
        ]

    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *caches("past_key_values", "past"),
    ]
    outputs = [
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "new", VOCABULARY]),
        *caches("present", "total"),
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.weights),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )


def genai_config(size: Shape) -> dict[str, Any]:
    names = {
        "past_key_names": "past_key_values.%d.key",
        "past_value_names": "past_key_values.%d.value",
    }
    return {
        "model": {
            "type": "llama",
            "bos_token_id": END,
            "eos_token_id": END,
            "pad_token_id": PAD,
            "context_length": CONTEXT,
            "vocab_size": VOCABULARY,
            "decoder": {
                "filename": "model.onnx",
                "session_options": {"intra_op_num_threads": 1, "provider_options": []},
                "head_size": HEAD_WIDTH,
                "hidden_size": size.width,
                "num_attention_heads": size.heads,
                "num_key_value_heads": size.kv_heads,
                "num_hidden_layers": size.layers,
                "inputs": {"input_ids": "input_ids", "attention_mask": "attention_mask", **names},
                "outputs": {
                    "logits": "logits",
                    "present_key_names": "present.%d.key",
                    "present_value_names": "present.%d.value",
                },
            },
        },
        "search": {"max_length": CONTEXT, "past_present_share_buffer": False},
    }


def tokenizer() -> dict[str, Any]:
    """One token for each byte, spelt as GPT-2's tokenizer spells bytes."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocabulary = {chr(byte): byte for byte in printable}
    vocabulary |= {chr(256 + place): byte for place, byte in enumerate(others)}
    special = {"<pad>": PAD, "<|endoftext|>": END}
    return {
        "added_tokens": [
            {"id": number, "content": text, "special": True} for text, number in special.items()
        ],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": vocabulary | special, "merges": []},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    parser.add_argument(
        "--int4", type=int, metavar="ACCURACY_LEVEL", help="4-bit layers; level 0 is unset"
    )
    arguments = parser.parse_args()
    folder, size = arguments.folder, SHAPES[arguments.shape]
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(make_model(size, arguments.int4), folder / "model.onnx")
    ends = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
    for name, content in {
        "genai_config": genai_config(size),
        "tokenizer": tokenizer(),
        "tokenizer_config": {"tokenizer_class": "GPT2Tokenizer", "pad_token": "<pad>", **ends},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1))


if __name__ == "__main__":
    main()
