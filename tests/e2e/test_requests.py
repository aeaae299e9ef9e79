"""Speculation, images and the other ways in which llama.cpp's batches are not the user's tokens."""

import base64
import json
import re
import sys

import pytest
from cache import generated
from support import (
    FIXTURES,
    ROOT,
    assert_adds_up,
    free_port,
    kernel_count,
    report,
    run,
    tokens,
    wait_until,
    with_whole_output,
)
from test_llama_server import completion, is_ready, request, stop

DRAFT_MODEL = ["--spec-type", "draft-simple", "--spec-draft-p-min", 0, "--spec-draft-n-max", 4]
ON_THE_CPU = ["-t", 1, "-ngl", 0]
# Grey, and of 6 by 4 of the projector's tokens.
IMAGE = b"P6 168 112 255\n" + bytes([128]) * (168 * 112 * 3)


@pytest.fixture(scope="session")
def other_model():
    scripts = sorted((ROOT / "scripts/models").glob("*.py"))
    script = ROOT / "scripts/models/make_other_architecture.py"

    def path_of(name):
        def make(folder):
            run(sys.executable, script, name, folder / f"{name}.gguf")

        return generated(make, scripts, sys.executable, name) / f"{name}.gguf"

    return path_of


@pytest.fixture
def serve(recent_llama, start):
    def serve_with(*options):
        port = free_port()
        address = ["--host", "127.0.0.1", "--port", port]
        program = recent_llama.folder / "llama-server"
        server, trace = start([program, *ON_THE_CPU, "-c", 1024, *address, *options])
        wait_until(lambda: is_ready(port))
        return server, trace, port

    return serve_with


def steps_of(result, phase):
    return {step["name"]: step for step in result["phases"][phase]["steps"]}


@pytest.mark.parametrize("way", ["itself", "another model", "for a mamba", "n-grams"])
def test_a_server_that_speculates(serve, model, other_model, way):
    with_drafter = ["-md", model(), "-td", 1, "-ngld", 0, *DRAFT_MODEL]
    by_n_grams = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", 1]
    server, trace, port = serve(
        *{
            "itself": ["-m", model(), *with_drafter],
            "another model": ["-m", other_model("qwen2vl"), *with_drafter],
            "for a mamba": ["-m", other_model("mamba"), *with_drafter],
            "n-grams": ["-m", model(), *by_n_grams, "--spec-ngram-simple-size-m", 3],
        }[way],
    )
    # Of few tokens, so that n-grams come again.
    body = completion([300, 301, 302] * 4, 32, temperature=0)
    body["logit_bias"] += [[token, False] for token in range(304, 1024)] * (way == "n-grams")
    body["logit_bias"] += [[token, False] for token in range(259, 300)] * (way == "n-grams")
    timings = json.load(request(port, "/completion", body))["timings"]
    stop(server)

    result = report(trace, "--by", "request")
    assert (timings["prompt_n"], timings["predicted_n"]) == (12, 32)
    assert [tokens(result)[name] for name in ("prefill", "decode", "sampling")] == [12, 31, 32]
    assert (result["first_token"]["count"], result["token_latency"]["count"]) == (1, 31)
    assert result["drafts"]["offered"] == timings["draft_n"] > 0
    if way != "for a mamba":  # whose server counts a token that it checks again as a draft
        assert result["drafts"]["accepted"] == timings["draft_n_accepted"]
    (row,) = result["rows"]
    assert (row["prompt_tokens"], row["generated_tokens"]) == (12, 32)
    decode, steps = result["phases"]["decode"], steps_of(result, "decode")
    assert row["decode_ms"] == pytest.approx(decode["total_ms"])
    assert decode["tokens_per_second"] == pytest.approx(31_000 / decode["total_ms"])
    assert decode["evaluated_tokens"] >= decode["count"] + timings["draft_n"]
    assert ("drafting" in steps) == (kernel_count(result, phase="draft") > 0) == (way != "n-grams")
    assert steps["verifying"]["total_ms"] <= decode["total_ms"] * (1 + 1e-9)
    assert_adds_up(result)


@pytest.mark.parametrize(
    ("program", "options"),
    [
        ("llama-speculative-simple", DRAFT_MODEL),
        ("llama-speculative", DRAFT_MODEL[2:]),
        ("llama-speculative", [*DRAFT_MODEL[2:], "-np", 3, "--spec-draft-p-split", 0]),
    ],
)
def test_a_program_that_speculates(recent_llama, model, record, program, options):
    models = ["-m", model("moe"), "-md", model("draft"), "-td", 1, "-ngld", 0, "-c", 512]
    command = [recent_llama.folder / program, *models, *ON_THE_CPU, *options]
    recording = record(
        with_whole_output([*command, "-p", "Hello", "-n", 20, "--ignore-eos", "--temp", 0])
    )
    prompt, made = (
        int(re.search(rf"{what} +(\d+) tokens", recording.process.stderr)[1])
        for what in ("encoded", "decoded")
    )
    result = recording.report()
    assert (tokens(result)["prefill"], tokens(result)["sampling"]) == (prompt, made)
    assert result["first_token"]["count"] == 1
    text = recording.text()
    assert "drafts by draft.gguf" in " ".join(text.split())
    assert re.search(r"^Drafts +\d+% accepted", text, re.MULTILINE)


