"""Builds that put a prefix before ggml's symbols, as llama.rn and whisper.rn do."""

import json

import pytest
from support import FIXTURES, LMPROF, kernel_count, run, tokens, toy

PROGRAM = FIXTURES / "renamed_program"


def opening(library, prefix):
    return [f"prefix={prefix}", f"open=lib{library}.so"]


def renamed_toy(library, prefix, *steps):
    return [FIXTURES / "toy_engine", *opening(library, prefix), *steps]


@pytest.mark.parametrize(
    ("library", "prefix"), [("toy_lm", "lm_"), ("toy_long_prefix", "my_ggml_fork_v2_")]
)
def test_every_op_and_wait_is_counted(record, library, prefix):
    result = record(renamed_toy(library, prefix, "threads=2", "run=3")).report()
    assert [kernel_count(result, name="work", layer=layer) for layer in range(10)] == [3] * 10
    waits = [thread["wait_ms"] for kernel in result["kernels"] for thread in kernel["threads"]]
    assert len(waits) == 20
    assert None not in waits


def test_copies_with_different_prefixes_share_a_process(record):
    steps = [*opening("toy_lm", "lm_"), "run=2", "close"]
    steps += [*opening("toy_long_prefix", "my_ggml_fork_v2_"), "run=4"]
    steps += [*opening("toy_lm", "lm_"), "run=8"]
    assert kernel_count(record(toy("run=1", *steps)).report()) == 150


def test_a_second_copy_in_one_library_is_left_out_and_named(record):
    steps = ["run=1", *opening("toy_two_copies", "lm_"), "run=2"]
    result = record(toy(*steps, library="toy_two_copies")).report()
    assert kernel_count(result) == 10
    assert any("renamed copies of ggml" in note for note in result["notes"])


def test_a_linked_engine_has_its_tokens_and_ops(record):
    result = record([PROGRAM, 5]).report()
    assert tokens(result) == {"prefill": 5, "decode": 5, "sampling": 5}
    assert kernel_count(result) == 10 * 60


def test_a_build_without_slots_is_named(record):
    recording = record(renamed_toy("toy_lm_symbolic", "lm_", "run=1"))
    assert recording.report()["kernels"] == []
    assert "no per-op call" in recording.process.stderr


def test_after_link_time_optimisation_there_are_tokens_and_no_partial_figures(record):
    recording = record(toy("call=generate", library="rnllama_inlined"))
    result = recording.report()
    assert tokens(result) == {"prefill": 5, "decode": 3, "sampling": 3}
    assert result["kernels"] == []
    assert "no per-op call" in recording.process.stderr
    assert result["memory"]["weights_bytes"] is None


def test_a_wrapper_with_a_similar_name_is_left_alone(record):
    steps = ["call=call_wrapper", "call=app_ggml_graph_compute"]
    assert record(toy(*steps, library="rnllama_inlined")).report()["phases"] == {}


def test_doctor_sees_the_ops():
    abilities = json.loads(run(LMPROF, "doctor", "--format", "json", "--", PROGRAM).stdout)
    engine, detail = abilities["abilities"][:2]
    assert engine["detail"] == "llama.cpp"
    assert "every op" in detail["detail"]


def test_validate_delays_and_duplicates_the_kernels():
    flags = ["--format", "json", "--budget", 0, "--only", "kernels"]
    result = json.loads(run(LMPROF, "validate", *flags, "--", PROGRAM, check=False).stdout)
    assert [row["kind"] for row in result["accuracy"]] == ["delay"] * 10 + ["kernel"] * 10
