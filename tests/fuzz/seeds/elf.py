"""A small shared library's headers, and a table of packed relocations."""

import struct

WORDS = [b"APS2", b"\xff" * 9 + b"\x00", b"\xff" * 8 + b"\x3f", b"\xff" * 8]


def library(strings=b"\0libc.so.6\0$ORIGIN\0llama_decode\0", needed=1, relocation_bytes=24):
    dynamic_at = 64 + 3 * 56
    symbols_at = dynamic_at + 16 * (needed + 8)
    relocations_at, strings_at = symbols_at + 48, symbols_at + 72
    tags = [(1, 1)] * needed + [(29, 11), (5, strings_at), (6, symbols_at)]
    tags += [(7, relocations_at), (8, relocation_bytes), (23, relocations_at), (2, 24), (0, 0)]
    segments = [(1, 0, 1 << 20), (2, dynamic_at, 16 * len(tags)), (3, strings_at + 1, 10)]
    return b"".join(
        [
            struct.pack(
                "<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0
            ),
            *(
                struct.pack("<II6Q", kind, 4, at, at, at, size, size, 8)
                for kind, at, size in segments
            ),
            *(struct.pack("<qQ", *tag) for tag in tags),
            bytes(24) + struct.pack("<I20x", 19),
            struct.pack("<QQq", 0x100, 1 << 32 | 7, 0),
            strings,
        ]
    )


def seeds():
    yield library()
    yield b"APS2\x03\x80\x02\x02\x0b\x08\x08\x05\x7e\x01\x00\x70\x86\x80\x80\x80\x10"
