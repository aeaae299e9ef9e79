"""The profiles that ExecuTorch and LiteRT write themselves, against a recording of the same run."""

import json
import os
from collections import Counter

import pytest
from cache import generated
from conftest import missing
from litert_programs import ANSWER, LONG, PROGRAMS, model, python
from support import ROOT, SOURCES, report, run


def runs_by_op(result):
    runs = Counter()
    for kernel in result["kernels"]:
        runs[kernel["op"], kernel["backend"]] += kernel["count"]
    return runs


def test_literts_table_among_its_log(record, tmp_path):
    recording = record([python("0.18.1"), PROGRAMS / "own_profile.py", model(), LONG, ANSWER])
    (tmp_path / "log").write_text(recording.process.stderr + recording.process.stdout)
    result = report(tmp_path / "log")
    assert result["complete"]
    assert runs_by_op(result) == runs_by_op(recording.report())
    total_us = int(recording.process.stdout.rpartition("curr=")[2].split()[0])
    assert sum(kernel["total_ms"] for kernel in result["kernels"]) == pytest.approx(
        total_us / 1000, rel=0.01
    )


def test_an_etdump_of_the_wheel(tmp_path):
    program = os.environ.get("LMPROF_TEST_EXECUTORCH_PYTHON") or missing("ExecuTorch")
    script = ROOT / "scripts/models/make_executorch_model.py"
    models = generated(lambda folder: run(program, script, folder), [script], program)
    dump, steps = tmp_path / "own.etdump", 4
    loop = SOURCES / "executorch/method_loop.py"
    own = json.loads(run(program, loop, models / "model.pte", 9, steps, dump).stdout)["ops"]
    result = report(dump)
    runs = runs_by_op(result)
    # flatc read the dump for `own`, which leaves out the prompt's run.
    in_xnnpack = Counter(op["name"] for node, op in own.items() if "." in node)
    assert {op: n for (op, end), n in runs.items() if end == "XNNPACK" and op in in_xnnpack} == {
        op: n * (steps + 1) for op, n in in_xnnpack.items()
    }
    assert runs["llama::custom_sdpa.out", "CPU"] == 2 * (steps + 1)
    (executions,) = [row for row in result["markers"] if row["name"] == "Method::execute"]
    assert executions["count"] == steps + 1
    assert sum(kernel["total_ms"] for kernel in result["kernels"]) < executions["total_ms"]
