"""The traces of PyTorch's profiler, with the batches that vLLM and SGLang annotate."""

import json
import re

import pytest
from foreign_files import event, microseconds, phase_microseconds
from support import (
    LMPROF,
    Recording,
    assert_adds_up,
    kernel_count,
    report,
    run,
    tokens,
)
from timeline import perfetto_slices


def pytorch_trace(annotation, op="cpu_op", call="cuda_runtime", kernel="kernel", copy="gpu_memcpy"):
    gpu = {"pid": 0, "tid": "stream 7", "device": 1, "stream": 7}
    events = [
        event("gemm", 130, 40, kernel, **gpu, correlation=5, grid=[2, 3, 1], block=[64, 1, 1]),
        event("replayed", 170, 30, kernel, **gpu, correlation=6),
        event("replayed", 200, 30, kernel, **gpu, correlation=6),
        event("Memcpy DtoH", 300, 4, copy, **gpu, correlation=7, bytes=512),
        event("aten::linear", 105, 40, op, **{"External id": 1}),
        event("aten::addmm", 110, 20, op, **{"External id": 2}),
        event("cudaLaunchKernel", 115, 5, call, correlation=5),
        event("cudaGraphLaunch", 135, 5, call, correlation=6),
        event("cudaMemcpyAsync", 290, 5, call, correlation=7),
        event("model.py(3): forward", 100, 50, "python_function"),
        event(annotation, 100, 50, "user_annotation"),
    ]
    gpus = [{"id": 0, "name": "Small GPU"}, {"id": 1, "name": "Large GPU"}]
    return {"deviceProperties": gpus, "traceEvents": events}


@pytest.mark.parametrize("spelling", [(), ("Operator", "Runtime", "Kernel", "Memcpy")])
def test_pytorch_on_a_gpu(save, tmp_path, spelling):
    trace = save(pytorch_trace("forward", *spelling))
    result = report(trace)
    assert microseconds(result["kernels"]) == {"replayed": (2, 60), "gemm": (1, 40)}
    replayed, gemm = result["kernels"]
    assert (gemm["op"], gemm["device"], gemm["backend"]) == ("aten::addmm", "Large GPU", "CUDA")
    assert (gemm["global_size"], gemm["local_size"]) == ([128, 3, 1], [64, 1, 1])
    assert (replayed["op"], gemm["phase"], gemm["layer"], result["phases"]) == (
        None,
        None,
        None,
        {},
    )
    assert [(copy["name"], copy["bytes"]) for copy in result["transfers"]] == [("Memcpy DtoH", 512)]
    assert microseconds(result["markers"]) == {"forward": (1, 50)}
    assert result["gpu_use"][0]["launch_delay"]["min_ms"] == pytest.approx(0.015)

    slices = {s.name: s for s in perfetto_slices(Recording(trace, None), tmp_path)}
    assert slices["gemm"].begin - slices["forward"].begin == 30_000
    assert slices["gemm"].flows == slices["cudaLaunchKernel"].flows != []


@pytest.mark.parametrize("sizes", [[None], [512, None]])
def test_copies_of_which_one_has_no_size_have_an_unknown_sum(save, sizes):
    gpu = {"pid": 0, "device": 0, "stream": 7}
    events = [event("gemm", 0, 40, "kernel", **gpu)]
    for place, size in enumerate(sizes):
        size_if_known = {"bytes": size} if size else {}
        events.append(event("Memcpy", 50 + 10 * place, 4, "gpu_memcpy", **gpu, **size_if_known))
    trace = save(events)
    result = report(trace)
    assert (result["transfers"][0]["bytes"], result["gpu_use"][0]["transfer_bytes"]) == (None, None)
    assert report(trace, "--by", "gpu")["rows"][0]["transfer_bytes"] is None
    assert report(trace, "--by", "transfer")["rows"][0]["bytes"] is None
    assert not re.search(r"\d B\b", run(LMPROF, "report", trace).stdout)
    exported = run(LMPROF, "export", trace, "--to", "chrome", "-o", "-").stdout
    assert exported.count('"bytes"') == len(sizes) - 1


