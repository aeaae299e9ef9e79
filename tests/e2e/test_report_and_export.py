import csv
import io
import json
import struct
import zlib
from collections import Counter

import pytest
from support import LMPROF, Recording, environment, kernel_count, record_command, run, tokens, toy
from timeline import perfetto_slices

GROUPINGS = ["op", "kernel", "layer", "backend", "thread", "token", "batch", "phase", "sensor"]


@pytest.fixture(scope="module")
def recording(generate, tmp_path_factory):
    trace = tmp_path_factory.mktemp("report") / "run.lmtrace"
    return Recording(trace, run(*record_command(trace, generate(12))))


def test_the_text_fits_one_screen_and_ends_the_recording(recording):
    text = recording.text()
    for part in ("First token", "tokens/s", "p50", "p95", "p99", "Host work", "MUL_MAT", "lost"):
        assert part in text
    assert len(text.splitlines()) <= 40
    assert max(len(line) for line in text.splitlines()) <= 80
    assert "\x1b" not in text
    assert text in recording.process.stderr
    assert "Next: lmprof report" in recording.process.stderr


def test_what_is_kept_of_a_long_trace_changes_no_report(recording, tmp_path):
    padding = bytes(4 << 20)  # in a kind of chunk that readers skip
    header = struct.pack("<4sHHIII", b"\x89LMC", 999, 0, *[len(padding)] * 2, zlib.crc32(padding))
    long = tmp_path / "long.lmtrace"
    long.write_bytes(
        recording.trace.read_bytes() + header + struct.pack("<I", zlib.crc32(header)) + padding
    )

    def report(trace, *flags):
        return run(LMPROF, "report", trace, *flags, env=environment(XDG_CACHE_HOME=tmp_path)).stdout

    limited = ("sh", "-c", 'ulimit -f 1; exec "$@"', "sh", LMPROF, "report", long)
    assert run(*limited, env=environment(XDG_CACHE_HOME=tmp_path)).stdout == report(long)
    assert report(long) == report(recording.trace)
    kept = {file: file.stat().st_ino for file in (tmp_path / "lmprof/summaries").iterdir()}
    assert {file.suffix for file in kept} == {".overview", ".index"}
    for flags in ("", "--format md", "--phase decode", "--by op", "--time 0:", "--request 0"):
        assert report(long, *flags.split()) == report(recording.trace, *flags.split())
        assert {file: file.stat().st_ino for file in kept} == kept  # neither was made anew
    rail = run(
        LMPROF,
        "report",
        long,
        "--rail",
        "none",
        check=False,
        env=environment(XDG_CACHE_HOME=tmp_path),
    )
    assert "no such rail" in rail.stderr


def test_json_has_the_promised_fields(recording):
    result = recording.report()
    assert (result["schema"], result["markers"]) == (1, [])
    assert all({"id", "message"} <= finding.keys() for finding in result["findings"])
    assert {"count", "tokens", "total_ms"} <= result["phases"]["decode"].keys()
    promised = {"name", "op", "phase", "layer", "device", "backend", "count", "total_ms"}
    assert promised <= result["kernels"][0].keys()


@pytest.mark.parametrize("by", GROUPINGS)
def test_every_format_shows_the_same_rows(recording, by):
    rows = recording.rows(by)
    table = list(csv.DictReader(io.StringIO(recording.text("--by", by, "--format", "csv"))))
    assert len(table) == len(rows) > 0
    assert list(table[0]) == list(rows[0])
    markdown = recording.text("--by", by, "--format", "md").splitlines()
    assert sum(line.startswith("|") for line in markdown) == len(rows) + 2
    assert len(recording.text("--by", by).split("\n\n")[0].splitlines()) == len(rows) + 1


@pytest.mark.parametrize("by", ["op", "kernel", "layer", "backend"])
def test_groups_add_up_to_the_kernels(recording, by):
    total = recording.report()["phases"]["decode"]["kernels_ms"]
    assert sum(row["total_ms"] for row in recording.rows(by, "--phase", "decode")) == pytest.approx(
        total
    )


def test_filters(recording):
    some = recording.report("--tokens", "3:8")
    assert (tokens(some)["decode"], tokens(some)["sampling"]) == (5, 5)
    assert kernel_count(some, name="result_output") == 5
    assert [row["token"] for row in recording.rows("token", "--tokens", "10:")] == [10, 11]

    third = recording.rows("batch", "--phase", "decode")[2]["begin_ms"]
    assert tokens(recording.report("--time", f":{third - 0.001:.4f}ms"))["decode"] == 2


