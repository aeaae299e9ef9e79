import csv
import gzip
import json
import re

import pytest
from support import (
    LMPROF,
    Recording,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    shared_data,
    tokens,
)
from timeline import perfetto_slices


def event(name, ts, dur=None, cat=None, ph="X", pid=1, tid=1, **args):
    fields = {"ph": ph, "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return {key: value for key, value in fields.items() if value is not None} | {"args": args}


@pytest.fixture
def save(tmp_path):
    def save_one(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "trace"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_one


def microseconds(rows):
    return {row["name"]: (row["count"], round(row["total_ms"] * 1000, 3)) for row in rows}


def phase_microseconds(result):
    return {name: round(phase["total_ms"] * 1000, 3) for name, phase in result["phases"].items()}


def test_the_shared_traces_give_what_their_manifest_expects():
    manifest = shared_data("MANIFEST.tsv")
    rows = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    expected = {row["file"]: row["expected"] for row in rows if row["file"].startswith("traces/")}
    assert expected.keys() == {f"traces/{path.name}" for path in shared_data("traces").iterdir()}
    for name, text in expected.items():
        result = report(shared_data(name))
        if kernels := re.search(r"kernel events (\d+); kernel dur sum ([\d.]+)", text):
            rows, count, total = result["kernels"], int(kernels[1]), float(kernels[2])
            assert f"distinct kernel names {len({row['name'] for row in rows})};" in text
        elif whole := re.search(r"X with dur (\d+), dur sum (\d+)", text):
            pairs = re.search(r"B/E pairs (\d+) \((\d+) us\); unclosed B (\d+)", text)
            count, total = int(whole[1]) + int(pairs[1]), int(whole[2]) + int(pairs[2])
            rows = result["markers"]
            assert (result["kernels"], result["lost_events"]) == ([], int(pairs[3]))
        else:
            lengths = [int(length) for length in re.findall(r"(\d+) us \([BX]", text)]
            rows, count, total = result["markers"], len(lengths), sum(lengths)
            assert (result["kernels"], result["lost_events"]) == ([], 1)
        assert sum(row["count"] for row in rows) == count, name
        assert sum(row["total_ms"] for row in rows) * 1000 == pytest.approx(total, abs=1e-3), name
        lost = ["events were lost"] if result["lost_events"] else []
        assert result["incomplete_because"] == lost, name


def test_real_servers_name_their_batches():
    assert tokens(report(shared_data("traces/sglang_decode.json.gz"))) == {"decode": 32}
    assert tokens(report(shared_data("traces/vllm_prefilldecode.json.gz"))) == {"mixed": 8192}


SLICES = [
    event("outer", 10, ph="B"),
    event("inner", 11.25, 2.5, shapes=[{"float": [1]}, {"int": []}], text='}, {"', none={}),
    event("outer", 20, ph="E"),
]
PLAIN = json.dumps(SLICES)
QUIRKS = {
    "object": json.dumps({"before": {"traceEvents": 1}, "traceEvents": SLICES, "after": [{}, {}]}),
    "indented": json.dumps(SLICES, indent="\t").replace("\n", "\r\n"),
    "unterminated": PLAIN[:-1],
    "unterminated after a comma": PLAIN[:-1] + ",\n",
    "trailing commas": PLAIN.replace("]", ",]").replace("[,]", "[]").replace("{}}", "{},}"),
    "byte order mark": b"\xef\xbb\xbf" + PLAIN.encode(),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip in two members": gzip.compress(PLAIN[:50].encode()) + gzip.compress(PLAIN[50:].encode()),
    "string ids": PLAIN.replace('"pid": 1', '"pid": "main"').replace('"tid": 1', '"tid": "1"', 1),
    "negative ids": PLAIN.replace('id": 1', 'id": -1'),
    "unsorted": json.dumps(SLICES[::-1]),
    "keys sorted": json.dumps(SLICES, sort_keys=True),
    "exponents and quoted times": PLAIN.replace("11.25", "1.125e1").replace("2.5", '"2.5"'),
    "negative times": PLAIN.replace('"ts": 10', '"ts": -4.5').replace('"ts": 20', '"ts": 5.5'),
    "nanoseconds since 1970": re.sub(r'"ts": (\d+)[.\d]*', r'"ts": 16958355730236\1.101', PLAIN),
    "nameless end": json.dumps([*SLICES[:2], event(None, 20, ph="E")]),
    "not numbers": PLAIN.replace('"args": {}', '"args": {"rate": NaN, "bandwidth": -inf}'),
    "raw bytes": PLAIN.encode().replace(b'"args": {}', b'"args": {"text": "\xff\n"}'),
    "a comma before each event": "[," + PLAIN[1:],
    "a Windows path": rf'{{"traceName": "C:\Users\x", "traceEvents": {PLAIN}}}',
    "empty event": PLAIN[:-1] + ", {}]",
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirks_change_nothing(save, quirk):
    result = report(save(QUIRKS[quirk]))
    assert microseconds(result["markers"]) == {"outer": (1, 10), "inner": (1, 2.5)}
    assert (result["complete"], result["lost_events"]) == (True, 0)


@pytest.mark.parametrize("odd", ["", '{"ph": "i",},', '{"ph": "i", "name": "\t"},'])
def test_each_event_of_a_long_file_counts_once(save, odd):
    """The reader's window on the file ends inside events, strings and escapes."""
    events = [
        event("a}, {" if n % 7 else "b\\", n, 1, shapes=[{"float": [n]}] * (n % 9))
        for n in range(7000)
    ]
    events.insert(3000, event("large", 0, 1, text="x" * 300_000))
    texts = [(odd if n % 2500 == 9 else "") + json.dumps(e) for n, e in enumerate(events)]
    after = json.dumps([event("no event", 0, 1)] * 2000)
    result = report(save(f'{{"traceEvents": [{",".join(texts)}], "samples": {after}}}'))
    expected = {"a}, {": (6000, 6000), "b\\": (1000, 1000), "large": (1, 1)}
    assert microseconds(result["markers"]) == expected


def test_names_stay_text(save):
    names = ["k" * 5000, 'a "quoted" \\ \u00e9\U0001f600', "\x1b[31m"]
    text = json.dumps([event(name, 0, 1, "kernel") for name in [*names, "bad"]])
    trace = save(text.encode().replace(b"bad", b"b\xffd"))
    assert {kernel["name"] for kernel in report(trace)["kernels"]} == {*names, "b?d"}
    assert "\x1b" not in run(LMPROF, "report", trace, "--by", "kernel").stdout


def test_a_name_with_an_invalid_escape_stays_as_written(save):
    trace = save(r'[{"ph": "X", "name": "C:\new\model", "ts": 0, "dur": 1}]')
    assert microseconds(report(trace)["markers"]) == {r"C:\new\model": (1, 1)}


def test_a_slice_of_unknown_length_is_counted_as_lost(save):
    events = [
        event("stray", 0, ph="E"),
        event("open", 1, ph="B"),
        event("instant", 2, ph="E"),
        event("instant", 2, ph="B"),
        event("no length", 3),
        event("unfinished", 3, -1),
    ]
    result = report(save(events))
    assert microseconds(result["markers"]) == {"instant": (1, 0)}
    assert result["lost_events"] == 4


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text + b" " * 99, 0)[:-107]])
def test_a_cut_file_gives_its_whole_events_and_says_so(save, pack):
    text = json.dumps({"traceEvents": [event("a", 0, 5), event("a", 9, 77)]}).encode()
    text = text[: text.index(b"77") + 1]
    result = report(save(pack(text)))
    assert microseconds(result["markers"]) == {"a": (1, 5)}
    assert not result["complete"]
    assert f"byte {len(text)}" in result["notes"][0]


