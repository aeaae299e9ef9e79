"""Steps for ring_fuzzer.cpp, with each kind of record in src/abi/records.h."""

import struct

WORDS = [b"\xff" * 8, b"\xff" * 7 + b"\x7f", b"\0\0\0\0\0\0\xf8\x7f", b"\0\x20\0\0", b"\4\0\0\0"]

ROUND = b"\0"
A, B = 4, 12  # the ids of two names
GRAPH, OP = 99, 98


def scribble(region, offset, data):
    return bytes([region]) + offset.to_bytes(3, "little") + bytes([len(data)]) + data


def record(kind, layout, *fields, ring=0):
    payload = struct.pack("<" + layout, *fields)
    return bytes([16 * ring + 6, kind, len(payload) // 4]) + payload


def stamp(tag, ticks, value, ring=0):
    return bytes([16 * ring + 1]) + struct.pack("<Q", ticks << 22 | value << 2 | tag)


def graph():
    nodes = [field for index in (0, 1, 3) for field in (index, A, A + 8 * (index % 2), 0, 2, B, B)]
    return record(6, "QI4x" + "4IiI16xI60x" * 3, GRAPH, A, *nodes)


def seeds():
    start = scribble(4, A, b"\3\0\0\0one\0\3\0\0\0two\0") + record(1, "iiII", 7, 7, A, B)
    yield b"".join(
        [
            *(start, record(4, "Q5I4xii3I4x", 5, 1, 2, A, 1, 0, 0, 3, 1, A, 0), graph()),
            record(7, "QQ3I4x", GRAPH, 9, 1, 0, 2),
            record(7, "QQ3I4x", GRAPH, 9, 1, 1, 2, ring=1),
            *(stamp(1, 100, 0, ring) + stamp(3, 300, 50, ring) for ring in (0, 1)),
            *(stamp(1, 300, 2), ROUND, stamp(1, 400, 3), stamp(2, 500, 0), stamp(3, 900, 0)),
            record(8, "QI4x", 1000, 0) + record(5, "QQ4I", 1100, 0, 1, 1, 1, 0),
        ]
    )
    yield b"".join(
        [
            *(start, graph(), record(14, "4I", 5, 6, A, B), record(15, "3QI4x", 10, 20, 1, 6)),
            record(16, "3Q3I4x", 1, 2, 77, 1, A, 1),
            record(
                10, "6Q14I", 30, 40, 20, 25, 77, GRAPH, 0, 0, 5, 1, A, B, B, 0, 8, 2, 0, 4, 0, 0
            ),
            record(18, "Q2I", GRAPH, 0, 3) + record(11, "4Q3I4x", 1, 2, 64, 77, 5, 1, A),
            record(17, "Q3I4x", 77, 1, A, 1),
        ]
    )
    yield b"".join(
        [
            *(start, record(2, "IIqI4x", 0, A, 5, 0), record(3, "I4x", A), record(19, "iI", 7, B)),
            record(9, "QQ5I4x", 1, 9, 0, A, 1, B, 0) + record(12, "Qd4I", 3, 2.5, A, B, A, 1),
            record(13, "IIii", 2, 1, 0, 3) + record(23, "Q", 500),
            record(20, "Q4IiI8I", OP, A, B, A, B, 3, 0, A, 2, 8, 4, 0, 0, 0, 0),
            record(21, "3QI4x", 1, 0, OP, 1) + record(22, "3QI4xQ", 1, 0, OP, 1, 50),
            *(
                ROUND,
                scribble(3, 8, b"\5"),
                scribble(3, 24, b"\1"),
                scribble(3, 396, b"\xff\xff\xff"),
            ),
            *(scribble(2, 16, b"\1"), scribble(5, 8, b"\xff" * 8), ROUND),
        ]
    )
