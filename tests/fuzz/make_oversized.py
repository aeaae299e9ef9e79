"""Writes a file far past each limit into the folder that is given. A .csv goes with `run.trace`."""

import gzip
import itertools
import sys
import zlib
from pathlib import Path

from lmtrace import HEADER, chunk, chunk_header, record, signed, sized, varint

MIB = 1 << 20
EVENT = b'{"ph":"X","cat":"cpu_op","name":"%b","ts":%d,"dur":%d,"args":{"a":%b}}'
LOG = b"time,watts\n1700000000,1\n1700000001,1\n1700000002,1\n"


def zstd_chunk(plain_bytes):
    """Of zeros, as blocks that each repeat one byte 128 KiB times."""
    block, last = ((128 << 13 | 2 | bit).to_bytes(3, "little") + b"\0" for bit in (0, 1))
    frame = b"\x28\xb5\x2f\xfd\x00\x38" + block * (plain_bytes // (128 << 10) - 1) + last
    return chunk_header(len(frame), plain_bytes, zlib.crc32(frame), codec=1) + frame


def gzip_bomb(start, repeated):
    """Unpacks to a gigabyte."""
    return gzip.compress(start) + gzip.compress(repeated * (MIB // len(repeated))) * 1024


def files():
    yield "run.trace", HEADER + chunk(record(16, signed(17 * 10**17)) + record(17, 10**9))
    yield "chunk", HEADER + zstd_chunk(2048 * MIB)
    yield "zstd_bomb", HEADER + zstd_chunk(32 * MIB) * 100
    yield "name", HEADER + chunk(record(1, signed(1), sized(b"n" * 30 * MIB)))
    yield "list", HEADER + chunk(record(4, signed(1), sized(varint(30 * MIB), bytes(30 * MIB))))

    yield "gzip_bomb_of_spaces", gzip_bomb(b"[{},", b" ")
    yield "gzip_bomb_of_events", gzip_bomb(b"[", EVENT % (b"a", 1, 1, b"0") + b",")
    yield "gzip_bomb_of_lines", gzip_bomb(b"log", b"\n")
    yield "json_value", b"[" + EVENT % (b"a", 1, 1, b"[" + b"0," * 20 * MIB + b"0]")
    yield "json_name", b"[" + EVENT % (b"n" * 15 * MIB, 1, 1, b"0")
    deep = EVENT % (b"a", 1, 1, b"[" * 5000 + b"]" * 5000)
    yield (
        "json_depth",
        b"[" + b",".join([deep, *itertools.repeat(EVENT % (b"a", 1, 1, b"0"), 9000)]),
    )
    slices = (EVENT % (b"a", n, 2 * (10**5 - n), b"0") for n in range(10**5))
    yield "slice_depth", b"[" + b",".join(slices)

    yield "line.csv", LOG + b"1" * 30 * MIB
    yield "cell.csv", LOG + b'1700000003,"' + LOG * (MIB // 2)
    yield "row.csv", LOG + b'"\n",' * 8 * MIB


for name, content in files():
    (Path(sys.argv[1]) / name).write_bytes(content)
