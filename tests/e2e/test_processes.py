"""Memory, faults, scheduling and the allocator, on real processes that cause them."""

import re
from ctypes.util import find_library

import pytest
from support import BUILD, FIXTURES, LMPROF, Recording, environment, run, sensor, toy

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


def test_run_queue_delay_core_and_switches(record):
    recording = record([LOAD, "compete=600"])
    result = recording.report()
    assert len(own(recording, "thread")) == 2
    for tid, core, waited_ms in own(recording, "thread"):
        subject = f"thread {tid:.0f}"
        assert waited_ms > 200
        assert sensor(result, "run-queue delay", subject)["total"] == pytest.approx(
            waited_ms, rel=0.1
        )
        assert core in (sensor(result, "core", subject)[end] for end in ("min", "max"))
    assert sensor(result, "involuntary switches")["total"] == pytest.approx(
        own(recording, "switches")[0][0], abs=10
    )
    assert "ms for a core" in recording.process.stderr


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
    ((own_ms,),) = own(recording, "allocating")
    assert 0.3 * own_ms < sensor(result, "allocator time")["total"] < own_ms + 50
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
    plain = record(generate())
    assert not any(entry["quantity"] == "allocations" for entry in plain.report()["sensors"])
    timed = record_with("--allocations", "--", *generate())
    assert timed.process.stdout == plain.process.stdout
    assert any(
        (s["quantity"], s["phase"]) == ("allocations", "decode") and s["min"] > 0
        for s in timed.report()["sensors"]
    )


def test_memory_is_split_as_the_engine_logs_it(llama, model, record):
    recording = record(llama.completion(model(), "-v"))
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


def test_a_duration_stops_what_a_script_started(record_with):
    script = ["bash", "-c", '"$@"; echo went on', "bash", *toy("hear-sigint", "nap=20000")]
    recording = record_with("--duration", "500ms", "--", *script, check=False)
    assert recording.report()["duration_ms"] < 10_000


def test_a_duration_stops_the_command(record_with):
    recording = record_with(
        "--duration", "300ms", "--", *toy("hear-sigint", "run=1", "nap=60000"), check=False
    )
    assert recording.process.returncode == 130
    assert recording.report()["duration_ms"] >= 300
