"""Writes a small Llama-shaped model for LiteRT-LM, with random weights.

Its graphs, names and signatures have the form that `litert-torch export_hf` gives them. Each ASCII
character is a token, and the model never chooses its stop token.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import flatbuffers
import flatbuffers.flexbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from litert_lm_builder import litertlm_builder
from numpy.typing import NDArray

VOCABULARY, START, STOP = 128, 1, 2
PREFILL_LENGTHS = (8, 32)
CUSTOM_OP = "gdn_tril_inv"  # which LiteRT-LM brings for Qwen 3.5
OPS, TYPES = schema.BuiltinOperator, schema.TensorType
ROOT = "litert_torch.generative.export_hf.core.exportable_module.LiteRTExportableModule"
LLAMA, LINEAR = "transformers.models.llama.modeling_llama", "torch.nn.modules.linear.Linear"
MODEL = f"{ROOT}/{LLAMA}.LlamaForCausalLM_model/{LLAMA}.LlamaModel_model"
NORM = "litert_torch.generative.export_hf.core.patches.RMSNorm"


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    mlp: int
    heads: int
    kv_heads: int
    cache: int
    vocabulary: int = VOCABULARY
    has_custom_op: bool = False


SHAPES = {"tiny": Shape(3, 64, 160, 4, 2, 256), "135m": Shape(30, 576, 1536, 9, 3, 1024, 49152)}


def made(kind: Any, **fields: Any) -> Any:
    value = kind()
    vars(value).update(fields)
    return value


@dataclass
class File:
    """What the graphs share."""

    shape: Shape
    graphs: list[Any] = field(default_factory=list)
    codes: list[int] = field(default_factory=list)
    buffers: list[Any] = field(default_factory=lambda: [schema.BufferT()])
    weights: dict[str, int] = field(default_factory=dict)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def store(self, values: NDArray[Any]) -> int:
        self.buffers.append(made(schema.BufferT, data=np.frombuffer(values.tobytes(), np.uint8)))
        return len(self.buffers) - 1

    def matrix(self, name: str, rows: int, columns: int) -> int:
        if name not in self.weights:
            values = self.random.standard_normal((rows, columns), np.float32) * 2 / columns**0.5
            if "embed_tokens" in name:
                # The head is this matrix again. Only printable characters get a large logit.
                values[: ord("!")] *= 1e-3
                values[ord("~") :] *= 1e-3
            self.weights[name] = self.store(values)
        return self.weights[name]


class Graph:
    def __init__(self, file: File, name: str) -> None:
        self.file = file
        self.own = made(
            schema.SubGraphT, name=name, tensors=[], operators=[], inputs=[], outputs=[]
        )
        self.index = len(file.graphs)
        file.graphs.append(self.own)
        self.ports: dict[str, list[Any]] = {"inputs": [], "outputs": []}

    def tensor(self, name: str, shape: Sequence[int], kind: int, buffer: int = 0) -> int:
        self.own.tensors.append(
            made(schema.TensorT, name=name, shape=list(shape), type=kind, buffer=buffer)
        )
        return len(self.own.tensors) - 1

    def shape(self, tensor: int) -> list[int]:
        return list(self.own.tensors[tensor].shape)

    def constant(self, values: Any, kind: int = TYPES.INT32) -> int:
        array = np.array(values, np.int32 if kind == TYPES.INT32 else np.float32)
        return self.tensor("arith.constant", array.shape, kind, self.file.store(array))

    def weights(self, module: str, rows: int, columns: int) -> int:
        buffer = self.file.matrix(module, rows, columns)
        return self.tensor(f"{module};", [rows, columns], TYPES.FLOAT32, buffer)

    def port(self, side: str, name: str, tensor: int) -> int:
        self.own.tensors[tensor].name = f"{self.own.name}_{name}" + "_output" * (side == "outputs")
        getattr(self.own, side).append(tensor)
        self.ports[side].append(made(schema.TensorMapT, name=name, tensorIndex=tensor))
        return tensor

    def input(self, name: str, shape: Sequence[int], kind: int = TYPES.FLOAT32) -> int:
        return self.port("inputs", name, self.tensor(name, shape, kind))

    def op(
        self,
        op: str,
        module: str,
        inputs: Sequence[int],
        shape: Sequence[int] | None = None,
        options: Any = None,
        kind: int | None = None,
    ) -> int:
        """The output has the first input's shape and type, unless they are given."""
        first = self.own.tensors[inputs[0]]
        output = self.tensor(
            f"{module};{len(self.own.operators)}",
            first.shape if shape is None else shape,
            first.type if kind is None else kind,
        )
        codes, code = self.file.codes, getattr(OPS, op)
        if code not in codes:
            codes.append(code)
        operator = made(
            schema.OperatorT, opcodeIndex=codes.index(code), inputs=list(inputs), outputs=[output]
        )
        name = type(options).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            operator.builtinOptions = options
        elif options is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
            operator.builtinOptions2 = options
        self.own.operators.append(operator)
        return output

    def reshape(self, module: str, x: int, shape: Sequence[int]) -> int:
        return self.op("RESHAPE", module, [x, self.constant(shape)], shape)

    def transpose(self, module: str, x: int, order: Sequence[int]) -> int:
        shape = [self.shape(x)[axis] for axis in order]
        return self.op("TRANSPOSE", module, [x, self.constant(order)], shape)

    def add(self, module: str, x: int, y: int) -> int:
        return self.op("ADD", module, [x, y], options=schema.AddOptionsT())

    def multiply(self, module: str, x: int, y: int) -> int:
        return self.op("MUL", module, [x, y], options=schema.MulOptionsT())

    def join(self, module: str, parts: Sequence[int], axis: int) -> int:
        shape = self.shape(parts[0])
        shape[axis] = sum(self.shape(part)[axis] for part in parts)
        options = made(schema.ConcatenationOptionsT, axis=axis)
        return self.op("CONCATENATION", module, parts, shape, options)

    def linear(self, module: str, x: int, columns: int, weights_of: str = "") -> int:
        *rows, depth = self.shape(x)
        weights = self.weights(weights_of or module, columns, depth)
        options = made(schema.FullyConnectedOptionsT, keepNumDims=True)
        return self.op("FULLY_CONNECTED", module, [x, weights, -1], [*rows, columns], options)

    def product(self, module: str, x: int, y: int) -> int:
        shape = [*self.shape(x)[:3], self.shape(y)[2]]
        options = made(schema.BatchMatMulOptionsT, adjY=True)
        return self.op("BATCH_MATMUL", module, [x, y], shape, options)


