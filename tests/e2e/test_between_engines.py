"""`diff` and `tune` between llama.cpp, slowed in its MLP, and ONNX Runtime."""

import json
from pathlib import Path

import pytest
from onnx_programs import PROGRAMS, installed, model_folder
from support import CALM, CALM_AND_SLOW, LMPROF, environment, record_command, report, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SLEEP_MS = 200
SLOW_MLP = {"LD_PRELOAD": CALM_AND_SLOW, "SLOW_LAYER": 2, "SLOW_US": SLEEP_MS * 1000}
PARTS = {"embedding", "attention projections", "attention", "mlp", "norm", "output head"}


@pytest.fixture(scope="module")
def commands(recent_llama, model):
    onnx = [installed(), PROGRAMS / "decode_loop.py", model_folder() / "model.onnx", 5, 3]
    return recent_llama.completion(model(), prompt="hi", generate=4), onnx


@pytest.fixture(scope="module")
def sides(commands, tmp_path_factory):
    folders = tmp_path_factory.mktemp("llama"), tmp_path_factory.mktemp("onnx")
    variables = SLOW_MLP, {"LD_PRELOAD": CALM, "ORT_DISABLE_TELEMETRY": 1}
    for number in range(4):
        for folder, command, own in zip(folders, commands, variables, strict=True):
            run(*record_command(folder / f"{number}.lmtrace", command), env=environment(**own))
    return folders


def diff(*words):
    return json.loads(run(LMPROF, "diff", "--format", "json", *words).stdout)


def decode_parts(result):
    return {row["part"]: row for row in result["parts"] if row["phase"] == "decode"}


def test_diff_lines_up_the_parts_and_names_the_winner(sides):
    result = diff(*sides, "--metric", "decode")
    parts = decode_parts(result)
    assert {name for name, row in parts.items() if row["change_ms"] is not None} >= PARTS
    assert parts["mlp"]["base_ms"] > SLEEP_MS / 2
    assert parts["mlp"]["faster"] == "new"
    assert decode_parts(diff(*reversed(sides)))["mlp"]["faster"] == "base"
    text = " ".join(run(LMPROF, "diff", *sides, "--metric", "decode").stdout.split())
    assert "For a token of decode, ONNX Runtime wins in the mlp (" in text


def test_the_rows_cover_a_token(sides):
    traces = [side / "0.lmtrace" for side in sides]
    result = diff(*traces)
    for side, trace in zip(("base", "new"), traces, strict=True):
        ms = {name: row[f"{side}_ms"] or 0 for name, row in decode_parts(result).items()}
        between = ms.pop("between phases")
        assert between == pytest.approx(
            max(0, result["metrics"]["decode"][side] - sum(ms.values())), abs=1e-6
        )
        decode = report(trace)["phases"]["decode"]
        assert sum(ms.values()) - ms["sampling"] - ms["detokenize"] == pytest.approx(
            decode["total_ms"] / decode["tokens"]
        )


def test_what_only_one_engine_has_is_no_cause_and_no_difference(sides):
    result = diff(*sides)
    assert {cause["kind"] for cause in result["causes"]} == {"phase", "part"}
    assert next(c["name"] for c in result["causes"] if c["kind"] == "part") == "mlp"
    assert all(row["base"] and row["new"] for row in result["setup"])
    assert {"what": "engine.name", "base": "llama.cpp", "new": "ONNX Runtime"} in result["setup"]
    # ONNX Runtime shows only the inputs that it has not packed.
    assert {"what": "weight types", "base": "q4_0", "new": "not seen"} in result["setup"]


def test_no_winner_from_one_trace_a_side_and_no_parts_without_ops(sides, commands):
    base, new = (side / "0.lmtrace" for side in sides)
    assert {row["faster"] for row in diff(base, new)["parts"]} == {None}
    run(*record_command("phases.lmtrace", commands[0], "phase"))
    result = diff("phases.lmtrace", new)
    assert result["parts"] == []
    assert any("`--level kernel`" in note for note in result["notes"])


def test_tune_takes_the_engine_as_a_parameter(commands):
    llama, onnx = ([str(word) for word in command] for command in commands)
    slowly = ["env", "SLOW_LAYER=2", "SLOW_US={sleep}"]
    Path("plan.toml").write_text(f"""
        repeats = 2
        [engines]
        "llama.cpp" = {json.dumps([*slowly, *llama])}
        onnx = {json.dumps(onnx)}
        [parameters]
        sleep = [{SLEEP_MS * 1000}, {SLEEP_MS * 1500}]
        [environment]
        LD_PRELOAD = "{CALM_AND_SLOW}"
        ORT_DISABLE_TELEMETRY = 1
        """)
    result = json.loads(run(LMPROF, "tune", "plan.toml", "--format", "json").stdout)
    assert [variant["parameters"] for variant in result["variants"]] == [
        {"engine": "llama.cpp", "sleep": SLEEP_MS * 1000},
        {"engine": "llama.cpp", "sleep": SLEEP_MS * 1500},
        {"engine": "onnx", "sleep": None},
    ]
    assert result["best"]["engine"].startswith("ONNX Runtime")
    assert "decode_loop.py" in result["best"]["command"]
    contests = {row["part"]: row for row in result["parts"]}
    assert set(contests) >= PARTS
    assert contests["mlp"]["best"] == 3
    text = run(LMPROF, "tune", "plan.toml").stdout
    assert "Pass. Best: engine=onnx\n" in text
    assert "By part of the model" in text
    assert "Measured on " in text