@pytest.mark.parametrize(
    ("flag", "value", "hint"),
    [
        ("--phase", "decod", "decode"),
        ("--segment", "2", "has 1"),
        ("--tokens", "9", "FROM:TO"),
        ("--time", "3:1", "FROM:TO"),
        ("--by", "colour", "layer"),
        ("--format", "pdf", "json"),
    ],
)
def test_a_bad_flag_gets_one_line_and_exit_code_2(recording, flag, value, hint):
    process = run(LMPROF, "report", recording.trace, flag, value, check=False)
    (line,) = process.stderr.splitlines()
    assert (process.returncode, process.stdout) == (2, "")
    assert flag in line
    assert hint in line


@pytest.mark.parametrize("command", [["report"], ["export", "--to", "chrome", "-o", "out.json"]])
def test_a_file_that_is_no_readable_trace_gets_one_line(recording, tmp_path, command):
    newer = bytearray(recording.trace.read_bytes())
    newer[8] += 1
    (tmp_path / "newer").write_bytes(newer)
    (tmp_path / "text").write_text("hello\n")
    for name, cause in [
        ("newer", "newer"),
        ("text", "not an lmprof trace"),
        ("gone", "No such file"),
    ]:
        process = run(LMPROF, *command, name, check=False, cwd=tmp_path)
        (line,) = process.stderr.splitlines()
        assert process.returncode == 2
        assert line.startswith(f"lmprof: {name}: ")
        assert cause in line
    assert not (tmp_path / "out.json").exists()


def test_output_goes_to_a_file_but_never_over_a_trace(recording, tmp_path):
    run(LMPROF, "report", recording.trace, "-o", tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text()) == recording.report()
    for path in (recording.trace, "/dev/full", tmp_path / "missing/report"):
        assert run(LMPROF, "report", recording.trace, "-o", path, check=False).returncode == 2
    assert recording.report()["complete"]


def test_perfetto_has_the_phases_tokens_and_kernels_of_the_report(recording, tmp_path):
    result = recording.report()
    slices = perfetto_slices(recording, tmp_path)
    counts = Counter(s.category for s in slices)
    assert counts["token"] == 12
    assert counts["kernel"] == kernel_count(result)
    for category, name, expected in [
        ("phase", "decode", result["phases"]["decode"]["total_ms"]),
        (
            "kernel",
            "ffn_up",
            sum(k["total_ms"] for k in result["kernels"] if k["name"] == "ffn_up"),
        ),
    ]:
        total = sum(s.duration for s in slices if (s.category, s.name) == (category, name))
        assert total / 1e6 == pytest.approx(expected, abs=1e-3)
    arguments = next(s.arguments for s in slices if s.name == "ffn_up")
    assert (arguments["op"], arguments["layer"]) == ("MUL_MAT", 0)


def test_perfetto_has_a_track_for_each_thread(record, tmp_path):
    slices = perfetto_slices(record(toy("threads=3", "run=1")), tmp_path)
    slices = [s for s in slices if s.name != "graph"]
    assert list(Counter(s.track.thread.tid for s in slices).values()) == [10, 10, 10]
    assert all("barrier_wait_ns" in s.arguments for s in slices)


def test_chrome_json_has_the_same_slices(recording, tmp_path):
    run(LMPROF, "export", recording.trace, "--to", "chrome", "-o", tmp_path / "run.json")
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    slices = Counter((e["cat"], e["name"]) for e in events if e["ph"] == "X")
    assert slices == Counter((s.category, s.name) for s in perfetto_slices(recording, tmp_path))
    assert "Phases" in [e["args"]["name"] for e in events if e["name"] == "thread_name"]


def test_a_new_output_follows_the_umask_and_a_replaced_one_keeps_its_mode(record, tmp_path):
    trace, page = record(toy("run=1")).trace, tmp_path / "report.md"
    run(LMPROF, "report", trace, "-o", page, umask=0o027)
    assert page.stat().st_mode & 0o777 == 0o640
    page.chmod(0o600)
    run(LMPROF, "report", trace, "-o", page, umask=0)
    assert page.stat().st_mode & 0o777 == 0o600
