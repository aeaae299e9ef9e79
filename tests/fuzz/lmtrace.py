"""Writes the format of docs/internals/trace-format.md, with no check of what it is given."""

import struct
import zlib

HEADER = b"\x89LMTRACE" + struct.pack("<IIQ", 1, 24, 0)


def varint(number):
    groups = [number >> shift & 0x7F for shift in range(0, max(1, number.bit_length()), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def signed(number):
    return number << 1 if number >= 0 else ~number << 1 | 1


def double(number):
    return int.from_bytes(struct.pack("<d", number), "big")


def fields(*values):
    """Each is a number, or bytes that are already encoded."""
    return b"".join(varint(value) if isinstance(value, int) else value for value in values)


def sized(*values):
    content = fields(*values)
    return varint(len(content)) + content


def items(values):
    return fields(len(values), *values)


def sizes(values):
    return fields(len(values), *([0, *values] if values else []))


def record(number, *values):
    return fields(number, sized(*values))


def chunk_header(stored_bytes, plain_bytes, checksum=0, codec=0):
    start = b"\x89LMC" + struct.pack("<HHIII", 1, codec, stored_bytes, plain_bytes, checksum)
    return start + struct.pack("<I", zlib.crc32(start))


def chunk(payload):
    return chunk_header(len(payload), len(payload), zlib.crc32(payload)) + payload
