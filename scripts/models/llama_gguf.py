"""What the generator and the converter share: a llama model's shape, and writing its GGUF."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import gguf


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    kv_heads: int
    ffn: int
    vocab: int
    experts: int = 0
    experts_used: int = 0
    context: int = 8192
    norm_epsilon: float = 1e-5

    @property
    def head_width(self) -> int:
        return self.width // self.heads


def _add_shape(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_context_length(shape.context)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.ffn)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)
    writer.add_rope_dimension_count(shape.head_width)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.experts_used)


@contextmanager
def model_writer(path: Path, shape: Shape) -> Iterator[gguf.GGUFWriter]:
    """Yield a writer to add the vocabulary and tensors to. `path` appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with closing(gguf.GGUFWriter(partial, "llama")) as writer:
            _add_shape(writer, shape)
            yield writer
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
