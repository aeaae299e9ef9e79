"""What `lmprof validate` concludes. How near the figures come is for the benchmarks."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    SOURCES,
    assert_ten_kernels_were_tried,
    environment,
    run,
    wait_until,
    with_whole_output,
)


def validate(*words, budget=0, **options):
    process = run(
        LMPROF, "validate", "--format", "json", "--budget", budget, *words, check=False, **options
    )
    assert process.returncode in (0, 1), process.stderr
    result = json.loads(process.stdout)
    assert process.returncode == (result["verdict"] == "fail")
    return result


def rows(result, kind):
    return {(row["name"], row["op"]): row for row in result["accuracy"] if row["kind"] == kind}


def keeping_output(path, command):
    """Each run appends a checksum of what the command printed."""
    return ["sh", "-c", f'"$@" > {path}.last && cksum < {path}.last >> {path}', "sh", *command]


def test_the_calibration_gives_every_figure():
    result = validate(budget=2)
    assert [name for name, _ in rows(result, "phase")] == ["prefill", "decode", "sampling"]
    assert len(rows(result, "kernel")) == 10
    assert rows(result, "delay").keys() == rows(result, "kernel").keys()
    assert "fail" not in {row["status"] for row in rows(result, "delay").values()}
    for row in result["accuracy"]:
        error = abs(row["measured_ms"] - row["truth_ms"]) / abs(row["truth_ms"])
        assert (row["alpha"], row["epsilon"]) == pytest.approx((100 * (1 - error), 1000 * error))
    assert {(row["level"], row["phase"]) for row in result["overhead"]} == {
        (level, phase)
        for level in ("phase", "kernel")
        for phase in ("decode", "token", "prefill", "whole run")
    }
    assert all(
        row["low"] < row["percent"] < row["high"]
        for row in [*result["overhead"], result["control"]]
    )
    assert result["lost_events"] == 0
    assert (result["verdict"] == "fail") == any(r["status"] == "fail" for r in result["accuracy"])


def with_skewed_clock(percent, part):
    clock = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    if os.uname().machine == "x86_64" and clock.read_text() != "tsc\n":
        pytest.skip("the probe reads the monotonic clock here, so there is no conversion to skew")
    skewed = environment(LD_PRELOAD=FIXTURES / "libskewed_clock.so", SKEW_PERCENT=percent)
    return validate("--only", part, env=skewed)


def test_a_clock_that_is_5_percent_off_is_measured_and_does_not_pass():
    # The phase encloses the engine's timer, so a preemption can only add to the difference. It can
    # also leave the verdict unresolved: `scripts/bench clock` checks that a quiet machine fails it.
    result = with_skewed_clock(5, "runs")
    decode = rows(result, "phase")["decode", None]
    assert "pass" not in (result["verdict"], decode["status"])
    assert decode["alpha"] < 95.1


def test_a_clock_that_is_far_off_fails():
    result = with_skewed_clock(50, "runs")
    assert (result["verdict"], rows(result, "phase")["decode", None]["status"]) == ("fail", "fail")


def test_planted_delays_fail_a_clock_that_is_far_off():
    result = with_skewed_clock(50, "kernels")
    statuses = {row["status"] for row in rows(result, "delay").values()}
    assert result["verdict"] == "fail"
    assert "fail" in statuses
    assert "pass" not in statuses


def test_planted_delays_fail_time_that_goes_to_the_wrong_op():
    script = f'LD_PRELOAD="$LD_PRELOAD:{FIXTURES}/libmislabelled_ops.so" exec "$0" 500'
    program = BUILD / "lib/lmprof/lmprof-calibration"
    result = validate("--only", "kernels", "--", "sh", "-c", script, program)
    failed = [key for key, row in rows(result, "delay").items() if row["status"] == "fail"]
    assert (result["verdict"], failed) == ("fail", [("chain_10x", "SCALE")])


def test_threads_that_share_a_core_get_no_figure_for_a_delay(recent_llama, model):
    core = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", core, *recent_llama.completion(model(), generate=24, threads=2)]
    result = validate("--only", "kernels", "--", *command)
    assert not rows(result, "delay")
    assert any("threads did not run side by side" in note for note in result["notes"])


def test_too_few_samples_are_no_pass(recent_llama, model):
    command = recent_llama.completion(model(), generate=24)
    process = run(LMPROF, "validate", "--only", "kernels", "--budget", 0, "--", *command)
    assert "Unresolved: the machine was too noisy" in process.stdout
    assert " unresolved\n" in process.stdout
    assert "pass" not in process.stdout.lower()


@pytest.mark.parametrize("threads", [1, 2])
def test_no_experiment_changes_what_llama_writes(llama, model, tmp_path, threads):
    sums = tmp_path / "sums"
    command = with_whole_output(llama.completion(model(), generate=48, threads=threads))
    result = validate("--", *keeping_output(sums, command))
    assert 10 <= len(sums.read_text().splitlines()) <= 16  # a phase that looks wrong is run again
    assert len(set(sums.read_text().splitlines())) == 1
    assert {"prefill", "decode"} <= {name for name, _ in rows(result, "phase")}
    assert_ten_kernels_were_tried(result)
    # On a busy machine, two threads may never get a core each.
    assert len(rows(result, "delay")) == 10 or threads > 1
    assert result["control"]["samples"] == 5


def test_no_experiment_changes_what_opencl_computes(gpu_python, tmp_path):
    sums = tmp_path / "sums"
    command = [gpu_python, SOURCES / "gpu/tinygrad_transformer.py"]
    result = validate("--only", "kernels", "--", *keeping_output(sums, command))
    first, with_delays, with_duplicates = sums.read_text().splitlines()
    assert first == with_delays == with_duplicates
    delay = rows(result, "delay")["lmprof_delay", None]
    assert delay["measured_ms"] > 0
    assert delay["status"] != "fail"
    assert len(rows(result, "kernel")) >= 8


def test_a_kernel_that_adds_to_its_output_is_not_duplicated(tmp_path):
    sums = tmp_path / "sums"
    result = validate(
        "--only", "kernels", "--", *keeping_output(sums, [FIXTURES / "clblast_program"])
    )
    assert len(set(sums.read_text().splitlines())) == 1
    assert any("running it again changes its result: Xgemv" in note for note in result["notes"])
    assert ("Xdot", None) in rows(result, "kernel")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "echo no such model; exit 3"], "exit code 3"),
        (["no-such-program"], "no-such-program"),
        (["true"], "nothing to validate"),
    ],
)
def test_a_command_that_cant_be_validated(command, message):
    process = run(LMPROF, "validate", "--", *command, check=False)
    assert process.returncode == 2
    assert message in process.stderr


def test_ctrl_c_leaves_no_files(tmp_path):
    process = subprocess.Popen(
        [LMPROF, "validate"], env=environment(TMPDIR=tmp_path), start_new_session=True
    )
    wait_until(lambda: list(tmp_path.glob("*/results")))
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 130
    assert not list(tmp_path.iterdir())
