"""whisper.cpp's phases against the counters that it prints."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from cache import generated
from conftest import missing
from support import ROOT, assert_adds_up, kernel_count, run, tokens

LAYERS = 2
GREEDY = ("--beam-size", 1, "--best-of", 1, "--no-fallback")


@pytest.fixture(scope="module")
def prefix():
    return Path(os.environ.get("LMPROF_TEST_WHISPER") or missing("whisper.cpp"))


@pytest.fixture(scope="module")
def transcribe(prefix):
    script = ROOT / "scripts/models/make_whisper.py"

    def make(folder):
        run(sys.executable, script, "toy", folder / "toy.bin", folder / "siren.wav")

    folder = generated(make, [script], sys.executable)
    model, sound = folder / "toy.bin", folder / "siren.wav"

    def command(*options, threads=1):
        program = prefix / "bin/whisper-cli"
        return [program, "-m", model, "-f", sound, "-t", threads, "--audio-ctx", 256, *options]

    return command


def counters(recording):
    """The engine's own count for each timer. It prints 1 for one that never ran."""
    found = re.findall(r"(\w+) time = +([\d.]+) ms / +(\d+) runs", recording.process.stderr)
    return {name: int(count) if float(ms) > 0 else 0 for name, ms, count in found}


def assert_counts_agree(recording):
    result, own = recording.report(), counters(recording)
    evaluated = tokens(result)["prefill"] + tokens(result)["decode"]
    assert evaluated == own["decode"] + own["batchd"] + own["prompt"]
    assert result["phases"]["encode"]["count"] == own["encode"]
    assert set(result["phases"]) == {"load", "mel", "encode", "prefill", "decode"}
    assert (result["notes"], result["complete"]) == ([], True)
    assert_adds_up(result)


def test_phases_ops_and_output(transcribe, record):
    command = transcribe(*GREEDY, threads=2)
    recording = record(command)
    assert recording.process.stdout == run(*command).stdout
    assert re.search(r"w\d+ w\d+", recording.process.stdout)
    assert_counts_agree(recording)
    result, own = recording.report(), counters(recording)
    assert (tokens(result)["prefill"], tokens(result)["decode"]) == (own["batchd"], own["decode"])

    assert kernel_count(result, phase="encode", op="IM2COL") == 2
    # Two convolutions, six in a layer, and the keys and values for each of the decoder's layers.
    assert kernel_count(result, phase="encode", op="MUL_MAT") == 2 + 6 * LAYERS + 2 * LAYERS
    assert kernel_count(result, phase="decode", op="MUL_MAT") == own["decode"] * (8 * LAYERS + 1)
    assert {kernel["phase"] for kernel in result["kernels"]} == {"encode", "prefill", "decode"}
    runs = {(part["phase"], part["part"]): part["count"] for part in result["parts"]}
    assert [part for phase, part in runs if phase == "encode"] == ["encoder"]
    assert runs["decode", "output head"] == own["decode"]
    # In each layer, two multiplications, their biases, the activation and the residual.
    assert runs["decode", "mlp"] >= 6 * LAYERS * own["decode"]

    (segment,) = result["segments"]
    assert (segment["model"]["file"], segment["settings"]["threads"]) == ("toy.bin", 2)
    assert "whisper.cpp (1.8.3, ggml " in recording.text()
    # A message may name another test's program as a rival for the cores.
    advice = [finding["advice"] for finding in result["findings"]]
    assert not re.search(r"llama|-DGGML| -t ", json.dumps(advice))


def test_each_beam_is_a_sequence(transcribe, record):
    recording = record(transcribe("--beam-size", 3, "--no-fallback", "--prompt", " w1" * 12))
    assert_counts_agree(recording)
    (request,) = recording.rows("request")
    assert request["decode_ms"] == pytest.approx(recording.report()["phases"]["decode"]["total_ms"])
    batches = recording.rows("batch")
    assert max(row["sequences"] for row in batches if row["phase"] == "decode") == 3
    assert [row["tokens"] for row in batches if row["phase"] == "prefill"] == [
        counters(recording)["prompt"]
    ]


def test_detecting_the_language_is_a_prompt_of_one_token(transcribe, record):
    recording = record(transcribe(*GREEDY, "--language", "auto"), "phase")
    assert_counts_agree(recording)
    batches = [(row["phase"], row["tokens"]) for row in recording.rows("batch")]
    assert batches[:3] == [("encode", 0), ("prefill", 1), ("encode", 0)]
    assert recording.report()["kernels"] == []


def test_two_parts_of_a_sound_at_once(transcribe, record):
    recording = record(transcribe(*GREEDY, "--processors", 2))
    assert_counts_agree(recording)
    assert recording.report()["phases"]["mel"]["count"] == len(recording.rows("request")) == 2


def test_a_model_that_does_not_load(prefix, record, tmp_path):
    (broken := tmp_path / "broken.bin").write_text("not a model")
    recording = record([prefix / "bin/whisper-cli", "-m", broken, "-f", broken], check=False)
    assert recording.process.returncode == 3
    assert list(recording.report()["phases"]) == ["load-failed"]


def test_an_unknown_release_is_named_and_left_alone(prefix, transcribe, record, tmp_path):
    code = (prefix / "lib/libwhisper.so.1").read_bytes()
    (library := tmp_path / "libwhisper.so.1").write_bytes(code.replace(b"1.8.3\0", b"7.0.0\0"))
    command = transcribe(*GREEDY)
    preload = f'LD_LIBRARY_PATH={prefix}/lib LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"'
    recording = record(["sh", "-c", preload, "sh", *command])
    assert recording.process.stdout == run(*command).stdout
    result = recording.report()
    (note,) = result["notes"]
    assert "whisper.cpp 7.0.0, so encode, prefill, decode and tokens were not observed" in note
    assert tokens(result) == {"load": 0, "mel": 0, "graph": 0}
    assert kernel_count(result, phase="graph") == kernel_count(result) > 0