@pytest.fixture
def vision(other_model):
    return [
        "-m",
        other_model("qwen2vl"),
        "--mmproj",
        other_model("projector"),
        "--no-mmproj-offload",
    ]


def assert_encoder_is_in_the_first_token(result, request_row):
    assert "graph" not in result["phases"]
    assert kernel_count(result, phase="encode", op="IM2COL") == 2
    assert request_row["encode_ms"] == pytest.approx(result["phases"]["encode"]["total_ms"])
    assert request_row["first_token_ms"] > request_row["encode_ms"] + request_row["prefill_ms"]


def test_an_image_is_part_of_its_request(recent_llama, vision, record, tmp_path):
    (image := tmp_path / "grey.ppm").write_bytes(IMAGE)
    options = ["--image", image, "-p", "What?", "-n", 4, "--ignore-eos", "-c", 512, "-b", 16]
    program = recent_llama.folder / "llama-mtmd-cli"
    recording = record([program, *vision, *ON_THE_CPU, *options, "--chat-template", "chatml"])
    result = recording.report("--by", "request")
    (row,) = result["rows"]
    assert (result["first_token"]["count"], row["generated_tokens"]) == (1, 4)
    assert_encoder_is_in_the_first_token(result, row)
    # The image has 24 tokens, and takes 6 positions.
    assert recording.rows("token")[0]["depth"] == row["prompt_tokens"] > 24


def test_a_server_reuses_a_prompt_that_starts_with_an_image(serve, vision):
    server, trace, port = serve(*vision, "-np", 1)
    marker = json.load(request(port, "/props"))["media_marker"]
    timings = []
    for text in ("One", "Two"):
        prompt = {
            "prompt_string": marker + text,
            "multimodal_data": [base64.b64encode(IMAGE).decode()],
        }
        timings.append(json.load(request(port, "/completion", completion(prompt, 3)))["timings"])
    stop(server)
    result = report(trace, "--by", "request")
    assert [(row["reused_tokens"], row["prompt_tokens"]) for row in result["rows"]] == [
        (timing["cache_n"], timing["prompt_n"]) for timing in timings
    ]
    assert timings[1]["cache_n"] >= 24
    assert_encoder_is_in_the_first_token(result, result["rows"][0])


def test_a_warm_up_of_one_token(llama, model, record):
    result = record(llama.completion(model(), "-b", 1, prompt="hi")).report()
    assert (tokens(result)["prefill"], result["first_token"]["count"]) == (6, 1)
    assert tokens(result)["decode"] == 7


def test_a_chats_prompts_are_those_of_the_engines_counters(recent_llama, model, record):
    command = recent_llama.completion(model(), generate=-1)
    command = [word for word in command if word not in ("--ignore-eos", "-no-cnv")]
    options = ["-cnv", "--chat-template", "chatml", "--grammar", "root ::= [a-z]{4}", "--simple-io"]
    recording = record(with_whole_output([*command, *options]), input="hi\nagain\n", check=False)
    counted = tokens(recording.report())
    assert counted["decode"] == counted["sampling"] - 3


def test_the_single_programs_benchmark(recent_llama, model, record, tmp_path):
    (program := tmp_path / "llama").symlink_to(recent_llama.folder / "llama-bench")
    preload = f'LD_PRELOAD="$LD_PRELOAD:{FIXTURES}/libsubcommand.so" exec "$@"'
    options = ["-m", model(), *ON_THE_CPU, "-p", 64, "-n", 8, "-r", 1]
    result = record(["sh", "-c", preload, "sh", program, "bench", *options]).report()
    assert (tokens(result)["prefill"], tokens(result)["decode"]) == (64, 8)


def test_each_test_of_a_batched_bench_is_a_segment(recent_llama, model, record):
    options = ["-npp", 16, "-ntg", 8, "-npl", "1,2,4", "-c", 1024, *ON_THE_CPU]
    result = record([recent_llama.folder / "llama-batched-bench", "-m", model(), *options]).report()
    assert [tokens(segment)["decode"] for segment in result["segments"]] == [8, 16, 32]
    assert all(segment["model"]["file"] == "tiny.gguf" for segment in result["segments"])
