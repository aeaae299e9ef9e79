"""A real arm64 llama.cpp, with the AArch64 recorder and probe, all under qemu."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from conftest import missing
from support import (
    PROMPT,
    PROTOCOL,
    ROOT,
    Llama,
    assert_adds_up,
    engine_counters,
    environment,
    report,
    run,
)
from test_llama_kernels import VIEWS, recorded_ops

BUILD = ROOT / "build/aarch64"


@pytest.fixture(scope="module")
def root():
    return Path(os.environ.get("LMPROF_TEST_ARM64_LLAMA") or missing("llama.cpp for arm64"))


def emulated(root, *words):
    """The processor is a Raspberry Pi 5's."""
    return ["qemu-aarch64", "-cpu", "cortex-a76", "-L", root, *words]


def run_with_whole_output(command):
    return run(*command, env=environment(LD_PRELOAD=BUILD / "fixtures/libflush_llama_log.so"))


def graph_ops(root, model, prompt):
    words = [root / "usr/bin/llama-eval-callback", "-m", model, "-p", prompt, "-t", 1]
    done = run_with_whole_output(emulated(root, *words))
    nodes = re.findall(r" = \(\w+\) +(\w+)\((.*) = \{[\d, ]+\}$", done.stdout + done.stderr, re.M)
    # It also prints the branch for batches that mix tokens and embeddings, which is switched off.
    return Counter(op for op, inputs in nodes if op not in VIEWS and "inp_mixed" not in inputs)


def test_tokens_and_ops_equal_the_engines(root, model, tmp_path):
    trace = tmp_path / "run.lmtrace"
    recorder = [BUILD / "lib/lmprof/lmprof-recorder", "--protocol", PROTOCOL, "--output", trace]
    engine = Llama("arm64", root / "usr/bin").completion(model(), threads=2)
    log = run_with_whole_output(emulated(root, *recorder, "--", *emulated(root, *engine))).stderr
    result = report(trace)
    assert (result["device"]["architecture"], result["lost_events"]) == ("aarch64", 0)
    assert_adds_up(result)

    own_tokens = {name: count for name, (_, count) in engine_counters(log).items()}
    assert own_tokens == {"prefill": 32, "decode": 7}
    assert {name: result["phases"][name]["tokens"] for name in own_tokens} == own_tokens

    one_token = graph_ops(root, model(), "")
    assert one_token["MUL_MAT"] > 20
    assert recorded_ops(result, "prefill") == graph_ops(root, model(), PROMPT)
    assert recorded_ops(result, "decode") == {op: 7 * count for op, count in one_token.items()}
