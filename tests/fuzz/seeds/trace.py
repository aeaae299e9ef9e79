"""Short recordings: of a CPU with sensors and stacks, of a GPU, and of markers."""

from lmtrace import HEADER, chunk, double, items, record, signed, sized, sizes

WORDS = [b"\x89LMC"]
MS = 1_000_000

PROPERTIES = {
    "engine.name": "llama.cpp",
    "engine.cpu_features": "SSE3",
    "engine.smallest_blas_batch": 32,
    "device.cpu_features": "avx2 fma",
    "device.usable_cpus": 2,
    "device.cpu_quota_percent": 150,
    "device.clusters": "0-3 A55 up to 1800 MHz; 4,6 A78 up to 2400 MHz",
    "limits.memory_mb_per_second": 9000,
    "limits.float_mflops": 50000,
    "limits.cores": 2,
    "model.bytes": 1 << 30,
    "recording.command_start_ns": MS,
    "rail.board": 1,
    "unmeasured.gpu": "none",
}
SETTINGS = {"settings.threads": 4, "settings.context_size": 512, "model.layers": 2}
SENSORS = [
    ("board", "power", "W"),
    ("package", "energy", "J"),
    ("cpu0", "CPU frequency", "MHz"),
    ("cpu", "temperature", "C"),
    ("command", "resident memory", "B"),
    ("command", "major faults", ""),
    ("command", "allocator time", "ms"),
    (None, "run-queue delay", "ms"),
    (None, "core", ""),
]


class Trace:
    def __init__(self):
        self.records, self.ids, self.phases = [], {1: {}, 2: {}, 3: {}, 4: {}}, 0
        self.add(16, signed(17 * 10**17), 0, items([signed(self.name("engine"))]))
        self.add(18, 1, 0, 0, 1)
        self.add(18, 1, 10**9, signed(10**9), 1)
        for context, properties in enumerate([PROPERTIES, SETTINGS]):
            for key, value in properties.items():
                text, number = (value, 0) if isinstance(value, str) else ("", value)
                self.add(19, context, self.name(key), self.name(text), signed(number))
        self.thread = self.track(0, 1, "main")

    def add(self, number, *values):
        self.records.append(record(number, *values))

    def define(self, kind, *values):
        ids = self.ids[kind]
        if values not in ids:
            ids[values] = len(ids) + 1
            self.add(kind, signed(1), sized(*values))
        return ids[values]

    def name(self, text):
        return self.define(1, text.encode()) if text else 0

    def track(self, kind, clock, name, device="", tid=7):
        names = map(self.name, ["engine", name, device])
        return self.define(2, kind, clock, signed(7), signed(tid), *names)

    def kernel(self, op, device="CPU", layer_step=0):
        weights, vector = (
            sized(self.name(kind), sizes(dims)) for kind, dims in (("q4_0", [64, 8]), ("f32", [64]))
        )
        names, device = (self.name(op.lower()), self.name(op)), self.name(device)
        tensors = vector, items([weights, vector])
        return self.define(3, *names, signed(layer_step), device, device, 0, 0, *tensors)

    def phase(self, name, begin, length, depth=0, tokens=1, context=1, encloses=0):
        self.phases += 1
        detail, name = int(name in ("prefill", "decode", "mixed")), self.name(name)
        sequences = items([sized(0, signed(depth), tokens, name, 0)])
        self.add(23, self.phases, self.thread, begin, name, context, detail, sequences, encloses)
        self.add(24, self.phases, self.thread, begin + length, 0, tokens, 1, 0)
        return self.phases

    def answer(self, tokens, context=1):
        """Gives each evaluation's phase and time."""
        start = 200 * MS * (context - 1)
        self.phase("load", start + MS, MS, tokens=0, context=0)
        for token in range(tokens):
            time = start + (3 + 5 * token) * MS
            name, depth, count = ("decode", 7 + token, 1) if token else ("prefill", 0, 8)
            yield self.phase(name, time, 4 * MS, depth, count, context), time
            self.phase("sampling", time + 4 * MS, MS // 2, 8 + token, context=context)

    def file(self):
        self.add(17, 500 * MS, 0, 0)
        return HEADER + chunk(b"".join(self.records))


def on_cpu(tokens):
    trace = Trace()
    for op in ("MUL_MAT", "FLASH_ATTN_EXT"):
        trace.kernel(op, layer_step=1)
    graph = trace.define(4, items([signed(1), signed(1), signed(-2)]))
    for number, name in enumerate(["main", "", "dot"], 1):
        trace.add(37, number, 1, trace.name(name), trace.name("engine"), trace.name("ab12"), 64)
    for step in range(10 * tokens):
        thread = trace.track(0, 0, "main", tid=7 + step % 2)
        trace.add(38, thread, step * MS // 2, 1 + step % 4, MS)
    for phase, time in trace.answer(tokens):
        for lane in range(2):
            thread = trace.track(0, 1, "main", tid=7 + lane)
            trace.add(25, thread, graph, phase, lane, 1, time, sizes([MS] * 3), sizes([9, 900, 0]))
    for subject, name, unit in SENSORS:
        track = trace.track(2, 0, subject) if subject else trace.thread
        for step in range(4):
            time, value = step * 2 * tokens * MS, double(1 + 900 * step)
            trace.add(30, track, trace.name(name), trace.name(unit), time, value)
    trace.add(22, trace.thread, 5000)
    return trace.file()


def on_gpu():
    trace = Trace()
    queue, call = trace.track(1, 2, "queue", "GPU"), trace.name("enqueue")
    for step in range(2):
        trace.add(18, 2, step * 400 * MS, signed(step * 400 * MS), 500)
    for context in (1, 2):
        for phase, time in trace.answer(3, context):
            trace.add(28, trace.thread, call, phase, phase, time, 50, 3)
            trace.add(26, queue, trace.kernel("MUL_MAT", "GPU"), phase, phase, time + 90, MS, 9, 5)
            trace.add(26, trace.thread, trace.kernel("ADD"), phase, 0, time + 2 * MS, MS, 0, 0, 7)
            trace.add(27, queue, trace.name("read"), phase, phase, time + MS + 90, 500, 4096)
            trace.add(29, trace.thread, phase % 6, call, phase, time + 100, MS)
    trace.add(32, trace.name("device lost"), phase, phase, 1)
    return trace.file()


def marked():
    trace = Trace()
    name = trace.name("step")
    trace.phase("mixed", 2 * MS, MS)
    trace.phase("decode", MS, 9 * MS, tokens=5, encloses=1)
    for floats in range(2):
        trace.add(29, trace.thread, 1, name, 0, MS, MS, name, floats)
    for number, *values in [(20, name), (21, name, 3), (34, name, 2), (33, 14, 14, name)]:
        trace.add(number, *values)
    trace.add(31, trace.thread, name, name, sized(b"[]"))
    return trace.file()


def seeds():
    yield from (on_cpu(3), on_cpu(20), on_gpu(), marked())
