"""OnnxStream, by a stand-in that does what the probe follows in it."""

import json
import re
import shutil

import pytest
from support import FIXTURES, assert_adds_up, kernel_count, run

SD = FIXTURES / "sd"
STEPS = 3
RUNS = STEPS + 2


def own_ms(recording):
    return json.loads(re.search("^{.*", recording.process.stderr, re.M)[0])


def counts(result):
    return {name: phase["count"] for name, phase in result["phases"].items()}


def op_ms(result, **wanted):
    return sum(k["total_ms"] for k in result["kernels"] if wanted.items() <= k.items())


def test_steps_are_phases_and_each_op_has_its_waits_and_allocations(record):
    recording = record([SD, STEPS, "--ops-printf"])
    assert recording.process.stdout == run(SD, STEPS, "--ops-printf").stdout
    result, own = recording.report(), own_ms(recording)
    assert counts(result) == {"encode": 1, "diffusion-step": STEPS, "image-decode": 1, "save": 1}
    assert result["segments"][0]["engine"]["name"] == "OnnxStream"
    step = result["phases"]["diffusion-step"]
    assert step["total_ms"] >= own["steps"]
    # What follows the last op is no part of it.
    assert step["host_ms"] >= 20 * STEPS
    for op in ("Conv", "Concat", "Sigmoid"):
        assert kernel_count(result, op=op, phase="diffusion-step") == STEPS
        assert op_ms(result, name=f"/a/path/to/the/module/{op}") >= own[op]

    waits = {k["name"] for k in result["kernels"] if k["op"] == "wait for weights"}
    assert waits == {"/a/path/to/the/module/Conv"}
    assert 30 * RUNS <= op_ms(result, op="wait for weights") <= 1.001 * own["wait for weights"]
    assert kernel_count(result, op="allocator", name="/a/path/to/the/module/Concat") == RUNS
    assert step["overlap_ms"] == step["unobserved_ms"] == result["lost_events"] == 0
    assert_adds_up(result)
    assert re.search(r"Top ops.*\ndiffusion-step", recording.text())


@pytest.mark.parametrize(("level", "reason"), [("kernel", "--ops-printf"), ("phase", "--level")])
def test_without_its_flag_there_are_steps_and_waits(level, reason, record):
    result = record([SD, STEPS], level).report()
    step = result["phases"]["diffusion-step"]
    assert (step["count"], step["host_ms"], result["kernels"]) == (STEPS, 0, [])
    assert reason in step["unobserved"][0]["reason"]
    assert [each["name"] for each in step["steps"]] == ["wait for weights"]


def test_without_headings_each_run_is_a_phase(record):
    result = record([SD, STEPS, "--ops-printf", "--no-headings"]).report()
    assert counts(result) == {"evaluate": STEPS}
    assert kernel_count(result, op="Sigmoid") == STEPS


def test_a_last_op_whose_end_is_not_seen_is_unobserved(record):
    result = record([SD, STEPS, "--ops-printf", "--short-names"]).report()
    assert (kernel_count(result, op="Concat"), kernel_count(result, op="Sigmoid")) == (RUNS, 0)
    assert result["phases"]["diffusion-step"]["unobserved_ms"] >= 20 * STEPS


def test_an_unknown_build_and_another_program_of_its_name_are_left_alone(record, tmp_path):
    command = [FIXTURES / "sd-unknown", 1, "--ops-printf"]
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout
    assert not recording.report()["phases"]
    assert "This build of OnnxStream" in " ".join(recording.report()["notes"])

    shutil.copy(shutil.which("echo"), tmp_path / "sd")
    result = record([tmp_path / "sd", "step:"]).report()
    assert not result["phases"]
    assert "OnnxStream" not in " ".join(result["notes"])
