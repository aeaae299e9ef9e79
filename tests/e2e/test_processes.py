"""Memory, faults, scheduling and the allocator, on real processes that cause them."""

import re
import subprocess
from ctypes.util import find_library
from pathlib import Path

import pytest
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    Recording,
    environment,
    record_command,
    report,
    run,
    sensor,
    toy,
    wait_until,
    with_whole_output,
)

LOAD = FIXTURES / "load_program"


@pytest.fixture
def record_with(tmp_path):
    def record(*words, **options):
        trace = tmp_path / "run.lmtrace"
        return Recording(trace, run(LMPROF, "record", "-o", trace, *words, **options))

    return record


def own(recording, name):
    lines = (line.split() for line in recording.process.stdout.splitlines())
    return [[float(word) for word in words[1:]] for words in lines if words[0] == name]


def test_faults_memory_and_bytes_read(record):
    # Beside the build, since a temporary folder may be in memory.
    cold = BUILD / "cold_file"
    cold.write_bytes(b"x" * (4 << 20))
    recording = record([LOAD, "touch=64", f"read={cold}"])
    cold.unlink()
    result = recording.report()
    ((minor, major),) = own(recording, "faults")
    assert sensor(result, "minor faults")["total"] == pytest.approx(minor, abs=100)
    assert sensor(result, "major faults")["total"] == pytest.approx(major, abs=5)
    assert minor > 64 * 256
    assert major >= 1024
    assert 64 << 20 < result["memory"]["peak_bytes"] < 90 << 20
    assert sensor(result, "read from storage")["total"] >= 4 << 20


def kernels_counts(tid):
    """A thread's run-queue delay in milliseconds, and how often it was preempted."""
    folder = Path(f"/proc/{tid}/task/{tid}")
    switches = re.search(r"nonvoluntary_ctxt_switches:\s*(\d+)", (folder / "status").read_text())
    return int((folder / "schedstat").read_text().split()[1]) / 1e6, int(switches[1])


def test_run_queue_delay_core_and_switches(tmp_path):
    trace = tmp_path / "run.lmtrace"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen(record_command(trace, [LOAD, "compete=600"]), **pipes, text=True)
    cores = dict(process.stdout.readline().split()[1:] for _ in range(2))

    # Both threads now wait for their input, so the kernel's counts stand still.
    def trace_has_the_kernels_counts():
        result, counts = report(trace), {tid: kernels_counts(tid) for tid in cores}
        totals = {(s["quantity"], s["subject"]): s["total"] for s in result["sensors"]}
        switches = [total for (name, _), total in totals.items() if name == "involuntary switches"]
        return switches == [sum(count for _, count in counts.values())] and all(
            totals.get(("run-queue delay", f"thread {tid}")) == pytest.approx(ms)
            for tid, (ms, _) in counts.items()
        )

    wait_until(lambda: trace.exists() and trace_has_the_kernels_counts(), pause=0.1)
    assert sum(kernels_counts(tid)[0] for tid in cores) > 400  # only one of them ran at a time
    _, errors = process.communicate()
    assert (process.returncode, len(cores)) == (0, 2)
    for tid, core in cores.items():
        seen = sensor(report(trace), "core", f"thread {tid}")
        assert int(core) in (seen["min"], seen["max"])
    assert "ms for a core" in errors


def test_counters_of_perf_event_open(record):
    with_pmu = environment(LD_PRELOAD=FIXTURES / "libfake_pmu.so")
    result = record([LOAD, "compete=300"], env=with_pmu).report()
    if "not allowed" in result["unmeasured"].get("hardware counters", ""):
        pytest.skip("perf_event_open is not allowed here")
    cpu_ms = sensor(result, "CPU time")["total"]
    assert 0 < cpu_ms < 400
    assert sensor(result, "instructions")["total"] == pytest.approx(cpu_ms * 1e6, rel=0.1)


@pytest.mark.parametrize("allocator", ["libc", "jemalloc"])
def test_time_and_bytes_in_the_allocator(record_with, allocator):
    preload = (
        {"LD_PRELOAD": find_library("jemalloc"), "MALLOC_CONF": "stats_print:true"}
        if allocator == "jemalloc"
        else {}
    )
    recording = record_with(
        "--allocations", "--", LOAD, "allocate=20000", env=environment(**preload)
    )
    result = recording.report()
    assert sensor(result, "allocations")["total"] == pytest.approx(40_000, abs=500)
    assert sensor(result, "allocated")["total"] == pytest.approx(20_000 * 101_000, rel=0.001)
    # Being preempted adds to the time in the allocator, and not to the loop's CPU time.
    ((cpu_ms,),) = own(recording, "allocating-cpu-ms")
    assert 0.3 * cpu_ms < sensor(result, "allocator time")["total"] < result["duration_ms"]
    assert "Allocator: " in recording.process.stderr
    if preload:
        # The calls still went to it.
        assert (
            int(
                re.search(
                    r"^total:\s+\d+\s+\d+\s+\d+\s+\d+\s+\d+\s+(\d+)",
                    recording.process.stderr,
                    re.MULTILINE,
                )[1]
            )
            >= 40_000
        )


def test_allocations_are_off_by_default_and_change_no_output(record, record_with, generate):
    plain = record(with_whole_output(generate()))
    assert not any(entry["quantity"] == "allocations" for entry in plain.report()["sensors"])
    timed = record_with("--allocations", "--", *with_whole_output(generate()))
    assert timed.process.stdout == plain.process.stdout
    assert any(
        (s["quantity"], s["phase"]) == ("allocations", "decode") and s["min"] > 0
        for s in timed.report()["sensors"]
    )


def test_memory_is_split_as_the_engine_logs_it(llama, model, record):
    recording = record(with_whole_output(llama.completion(model(), "-v")))
    memory = recording.report()["memory"]
    for key, words in [
        ("weights_bytes", "model"),
        ("kv_cache_bytes", "KV"),
        ("compute_bytes", "compute"),
    ]:
        logged = dict(
            re.findall(rf"(\w+) {words} buffer size = +([\d.]+) MiB", recording.process.stderr)
        )
        assert memory[key] / (1 << 20) == pytest.approx(sum(map(float, logged.values())), abs=0.02)
        assert memory[key] > 0


def test_runs_in_turn_need_the_memory_of_one(recent_llama, model, record):
    command = recent_llama.completion(model(), "-c", 256, generate=2)
    one = record(command).report()["memory"]
    several = record(["sh", "-c", '"$@"; "$@"; "$@"', "sh", *command]).report()["memory"]
    for key in ("weights_bytes", "kv_cache_bytes", "compute_bytes"):
        assert several[key] == one[key] > 0


def test_a_duration_stops_what_a_script_started(record_with):
    script = ["bash", "-c", '"$@"; echo went on', "bash", *toy("nap=20000")]
    recording = record_with("--duration", "500ms", "--", *script, check=False)
    assert recording.process.stdout == ""  # neither the engine nor the script got to its end


def test_a_duration_stops_the_command(record_with):
    recording = record_with("--duration", "300ms", "--", *toy("run=1", "nap=60000"), check=False)
    assert recording.process.returncode == 130
    assert recording.report()["duration_ms"] >= 300