def test_pytorch_on_mtia(save):
    def on_device(name, ts, dur, **args):
        return event(name, ts, dur, "mtia_ccp_events", pid=17, tid=4, stream=101, **args)

    events = [
        event("aten::add", 100, 20, "cpu_op"),
        event("runFunction", 105, 5, "mtia_runtime", correlation=5),
        event("synchronizeStream", 125, 80, "mtia_runtime", correlation=9),
        event("synchronize", 126, 78, "mtia_runtime", correlation=9),
        on_device("event_wait", 110, 20),
        on_device("add-dtype_Float", 130, 40, correlation=5),
        on_device("dma_request", 170, 4, direction="DEVICE_TO_HOST", size=1024),
        on_device("event_record", 175, 1),
    ]
    result = report(save(events))
    (kernel,) = result["kernels"]
    assert microseconds([kernel]) == {"add-dtype_Float": (1, 40)}
    assert (kernel["op"], kernel["device"], kernel["backend"]) == ("aten::add", "MTIA 17", "MTIA")
    (copy,) = result["transfers"]
    assert (copy["name"], copy["bytes"]) == ("dma_request DEVICE_TO_HOST", 1024)
    assert microseconds(result["device_waits"]) == {"synchronizeStream": (1, 80)}
    assert (result["markers"], result["notes"]) == ([], [])


def test_the_work_of_an_unknown_accelerator_gets_a_note(save):
    events = [event("aten::add", 100, 20, "cpu_op"), event("add", 130, 40, "acme_work", stream=1)]
    (note,) = report(save(events))["notes"]
    assert note.startswith('1 slice(s) of the category "acme_work"')


def test_whole_numbers_may_have_a_point(save):
    trace = pytorch_trace("forward")
    assert report(save(json.loads(json.dumps(trace), parse_int=float))) == report(save(trace))


@pytest.mark.parametrize(
    ("annotation", "phase", "count"),
    [
        ("execute_context_2(90)_generation_0(0)", "prefill", 90),
        ("execute_context_0(0)_generation_3(3)", "decode", 3),
        ("execute_9_context_1(sq7sk7sqsq49sqsk49)_generation_2(sq2sk8sqsq2sqsk8)", "mixed", 9),
        ("step[EXTEND bs=2 toks=64]", "prefill", 64),
        ("step[DECODE bs=4]", "decode", 4),
    ],
)
def test_a_servers_batch_is_a_phase_until_its_kernels_end(save, annotation, phase, count):
    result = report(save(pytorch_trace(annotation)))
    assert (tokens(result), phase_microseconds(result)) == ({phase: count}, {phase: 130})
    assert kernel_count(result, phase=phase) == 3
    assert result["transfers"][0]["phase"] is None
    assert_adds_up(result)


def test_a_wait_for_work_from_before_the_profile_is_no_batchs(save):
    events = []
    for number in range(2):
        events += [
            event("step[DECODE bs=1]", 100 * number, 50, "user_annotation"),
            event("cudaLaunchKernel", 100 * number + 5, 5, "cuda_runtime", correlation=number),
            event("gemm", 9000 + 400 * number, 400, "kernel", correlation=number),
        ]
    result = report(save(events), "--by", "batch")
    assert [row["total_ms"] for row in result["rows"]] == pytest.approx([0.4, 0.4])
    assert "first batch" in result["notes"][0]


def test_pytorch_on_the_cpu_counts_no_time_twice(save):
    events = [
        event("aten::addmm", 20, 70, "cpu_op"),
        event("aten::copy_", 30, 10, "cpu_op"),
        event("aten::t", 10, 5, "cpu_op"),
        event("aten::linear", 10, 90, "cpu_op"),
        event("aten::copy_", 20, 50, "cpu_op", tid=2),
        event("step[DECODE bs=1]", 0, 110, "user_annotation"),
    ]
    result = report(save(events), "--phase", "decode")
    assert microseconds(result["kernels"]) == {
        "aten::addmm": (1, 60),
        "aten::linear": (1, 15),
        "aten::copy_": (1, 10),
        "aten::t": (1, 5),
    }
    decode = result["phases"]["decode"]
    assert (decode["kernels_ms"], decode["overlap_ms"]) == (pytest.approx(0.09), 0)
