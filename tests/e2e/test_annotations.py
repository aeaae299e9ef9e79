"""Programs that are annotated for other profilers, and lmprof's own events sent to those."""

from collections import Counter

import pytest
from conftest import optional_fixture
from support import (
    FIXTURES,
    LMPROF,
    dropped,
    environment,
    kernel_count,
    marker_counts,
    run,
    sensor,
    tokens,
    with_whole_output,
)
from timeline import lies_in, perfetto_slices

VARIABLES = {"itt": "INTEL_LIBITTNOTIFY64", "nvtx": "NVTX_INJECTION64_PATH"}
STEPS = [f"step_{step}" for step in range(10)]
both = pytest.mark.parametrize("api", VARIABLES)


def with_tool(api, log):
    tool = optional_fixture(f"lib{api}_tool.so")
    return environment(**{VARIABLES[api]: tool}, TOOL_LOG=log)


def test_every_itt_range(record):
    result = record([optional_fixture("itt_program")]).report()
    engine = [*STEPS, "prompt of 24", "request", "crosses", "on the worker"]
    assert marker_counts(result) == {
        **{("engine", name): 1 for name in engine},
        **{("server", name): 1 for name in ("crosses", "server", "region", "moment")},
        ("engine", "attention"): 10,
        "event": 1,
    }
    assert dropped(result) == {}


def test_every_nvtx_range(record):
    result = record([optional_fixture("nvtx_program")]).report()
    names = [*STEPS, "prompt of 24", "request", "crosses", "on the worker", "moment"]
    assert marker_counts(result) == {
        **dict.fromkeys([*names, ("server", "crosses"), ("server", "registered")], 1),
        "注意 é😀": 10,
    }
    assert dropped(result) == {}


@both
def test_the_timeline_has_their_nesting_and_their_threads(api, record, tmp_path):
    slices = perfetto_slices(record([optional_fixture(f"{api}_program")], level="phase"), tmp_path)
    named = {s.name: s for s in slices}
    inner = [s for s in slices if s.name in ("attention", "注意 é😀")]
    assert all(
        lies_in(s, named[step]) and s.duration >= 1e6 for s, step in zip(inner, STEPS, strict=True)
    )
    assert all(lies_in(s, named["request"]) for s in slices)
    assert named["step_0"].track.thread.thread_name == "named late"
    assert named["on the worker"].track.thread.thread_name == "finisher"
    first, second = sorted((s for s in slices if s.name == "crosses"), key=lambda s: s.begin)
    assert second.arguments["domain"] == "server"
    assert not lies_in(second, first)


def test_bad_nvtx_is_counted_and_bounded(record):
    result = record([optional_fixture("nvtx_program"), "badly"]).report()
    assert dropped(result) == {
        "ends without a begin": 2,
        "markers without a name": 2,
        "markers that never ended": 2_000_000,
    }
    assert marker_counts(result) == {"outlasts many": 1, "short": 100_000, "still works": 1}
    assert sensor(result, "peak memory")["max"] < 64 * 2**20


def test_atrace_is_recorded_and_still_reaches_the_system(record):
    recording = record([FIXTURES / "atrace_program"])
    result = recording.report()
    assert marker_counts(result) == {"request": 2, "outer": 1, "inner": 1}
    assert sensor(result, "value", "queue")["max"] == 3
    assert "".join(line[0] for line in recording.process.stdout.splitlines()) == "SSBBEFEFC"


@both
def test_ranges_become_phases(api, record):
    rules = [
        r"decode=^step_\d+$",
        r"prefill=(?:prompt|input) of (?<tokens>[\d]+)",
        r"load=[\^]|[\^#]",
    ]
    flags = [word for rule in rules for word in ("--phase-marker", rule)]
    recording = record([optional_fixture(f"{api}_program")], flags=flags)
    result = recording.report()
    assert tokens(result) == {"prefill": 24, "decode": 10}
    steps_ms = sum(m["total_ms"] for m in result["markers"] if m["name"] in STEPS)
    assert result["phases"]["decode"]["total_ms"] == pytest.approx(steps_ms)
    assert len(recording.rows("token")) == 10
    [note] = result["notes"]
    assert "No marker's name matched --phase-marker for load" in note


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("decode", "no ="),
        ("=step", "name is empty"),
        ("decode=", "pattern is empty"),
        ("decode=(step", "Unmatched"),
        (r"decode=\bstep", r"\b is not"),
        ("decode=(?i)step", "(?"),
    ],
)
def test_a_bad_phase_marker_is_refused(rule, cause, tmp_path):
    command = ["touch", tmp_path / "ran"]
    result = run(
        LMPROF, "record", "--phase-marker", rule, "--", *command, check=False, cwd=tmp_path
    )
    assert result.returncode == 125
    assert cause in result.stderr
    assert "PHASE=REGEX" in result.stderr
    assert list(tmp_path.iterdir()) == []


@both
def test_the_users_own_tool_keeps_its_ranges_and_the_conflict_is_named(api, record, tmp_path):
    log = tmp_path / "log"
    result = record([optional_fixture(f"{api}_program")], env=with_tool(api, log)).report()
    assert "+ server crosses" in log.read_text()
    assert result["markers"] == []
    assert any(VARIABLES[api] in note and "Unset it" in note for note in result["notes"])


@both
def test_emit_shows_llamas_tokens_and_ops_to_a_tool(api, llama, model, record, tmp_path):
    log = tmp_path / "log"
    command = with_whole_output(llama.completion(model(), threads=2))
    recording = record(command, flags=["--emit", api], env=with_tool(api, log))
    result = recording.report()
    assert recording.process.stdout == run(*command).stdout

    stack, seen = [], Counter()
    for line in log.read_text().splitlines():
        if line == "-":
            stack.pop()
        else:
            stack.append(line.removeprefix("+ lmprof "))
            seen[tuple(stack)] += 1
    assert stack == []
    assert (seen["prefill",], seen["decode",]) == (1, 7)
    assert seen["sampling",] >= 8  # one for each of the phase's calls
    assert seen["decode", "MUL_MAT"] == kernel_count(result, phase="decode", op="MUL_MAT") > 0


@both
def test_emit_says_when_there_is_no_tool(api, record, tmp_path):
    refused = run(LMPROF, "record", "--emit", api, "--", "true", check=False, cwd=tmp_path)
    assert refused.returncode == 125
    assert VARIABLES[api] in refused.stderr

    broken = environment(**{VARIABLES[api]: tmp_path / "none.so"})
    result = record(
        [FIXTURES / "marked_program", "generate"], flags=["--emit", api], env=broken
    ).report()
    assert tokens(result)["decode"] == 5
    assert any("Nothing was emitted" in note and "none.so" in note for note in result["notes"])
