"""IREE's Python runtime, in its newest release and in the one that shortfin goes with."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from cache import generated
from conftest import missing
from support import (
    ROOT,
    SOURCES,
    assert_adds_up,
    environment,
    kernel_count,
    run,
    runs_by_part,
    tokens,
)

GENERATE = SOURCES / "iree/generate.py"
# For generate.py's own prompts of 21, 1 and 9 tokens, and answers of 3, 8 and 6.
TOKENS = {"prefill": 31, "decode": 14}
DISPATCHES_A_CALL = 5
PREAMBLE = """
import sys
import iree.runtime as runtime
import numpy as np

def load():
    config = runtime.Config("local-task")
    binary = open(sys.argv[1], "rb").read()
    return runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config)

def arguments(rows=4):
    lengths = np.full(rows, 3)
    cache = np.zeros((4, 32), np.float16)
    return np.ones((rows, 1), int), lengths, lengths - 1, np.arange(1, rows + 1)[:, None], cache
"""

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def iree():
    return os.environ.get("LMPROF_TEST_IREE_PYTHON") or missing("IREE")


@pytest.fixture(scope="module", params=["IREE", "SHORTFIN"], ids=["newest", "of-shortfin"])
def any_iree(request):
    return os.environ.get(f"LMPROF_TEST_{request.param}_PYTHON") or missing("IREE")


def iree_model(python, *options):
    script = SOURCES / "iree/make_model.py"
    return generated(lambda to: run(python, script, to, *options), [script], python, *options)


def compiled(python, *options):
    return iree_model(python, *options) / "model.vmfb"


def answers(process):
    return json.loads(process.stdout)["answers"]


def calls(process):
    return json.loads(process.stdout)["calls"]


@pytest.mark.parametrize("driver", ["local-task", "local-sync"])
def test_each_call_is_a_phase_with_its_tokens_and_dispatches(record, any_iree, driver):
    command = [any_iree, GENERATE, compiled(any_iree), "--driver", driver]
    recording = record(command)
    assert answers(recording.process) == answers(run(*command))
    assert list(Path().iterdir()) == [Path("run.lmtrace")]

    result = recording.report("--by", "batch")
    assert tokens(result) == TOKENS
    own = calls(recording.process)
    assert [[row["phase"], row["tokens"]] for row in result["rows"]] == [call[:2] for call in own]
    assert [row["sequences"] for row in result["rows"]] == [3, 3, 3, 2, 2, 2, 1, 1]
    for row, (_, _, ns) in zip(result["rows"], own, strict=True):
        assert 0 < row["kernels_ms"] < row["total_ms"] < ns / 1e6 * 1.001
    for name, phase in result["phases"].items():
        assert kernel_count(result, phase=name) == DISPATCHES_A_CALL * phase["count"]
        assert [step["name"] for step in phase["steps"]] == [f"{name}_bs4"]
    ops = {kernel["op"] for kernel in result["kernels"]}
    assert ops - {"matmul_like", "batch_matmul"} == {"elementwise_broadcast"}
    assert (result["notes"], result["lost_events"]) == ([], 0)
    assert_adds_up(result)
    # The first sequence ends first, so the others change rows.
    requests = [
        (row["prompt_tokens"], row["generated_tokens"]) for row in recording.rows("request")
    ]
    assert requests == [(21, 2), (1, 7), (9, 5)]
    assert "IREE (iree-base-runtime 3." in recording.text()


@pytest.mark.parametrize("driver", ["local-task", "local-sync"])
def test_the_parts_and_the_work_of_a_transformer(record, any_iree, driver):
    scripts = [SOURCES / "iree/make_transformer.py", SOURCES / "iree/make_model.py"]
    folder = generated(lambda to: run(any_iree, "-B", scripts[0], to), scripts, any_iree)
    layers, width, ffn, rows = 3, 256, 640, 4
    options = ("--workers", 4, "--cache", 133, layers * 2 * 16 * width)
    result = record(
        [any_iree, GENERATE, folder / "model.vmfb", "--driver", driver, *options]
    ).report()
    for phase, calls in (("prefill", 1), ("decode", 7)):
        runs = {
            op: runs_by_part(result, lambda own, op=op: op in own, phase)
            for op in ("matmul", "reduction", "attention", "scatter")
        }
        assert runs == {
            "matmul": {
                "attention projections": 4 * layers * calls,
                "mlp": 3 * layers * calls,
                "output head": calls,
            },
            "reduction": {"norm": (2 * layers + 1) * calls},
            "attention": {"attention": layers * calls},
            "scatter": {"attention": 2 * layers * calls},
        }
    # Only what comes before the first norm is left over: the embedding, and the cache's addresses.
    parts = {part["part"]: part["count"] for part in result["parts"] if part["phase"] == "decode"}
    assert parts["other"] <= 3 * 7 < sum(parts.values()) / 20

    roofline = result["phases"]["decode"]["roofline"]
    weights = layers * (4 * width * width + 3 * width * ffn) + width * 64
    assert roofline["flops"] == 7 * rows * 2 * weights
    assert [roofline[key] for key in ("bytes", "gigabytes_per_second", "limit_ms")] == [None] * 3
    assert not result["phases"]["prefill"].get("roofline")  # its length is not in the names


def test_a_prompt_in_chunks_from_device_arrays(record, iree):
    model = compiled(iree, "--prefill-position")
    recording = record([iree, GENERATE, model, "--chunk", 16, "--device-arrays"])
    result = recording.report("--by", "batch")
    assert tokens(result) == TOKENS
    assert [(row["tokens"], row["depth"]) for row in result["rows"][:2]] == [(26, 0), (5, 16)]


def test_dispatches_are_those_of_irees_own_profile(record, iree):
    tools, model = Path(iree).parent, compiled(iree)
    inputs = ("4x1xi64=1", "4xi64=3", "4xi64=2", "4x1xi64=1", "4x32xf16=0")
    # It is recorded too, to show that IREE's profiling works under lmprof.
    record(
        [
            *(tools / "iree-run-module", "--device=local-task", f"--module={model}"),
            *("--function=decode_bs4", *(f"--input={each}" for each in inputs)),
            *("--device_profiling_mode=host-execution", "--device_profiling_output=own"),
        ]
    )
    run(tools / "iree-profile", "export", "--format=ireeperf-jsonl", "--output=own.jsonl", "own")
    rows = map(json.loads, Path("own.jsonl").read_text().splitlines())
    own = Counter(
        row["key"]
        for row in rows
        if row["record_type"] == "host_execution_event" and row["op"] == "dispatch"
    )
    result = record([iree, "-c", PREAMBLE + "load().decode_bs4(*arguments())", model]).report()
    assert own
    assert {kernel["name"]: kernel["count"] for kernel in result["kernels"]} == own


def test_threads_never_get_each_others_dispatches(record, iree):
    recording = record([iree, GENERATE, compiled(iree), "--threads", 3, "--rounds", 20])
    result = recording.report()
    assert tokens(result) == {name: count * 60 for name, count in TOKENS.items()}
    assert kernel_count(result) == DISPATCHES_A_CALL * len(calls(recording.process))
    for kernel in result["kernels"]:
        assert kernel["phase"] is None or kernel["name"].startswith(kernel["phase"])
    reasons = [
        each["reason"] for phase in result["phases"].values() for each in phase["unobserved"]
    ]
    assert bool(kernel_count(result, phase=None)) == any("several calls" in r for r in reasons)
    assert_adds_up(result)


def test_dispatches_on_vulkan(record, iree):
    model = compiled(iree, "--target", "vulkan", "--width", 32)
    command = [iree, GENERATE, model, "--driver", "vulkan"]
    env = environment(VK_LOADER_DRIVERS_SELECT="lvp_*")
    recording = record(command, env=env)
    assert answers(recording.process) == answers(run(*command, env=env))
    result = recording.report()
    assert tokens(result) == TOKENS
    for name, phase in result["phases"].items():
        assert kernel_count(result, phase=name, backend="Vulkan") == 5 * phase["count"]
        assert phase["unobserved_ms"] == 0


@pytest.mark.parametrize(
    ("target", "level", "reason"),
    [(("--target", "vmvx", "--width", 16), "kernel", "can't look into"), ((), "phase", "--level")],
)
def test_dispatches_that_are_not_seen_are_unobserved(record, iree, target, level, reason):
    result = record([iree, GENERATE, compiled(iree, *target)], level).report()
    assert tokens(result) == TOKENS
    assert result["kernels"] == []
    for phase in result["phases"].values():
        (unobserved,) = phase["unobserved"]
        assert reason in unobserved["reason"]
        assert phase["unobserved_ms"] > 0


def test_calls_that_fail_or_have_other_arguments(record, iree):
    script = """
