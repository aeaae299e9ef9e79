#!/usr/bin/env python3
"""Write a whisper.cpp model with seeded random weights, and some sound for it to transcribe.

Its time for a window or a token is that of a real model of the same shape. Its text is noise.
"""

import argparse
import struct
import sys
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

MAGIC = 0x67676D6C
VOCABULARY = 51865  # the engine takes a model of this size for multilingual
WORDS = 50257  # it makes up the special tokens that follow
MELS, FREQUENCIES = 80, 201
AUDIO_POSITIONS = 1500
SAMPLE_RATE = 16000


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    text_positions: int  # an answer stops at half of these


SHAPES = {
    "toy": Shape(2, 64, 1, 32),
    "tiny": Shape(4, 384, 6, 448),  # openai/whisper-tiny
}

Tensors = Iterator[tuple[str, tuple[int, ...]]]


def affine(name: str, outputs: int, *inputs: int) -> Tensors:
    yield f"{name}.weight", (outputs, *inputs)
    yield f"{name}.bias", (outputs, 1) if "conv" in name else (outputs,)


def block(name: str, width: int, *attentions: str) -> Tensors:
    for attention in attentions:
        yield from affine(f"{name}.{attention}_ln", width)
        yield f"{name}.{attention}.key.weight", (width, width)
        for projection in ("query", "value", "out"):
            yield from affine(f"{name}.{attention}.{projection}", width, width)
    yield from affine(f"{name}.mlp_ln", width)
    yield from affine(f"{name}.mlp.0", 4 * width, width)
    yield from affine(f"{name}.mlp.2", width, 4 * width)


def tensors(shape: Shape) -> Tensors:
    width = shape.width
    yield "encoder.positional_embedding", (AUDIO_POSITIONS, width)
    yield from affine("encoder.conv1", width, MELS, 3)
    yield from affine("encoder.conv2", width, width, 3)
    yield from affine("encoder.ln_post", width)
    yield "decoder.positional_embedding", (shape.text_positions, width)
    yield "decoder.token_embedding.weight", (VOCABULARY, width)
    yield from affine("decoder.ln", width)
    for layer in range(shape.layers):
        yield from block(f"encoder.blocks.{layer}", width, "attn")
        yield from block(f"decoder.blocks.{layer}", width, "attn", "cross_attn")


def write_model(file: BinaryIO, shape: Shape) -> None:
    def integers(*values: int) -> None:
        file.write(struct.pack(f"<{len(values)}i", *values))

    rng = np.random.default_rng(0)
    stack = (shape.width, shape.heads, shape.layers)
    has_half_floats = 1
    integers(MAGIC, VOCABULARY, AUDIO_POSITIONS, *stack, shape.text_positions, *stack)
    integers(MELS, has_half_floats, MELS, FREQUENCIES)
    file.write(np.eye(MELS, FREQUENCIES, dtype="<f4").tobytes())
    integers(WORDS)
    for word in (b" ", *(b" w%d" % number for number in range(1, WORDS))):
        integers(len(word))
        file.write(word)
    for name, dims in tensors(shape):
        is_matrix = name.endswith(".weight") and len(dims) > 1
        values = rng.standard_normal(dims, np.float32)
        if is_matrix:
            values /= np.sqrt(values[0].size)
        integers(len(dims), len(name), is_matrix, *reversed(dims))
        file.write(name.encode() + values.astype("<f2" if is_matrix else "<f4").tobytes())


def write_sound(path: Path, seconds: int) -> None:
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    siren = np.sin(2 * np.pi * 440 * time + 200 * np.sin(time))
    with path.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes((8000 * siren).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("model", type=Path, metavar="OUT.bin")
    parser.add_argument("sound", type=Path, metavar="OUT.wav")
    parser.add_argument("--seconds", type=int, default=4)
    args = parser.parse_args()
    try:
        with args.model.open("wb") as file:
            write_model(file, SHAPES[args.shape])
        write_sound(args.sound, args.seconds)
    except OSError as error:
        sys.exit(f"{parser.prog}: cannot write {error.filename or args.model}: {error.strerror}")


if __name__ == "__main__":
    main()
