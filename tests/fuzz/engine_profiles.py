"""Writes ETDumps and LiteRT's op profiles, for what no wheel produces."""

import struct


class FlatBuffer:
    """A table is a dict by field number, and a scalar is a pair of its format and value."""

    def __init__(self, identifier, root):
        self.data = bytearray(8) + identifier
        self.link(4, root)
        struct.pack_into("<I", self.data, 0, len(self.data) - 4)

    def link(self, place, value):
        self.data += bytes(-len(self.data) % 8)
        if isinstance(value, dict):
            fields = max(value, default=0) + 1
            slots = [8 * (field + 1) * (field in value) for field in range(fields)]
            vtable = struct.pack(f"<{fields + 2}H", 2 * fields + 4, 8 * fields + 8, *slots)
            self.data += vtable + bytes(-len(vtable) % 8)
            start = len(self.data)
            self.data += struct.pack("<i", len(vtable) + -len(vtable) % 8) + bytes(8 * fields + 4)
            children = [(start + slots[field], child) for field, child in value.items()]
        else:
            start = len(self.data)
            is_text = isinstance(value, str)
            body = value.encode() + b"\0" if is_text else bytes(4 * len(value))
            self.data += struct.pack("<I", len(value)) + body
            children = [] if is_text else [(start + 4 * n, v) for n, v in enumerate(value, 1)]
        struct.pack_into("<I", self.data, place, start - place)
        for at, child in children:
            if isinstance(child, tuple):
                struct.pack_into(f"<{child[0]}", self.data, at, child[1])
            else:
                self.link(at, child)


def etdump(*runs):
    """Each event is (name, instruction, begin, end). A name that starts with > is a delegate's."""

    def event(name, instruction, begin, end):
        named = {4: name[1:]} if name.startswith(">") else {0: name}
        return {0: named | {2: ("i", instruction), 6: ("Q", begin), 7: ("Q", end)}}

    blocks = [{0: "Execute", 3: [event(*each) for each in run]} for run in runs]
    return bytes(FlatBuffer(b"ED00", {1: blocks}).data)


ETDUMP_RUN = [
    ("native_call_mean.out", 0, 1100, 1900),
    ("OPERATOR_CALL", 0, 1000, 2000),
    (">Fully Connected (NC, F32) GEMM #1", 1, 2100, 4100),
    (">Fully Connected (NC, F32) GEMM #2", 1, 4100, 5100),
    (">Add (ND) #1", 1, 5100, 5100),
    ("DELEGATE_CALL", 1, 2000, 5500),
    (">conv_cycles", 2, 0, 9_000_000),
    ("DELEGATE_CALL", 2, 6000, 16_000),
    ("Method::execute", -1, 900, 16_100),
]

# In cycles, with the events of Arm's NPU.
ETHOS_RUN = [
    ("native_call_quantize.out", 0, 1200, 2000),
    ("OPERATOR_CALL", 0, 1000, 2400),
    ("+EthosUBackend::execute()NPU", 1, 2800, 39_000),
    ("EthosUBackend::execute()", 1, 2600, 40_000),
    ("DELEGATE_CALL", 1, 2400, 42_400),
    ("Method::execute", -1, 800, 42_800),
]

# Type, name, microseconds a call, and calls a run.
LITERT_NODES = [
    ("EMBEDDING_LOOKUP", "[model/layers.3/embed, other]:0", 4, 1),
    ("Fully Connected (NC, F32) GEMM", "Delegate/Fully Connected (NC, F32) GEMM:0", 250, 3),
    ("STABLEHLO_COMPOSITE", "[norm]:2", 30, 1),
    ("AllocateTensors", "AllocateTensors/0", 70, 1),
]
LITERT_RUNS = 5


def litert_table(nodes, is_csv=False, runs=LITERT_RUNS):
    """With the rounding of TensorFlow's StatsCalculator, whose calls are those of a whole run."""

    def line(*cells):
        return ", ".join(map(str, cells)) if is_csv else "".join(f"\t{c:>9}" for c in cells)

    def number(value):
        return f"{value:g}" if is_csv else f"{value:.3f}"

    run_us = sum(us * calls for _, _, us, calls in nodes)
    columns = ["node type", "first", "avg ms", "%", "cdf%", "mem KB", "times called", "name"]
    header = line(*(columns if is_csv else [f"[{column}]" for column in columns]))
    rows = [header.replace("avg ms", "avg_ms") if is_csv else header]
    for kind, name, us, calls in nodes:
        share = number(100 * us * calls / run_us) + "%"
        cells = kind, number(9), number(us / 1000), share, "2%", number(0), int(calls)
        rows.append(line(*cells, name.replace(",", "\t") if is_csv else name))
    rule = "=" * 30
    return [
        f"{rule} Run Order {rule}",
        *rows,
        "",
        f"{rule} Top by Computation Time {rule}",
        *rows[:2],
        f"Number of nodes executed: {len(nodes)}",
        f"Timings (microseconds): count={runs} first=9 curr=8 min=7 max=9 avg={run_us:g} std=9",
    ]


def litert_log(is_csv=False, nodes=LITERT_NODES, inside=(), runs=LITERT_RUNS):
    start_up = [("ModifyGraphWithDelegate", "[start]:0", 9000, 1)]
    lines = [
        "INFO: Profiling Info for Benchmark Initialization:",
        *litert_table(start_up, is_csv),
        "INFO: Operator-wise Profiling Info for Regular Benchmark Runs:",
        *litert_table(nodes, is_csv, runs),
    ]
    if inside:
        lines += ["Delegate internal: ", *litert_table(inside, is_csv)]
    return "\n".join([*lines, ""])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def message(*fields):
    data = b""
    for tag, value in fields:
        if isinstance(value, int):
            data += varint(tag << 3) + varint(value)
        else:
            body = value.encode() if isinstance(value, str) else value
            data += varint(tag << 3 | 2) + varint(len(body)) + body
    return data


def litert_protobuf():
    def op(kind, name, us, calls):
        times = message((8, us * calls * LITERT_RUNS), (9, calls * LITERT_RUNS))
        return message((1, kind), (2, times), (4, calls), (5, name))

    subgraph = message((1, "decode"), *((3, op(*node)) for node in LITERT_NODES))
    start_up = message((3, op("ModifyGraphWithDelegate", "[start]:0", 9000, 1)))
    return message((1, "model"), (2, message((1, start_up))), (3, message((1, subgraph))))
