"""The steps of "Adding an engine" in docs/internals/contributing.md, on a copy of the sources."""

import json
import shutil
import tomllib

from support import ROOT, kernel_count, run, tokens

EXAMPLE = ROOT / "examples/engine"
BUILD = """
set -e
for part in common apt python cmake; do source scripts/lib/$part.sh; done
configure_with_tests release
build release --target lmprof lmprof-recorder lmprof-probe
"""


def add_line(path, line, before):
    text = path.read_text()
    assert text.count(before) == 1
    path.write_text(text.replace(before, line + before))


def test_an_engine_is_a_folder_and_a_line_on_each_side(tmp_path):
    copy = tmp_path / "lmprof"
    shutil.copytree(ROOT, copy, ignore=lambda folder, _: ["build", ".git"] * (folder == str(ROOT)))
    shutil.copytree(EXAMPLE / "probe", copy / "src/probe/engines/acme")
    shutil.copytree(EXAMPLE / "host", copy / "src/engines/acme")
    add_line(copy / "src/probe/engines/all.h", "acme::kEngine,\n", "ggml::kEngine,")
    add_line(copy / "src/engines/all.cpp", "DO(acme) \\\n", "DO(ggml)")
    run("bash", "-c", BUILD, cwd=copy)
    lmprof, program = copy / "build/release/bin/lmprof", tmp_path / "acme-generate"
    run("cc", "-shared", "-fPIC", EXAMPLE / "acme.c", "-o", tmp_path / "libacme.so")
    run("cc", EXAMPLE / "generate.c", tmp_path / "libacme.so", "-o", program)

    assert "Acme" in run(lmprof, "doctor", "--", program).stdout
    trace = tmp_path / "run.lmtrace"
    run(lmprof, "record", "-o", trace, "--", program, "--candidates", 5000)
    result = json.loads(run(lmprof, "report", trace, "--format", "json").stdout)
    assert tokens(result) == {"prefill": 5, "decode": 8, "sampling": 9}
    assert kernel_count(result, phase="decode", op="acme_multiply") == 8
    decode = result["phases"]["decode"]
    assert decode["roofline"]["flops"] == 8 * 2 * 1024 * 512
    assert decode["roofline"]["limit_ms"] > 0
    advice = {finding["id"]: finding["advice"] for finding in result["findings"]}
    assert advice["slow-sampling"] == "Try --candidates 40."
    plan = tomllib.loads(run(lmprof, "tune", "--from", trace).stdout)
    assert plan["parameters"]["candidates"] == ["5000", "40"]
    assert plan["command"][1:] == ["--candidates", "{candidates}"]
