"""A hook passes on what it got, whatever a release has made of its function."""

import re

import pytest
from support import LMPROF, ROOT, run, toy

FUTURE = "whisper-ggml-vulkan"  # tests/fixtures/future_engine.cpp


@pytest.mark.parametrize("level", ["kernel", "phase"])
def test_more_arguments_and_longer_structs_reach_every_hooked_function(record, level):
    command = toy("call=call_all", "call=call_at_end_of_stack", library=FUTURE)
    plain = run(*command).stdout
    for name in ("llama_decode", "ggml_barrier", "whisper_full_with_state", "OgaTokenizerEncode"):
        assert re.search(f"^{name} 100000000 ", plain, re.MULTILINE)
    recording = record(command, level)
    assert recording.process.stdout == plain
    assert recording.report()["phases"]["load"]["count"] >= 5


def test_a_batch_of_unknown_layout_is_timed_and_its_tokens_are_unknown(record):
    recording = record(toy("call=call_all", library=FUTURE))
    result = recording.report()
    phase = result["phases"]["evaluate"]
    assert (phase["count"], phase["tokens"], phase["tokens_per_second"]) == (3, None, None)
    assert phase["total_ms"] > 0
    assert not {"prefill", "decode"} & set(result["phases"])
    assert (result["token_latency"], recording.rows("token")) == (None, [])
    assert not result["complete"]
    assert "their tokens are unknown" in " ".join(recording.text().split())
    assert [row["tokens"] for row in recording.rows("batch", "--phase", "evaluate")] == [None] * 3
    table = run(LMPROF, "report", recording.trace, "--by", "phase", "--format", "csv").stdout
    assert re.search(r",evaluate,3,,", table)


def test_no_engines_hook_passes_arguments_on_by_itself():
    """Except where a table of functions has a version, or is checked, that fixes the signature."""
    typed = {
        path.parent.name + "/" + path.name
        for path in (ROOT / "src/probe/engines").glob("*/*.cpp")
        if re.search(r"\(\*real\)|\breal\(", path.read_text())
    }
    assert typed == {
        "onnxruntime/c_runs.cpp",
        "onnxruntime/c_sessions.cpp",
        "iree/dispatches.cpp",
        "ggml/attachment.cpp",
    }