module = load()
for given in (arguments(rows=3), arguments()[:2]):
    try:
        module.decode_bs4(*given)
    except ValueError as error:
        print(error)
module.decode_bs4(*arguments())
"""
    command = [iree, "-c", PREAMBLE + script, compiled(iree)]
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout
    result = recording.report()
    assert tokens(result) == {"decode": 4, "decode-failed": 0, "evaluate-failed": 0}
    assert "decode_bs4 are shown as evaluate" in result["notes"][0]


def test_a_direct_call_with_fences_has_kernels_and_no_phase(record, iree):
    script = """
function = load()["decode_bs4$async"]
given = runtime.VmVariantList(7)
for array in arguments():
    given.push_ref(runtime.asdevicearray(function._device, array)._buffer_view)
progress = function._device.create_semaphore(0)
ready, done = (runtime.HalFence.create_at(progress, value) for value in (0, 1))
given.push_ref(ready)
given.push_ref(done)
results = runtime.VmVariantList(1)
function._vm_context.invoke(function.vm_function, given, results)
done.wait()
"""
    result = record([iree, "-c", PREAMBLE + script, compiled(iree)]).report()
    assert result["phases"] == {}
    assert kernel_count(result, phase=None) == DISPATCHES_A_CALL


def test_other_functions_are_evaluations_unless_the_program_marks_them(record, iree):
    script = """
