"""Work that the result doesn't need, on the real transformers. The counts are exact.

The unit tests have the findings that rest on them, and `scripts/bench advice` their costs.
"""

import pytest
from support import SOURCES, run, tokens

PROGRAM = [SOURCES / "pytorch/workloads.py", "small"]


@pytest.fixture
def workload(torch_python, record):
    return lambda *arguments: record([torch_python, *PROGRAM, *arguments])


def unneeded(result):
    shares = result["wait"]["avoidable"]
    return {share["what"]: share["evidence"] for share in shares}


def test_padding_of_a_prompt(workload):
    result = workload("padding").report("--phase", "prefill")
    assert tokens(result)["prefill"] == 20
    assert "with 20 tokens also computed 400 positions" in unneeded(result)["padding"]


def test_padding_of_a_text_to_embed(workload):
    result = workload("padded-embedding").report("--phase", "embed")
    assert tokens(result)["embed"] == 20
    assert "400 positions" in unneeded(result)["padding"]


def test_an_answer_that_goes_on_past_its_end(workload):
    # The first token ends it, and the first eight are read together.
    result = workload("past-the-end").report("--phase", "decode")
    assert "at least 88 more tokens" in unneeded(result)["tokens past the answer's end"]


def test_prompts_with_the_same_start(workload):
    result = workload("same-start").report("--phase", "prefill")
    assert unneeded(result)["repeated prompts"].startswith("512 prompt tokens")
    assert "repeated prompts" not in unneeded(workload("other-starts").report("--phase", "prefill"))
    assert tokens(workload("same-start", "mended").report())["prefill"] == 256 + 3 * 8


@pytest.mark.parametrize("caches", [True, False])
def test_a_loop_of_the_programs_own(workload, torch_python, caches):
    arguments = ["own-loop", *["mended"] * caches]
    recording = workload(*arguments)
    assert recording.process.stdout == run(torch_python, *PROGRAM, *arguments).stdout
    result = recording.report("--by", "request")
    (request,) = result["rows"]
    assert (request["prompt_tokens"], request["generated_tokens"]) == (100, 11)
    evaluated = result["phases"]["decode"].get("evaluated_tokens", 11)
    assert evaluated == (11 if caches else sum(range(101, 112)))


def test_scoring_with_autograd(workload):
    recorded, plain = (workload("gradients", *way).report() for way in ([], ["mended"]))
    assert tokens(recorded) == tokens(plain) == {"prefill": 4 * 256}
    assert recorded["segments"][0]["settings"]["gradients"] == "on"
    assert "gradients" not in plain["segments"][0]["settings"]


def test_garbage_collection_is_named(workload):
    rows = workload("garbage").rows("function")
    assert "(garbage collection)" in [row["function"] for row in rows]


def test_threads_that_are_pinned_after_the_start(workload):
    rows = workload("pinned").rows("sensor")
    assert {
        row["min"] for row in rows if row["quantity"] == "allowed CPUs" and row["phase"] == "decode"
    } == {1}


def test_padding_at_the_end_is_no_repeated_text(workload):
    shares = unneeded(workload("padded-at-the-end").report("--phase", "prefill"))
    assert "240 tokens also computed 800" in shares["padding"]
    assert "repeated prompts" not in shares


def test_a_loop_of_its_own_after_generate(workload):
    rows = workload("generate-then-loop").rows("request")
    assert [row["generated_tokens"] for row in rows] == [3, 11]


def test_tensors_without_values_are_left_alone(workload, torch_python):
    expected = run(torch_python, *PROGRAM, "without-values").stdout
    assert workload("without-values").process.stdout == expected
