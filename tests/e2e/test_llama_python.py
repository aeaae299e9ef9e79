"""llama-cpp-python loads the engine with ctypes, long after the probe has started."""

import json
from pathlib import Path

import pytest
from support import assert_adds_up, kernel_count, run, tokens

DRIVER = Path(__file__).with_name("python_driver.py")


@pytest.mark.parametrize(
    ("mode", "batches"),
    [
        ("generate", [16, 1]),
        ("all-logits", [16, 1]),
        ("process", [16]),
        ("custom-sampler", [16, 1]),
    ],
)
def test_counts_and_output(llama_python, model, record, mode, batches):
    command = [llama_python, DRIVER, mode, model(), 6]
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout

    result = recording.report()
    counts = tokens(result)
    engine = json.loads(recording.process.stdout.splitlines()[-1])
    assert [row["tokens"] for row in recording.rows("batch", "--phase", "prefill")] == batches
    assert counts["prefill"] + counts["decode"] == engine["evaluated"]
    assert counts["sampling"] == len(engine["made"]) == counts["decode"] + 1
    assert kernel_count(result, phase="decode", name="ffn_up") == 5 * 4
    assert "llama-cpp-python" in result["segments"][0]["engine"]["package"]
    assert_adds_up(result)
