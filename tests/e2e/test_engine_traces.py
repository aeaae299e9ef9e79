"""The traces and logs of ONNX Runtime, MLC-LLM and LM-Meter."""

import pytest
from foreign_files import event, microseconds, phase_microseconds
from support import assert_adds_up, report, tokens


def onnx_node(name, ts, dur, op, provider="CPU", **args):
    provider += "ExecutionProvider"
    return event(f"{name}_kernel_time", ts, dur, "Node", op_name=op, provider=provider, **args)


def test_onnx_runtime(save):
    shapes = {
        "input_type_shape": [{"float16": [1, 8]}, {"int64": []}],
        "output_type_shape": [{"float": [1, 32]}],
    }
    events = [
        event("model_loading_uri", 0, 30, "Session"),
        event("session_initialization", 40, 50, "Session"),
        event("loop_fence_before", 100, 0, "Node"),
        onnx_node("/model/layers.3/up", 110, 25, "MatMul", **shapes),
        onnx_node("loop", 100, 40, "Loop"),
        event("model_run", 95, 50, "Session"),
    ]
    result = report(save(events))
    assert microseconds(result["kernels"]) == {"/model/layers.3/up": (1, 25), "loop": (1, 15)}
    up, loop = result["kernels"]
    assert (up["op"], up["layer"], up["backend"], loop["layer"]) == ("MatMul", 3, "CPU", None)
    assert up["inputs"] == [{"type": "float16", "shape": [8, 1]}, {"type": "int64", "shape": []}]
    assert up["output"] == {"type": "float", "shape": [32, 1]}
    assert phase_microseconds(result) == {"load": 80}
    assert microseconds(result["markers"]) == {"model_run": (1, 50)}


def test_onnx_runtimes_gpu_nodes_give_way_to_their_kernels(save):
    nodes = [onnx_node("up", 0, 5, "MatMul", "CUDA"), onnx_node("shape", 6, 1, "Shape")]
    assert "queueing" in report(save(nodes))["notes"][0]
    about = {"stream": "7", "grid_x": "1", "op_name": "MatMul", "parent_name": "up_kernel_time"}
    result = report(save([*nodes, event("sgemm", 3, 90, "Kernel", pid=-1, tid=-1, **about)]))
    assert microseconds(result["kernels"]) == {"sgemm": (1, 90), "shape": (1, 1)}
    gemm = result["kernels"][0]
    assert (gemm["op"], gemm["node"], gemm["device"], result["notes"]) == (
        "MatMul",
        "up",
        "GPU",
        [],
    )


def mlc_trace(batches, steps):
    """Each batch is a name and its requests, and starts 1,000 us after the one before."""
    events = []
    for number, (evaluation, requests) in enumerate(batches):
        for name, begin, end in [("embedding", 0, 10), (evaluation, 10, 50), *steps]:
            for request in requests:
                for ph, us in (("B", begin), ("E", end)):
                    us += 1750274382114019 + 1000 * number
                    events.append(event(f"{name} ({number})", us, ph=ph, tid=request))
    return sorted(events, key=lambda e: (e["tid"], e["ts"], e["ph"]))


BATCHES = [("prefill", ["a"]), ("decode", ["a"]), ("prefill", ["b"]), ("decode", ["a", "b"])]


def test_mlc_bills_the_wait_for_the_gpu_to_the_evaluation(save):
    steps = [("softmax", 50, 55), ("copy probs to CPU", 55, 800), ("sampling", 810, 900)]
    result = report(save(mlc_trace(BATCHES, steps)), "--by", "token")
    assert tokens(result) == {"prefill": 0, "decode": 3, "sampling": 5}
    assert phase_microseconds(result) == {"prefill": 1600, "decode": 1600, "sampling": 400}
    decode = result["phases"]["decode"]
    assert microseconds(decode["steps"]) == {
        "embedding": (2, 20),
        "decode": (2, 80),
        "softmax": (2, 10),
        "copy probs to CPU": (2, 1490),
    }
    assert decode["unobserved_ms"] == pytest.approx(decode["total_ms"])
    assert result["phases"]["prefill"]["tokens_per_second"] is None
    assert [row["latency_ms"] for row in result["rows"]] == pytest.approx([1, 2, 1])
    assert result["start_unix_ns"] == 1750274382114019000
    assert_adds_up(result)


def test_mlc_with_a_gpu_sampler_waits_in_the_sampling(save):
    result = report(save(mlc_trace(BATCHES, [("sampling", 60, 900)])))
    assert phase_microseconds(result) == {"prefill": 1800, "decode": 1800}
    assert any("include the sampling" in note for note in result["notes"])


def test_mlc_with_drafts_gives_no_rates(save):
    result = report(save(mlc_trace([("prefill", ["a"]), ("verify", ["a", "b"])], [])))
    assert result["phases"] == {}
    assert microseconds(result["markers"])["verify"] == (1, 40)


LM_METER_LOG = """\
--------- beginning of main
06-18 15:19:42.114  900  931 I TVM_RUNTIME: opencl_module.cc:7: [Tracing] RECORD_EVENT: start decode
06-18 15:19:42.115  900  931 I TVM_RUNTIME: opencl_module.cc:9: {kernel} gpu_end=9000800
06-18 15:19:42.115  900  931 I TVM_RUNTIME: opencl_module.cc:9: {kernel} gpu_end=9002500
[15:19:42] [OpenCL-Data] clReadBuffer_D2H queue=0xb400 bytes=4096 cpu_enqueue=9 gpu_queued=9003000 \
gpu_submit=9003000 gpu_start=9004000 gpu_end=9007000
[15:19:42] {kernel} gpu_end=900"""


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8", "\r"), ("utf-16", "\r\n")]
)
def test_lm_meters_kernel_log(save, encoding, line_end):
    kernel = (
        "[OpenCL-Kernel] matmul_kernel queue=0xb400 global=(256,2,1) local=(64,1,1)   cpu_enqueue=5"
        "  gpu_queued=9000000  gpu_submit=9000100  gpu_start=9000500 "
    )
    text = LM_METER_LOG.format(kernel=kernel).replace("\n", line_end)
    result = report(save(text.encode(encoding)))
    assert microseconds(result["kernels"]) == {"matmul_kernel": (2, 2.3)}
    (found,) = result["kernels"]
    assert (found["backend"], found["global_size"]) == ("OpenCL", [256, 2, 1])
    assert microseconds(result["transfers"]) == {"clReadBuffer_D2H": (1, 3)}
    assert result["transfers"][0]["bytes"] == 4096
    assert result["gpu_use"][0]["launch_delay"]["mean_ms"] == pytest.approx(0.0005)
    assert result["lost_events"] == 1