import lmprof
from iree.compiler import compile_str
open(sys.argv[1], "wb").write(compile_str(
    "func.func @main(%a: tensor<9xf32>) -> tensor<9xf32> {"
    "%b = math.absf %a : tensor<9xf32> return %b : tensor<9xf32> }", target_backends=["llvm-cpu"]))
module = load()
module.main(np.ones(9, np.float32))
with lmprof.phase("decode", tokens=1):
    module.main(np.ones(9, np.float32))
"""
    env = environment(PYTHONPATH=ROOT / "python", PYTHONDONTWRITEBYTECODE=1)
    result = record([iree, "-c", PREAMBLE + script, "main.vmfb"], env=env).report()
    assert tokens(result) == {"evaluate": 0, "decode": 1}
    assert [kernel_count(result, phase=name) for name in ("evaluate", "decode")] == [1, 1]


def test_unloaded_modules_leave_no_mapping_behind(record, iree):
    script = """
import gc
for round in range(60):
    load().decode_bs4(*arguments())
    if round in (9, 59):
        gc.collect()
        print(sum(line.split()[1:] == ["r-xp", "00000000", "00:00", "0"]
                  for line in open("/proc/self/maps")))
"""
    recording = record([iree, "-c", PREAMBLE + script, compiled(iree)])
    early, late = recording.process.stdout.split()
    assert early == late
    assert kernel_count(recording.report(), phase="decode") == 60 * DISPATCHES_A_CALL


def test_a_release_with_another_interface_is_left_alone(record, iree):
    found = run(iree, "-c", "import iree.runtime as r; print(r.__path__[0])").stdout.strip()
    copy = Path(shutil.copytree(found, "changed/iree/runtime"))
    source = copy / "function.py"
    source.write_text(source.read_text().replace("_vm_context", "_context"))
    command = [iree, GENERATE, compiled(iree)]
    recording = record(command, env=environment(PYTHONPATH="changed"))
    assert answers(recording.process) == answers(run(*command))
    result = recording.report()
    assert (result["phases"], result["kernels"]) == ({}, [])
    (note,) = result["notes"]
    assert "iree-base-runtime 3.14" in note
    assert "phases, tokens and CPU dispatches were not observed" in note
