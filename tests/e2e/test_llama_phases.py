"""Phases and token counts on llama.cpp's own programs."""

import json
import os

import pytest
from support import (
    PROMPT,
    SLOW_DEVICE,
    assert_adds_up,
    assert_decode_has_the_wait_for_the_device,
    assert_times_enclose_the_engines,
    engine_counters,
    environment,
    kernel_count,
    run,
    tokens,
    with_whole_output,
)


def test_completion_has_every_phase_with_the_engines_counts(llama, model, record):
    recording = record(with_whole_output(llama.completion(model())))
    result = recording.report()
    counters = engine_counters(recording.process.stderr)
    counts = tokens(result)

    assert result["complete"]
    assert result["lost_events"] == 0
    assert list(counts) == [
        *("load", "warmup", "tokenize", "prefill", "decode", "sampling", "detokenize")
    ]
    assert counts["prefill"] == counts["tokenize"] == counters["prefill"][1] == 32
    assert counts["decode"] == counters["decode"][1] == 7
    assert counts["sampling"] == result["phases"]["sampling"]["count"] == 8
    assert counts["warmup"] == 2
    assert_adds_up(result)

    steps = {
        name: {s["name"]: s["count"] for s in p["steps"]} for name, p in result["phases"].items()
    }
    assert steps["decode"] == {"embedding": 7, "logits copy": 7}
    assert steps["sampling"]["top-k"] == steps["sampling"]["dist"] == 8
    assert "chain" not in steps["sampling"]
    assert [row["depth"] for row in recording.rows("batch", "--phase", "decode")] == [
        *range(32, 39)
    ]


def test_times_are_those_of_the_engines_counters(llama, model, record):
    # In a model of this size, kernels are nearly all of a token, which leaves the bounds close.
    command = llama.completion(model("135m"), "-c", 256, prompt="hi", generate=6)
    assert_times_enclose_the_engines(record(with_whole_output(command)))


@pytest.mark.parametrize("level", ["kernel", "phase"])
def test_standard_output_is_unchanged(llama, model, record, level):
    command = with_whole_output(llama.completion(model(), generate=24, threads=2))
    plain = run(*command).stdout
    assert len(plain.split()) > 10
    assert record(command, level).process.stdout == plain


def test_settings_are_those_in_effect(llama, model, record):
    flash = ["-fa"] if llama.name == "5649" else ["-fa", "on"]
    options = ["-tb", 2, "-b", 128, "-ub", 64, "-c", 512, "-ctk", "q8_0", *flash]
    result = record(llama.completion(model(), *options), "phase").report()
    (segment,) = result["segments"]
    assert segment["settings"] == {
        "threads": 1,
        "batch_threads": 2,
        "batch_size": 128,
        "micro_batch_size": 64,
        "context_size": 512,
        "requested_context_size": 512,
        "sequences": 1,
        "flash_attention": "on",
        "cache_type_k": "q8_0",
        "cache_type_v": "f16",
        "usable_cpus": len(os.sched_getaffinity(0)),
    }
    assert segment["model"]["layers"] == 4
    assert "Q4_0" in segment["model"]["description"]
    assert llama.name == "path" or llama.name in segment["engine"]["package"]
    assert result["device"]["cpus"] >= 1


def test_phase_level_shows_evaluation_as_unobserved(llama, model, record):
    recording = record(llama.completion(model()), "phase")
    result = recording.report()
    decode = result["phases"]["decode"]
    assert result["kernels"] == []
    assert decode["tokens"] == 7
    assert decode["host_ms"] == 0
    assert "--level phase" in decode["unobserved"][0]["reason"]
    assert_adds_up(result)
    assert "without --level phase" in recording.text("--by", "op")


@pytest.mark.parametrize(
    ("prompt", "batch", "sizes"), [("", 64, [1]), (PROMPT + " " + PROMPT + "!!", 64, [64, 1])]
)
def test_a_single_prompt_token_is_prefill(llama, model, record, prompt, batch, sizes):
    recording = record(llama.completion(model(), "-b", batch, prompt=prompt))
    assert [row["tokens"] for row in recording.rows("batch", "--phase", "prefill")] == sizes
    assert tokens(recording.report())["decode"] == 7


def test_generation_goes_on_through_a_context_shift(llama, model, record):
    shift = [] if llama.name == "5649" else ["--context-shift"]
    counts = tokens(record(llama.completion(model(), "-c", 256, *shift, generate=300)).report())
    assert (counts["prefill"], counts["decode"], counts["sampling"]) == (32, 299, 300)


def test_a_grammar_is_a_sampler_and_its_retries_are_no_tokens(llama, model, record):
    command = llama.completion(model(), "--grammar", "root ::= [a-z]{40}")
    sampling = record(command).report()["phases"]["sampling"]
    assert sampling["tokens"] == 8
    assert "grammar" in [step["name"] for step in sampling["steps"]]


def test_simple(llama, model, record):
    recording = record([llama.folder / "llama-simple", "-m", model(), "-n", 6, "-ngl", 0, PROMPT])
    result = recording.report()
    counters = engine_counters(recording.process.stderr)
    assert "warmup" not in result["phases"]
    assert tokens(result)["prefill"] == counters["prefill"][1] == 32
    assert tokens(result)["decode"] == counters["decode"][1] == 5
    assert [step["name"] for step in result["phases"]["sampling"]["steps"]] == ["greedy"]
    assert "sky" not in json.dumps(result)


