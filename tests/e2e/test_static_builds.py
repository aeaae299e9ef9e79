"""Engines that are linked into the program, whose functions are hooked at their entries."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from conftest import missing
from support import (
    FIXTURES,
    LMPROF,
    PROMPT,
    ROOT,
    SOURCES,
    assert_adds_up,
    assert_ten_kernels_were_tried,
    kernel_count,
    run,
)


@pytest.fixture(scope="module")
def programs():
    return Path(os.environ.get("LMPROF_TEST_STATIC_LLAMA") or missing("a static llama.cpp"))


def phase_counts(result):
    return {name: (phase["count"], phase["tokens"]) for name, phase in result["phases"].items()}


def op_counts(recording):
    counts = Counter()
    for kernel in recording.report()["kernels"]:
        counts[kernel["phase"], kernel["op"], kernel["name"], kernel.get("layer")] += kernel[
            "count"
        ]
    return counts


def level_of_detail(program):
    words = (LMPROF, "doctor", "--format", "json", "--", program)
    abilities = json.loads(run(*words, check=False).stdout)["abilities"]
    return next(each["detail"] for each in abilities if each["topic"] == "level of detail")


@pytest.mark.parametrize("shape", ["tiny", "moe"])
def test_a_static_llama_cpp_gives_what_the_shared_build_does(record, programs, model, shape):
    arguments = ["-m", model(shape), "-n", 6, "-ngl", 0, PROMPT]
    shared = record([programs / "llama-simple-shared", *arguments])
    expected, expected_ops = shared.report(), op_counts(shared)
    static = record([programs / "llama-simple-static", *arguments])
    result = static.report()

    assert static.process.stdout == run(programs / "llama-simple-static", *arguments).stdout
    assert static.process.stdout == shared.process.stdout
    assert op_counts(static) == expected_ops
    assert sum(expected_ops.values()) > 400
    for name in ("load", "prefill", "decode", "sampling"):
        assert phase_counts(result)[name] == phase_counts(expected)[name]
    assert phase_counts(result)["decode"] == (5, 5)
    assert {name: tokens for name, (_, tokens) in phase_counts(result).items()} == {
        name: tokens for name, (_, tokens) in phase_counts(expected).items()
    }
    for key in ("weights_bytes", "kv_cache_bytes", "compute_bytes"):
        assert result["memory"][key] == expected["memory"][key]
    assert all(
        thread["wait_ms"] is not None
        for kernel in result["kernels"]
        for thread in kernel["threads"]
    )
    assert (result["complete"], result["notes"]) == (True, [])
    assert_adds_up(result)


def test_a_stripped_copy_gives_functions_and_says_what_is_missing(
    record, programs, model, tmp_path
):
    whole, stripped = programs / "llama-simple-static", tmp_path / "llama-simple"
    run("strip", "-o", stripped, whole)
    assert "every op on every thread" in level_of_detail(whole)
    assert "can't be hooked" in level_of_detail(stripped)

    command = [stripped, "-m", model("135m"), "-n", 4, "-ngl", 0, PROMPT]
    recording = record(command, flags=["--sample-rate", 200])
    assert recording.report()["phases"] == {}
    assert "static-builds.md" in recording.report()["notes"][0]
    names = [row["function"] for row in recording.rows("function", "--symbols", whole)]
    assert {"main", "llama_context::decode", "ggml_graph_compute"} <= set(names)


def test_every_kind_of_entry_is_moved(record):
    recording = record([FIXTURES / "static_ggml"])
    assert recording.process.stdout == "13 calls returned, and one threw\n"
    result = recording.report()
    assert result["phases"]["graph"]["count"] == 13
    assert kernel_count(result) == 30


def test_one_entry_that_cannot_be_moved_leaves_the_program_alone(record):
    recording = record([FIXTURES / "static_ggml_with_loop"])
    assert recording.process.stdout == "13 calls returned, and one threw\n"
    result = recording.report()
    assert result["phases"] == {}
    assert "ggml_backend_loop_graph_compute" in result["notes"][0]
    assert "jumps back to its first instructions" in result["notes"][0]


def test_link_time_optimisation_is_refused(record, tmp_path):
    (tmp_path / "main.cpp").write_text("int main() {}")
    includes = (f"-I{ROOT}/src", f"-I{ROOT}/tests")
    sources = (tmp_path / "main.cpp", SOURCES / "toy_ggml.cpp")
    run("g++", "-std=c++20", "-flto", "-rdynamic", *includes, *sources, "-o", tmp_path / "program")
    assert "link-time optimisation" in record([tmp_path / "program"]).report()["notes"][0]


def test_a_hook_in_a_virtual_table():
    assert run(FIXTURES / "virtual_methods").stdout == "step(4) gave 5\n5 -4\n"


@pytest.mark.parametrize("build", ["shared", "static"])
def test_validate_switches_the_hooks_from_token_to_token(programs, model, build):
    engine = [programs / f"llama-simple-{build}", "-m", model(), "-n", 100, "-ngl", 0, PROMPT]
    words = ("validate", "--only", "tokens", "--budget", 1, "--format", "json", "--")
    result = json.loads(run(LMPROF, *words, *engine, check=False).stdout)
    assert {row["level"] for row in result["overhead"] if row["samples"] > 0} == {"phase", "kernel"}


@pytest.mark.parametrize("build", ["shared", "static"])
def test_validate_delays_and_duplicates_kernels(programs, model, build):
    engine = [programs / f"llama-simple-{build}", "-m", model(), "-n", 40, "-ngl", 0, PROMPT]
    words = ("validate", "--only", "kernels", "--budget", 0, "--format", "json", "--")
    result = json.loads(run(LMPROF, *words, *engine, check=False).stdout)
    assert_ten_kernels_were_tried(result)
