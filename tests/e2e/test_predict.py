"""What holds whatever the timings are. `scripts/bench predict` checks the accuracy."""

import json

import pytest
from support import CALM, LMPROF, ROOT, environment, record_command, run


@pytest.fixture(scope="module")
def trace_of(recent_llama, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lengths")

    def trace(tokens, *flags):
        path = folder / f"{tokens}{''.join(flags)}.lmtrace"
        # The generated vocabulary has a token for each byte, and adds four.
        command = recent_llama.completion(model(), *flags, prompt="a" * (tokens - 4), generate=16)
        if not path.exists():
            run(*record_command(path, command), env=environment(LD_PRELOAD=CALM))
        return path

    return trace


def predict(*words):
    return json.loads(run(LMPROF, "predict", *words, "--format", "json").stdout)


def op_ms(result, op, field="prompt_ms"):
    return {row["backend"]: row[field] for row in result["ops"] if row["op"] == op and row[field]}


def test_a_longer_prompt_with_intervals_and_its_ops(trace_of):
    traces = [trace_of(tokens) for tokens in (40, 80, 160)]
    near, far = (predict(*traces, "--prompt", n, "--generate", 50) for n in (160, 640))
    for name in ("first_token", "token_latency", "total"):
        assert 0 < far[name]["low"] < far[name]["ms"] < far[name]["high"]
        assert far[name]["ms"] >= near[name]["ms"] * 0.999999  # noise can hide all growth
    assert far["total"]["ms"] == pytest.approx(
        far["first_token"]["ms"] + 49 * far["token_latency"]["ms"]
    )
    assert op_ms(far, "FLASH_ATTN_EXT")["CPU"] > 3.99 * op_ms(near, "FLASH_ATTN_EXT")["CPU"]
    assert (far["too_far"], far["fitted_on"]["longest_prompt"]) == (False, 160)
    assert predict(traces[0].parent)["prompt"] == 160

    too_far = run(LMPROF, "predict", *traces, "--prompt", 641).stdout
    assert "extrapolates too far" in too_far


def test_every_figure_grows_with_the_prompt_on_stored_traces():
    traces = sorted(ROOT.glob("tests/released/0.1.0/traces/llama-*.lmtrace"))
    near, far = (predict(*traces, "--prompt", n, "--generate", 50) for n in (80, 160))
    for name in ("first_token", "token_latency", "total"):
        assert far[name]["ms"] > near[name]["ms"]


def test_disturbed_traces_are_named():
    traces = sorted(ROOT.glob("tests/released/0.1.0/traces/llama-*.lmtrace"))
    result = predict(*traces)
    assert (result["disturbed"], result["disturbed_traces"]) == (True, list(map(str, traces[1:])))
    assert "from disturbed runs" in run(LMPROF, "predict", *traces).stdout


def test_the_cliff_between_back_ends(trace_of):
    long_ones = [trace_of(40), trace_of(80)]
    unknown = predict(*long_ones, "--prompt", 31)
    assert unknown["first_token"] is None
    assert "needs a batch of 31 tokens" in unknown["notes"][0]

    traces = [*long_ones, trace_of(10), trace_of(20)]
    below, above, both = (predict(*traces, "--prompt", n) for n in (31, 32, 512 + 31))
    assert below["cliffs"] == [32]
    assert set(op_ms(below, "MUL_MAT")) == {"CPU"}
    assert "BLAS" in op_ms(above, "MUL_MAT")
    assert set(op_ms(both, "MUL_MAT")) == {"CPU", "BLAS"}
    assert op_ms(both, "MUL_MAT")["CPU"] >= op_ms(below, "MUL_MAT")["CPU"]


def test_one_length_says_nothing_of_others(trace_of):
    traces = [trace_of(40, "--seed", seed) for seed in "123"]
    assert predict(*traces, "--prompt", 44)["first_token"]["low"] > 0
    far = predict(*traces, "--prompt", 120)
    assert (far["too_far"], far["first_token"]["low"]) == (True, None)
    assert "given twice" in run(LMPROF, "predict", *traces, traces[0], check=False).stderr


def test_one_run_has_no_interval(trace_of):
    result = predict(trace_of(40), "--prompt", 100)
    assert result["first_token"]["low"] is None
    assert "noise is unknown" in result["notes"][0]


def test_a_sweep_in_one_trace(recent_llama, model, record):
    flags = ["-m", model(), "-t", 1, "-ngl", 0, "-r", 2, "-p", "32,64,128", "-n", 16]
    command = [recent_llama.folder / "llama-bench", *flags]
    trace = record(command, env=environment(LD_PRELOAD=CALM)).trace
    result = predict(trace, "--prompt", 400)
    assert result["first_token"]["low"] < result["first_token"]["high"]
    assert "needs a batch of 8 tokens" in str(predict(trace, "--prompt", 520)["notes"])


def test_traces_that_do_not_go_together(trace_of, record):
    done = run(LMPROF, "predict", trace_of(40), trace_of(40, "-fa", "off"), check=False)
    assert done.returncode == 2
    assert "settings.flash_attention is on in" in done.stderr
    done = run(LMPROF, "predict", record(["true"]).trace, check=False)
    assert "has no prefill or decode" in done.stderr