@pytest.mark.parametrize("warmup", [True, False])
def test_a_bench_sweep_has_one_segment_a_test(llama, model, record, warmup):
    bench = llama.folder / "llama-bench"
    if not warmup and "--no-warmup" not in run(bench, "--help").stdout:
        pytest.skip("this release always warms up")
    sweep = ["-p", "1,65", "-n", 5, "-pg", "8,3", "-d", "0,16", "-b", 64, "-t", "1,2", "-r", 2]
    recording = record(
        [
            bench,
            "-m",
            model(),
            "-ngl",
            0,
            "-o",
            "json",
            *sweep,
            *([] if warmup else ["--no-warmup"]),
        ]
    )
    tests = json.loads(recording.process.stdout)
    segments = recording.report()["segments"]
    assert len(segments) == len(tests) == 16
    for test, segment in zip(tests, segments, strict=True):
        counts = tokens(segment)
        # The depth is filled for each repetition, or restored from an earlier one.
        assert counts.get("depth-fill", 0) in (0, test["n_depth"], 2 * test["n_depth"]), test
        assert counts.get("prefill", 0) == 2 * test["n_prompt"], test
        assert counts.get("decode", 0) == 2 * test["n_gen"], test
        assert counts.get("warmup", 0) == warmup * (test["n_prompt"] + min(test["n_gen"], 1))
        assert segment["settings"]["threads"] == test["n_threads"]

    assert "Threads" in recording.text()
    assert tokens(recording.report("--segment", "2")) == tokens(segments[1])


@pytest.mark.parametrize(
    "sweep", ["-p 1,8 -n 1,8 -t 1,2", "-p 8 -n 8 -b 1 -t 1", "--n_prompt 8 --n_gen 4 --n_depth 16"]
)
def test_bench_tests_that_look_alike(recent_llama, model, record, sweep):
    options = ["-m", model(), "-ngl", 0, "-o", "json", "-r", 2, *sweep.split()]
    recording = record([recent_llama.folder / "llama-bench", *options])
    counts = [tokens(segment) for segment in recording.report()["segments"]]
    assert [(count.get("prefill", 0), count.get("decode", 0)) for count in counts] == [
        (2 * test["n_prompt"], 2 * test["n_gen"]) for test in json.loads(recording.process.stdout)
    ]
    assert max(map(len, recording.text().splitlines())) <= 80


@pytest.mark.parametrize(("shared", "prompts"), [([], 4), (["-pps"], 1)])
def test_batched_bench(llama, model, record, shared, prompts):
    options = ["-npp", 16, "-ntg", 8, "-npl", 4, "-t", 1, "-c", 1024, "-ngl", 0, *shared]
    if shared and llama.name != "5649":
        options.append("-kvu")
    counts = tokens(
        record([llama.folder / "llama-batched-bench", "-m", model(), *options]).report()
    )
    assert (counts["warmup"], counts["prefill"], counts["decode"]) == (16, 16 * prompts, 32)


def test_a_chat_has_a_token_for_each_sample(llama, model, record):
    command = [word for word in llama.completion(model(), generate=-1) if word != "--ignore-eos"]
    command[command.index("-no-cnv")] = "-cnv"
    options = ["--chat-template", "chatml", "--grammar", "root ::= [a-z]{4}", "--simple-io"]
    recording = record([*command, *options], input="hello\nagain\n", check=False)
    rows = recording.rows("token")
    assert [row["token"] for row in rows] == [*range(tokens(recording.report())["sampling"])]
    assert sum(row["phase"] == "prefill" for row in rows) == 3


def test_another_back_end_is_one_opaque_span(recent_llama, model, record):
    # With lmprof's layer off, Vulkan on Mesa's software driver is as closed as Metal or an NPU.
    command = recent_llama.completion(model(), "-ngl", 99, prompt="hi", generate=5)
    variables = environment(GGML_VK_VISIBLE_DEVICES=0, LMPROF_NO_VULKAN=1, **SLOW_DEVICE)
    recording = record(with_whole_output(command), env=variables)
    result = recording.report()
    (opaque,) = [k for k in result["kernels"] if k["opaque"] and k["phase"] == "decode"]
    assert (opaque["name"], opaque["backend"], opaque["op"]) == ("opaque work", "Vulkan0", None)
    assert opaque["count"] == 4
    assert kernel_count(result, phase="decode", op="MUL_MAT") == 0
    assert_adds_up(result)
    assert_decode_has_the_wait_for_the_device(recording)
    assert "Opaque: work on Vulkan0" in recording.text()


def test_a_model_that_fails_to_load_gives_no_rates(llama, tmp_path, record):
    (tmp_path / "bad.gguf").write_text("no model")
    recording = record(llama.completion(tmp_path / "bad.gguf"), check=False)
    assert recording.process.returncode == 1
    assert list(recording.report()["phases"]) == ["load-failed"]


def test_child_processes_are_segments_of_their_own(llama, model, record):
    twice = ["sh", "-c", '"$@" && "$@"', "sh", *llama.completion(model())]
    segments = record(twice).report()["segments"]
    assert [tokens(segment)["decode"] for segment in segments] == [7, 7]
    assert all("load" in segment["phases"] for segment in segments)