GOOD = json.dumps(event("good", 0, 1)) + ","


@pytest.mark.parametrize("events_before", [1, 3000])
@pytest.mark.parametrize(
    ("sound", "broken", "cause"),
    [
        ('{"ph": "X" ', '"ts": 1},', "expected ',' or '}'"),
        ('{"name": "say "', 'hi"", "ts": 1},', "expected ',' or '}'"),
        ('{"ph": "X", ', "", "expected a key"),
        ('{"args": {"a": ', "}},", "expected a value"),
        ('{"args": {"a": [1', "}},", "expected ',' or ']'"),
        ("", "7,", "expected an event"),
        ("{}]", "[", "expected the end of the file"),
        ("", '{"ph": "X", "ts": "soon", "dur": 1},', '"ts"'),
        ("", '{"ph": "X", "ts": 1, "dur": 1e300},', '"dur"'),
    ],
)
def test_a_broken_file_gets_the_cause_and_the_byte(save, events_before, sound, broken, cause):
    before = "[" + GOOD * events_before + sound
    trace = save(before + broken + GOOD * 3000 + "]")
    process = run(LMPROF, "report", trace, check=False)
    (line,) = process.stderr.splitlines()
    assert (process.returncode, process.stdout) == (2, "")
    assert line.startswith(f"lmprof: {trace}: ")
    assert cause in line
    assert re.search(rf"byte {len(before)}\b", line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"model": 1}', "traceEvents"),
        ('[{"avg_ts": 1}]', "not a Chrome trace"),
        ('{"a": ' + "[" * 100_000, "nested"),
        ('{"schemaVersion": 1, "dev', "stops at byte 25"),
        (gzip.compress(PLAIN.encode())[:-8] + bytes(8), "gzip data is damaged"),
        ("[12:00:00] a log of something else\n", "not an lmprof trace"),
    ],
    ids=range(6),
)
def test_what_is_no_trace_is_refused_and_leaves_nothing(save, tmp_path, content, cause):
    trace = save(content)
    process = run(LMPROF, "report", trace, check=False, env=environment(TMPDIR=tmp_path))
    assert process.returncode == 2
    assert cause in process.stderr
    assert list(tmp_path.iterdir()) == [trace]


