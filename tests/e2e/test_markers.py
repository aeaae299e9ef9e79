"""lmprof.h in a program that `lmprof record` runs."""

import sqlite3

import pytest
from support import (
    FIXTURES,
    LMPROF,
    ROOT,
    assert_adds_up,
    dropped,
    kernel_count,
    marker_counts,
    run,
    sensor,
    tokens,
)
from timeline import lies_in, perfetto_slices

PROGRAM = FIXTURES / "marked_program"


def test_phases_kernels_ranges_and_counters(record):
    recording = record([PROGRAM, "generate"])
    result = recording.report()
    assert tokens(result) == {"prefill": 7, "decode": 5, "sampling": 5}
    assert marker_counts(result) == {"request": 1}
    assert kernel_count(result, name="scores", op="MUL_MAT", layer=1, phase="decode") == 5
    assert [row["phase"] for row in recording.rows("token")] == ["prefill", *["decode"] * 4]
    level = sensor(result, "value", "cache")
    assert (level["min"], level["max"], level["unit"]) == (0, 4, "MiB")
    assert (result["complete"], result["lost_events"], dropped(result)) == (True, 0, {})
    assert_adds_up(result)


def test_a_kernel_does_not_count_the_time_of_those_inside_it(record, tmp_path):
    recording = record([PROGRAM, "generate"])
    result = recording.report()
    own_ms = sum(k["total_ms"] for k in result["kernels"] if k["name"] == "attention")
    whole_ms = {
        name: sum(s.duration for s in perfetto_slices(recording, tmp_path) if s.name == name) / 1e6
        for name in ("attention", "scores")
    }
    assert own_ms == pytest.approx(whole_ms["attention"] - whole_ms["scores"], abs=0.001)
    assert result["phases"]["decode"]["kernels_ms"] == pytest.approx(
        whole_ms["attention"], abs=0.001
    )
    assert result["phases"]["decode"]["overlap_ms"] < 0.001

    run(LMPROF, "export", recording.trace, "--to", "sqlite", "-o", tmp_path / "run.sqlite")
    query = "SELECT sum(duration_ns - inner_ns) / 1e6 FROM kernel_runs"
    [(sql_ms,)] = sqlite3.connect(tmp_path / "run.sqlite").execute(query)
    assert sql_ms == pytest.approx(whole_ms["attention"], abs=0.001)


def test_level_phase_leaves_out_kernels_and_says_so(record):
    result = record([PROGRAM, "generate"], level="phase").report()
    assert (result["kernels"], tokens(result)["decode"]) == ([], 5)
    assert result["phases"]["decode"]["unobserved_ms"] == result["phases"]["decode"]["total_ms"]


def test_no_time_or_token_counts_twice_when_phases_nest(record, tmp_path):
    recording = record([PROGRAM, "nest"])
    result = recording.report()
    assert tokens(result) == {"decode": 3, "check": 0, "decode-rest": 0}
    [loop] = [s for s in perfetto_slices(recording, tmp_path) if s.name == "decode-rest"]
    total_ms = sum(phase["total_ms"] for phase in result["phases"].values())
    assert total_ms == pytest.approx(loop.duration / 1e6, abs=0.001)
    assert result["phases"]["check"]["total_ms"] >= 60


def test_markers_may_overlap_and_end_on_another_thread(record, tmp_path):
    recording = record([PROGRAM, "overlap"])
    result = recording.report()
    assert (tokens(result), dropped(result)) == ({"handed": 4}, {})
    assert kernel_count(result, name="after", phase=None) == 1
    slices = {s.name: s for s in perfetto_slices(recording, tmp_path)}
    first, second = slices["first"], slices["second"]
    assert first.begin < second.begin < first.begin + first.duration
    assert not lies_in(second, first)


def test_markers_that_cross_take_no_time_from_the_wrong_one(record, tmp_path):
    recording = record([PROGRAM, "cross"])
    result = recording.report()
    whole_ms = {s.name: s.duration / 1e6 for s in perfetto_slices(recording, tmp_path)}
    kernels_ms = sum(kernel["total_ms"] for kernel in result["kernels"])
    assert kernels_ms == pytest.approx(whole_ms["outer"], abs=0.001)
    own_ms = {name: phase["total_ms"] for name, phase in result["phases"].items()}
    assert own_ms["all"] == pytest.approx(whole_ms["all"] - whole_ms["decode"], abs=0.001)
    assert own_ms["serve"] == pytest.approx(whole_ms["serve"], abs=0.001)


def test_misuse_is_counted(record):
    recording = record([PROGRAM, "misuse", "generate"])
    result = recording.report()
    assert dropped(result) == {
        "ends without a begin": 3,
        "markers without a name": 4,
        "counter values that were not finite": 1,
        "markers that never ended": 1,
    }
    assert {"twice", "x" * 1024, "request"} <= marker_counts(result).keys()
    assert (tokens(result)["decode"], result["lost_events"]) == (5, 0)
    assert "Dropped ends without a begin: 3." in recording.text()
    assert "\x1b" not in recording.text("--by", "marker")


def test_an_exception_ends_a_range_and_fails_a_phase(record):
    result = record([PROGRAM, "throw"]).report()
    assert tokens(result) == {"decode": 1, "decode-failed": 0}
    assert (marker_counts(result), dropped(result)) == ({"left by an exception": 1}, {})


@pytest.mark.parametrize(
    ("step", "table"), [("range-names", "markers"), ("kernel-names", "kernels")]
)
def test_a_million_names_take_bounded_memory(record, step, table):
    recording = record([PROGRAM, "generate", step, "generate", "memory"])
    result = recording.report()
    assert int(recording.process.stdout) < 64
    assert len(result[table]) <= 2**16 + 2
    made_up = sum(
        row["count"] for row in result[table] if row["name"].startswith(("name ", "(other)"))
    )
    assert made_up + result["lost_events"] == 1_000_000
    assert dropped(result)["names beyond the limit"] > 900_000
    assert tokens(result)["decode"] == 10


def test_markers_that_never_end_take_bounded_memory(record):
    recording = record([PROGRAM, "leave-open", "generate", "memory"])
    result = recording.report()
    assert int(recording.process.stdout) < 64
    assert dropped(result)["markers that never ended"] == 1_002_000
    assert dropped(result)["phases begun while too many were open"] > 0
    assert marker_counts(result)["request"] == 1


def test_what_is_open_at_a_fork_belongs_to_the_parent(record):
    result = record([PROGRAM, "fork"]).report()
    assert marker_counts(result) == {"around the fork": 1, "in the child": 1}
    assert (tokens(result), dropped(result)) == ({"decode": 1}, {})


def test_without_a_recording_markers_do_nothing(record):
    assert run(PROGRAM, "generate", "misuse", "is-recording").stdout == "0\n"
    assert record([PROGRAM, "is-recording"]).process.stdout == "1\n"


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++17"]])
def test_a_macro_compiles_everything_out(compiler, tmp_path):
    def symbols(*flags):
        source = ROOT / "examples/markers/toy_model.c"
        strict = ["-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        run(*compiler, *strict, *flags, f"-I{ROOT}/include", "-c", source, "-o", tmp_path / "toy.o")
        return run("nm", tmp_path / "toy.o").stdout

    assert "lmprof" in symbols()
    assert "lmprof" not in symbols("-DLMPROF_DISABLE")
