"""Findings that the real llama.cpp can be made to show. The unit tests have the rest."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from isolation import DEVICE_LIMITS, measuring_limits
from support import FIXTURES, LMPROF, ROOT, SOURCES, environment, report, run, toy

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]
WORKLOAD = ("long-prompts", "long-answers", "one-at-a-time")
SOFTWARE_GPU = environment(GGML_VK_VISIBLE_DEVICES=0, VK_LOADER_DRIVERS_SELECT="lvp_*")


def findings(recording):
    found = recording.report()["findings"]
    # Those about the workload rank by a quarter of their cost.
    ranks = [f["cost_ms"] / (4 if f["id"] in WORKLOAD else 1) for f in found]
    assert ranks == sorted(ranks, reverse=True)
    assert all(f["message"] and f["advice"] and f["evidence"] and f["cost_ms"] > 0 for f in found)
    return {finding["id"]: finding for finding in found}


def test_a_build_without_avx2(recent_llama, model, record):
    recording = record(recent_llama.completion(model(), prompt="hi", generate=32))
    if "avx2" not in recording.report()["device"]["cpu_features"]:
        pytest.skip("this CPU has no AVX2")
    assert "built with sse3 only" in findings(recording)["cpu-features-unused"]["message"]
    text = recording.text()
    assert text.index("A build for an older CPU") < text.index("First token")
    assert "GGML_NATIVE" in recording.text("--format", "md")


def test_a_native_build_with_ordinary_settings_is_healthy(llama_python, model, record):
    driver = ROOT / "tests/e2e/python_driver.py"
    command = [llama_python, driver, "generate", model("135m"), 32]
    run(*command)  # so that the model and the libraries are in memory
    found = findings(record(command))
    # On a very busy machine, loading is most of so short a run.
    assert found.pop("largest-share", {"title": "loading"})["title"].endswith("loading")
    # Being preempted can cause the first two, and it has one thread. See `scripts/bench healthy`.
    assert set(found) <= {"competing-load", "slow-sampling", "too-few-threads"}


def test_sampling_from_the_whole_vocabulary(recent_llama, model, record):
    # That the advice ends the finding is a matter of microseconds: see `scripts/bench advice`.
    found = findings(record(recent_llama.completion(model("wide"), "--top-k", 0, prompt="hi")))
    assert "--top-k 40" in found["slow-sampling"]["advice"]


def test_a_busy_neighbour(recent_llama, model, record):
    spin = [*map(str, ONE_CPU), "timeout", "60", sys.executable, "-c", "while True: pass"]
    with subprocess.Popen(spin) as neighbour:
        try:
            recording = record([*ONE_CPU, *recent_llama.completion(model(), generate=1500)])
        finally:
            neighbour.terminate()
    found = findings(recording)
    assert found["competing-load"]["evidence"]["involuntary_switches"] > 0
    assert "-t " not in found["competing-load"]["advice"]  # it has only one thread
    rivals = {
        row["subject"] for row in recording.rows("sensor") if row["quantity"] == "competing time"
    }
    assert Path(sys.executable).resolve().name in rivals
    assert "oversubscribed" not in found


@pytest.mark.parametrize("level", ["kernel", "phase"])
def test_too_many_threads(recent_llama, model, record, level):
    def with_threads(count):
        return findings(
            record(
                [*ONE_CPU, *recent_llama.completion(model(), generate=150, threads=count)], level
            )
        )

    found = with_threads(3)
    assert "-t 1" in found["oversubscribed"]["advice"]
    assert "competing-load" not in found
    assert "oversubscribed" not in with_threads(1)


def test_a_partial_offload(recent_llama, model, record):
    def offload(layers, env=SOFTWARE_GPU):
        return findings(
            record(recent_llama.completion(model(), "-ngl", layers, prompt="hi"), env=env)
        )

    assert offload(3)["cpu-fallback"]["evidence"]["cpu_layers"] == 2
    assert "cpu-fallback" not in offload(99)
    assert (
        offload(99, environment(GGML_VK_VISIBLE_DEVICES=""))["cpu-fallback"]["title"]
        == "Nothing ran on a GPU"
    )


def test_a_model_that_was_evicted_from_the_page_cache(recent_llama, model, record, tmp_path):
    if run("stat", "-f", "-c", "%T", tmp_path).stdout == "tmpfs\n":
        pytest.skip("the temporary folder is in memory, so a model there can't be evicted")
    own = Path(shutil.copy(model("wide"), tmp_path))  # which no other test reads back in
    command = recent_llama.completion(own, prompt="hi", generate=2)
    with own.open() as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cold = findings(record(command, env=environment(LD_PRELOAD=FIXTURES / "libslow_storage.so")))
    assert cold["weights-paging"]["evidence"]["bytes_read"] >= own.stat().st_size / 2
    assert "weights-paging" not in findings(record(command))


def test_a_long_context(recent_llama, model, record):
    def with_prompt(words):
        return findings(record(recent_llama.completion(model(), prompt="a" * words, generate=32)))

    found = with_prompt(1500)["context-growth"]
    assert found["evidence"]["mean_depth"] == pytest.approx(1519, abs=5)
    # Without flash attention, this prompt would take several times as long.
    assert "-fa" not in found["advice"]
    # So would its attention with a quantised cache, which only a long answer makes up for.
    assert "-ctk" not in found["advice"]
    answer = record(recent_llama.completion(model(), prompt="a" * 300, generate=1200))
    assert "-ctk q8_0" in findings(answer)["context-growth"]["advice"]
    assert "context-growth" not in with_prompt(50)


def test_a_prompt_of_31_tokens(recent_llama, model, record):
    bench = [recent_llama.folder / "llama-bench", "-m", model("135m"), "-t", 1, "-ngl", 0, "-n", 0]
    result = record([*bench, "-p", "31,32", "-r", 1, "--no-warmup"]).report()
    (cliff,) = (finding for finding in result["findings"] if finding["id"] == "batch-cliff")
    assert (cliff["segment"], cliff["evidence"]["batch_tokens"]) == (1, 31)


def test_a_bad_draft_model(recent_llama, model, record):
    program = recent_llama.folder / "llama-speculative"
    options = [
        "-p",
        "hi",
        "-n",
        24,
        "-t",
        1,
        "-ngl",
        0,
        "-c",
        512,
        "--temp",
        0,
        "--spec-draft-p-min",
        0,
    ]
    finding = findings(record([program, "-m", model("moe"), "-md", model("draft"), *options]))[
        "speculation-loss"
    ]
    assert finding["evidence"]["accepted"] < finding["evidence"]["drafts"] / 4


def test_a_program_that_allocates_all_the_time(tmp_path):
    def with_steps(*steps):
        run(
            LMPROF,
            "record",
            "-o",
            tmp_path / "t",
            "--allocations",
            "--",
            FIXTURES / "load_program",
            *steps,
        )
        return [finding["id"] for finding in report(tmp_path / "t")["findings"]]

    assert with_steps("allocate=300000") == ["allocator-bound"]
    assert with_steps("allocate=3", "compete=100") == []


def test_the_limits_are_measured_once_and_stored_in_the_trace(record, tmp_path):
    own_cache = measuring_limits(XDG_CACHE_HOME=tmp_path)
    first, again = (record(toy("run=1"), env=own_cache).report()["limits"] for _ in range(2))
    assert again == first
    assert first["cores"] == len(os.sched_getaffinity(0))
    assert (first["one_core"] is None) == (first["cores"] == 1)
    for peaks in (first, first["one_core"] or first):
        assert all(peaks[key] > 0 for key in ("memory_gb_per_second", "float_gflops", "int8_gops"))
        assert len(peaks["streaming"]) >= 3


def test_limits_that_an_older_release_kept_are_measured_again(record, tmp_path):
    record(toy("run=1"), env=measuring_limits(XDG_CACHE_HOME=tmp_path))
    (known,) = tmp_path.glob("lmprof/limits-*")
    known.write_text("cache_bytes 110100480\ncores 2\nfloat_mflops 9\nmemory_mb_per_second 9\n")
    limits = record(toy("run=1"), env=measuring_limits(XDG_CACHE_HOME=tmp_path)).report()["limits"]
    assert limits["cache_bytes"] is None
    assert limits["streaming"]


def test_attention_stops_at_the_window_in_the_layers_that_have_one(recent_llama, record, tmp_path):
    run(sys.executable, SOURCES / "make_sliding_model.py", tmp_path / "sliding.gguf")
    options = ["-c", 2048, "-fa", "on"]
    recording = record(
        recent_llama.completion(tmp_path / "sliding.gguf", *options, prompt="a" * 100)
    )
    result = recording.report()
    assert result["segments"][0]["model"]["sliding_window_layers"] == "0 1 2 3 4"
    positions = {
        k["layer"]: k["roofline"]["streamed_bytes"] / k["count"] / (2 * 64 * 2)
        for k in result["kernels"]
        if (k["op"], k["phase"]) == ("FLASH_ATTN_EXT", "decode")
    }
    depths = [row["depth"] + 1 for row in recording.rows("batch", "--phase", "decode")]
    whole = sum(depths) / len(depths)
    assert positions == pytest.approx({0: 16, 1: 16, 2: 16, 3: 16, 4: 16, 5: whole})


def test_the_roofline_counts_the_experts_that_are_used(recent_llama, model, record):
    result = record(recent_llama.completion(model("moe"))).report()
    assert result["limits"]["float_gflops"] == DEVICE_LIMITS["float_mflops"] / 1000
    decode = result["phases"]["decode"]
    assert 0 < decode["roofline"]["percent_of_limit"] < 100
    assert decode["best_tokens_per_second"] is None  # its kernels are too short to be bound by it
    experts = next(
        k for k in result["kernels"] if (k["op"], k["phase"]) == ("MUL_MAT_ID", "decode")
    )
    weights = 2 * 256 * 512 * experts["count"]  # of two experts in eight
    assert experts["roofline"]["flops"] == 2 * weights
    assert experts["roofline"]["streamed_bytes"] == pytest.approx(weights * 18 / 32)


def test_the_sizes_of_types_are_ggufs():
    gguf = pytest.importorskip("gguf")
    source = (ROOT / "src/engines/ggml/ops.cpp").read_text()
    sizes = {kind.name.lower(): size for kind, size in gguf.GGML_QUANT_SIZES.items()}
    blocks = re.findall(r'\{"(\w+)", (\d+)\. / (\d+)\}', source)
    known = {name.lower(): (int(weights), int(size)) for name, size, weights in blocks}
    # No tensor has q8_1, whose size the package has from an older layout.
    expected = {name: size for name, size in sizes.items() if size[0] > 1 and name != "q8_1"}
    assert {name: known.get(name) for name in expected} == expected