def test_an_export_never_replaces_its_input(save):
    trace = save(PLAIN)
    assert run(LMPROF, "export", trace, "--to", "chrome", "-o", trace, check=False).returncode == 2
    assert trace.read_text() == PLAIN


def test_metadata_is_not_copied(save, tmp_path):
    events = [
        event("process_name", 0, ph="M") | {"args": {"name": "serve --key SECRET"}},
        event("work", 0, 5, "kernel", prompt="SECRET"),
        event("step", 0, 9, prompt="SECRET"),
    ]
    trace = save({"env": {"HF_TOKEN": "SECRET"}, "traceEvents": events, "traceName": "SECRET"})
    commands = [["report", "--format", name] for name in ("text", "json", "md", "csv")]
    for command in commands + [["export", "--to", to] for to in ("chrome", "perfetto", "sqlite")]:
        run(LMPROF, *command, trace, "-o", tmp_path / "out")
        assert b"work" in (tmp_path / "out").read_bytes()
        assert b"SECRET" not in (tmp_path / "out").read_bytes()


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


@pytest.mark.parametrize("ending", ["\n", "\r\n", ",\n"])
def test_an_event_on_each_line(save, ending):
    events = [event("work", 10 * number, 4) for number in range(3)]
    result = report(save("".join(json.dumps(each) + ending for each in events)))
    assert (microseconds(result["markers"]), result["complete"]) == ({"work": (3, 12)}, True)


def test_only_asynchronous_events(save):
    events = [
        event("request", time, cat="net", ph=kind, tid=thread) | {"id": number}
        for number, kind, time, thread in [
            *((1, "b", 0, 1), (2, "b", 5, 1), (1, "e", 20, 2), (2, "e", 35, 1)),
            (3, "b", 40, 1),
        ]
    ]
    result = report(save(events))
    assert (microseconds(result["markers"]), result["lost_events"]) == ({"request": (2, 50)}, 1)


def test_asynchronous_events_with_local_ids(save):
    events = [
        event("request", time, ph=kind) | {"id2": {"local": number}}
        for number, kind, time in [
            ("0x1", "b", 0),
            ("0x2", "b", 10),
            ("0x1", "e", 20),
            ("0x2", "e", 30),
        ]
    ]
    out = save(events).with_name("out.json")
    run(LMPROF, "export", save(events), "--to", "chrome", "-o", out)
    slices = [
        each for each in json.loads(out.read_text())["traceEvents"] if each["name"] == "request"
    ]
    assert [each["dur"] for each in slices] == [20, 20]
