"""A program of our own on the real ggml, which is no engine that lmprof knows."""

import re
import shutil
import sys

import pytest
from conftest import optional_fixture
from support import FIXTURES, assert_adds_up, environment, kernel_count, run, tokens

WAYS = ["scheduler", "async-scheduler", "back-end", "async-back-end", "plan", "context"]
LAYERS = 12
RUNS = 3


@pytest.fixture
def program():
    return optional_fixture("ggml_program")


def change_layout(library):
    """Makes a copy of libggml-base say that its tensors are larger, which does it no harm."""
    code = library.read_bytes()
    returns_overhead = b"\xb8\x70\x01\x00\x00\xc3"  # mov eax, 368; ret
    if returns_overhead not in code:
        pytest.skip("this is not an x86-64 build")
    library.write_bytes(code.replace(returns_overhead, b"\xb8\x80" + returns_overhead[2:]))


def own_milliseconds(recording):
    return [int(ns) / 1e6 for ns in re.findall(r"ran in (\d+) ns", recording.process.stderr)]


@pytest.mark.parametrize("way", WAYS)
def test_each_graph_is_a_phase_with_its_ops(program, record, way):
    command = [program, way, RUNS, 2]
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout
    result = recording.report("--by", "batch")
    assert tokens(result) == {"graph": 0}
    assert result["phases"]["graph"]["count"] == RUNS
    assert kernel_count(result) == 3 * LAYERS * RUNS
    for op in ("MUL_MAT", "TANH", "ADD"):
        assert kernel_count(result, phase="graph", op=op) == LAYERS * RUNS
    assert kernel_count(result, name="dense", layer=5) == RUNS
    assert all(len(kernel["threads"]) == 2 for kernel in result["kernels"])
    for row, own_ms in zip(result["rows"], own_milliseconds(recording), strict=True):
        assert 0 < row["total_ms"] < 1.01 * own_ms  # the program's timer lies around the phase
    (segment,) = result["segments"]
    assert segment["engine"]["name"] == "ggml"
    assert re.fullmatch(r"\d+\.\d+\.\d+", segment["engine"]["package"])
    assert segment["settings"]["threads"] == 2
    assert (result["notes"], result["complete"]) == ([], True)
    assert_adds_up(result)


@pytest.mark.parametrize("way", ["scheduler", "plan"])
def test_phase_level_has_the_graphs_without_their_ops(program, record, way):
    result = record([program, way, RUNS, 1], "phase").report()
    graphs = result["phases"]["graph"]
    assert (graphs["count"], result["kernels"]) == (RUNS, [])
    assert graphs["unobserved_ms"] == pytest.approx(graphs["total_ms"])


@pytest.mark.parametrize("way", ["scheduler", "back-end", "context"])
def test_graphs_stay_in_a_marked_phase(program, record, way):
    result = record([program, way, RUNS, 1, "marked"]).report()
    assert tokens(result) == {"decode": RUNS}
    assert kernel_count(result, phase="decode") == kernel_count(result) == 3 * LAYERS * RUNS


def test_an_aborted_graph_is_kept_apart(program, record):
    result = record([program, "aborted", RUNS, 1]).report()
    assert list(result["phases"]) == ["graph-failed"]
    assert result["phases"]["graph-failed"]["count"] == RUNS


def test_true_from_a_ggml_without_statuses_is_no_failure(record):
    script = """
import ctypes, sys
compute = ctypes.CDLL(sys.argv[1]).ggml_backend_graph_compute
compute.restype = ctypes.c_bool
assert compute(None, None)
"""
    result = record([sys.executable, "-c", script, FIXTURES / "libold_ggml.so"]).report()
    assert list(result["phases"]) == ["graph"]


@pytest.mark.parametrize("way", ["scheduler", "async-back-end"])
def test_a_graph_on_a_gpu_lasts_until_it_is_done(program, record, way):
    result = record(
        [program, way, RUNS, 1, "vulkan"], env=environment(GGML_VK_VISIBLE_DEVICES=0)
    ).report()
    assert list(result["phases"]) == ["graph"]
    assert result["phases"]["graph"]["count"] == RUNS
    assert kernel_count(result, phase="graph", op="MUL_MAT") == LAYERS * RUNS
    assert {kernel["phase"] for kernel in result["kernels"]} == {"graph"}
    assert_adds_up(result)


def test_an_unknown_ggml_is_named_and_left_alone(program, recent_llama, record, tmp_path):
    library = tmp_path / "libggml-base.so.0"
    shutil.copy(recent_llama.folder / "../lib" / library.name, library)
    change_layout(library)
    command = [program, "plan", RUNS, 1]
    recording = record(["env", f"LD_LIBRARY_PATH={tmp_path}", *command])
    assert recording.process.stdout == run(*command).stdout
    result = recording.report()
    (note,) = result["notes"]
    assert f"ggml {result['segments'][0]['engine']['package']} has a tensor layout" in note
    assert result["kernels"] == []
    assert result["phases"]["graph"]["unobserved"][0]["reason"] == "unknown ggml release"