def norm(outer: Graph, module: str, given: int) -> int:
    """A composite op, whose graph the runtime puts in its place."""
    shape = outer.shape(given)
    graph = Graph(outer.file, "odml.rms_norm.impl")
    x, gain = graph.input("x", shape), graph.input("gain", shape[-1:])
    squares = graph.multiply(module, x, x)
    mean = graph.op(
        "MEAN", module, [squares, graph.constant([2])], shape[:2], schema.ReducerOptionsT()
    )
    mean = graph.add(module, mean, graph.constant(1e-9, TYPES.FLOAT32))
    scale = graph.op("RSQRT", module, [graph.reshape(module, mean, [*shape[:2], 1])])
    graph.own.outputs.append(graph.multiply(module, graph.multiply(module, x, scale), gain))
    options = made(
        schema.StableHLOCompositeOptionsT,
        name="odml.rms_norm",
        decompositionSubgraphIndex=graph.index,
        compositeAttributes=list(flatbuffers.flexbuffers.Dumps({"epsilon": 1e-9})),
    )
    gains = outer.constant(np.ones(shape[-1]), TYPES.FLOAT32)
    return outer.op("STABLEHLO_COMPOSITE", module, [given, gains], options=options)


class Signature(Graph):
    """Prefill only fills the cache. Decode has one token, and gives the logits."""

    def __init__(self, file: File, name: str, length: int) -> None:
        super().__init__(file, name)
        shape = file.shape
        self.length, self.head = length, shape.width // shape.heads
        tokens = self.input("tokens", [1, length], TYPES.INT32)
        self.positions = self.input("input_pos", [length], TYPES.INT32)
        self.mask = self.input("mask", [1, 1, length, shape.cache])

        embedding = f"{MODEL}/torch.nn.modules.sparse.Embedding_embed_tokens"
        rows = [
            self.reshape(embedding, tokens, [length]),
            self.weights(embedding, shape.vocabulary, shape.width),
        ]
        x = self.op("EMBEDDING_LOOKUP", embedding, rows, [length, shape.width], kind=TYPES.FLOAT32)
        x = self.reshape(embedding, x, [1, length, shape.width])
        self.cosine, self.sine = self.angles(f"{MODEL}/{LLAMA}.LlamaRotaryEmbedding_rotary_emb")
        for layer in range(shape.layers):
            module = f"{MODEL}/{LLAMA}.LlamaDecoderLayer_{layer}"
            attention = f"{module}/{LLAMA}.LlamaAttention_self_attn"
            normed = norm(self, f"{module}/{NORM}_input_layernorm", x)
            keys, values = self.fill_cache(attention, normed, layer)
            if length > 1 and layer == shape.layers - 1:
                return
            x = self.add(module, x, self.attend(attention, normed, keys, values))
            normed = norm(self, f"{module}/{NORM}_post_attention_layernorm", x)
            x = self.add(module, x, self.mlp(f"{module}/{LLAMA}.LlamaMLP_mlp", normed))
        x = norm(self, f"{MODEL}/{NORM}_norm", x)
        if shape.has_custom_op:
            inverse = self.op("CUSTOM", MODEL, [self.reshape(MODEL, x, [shape.width // 16, 4, 4])])
            x = self.reshape(MODEL, inverse, self.shape(x))
        self.port("outputs", "logits", self.linear("", x, shape.vocabulary, embedding))

    def angles(self, module: str) -> tuple[int, int]:
        x = self.reshape(module, self.positions, [1, self.length, 1])
        x = self.op("CAST", module, [x], kind=TYPES.FLOAT32)
        rates = self.constant(1e4 ** -np.arange(0, 1, 2 / self.head), TYPES.FLOAT32)
        x = self.op(
            "MUL", module, [x, rates], [1, self.length, self.head // 2], schema.MulOptionsT()
        )
        x = self.join(module, [x, x], 2)
        return self.op("COS", module, [x]), self.op("SIN", module, [x])

    def heads(self, module: str, name: str, x: int, count: int) -> int:
        x = self.linear(f"{module}/{LINEAR}_{name}", x, count * self.head)
        if self.length == 1:
            return self.reshape(module, x, [1, count, 1, self.head])
        x = self.reshape(module, x, [1, self.length, count, self.head])
        return self.transpose(module, x, [0, 2, 1, 3])

    def rotate(self, module: str, x: int) -> int:
        half = [*self.shape(x)[:3], self.head // 2]
        low, high = (
            self.op(
                "SLICE", module, [x, self.constant([0, 0, 0, start]), self.constant(half)], half
            )
            for start in (0, half[3])
        )
        high = self.multiply(module, high, self.constant(-1, TYPES.FLOAT32))
        turned = self.multiply(module, self.join(module, [high, low], 3), self.sine)
        return self.add(module, self.multiply(module, x, self.cosine), turned)

    def fill_cache(self, module: str, x: int, layer: int) -> list[int]:
        shape = self.file.shape
        keys = self.rotate(module, self.heads(module, "k_proj", x, shape.kv_heads))
        values = self.transpose(
            module, self.heads(module, "v_proj", x, shape.kv_heads), [0, 1, 3, 2]
        )
        first = self.op(
            "SLICE", module, [self.positions, self.constant([0]), self.constant([1])], [1]
        )
        first = self.reshape(module, first, [])
        caches = []
        for letter, news, axis in (("k", keys, 2), ("v", values, 3)):
            name, lengths = f"kv_cache_{letter}_{layer}", self.shape(news)
            lengths[axis] = shape.cache
            place = [first if each == axis else self.constant(0) for each in range(4)]
            start = self.op("PACK", module, place, [4], made(schema.PackOptionsT, valuesCount=4))
            cache = self.op(
                "DYNAMIC_UPDATE_SLICE", module, [self.input(name, lengths), news, start]
            )
            caches.append(self.port("outputs", name, cache))
        return caches

    def attend(self, module: str, x: int, keys: int, values: int) -> int:
        shape = self.file.shape
        group = shape.heads // shape.kv_heads
        x = self.rotate(module, self.heads(module, "q_proj", x, shape.heads))
        x = self.multiply(module, x, self.constant(self.head**-0.5, TYPES.FLOAT32))
        x = self.reshape(module, x, [1, shape.kv_heads, group * self.length, self.head])
        x = self.add(
            module, self.product(module, x, keys), self.join(module, [self.mask] * group, 2)
        )
        x = self.op("SOFTMAX", module, [x], options=made(schema.SoftmaxOptionsT, beta=1))
        x = self.product(module, x, values)
        if self.length > 1:
            x = self.reshape(module, x, [1, shape.heads, self.length, self.head])
            x = self.transpose(module, x, [0, 2, 1, 3])
        projection = f"{module}/{LINEAR}_o_proj"
        x = self.reshape(projection, x, [1, self.length, shape.width])
        return self.linear(projection, x, shape.width)

    def mlp(self, module: str, x: int) -> int:
        shape = self.file.shape
        activation = f"{module}/transformers.activations.SiLUActivation_act_fn"
        gate = self.linear(f"{module}/{LINEAR}_gate_proj", x, shape.mlp)
        gate = self.multiply(activation, gate, self.op("LOGISTIC", activation, [gate]))
        x = self.multiply(module, gate, self.linear(f"{module}/{LINEAR}_up_proj", x, shape.mlp))
        return self.linear(f"{module}/{LINEAR}_down_proj", x, shape.width)


def tflite(shape: Shape) -> bytes:
    file = File(shape)
    signatures = [Signature(file, f"prefill_{length}", length) for length in PREFILL_LENGTHS]
    signatures.append(Signature(file, "decode", 1))
    model = made(
        schema.ModelT,
        version=3,
        subgraphs=file.graphs,
        buffers=file.buffers,
        operatorCodes=[
            made(
                schema.OperatorCodeT,
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=CUSTOM_OP if code == OPS.CUSTOM else None,
            )
            for code in file.codes
        ],
        signatureDefs=[
            made(
                schema.SignatureDefT,
                signatureKey=each.own.name,
                subgraphIndex=each.index,
                **{side: sorted(ports, key=lambda p: p.name) for side, ports in each.ports.items()},
            )
            for each in signatures
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tokenizer() -> dict[str, Any]:
    return {
        "version": "1.0",
        "added_tokens": [],
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "vocab": {chr(n): n for n in range(VOCABULARY)}, "merges": []},
    }


def metadata(shape: Shape) -> str:
    """A chat's turn is its text between brackets, and an answer starts behind a colon."""
    turns = (
        "{% for m in messages %}{% set text = m.content if m.content is string else"
        " m.content[0].text %}{% if m.role == 'user' %}[{{ text }}]{% else %}:{{ text }}{% endif %}"
        "{% endfor %}{% if add_generation_prompt %}:{% endif %}"
    )
    return f"""
        start_token {{ token_ids {{ ids: {START} }} }}
        stop_tokens {{ token_ids {{ ids: {STOP} }} }}
        max_num_tokens: {shape.cache}
        llm_model_type {{ generic_model {{}} }}
        jinja_prompt_template: "{turns}"
    """


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    parser.add_argument("--layers", type=int)
    parser.add_argument("--custom-op", action="store_true", help="put one before the head")
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]
    shape = replace(
        shape, layers=arguments.layers or shape.layers, has_custom_op=arguments.custom_op
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(tflite(shape))
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer()))
        (folder / "metadata.pbtext").write_text(metadata(shape))
        builder = litertlm_builder.LitertLmFileBuilder()
        builder.add_llm_metadata(f"{folder}/metadata.pbtext")
        builder.add_hf_tokenizer(f"{folder}/tokenizer.json")
        builder.add_tflite_model(
            f"{folder}/model.tflite", litertlm_builder.TfLiteModelType.PREFILL_DECODE
        )
        with arguments.output.open("wb") as stream:
            builder.build(stream)


if __name__ == "__main__":
    main()
