"""A small trace in each dialect."""

import gzip
import json

from engine_profiles import ETDUMP_RUN, ETHOS_RUN, LITERT_NODES, etdump, litert_log, litert_protobuf
from seeds.onnx_profile import PROFILE

WORDS = [
    *(b"3e15", b"-3e15", b"2999999999999999", b"1e300", b"NaN", b"null", b".0", b"\\u0000"),
    *(b'"ph":"B"', b'"ph":"E"', b'"ts":', b'"dur":', b'"args":{', b'},{"', b"\xef\xbb\xbf"),
    *(b"cpu_op", b"Operator", b"gpu_memset", b"hip", b"Graph", b"ProfilerStep#", b"verify (1)"),
    *(b"step[EXTEND bs=2 toks=6]", b"execute_context_2(9)_generation_1(1)", b"Memcpy"),
    *(b"DELEGATE_CALL", b"Method::execute", b" #1", b"\xff\xff\xff\xff", b"inf", b"nan%", b" avg="),
    *(b"Primary graph (name: a) profile:\n", b"Delegate internal:\n", b"[Delegate]:", b"DELEGATE"),
]

LM_METER = (
    b"I: [OpenCL-Kernel] mul queue=0xb4 global=(8,2) local=(4,1) gpu_queued=10 gpu_submit=11 "
    b"gpu_start=15 gpu_end=19\n[OpenCL-Data] read queue=0xb4 bytes=64 gpu_start=20 gpu_end=30\n"
)


def event(category, name, begin, length, **arguments):
    times = {"ts": begin, "dur": length}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": 1,
        **times,
        "args": arguments,
    }


def mlc_events():
    for place, name in enumerate(["embedding", "decode", "copy probs to CPU", "sampling"] * 2):
        for kind, time in (("B", 10 * place), ("E", 10 * place + 9)):
            yield {"ph": kind, "name": f"{name} ({place})", "tid": "a", "ts": time}


def seeds():
    host = [
        event("user_annotation", "step[DECODE bs=4]", 100, 50),
        event("cpu_op", "linear", 105, 40.5),
        event("cpu_op", "addmm", 110, 20),
        event("cpu_op", "copy", 112, 2),
    ]
    gpu = [
        event("cuda_runtime", "cudaLaunchKernel", 115, 5, correlation=5),
        event("cuda_runtime", "cudaStreamSynchronize", 125, 5, correlation=6),
        event("kernel", "gemm", 9130, 40, device=1, correlation=5, grid=[2, 3], block=[64, 1]),
        event("gpu_memcpy", "DtoH", 9300, 4, bytes=512),
    ]
    about = {"baseTimeNanoseconds": 17 * 10**17, "deviceProperties": [{"id": 1, "name": "GPU"}]}
    for trace in (
        host,
        [event("cpu_op", "long", 1e15 + n, length) for n, length in enumerate([3e15, 2] * 3)],
        {**about, "traceEvents": host + gpu},
        [event("Kernel", "sgemm", 3, 9, stream="7", grid_x="1", parent_name="/h.2/a_kernel_time")],
        list(mlc_events()),
    ):
        yield json.dumps(trace, separators=(",", ":")).encode()
    yield from (PROFILE, LM_METER, LM_METER.decode().encode("utf-16"))
    yield from (etdump(ETDUMP_RUN), litert_protobuf(), litert_log(is_csv=True).encode())
    yield etdump(ETHOS_RUN, ETHOS_RUN)
    yield litert_log(
        nodes=[("TfLiteGpuDelegateV2", "[a]:1", 900, 1.4)], inside=LITERT_NODES
    ).encode()
    yield litert_log(nodes=[("ADD", "[Builtin]:1", 1, 9)], inside=LITERT_NODES).encode()
    yield gzip.compress(LM_METER, mtime=0)
    yield gzip.compress(PROFILE, compresslevel=0, mtime=0)
