"""Writes a Llama with random weights for MNN's Llm class, with the ops and names of an export.

Run it with a Python that has the MNN wheel. Its tokens are bytes, and none of them ends a text.
"""

import argparse
import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import _tools  # MNN.tools would install a package, and report each conversion to its makers
import numpy as np

BYTES = 256
BLOCK = 64
IMAGE_SIDE = 4  # in pixels, each of which the encoder makes a token


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    kv_heads: int
    hidden: int
    vocabulary: int


SHAPES = {
    "tiny": Shape(3, 64, 4, 2, 128, 320),
    "deep": Shape(60, 64, 4, 2, 128, 320),
    "135m": Shape(30, 576, 9, 3, 1536, 49152),
}
random = np.random.default_rng(0)


class Graph:
    """A model in the JSON form of MNN's schema. A tensor is known by its index."""

    def __init__(self) -> None:
        self.ops: list[dict[str, Any]] = []
        self.tensors: list[str] = []
        self.weight_file = bytearray()

    def add(
        self, kind: str, name: str, inputs: list[int], table: str, outputs: int = 1, **fields: Any
    ) -> int:
        first = len(self.tensors)
        self.tensors += [name, *(f"{name}_{more}" for more in range(1, outputs))]
        ends = {"inputIndexes": inputs, "outputIndexes": list(range(first, first + outputs))}
        self.ops.append({"type": kind, "name": name, "main_type": table, "main": fields, **ends})
        return first

    def input(self, name: str, dims: list[int], dtype: str = "FLOAT", order: str = "NCHW") -> int:
        return self.add("Input", name, [], "Input", dims=dims, dtype=f"DT_{dtype}", dformat=order)

    def constant(self, name: str, values: list[Any]) -> int:
        kind, field = ("INT32", "int32s") if isinstance(values[0], int) else ("FLOAT", "float32s")
        fields: dict[str, Any] = {"dims": [len(values)], "dataType": f"DT_{kind}", field: values}
        return self.add("Const", name, [], "Blob", dataFormat="NCHW", **fields)

    def reshape(self, name: str, value: int, dims: list[int]) -> int:
        return self.add("Reshape", name, [value], "Reshape", dims=dims, dimType="NCHW")

    def convert(self, name: str, value: int, source: str, dest: str) -> int:
        table = "TensorConvertInfo"
        return self.add("ConvertTensor", name, [value], table, source=source, dest=dest)

    def binary(self, name: str, kind: str, left: int, right: int) -> int:
        return self.add("BinaryOp", name, [left, right], "BinaryOp", opType=kind)

    def norm(self, name: str, value: int, width: int) -> int:
        gains: dict[str, Any] = {"gamma": [1.0] * width, "beta": [0.0] * width}
        return self.add(
            "LayerNorm",
            name,
            [value],
            "LayerNorm",
            axis=[-1],
            epsilon=1e-5,
            useRMSNorm=True,
            **gains,
        )

    def convolution(self, name: str, value: int, inputs: int, outputs: int, **fields: Any) -> int:
        common = {"inputCount": inputs, "outputCount": outputs}
        return self.add("Convolution", name, [value], "Convolution2D", common=common, **fields)

    def linear(self, module: str, value: int, inputs: int, outputs: int) -> int:
        """Its weights have four bits, and each block of them an offset and a scale."""
        shape = np.array([outputs, inputs], np.uint16).tobytes()
        values = np.arange(-8, 8, dtype=np.int8).tobytes()
        weights = b"\x02" + shape + b"\x10" + values + random.bytes(inputs * outputs // 2)
        blocks, scale = inputs * outputs // BLOCK, 0.2 * inputs**-0.5
        scales = np.tile(np.array([scale / 2, scale], np.float32), blocks).tobytes()
        place = [len(self.weight_file), len(weights), len(scales), 0, 0]
        self.weight_file += weights + scales
        form = {"type": 1, "aMaxOrBits": 4, "aMin": 1, "readType": blocks, "quantScale": 1.0}
        return self.convolution(
            f"{module}/Linear", value, inputs, outputs, quanParameter=form, external=place
        )

    def save(self, path: Path) -> None:
        source = path.with_suffix(".json")
        net = {"oplists": self.ops, "tensorName": self.tensors, "outputName": self.tensors[-1:]}
        source.write_text(json.dumps({**net, "sourceType": "ONNX", "bizCode": "lmprof"}))
        _tools.mnnconvert(["", "-f", "JSON", "--modelFile", str(source), "--MNNModel", str(path)])
        source.unlink()
        Path(f"{path}.weight").write_bytes(self.weight_file)


def rotations(graph: Graph, positions: int, head_width: int) -> list[int]:
    """The cosines and the sines."""
    speeds = (1e4 ** -(np.arange(0, head_width, 2) / head_width)).tolist()
    floats = graph.add("Cast", "/rotary/Cast", [positions], "CastParam", dstT="DT_FLOAT")
    column = graph.reshape("/rotary/Reshape", floats, [1, -1, 1, 1])
    angles = graph.binary("/rotary/Mul", "MUL", column, graph.constant("speeds", speeds * 2))
    return [
        graph.add("UnaryOp", f"/rotary/{name}", [angles], "UnaryOp", opType=name.upper())
        for name in ("Cos", "Sin")
    ]


def add_layer(
    graph: Graph, shape: Shape, layer: int, state: int, turns: list[int], mask: int
) -> int:
    block, attention, mlp = f"/blocks.{layer}", f"/layers.{layer}/self_attn", f"/layers.{layer}/mlp"
    width, head_width = shape.width, shape.width // shape.heads
    normed = graph.norm(f"{block}/input_layernorm/Mul_1_output_0", state, width)
    query, key, value = (
        graph.linear(f"{attention}/{name}_proj", normed, width, heads * head_width)
        for name, heads in [("q", shape.heads), ("k", shape.kv_heads), ("v", shape.kv_heads)]
    )
    sizes = {"num_head": shape.heads, "kv_num_head": shape.kv_heads, "head_dim": head_width}
    query = graph.add(
        "RoPE", f"{attention}/FusedRoPE", [query, key, *turns], "RoPEParam", 2, **sizes
    )
    attended = graph.add(
        "Attention",
        f"{attention}/FusedAttention",
        [query, query + 1, value, mask],
        "AttentionParam",
        layer_index=layer,
        output_c4=True,
    )
    projected = graph.linear(f"{attention}/o_proj", attended, width, width)
    state = graph.binary(f"{block}/Add_output_0", "ADD", state, projected)
    normed = graph.norm(f"{block}/post_attention_layernorm/Mul_1_output_0", state, width)
    gate, up = (
        graph.linear(f"{mlp}/{name}_proj", normed, width, shape.hidden) for name in ("gate", "up")
    )
    gated = graph.binary(f"{block}/mlp/Mul_output_0", "MUL_SILU", up, gate)
    down = graph.linear(f"{mlp}/down_proj", gated, shape.hidden, width)
    return graph.binary(f"{block}/Add_1_output_0", "ADD", state, down)


def language_model(shape: Shape) -> Graph:
    graph = Graph()
    state = graph.input("input_ids", [-1, 1, shape.width])
    mask = graph.input("attention_mask", [1, 1, -1, -1])
    positions = graph.input("position_ids", [1, -1], "INT32")
    first_output = graph.input("logits_index", [1], "INT32")
    state = graph.reshape("pre_reshape", state, [-1, shape.width, 1, 1])
    state = graph.convert("pre_convert", state, "NCHW", "NC4HW4")
    turns = rotations(graph, positions, shape.width // shape.heads)
    for layer in range(shape.layers):
        state = add_layer(graph, shape, layer, state, turns, mask)
    end, axis, stride = (graph.constant(f"/Constant_{n}", [n]) for n in (1 << 30, 0, 1))
    inputs = [state, first_output, end, axis, stride]
    state = graph.add("StridedSlice", "/Slice_output_0", inputs, "StridedSliceParam", fromType=1)
    state = graph.norm("hidden_states", state, shape.width)
    logits = graph.linear("/lm/lm_head", state, shape.width, shape.vocabulary)
    logits = graph.convert("/lm/lm_head/Linear/post_convert", logits, "NC4HW4", "NCHW")
    graph.reshape("logits", logits, [1, -1, shape.vocabulary])
    return graph


def image_encoder(shape: Shape) -> Graph:
    graph = Graph()
    pixels = graph.input("pixels", [1, 3, IMAGE_SIDE, IMAGE_SIDE], order="NC4HW4")
    weights = {"weight": random.normal(size=3 * shape.width).tolist(), "bias": [0.0] * shape.width}
    patches = graph.convolution("/patch_embed/proj", pixels, 3, shape.width, **weights)
    patches = graph.convert("/patch_embed/post_convert", patches, "NC4HW4", "NCHW")
    graph.reshape("image_embeds", patches, [-1, 1, shape.width])
    return graph


def write_vocabulary(folder: Path, shape: Shape) -> None:
    """Bytes that are no text by themselves are named like the spare tokens."""
    pieces = [bytes([n]) if n < 128 else f"<{n}>".encode() for n in range(shape.vocabulary)]
    tiktoken_without_special_tokens = ["430 1", "0 0 0", ""]
    lines = [str(len(pieces)), *(base64.b64encode(piece).decode() for piece in pieces)]
    (folder / "tokenizer.txt").write_text("\n".join([*tiktoken_without_special_tokens, *lines, ""]))
    embeddings = random.normal(0, 1, (shape.vocabulary, shape.width)).astype(np.float32)
    (embeddings.view(np.uint32) >> 16).astype(np.uint16).tofile(folder / "embeddings_bf16.bin")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    arguments = parser.parse_args()
    folder, shape = arguments.folder, SHAPES[arguments.shape]
    language_model(shape).save(folder / "llm.mnn")
    image_encoder(shape).save(folder / "visual.mnn")
    write_vocabulary(folder, shape)
    facts = {"model_type": "llama", "hidden_size": shape.width, "layer_nums": shape.layers}
    (folder / "llm_config.json").write_text(json.dumps({**facts, "attention_mask": "float"}))
    settings = {"thread_num": 1, "sampler_type": "greedy", "use_template": False}
    (folder / "config.json").write_text(json.dumps(settings))
    images = {"image_size": IMAGE_SIDE, "image_pad": BYTES, "vision_start": -1, "vision_end": -1}
    (folder / "images.json").write_text(json.dumps({**settings, **images, "is_visual": True}))


if __name__ == "__main__":
    main()
