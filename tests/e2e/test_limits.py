"""A file past a limit is refused, by name and in little memory. bench/limits.py has the times."""

import gzip
import json
import re
import resource
import sys

import pytest
from support import LMPROF, ROOT, report, run

MIB = 1 << 20
REFUSALS = {
    "chunk": f"a chunk is past the limit of {32 * MIB} bytes",
    "zstd_bomb": "an unpacked chunk is past the limit of 256 times its packed size",
    "name": f"a name is past the limit of {256 << 10} bytes",
    "list": f"a list is past the limit of {MIB} items",
    "gzip_bomb_of_spaces": "the unpacked text is past the limit of 256 times its packed size",
    "gzip_bomb_of_events": "the unpacked text is past the limit of 256 times its packed size",
    "gzip_bomb_of_lines": "the unpacked text is past the limit of 256 times its packed size",
    "json_value": rf"the JSON value at byte \d+ is past the limit of {16 * MIB} bytes",
    "json_name": f"a name or a list of sizes is past the limit of {256 << 10} bytes",
    "json_depth": r"the JSON value at byte \d+ is past the limit of 500 nested lists and objects",
    "slice_depth": "a thread is past the limit of 4096 nested slices",
    "line.csv": f"a line is past the limit of {MIB} bytes",
    "cell.csv": f"a cell of row 5 is past the limit of {64 << 10} bytes",
    "row.csv": "row 5 is past the limit of 4096 cells",
}


@pytest.fixture(scope="module")
def oversized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oversized")
    run(sys.executable, ROOT / "tests/fuzz/make_oversized.py", folder)
    assert {path.name for path in folder.iterdir()} == {*REFUSALS, "run.trace"}
    yield folder
    for path in folder.iterdir():
        path.unlink()


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (200_000_000, 200_000_000))


def refusal(*arguments):
    process = run(LMPROF, *arguments, check=False, preexec_fn=limit_memory)
    assert (process.returncode, process.stdout) == (2, "")
    (line,) = process.stderr.splitlines()
    return line


@pytest.mark.parametrize("name", REFUSALS)
def test_a_file_past_a_limit_is_refused_within_200_mb(oversized, name):
    before = (oversized / "run.trace", "--power") if name.endswith(".csv") else ()
    line = refusal("report", *before, oversized / name)
    assert re.search(rf"{re.escape(str(oversized / name))}: {REFUSALS[name]}\. \w", line)


def test_a_refused_export_leaves_no_file(oversized, tmp_path):
    line = refusal("export", oversized / "zstd_bomb", "--to", "chrome", "-o", tmp_path / "out")
    assert REFUSALS["zstd_bomb"] in line
    assert list(tmp_path.iterdir()) == []


def test_a_log_without_an_end_is_refused(oversized):
    line = refusal("report", oversized / "run.trace", "--power", "/dev/zero")
    assert REFUSALS["line.csv"] in line


def test_a_trace_that_is_at_the_limits_is_read(tmp_path):
    ops = [{"ph": "X", "cat": "cpu_op", "ts": n, "dur": 2 * (5000 - n)} for n in range(4096)]
    marker = {"ph": "X", "name": "n" * (256 << 10), "ts": 0, "dur": 1}
    deepest = '{"args": {"a": ' + "[" * 498 + "]" * 498 + "}}"
    text = json.dumps([*ops, marker])[:-1] + f",{deepest}" + " " * 15 * MIB + "]"
    (tmp_path / "trace").write_bytes(gzip.compress(text.encode()))
    result = report(tmp_path / "trace")
    assert [kernel["count"] for kernel in result["kernels"]] == [4096]
    assert [row["name"] for row in result["markers"]] == [marker["name"]]


def test_metadata_that_is_skipped_takes_no_memory(tmp_path):
    trace = tmp_path / "trace"
    with trace.open("w") as file:
        file.write('{"systemTraceEvents": "')
        file.writelines(["x" * MIB] * 200)
        file.write('", "traceEvents": [{"ph": "X", "name": "work", "ts": 0, "dur": 1}]}')
    process = run(LMPROF, "report", trace, "--format", "json", preexec_fn=limit_memory)
    trace.unlink()
    assert [row["name"] for row in json.loads(process.stdout)["markers"]] == ["work"]


def test_slices_that_only_overlap_are_not_nested(tmp_path):
    ops = [{"ph": "X", "cat": "cpu_op", "ts": 10 * n, "dur": 11} for n in range(9000)]
    (tmp_path / "trace").write_text(json.dumps(ops))
    assert [kernel["count"] for kernel in report(tmp_path / "trace")["kernels"]] == [9000]
