"""Call stacks, on programs whose CPU time in each function is known, and on real engines.

A sample stands for CPU time, so the machine's load changes no count. `scripts/bench sampling` has
the cost, and the agreement with perf.
"""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import missing
from support import (
    FIXTURES,
    LMPROF,
    PROTOCOL,
    ROOT,
    SOURCES,
    Recording,
    environment,
    record_command,
    report,
    run,
)
from test_privacy import unpacked
from timeline import packets_of

RATE = ["--sample-rate", 200]
PROGRAM = FIXTURES / "known_stacks"
WAYS = ["plain", "realigned", "signalled", "deep", "threaded", "forked", "recursive"]
MS = 200
PYTHONS = dict(
    entry.split("=", 1) for entry in os.environ.get("LMPROF_TEST_PYTHONS", "").split(":") if entry
)


@pytest.fixture(autouse=True, scope="module")
def sampling_is_allowed(tmp_path_factory):
    trace = tmp_path_factory.mktemp("trial") / "run.lmtrace"
    run(*record_command(trace, ["true"]))
    if cause := report(trace)["unmeasured"].get("call stacks"):
        pytest.skip(cause)


def recorded(folder, command, flags=RATE, level="auto", **options):
    trace = folder / "run.lmtrace"
    return Recording(trace, run(*record_command(trace, command, level, flags), **options))


def stacks(recording, *options):
    """The samples of each stack, which starts with its phase."""
    out = run(LMPROF, "export", recording.trace, "--to", "folded", "-o", "-", *options).stdout
    lines = (line.rsplit(" ", 1) for line in out.splitlines())
    return Counter(stack for stack, count in lines for _ in range(int(count)))


def functions(recording, *options):
    """By name. Of two with one name, as libc and the vDSO have, it gives the longer."""
    return {row["function"]: row for row in reversed(recording.rows("function", *options))}


def about(ms):
    """A virtual machine's host may take some of a thread's time, or pass it off as the thread's."""
    return pytest.approx(ms, rel=0.3)


def assert_python_function_took(rows, name, ms):
    """On a busy machine the recorder may come too late for some samples, and then says so."""
    unread_ms = rows.get("(Python, not read in time)", {"total_ms": 0})["total_ms"]
    known_ms = rows[name]["total_ms"]
    assert min(max(ms, known_ms), known_ms + unread_ms) == about(ms), name


def stacks_ending(all_stacks, function):
    found = [stack for stack in all_stacks if stack.endswith(f";{function}")]
    assert found, all_stacks
    return found


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("known"), [PROGRAM, *(f"{way}={MS}" for way in WAYS)])


def assert_has_the_known_stacks(recording):
    callers = {
        1: r";main;stacks::plain",
        2: r";main;stacks::realigned",
        3: r";main;stacks::signalled;.+;stacks::handler",
        4: r"^no phase;\(unknown callers\);stacks::deep",
        5: r"^no phase;[^(].*;std::thread::_State_impl<.*>::_M_run",
        6: r";main;stacks::forked",
        7: r";main;main::.lambda.*::_FUN(;stacks::recursive){21,22}",
    }
    all_stacks, rows = stacks(recording), functions(recording)
    for copy, pattern in callers.items():
        name = f"stacks::spin<{copy}>"
        assert rows[name]["self_ms"] == about(MS), name
        for stack in stacks_ending(all_stacks, name):
            assert re.search(f"{pattern};{name}$", stack), stack
            assert ("unknown callers" in stack) == (copy == 4)
    assert rows["stacks::recursive"]["total_ms"] == about(MS)


def test_stacks_are_followed_without_frame_pointers(known):
    assert_has_the_known_stacks(known)
    rows = known.rows("function")
    assert functions(known)["main"]["module"] == "known_stacks"
    assert sum(row["percent"] for row in rows) == pytest.approx(100)
    assert all(row["self_ms"] == pytest.approx(5 * row["samples"]) for row in rows)


def test_a_devices_recorder_finds_the_same_stacks(tmp_path):
    """It reads .eh_frame with another library."""
    recorder = ROOT / "build/android-x86_64/lib/lmprof/lmprof-recorder"
    trace = tmp_path / "run.lmtrace"
    flags = ["--protocol", PROTOCOL, "--level", "auto", "--output", trace, *RATE]
    process = run(recorder, *flags, "--", PROGRAM, *(f"{way}={MS}" for way in WAYS))
    assert_has_the_known_stacks(Recording(trace, process))


def test_a_static_program_gets_its_functions_on_the_first_screen(tmp_path):
    recording = recorded(tmp_path, [FIXTURES / "known_stacks_static", "plain=600", "threaded=200"])
    screen = recording.process.stderr
    assert "No phase or op was observed, only functions." in screen
    assert re.search(
        r"Function .*\nstacks::spin<1> +known_stacks_static .*\nstacks::spin<5> ", screen
    )
    assert "--by function" in screen
    assert functions(recording)["main"]["total_ms"] == about(600)


@pytest.mark.parametrize("name", ["known_stacks", "known_stacks_without_id"])
def test_a_stripped_binary_is_named_from_its_twin(name, tmp_path):
    twin, stripped = FIXTURES / name, tmp_path / "stripped"
    run("strip", "-o", stripped, twin)
    recording = recorded(tmp_path, [stripped, f"plain={MS}"])
    stripped.unlink()
    top = recording.rows("function")[0]
    assert re.fullmatch(r"stripped\+0x[0-9a-f]+", top["function"])
    assert top["self_ms"] == about(MS)
    assert "stripped is stripped: give --symbols" in " ".join(
        recording.text("--by", "function").split()
    )

    named = recording.rows("function", "--symbols", twin)[0]
    assert named == {**top, "function": "stacks::spin<1>"}
    stacks_ending(stacks(recording, "--symbols", twin), "main;stacks::plain;stacks::spin<1>")


def test_a_wrong_twin_is_refused(tmp_path):
    run("strip", "-o", tmp_path / "stripped", PROGRAM)
    recording = recorded(tmp_path, [tmp_path / "stripped", "plain=100"])
    (tmp_path / "cut").write_bytes(PROGRAM.read_bytes()[:2000])
    for twin, cause in [
        (FIXTURES / "known_stacks_static", "no function of the trace that lacks a name is from"),
        (tmp_path / "stripped", "it is stripped itself"),
        (tmp_path / "cut", "it is stripped itself"),
        (recording.trace, "not a 64-bit ELF file"),
        (tmp_path, "not a 64-bit ELF file"),
        (tmp_path / "absent", "No such file"),
    ]:
        for command in (["report"], ["export", "--to", "folded", "-o", tmp_path / "out"]):
            done = run(LMPROF, *command, recording.trace, "--symbols", twin, check=False)
            assert done.returncode != 0
            assert f"--symbols {twin}: {cause}" in done.stderr
            assert not (tmp_path / "out").exists()


def test_a_program_that_replaces_another_in_place_has_its_own_names(tmp_path):
    script = 'cp "$1" "$3" && "$3" plain=400 && cp "$2" "$3" && "$3" realigned=400'
    programs = [PROGRAM, FIXTURES / "known_stacks_static", tmp_path / "program"]
    rows = functions(recorded(tmp_path, ["sh", "-c", script, "sh", *programs]))
    assert rows["stacks::realigned"]["total_ms"] == about(400)
    assert rows["stacks::plain"]["total_ms"] == about(400)


def test_neither_a_stacks_contents_nor_a_folder_reaches_the_trace(tmp_path):
    secret = "correct-horse-battery"
    (tmp_path / secret).mkdir()
    programs = [
        shutil.copy(path, tmp_path / secret)
        for path in (PROGRAM, SOURCES / "sampling/known_stacks.py")
    ]
    command = ["sh", "-c", '"$1" secretive=100 && python3 "$2" 50', "sh", *programs]
    recording = recorded(tmp_path, command, env=environment(SECRET=secret))
    assert {"stacks::secretive", "consume"} <= functions(recording).keys()
    assert secret.encode() not in unpacked(recording.trace.read_bytes())


@pytest.mark.parametrize("release", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_python_programs_show_python_functions(release, tmp_path):
    python = PYTHONS.get(release) or missing(f"Python {release}")
    recording = recorded(tmp_path, [python, SOURCES / "sampling/known_stacks.py", MS])
    all_stacks, rows = stacks(recording), functions(recording)
    for name in ("Store.поиск", "produce", "in_thread", "in_native_code"):
        assert rows[name]["module"] == "known_stacks.py"
        assert_python_function_took(rows, name, MS)
    stacks_ending(all_stacks, "<module>;Store.поиск;spin")
    stacks_ending(all_stacks, "<module>;consume;produce;spin")
    stacks_ending(all_stacks, "Thread.run;in_thread;spin")
    native = max((stack for stack in all_stacks if "in_native_code" in stack), key=all_stacks.get)
    assert rows[native.rsplit(";", 1)[1]]["module"].startswith("libcrypto")


def test_the_first_screen_names_a_python_programs_own_work(llama_python, model, tmp_path):
    command = [llama_python, SOURCES / "sampling/own_work.py", model(), 0.3, 3]
    recording = recorded(tmp_path, command)
    result = recording.report()
    (outside,) = (work for work in result["host_work"] if work["phase"] is None)
    (own,) = (share for share in outside["functions"] if share["function"] == "retrieve")
    rows = functions(recording)
    assert_python_function_took(rows, "retrieve", float(recording.process.stdout))
    assert own["total_ms"] == about(rows["retrieve"]["total_ms"])
    assert own["percent"] == pytest.approx(100 * own["total_ms"] / result["wall_time"]["total_ms"])
    screen = " ".join(recording.process.stderr.split())
    assert re.search(rf"Outside phases, of the wall time: .*retrieve {own['percent']:.0f}%", screen)


def test_the_first_screen_names_where_a_python_program_waits(llama_python, model, tmp_path):
    command = [llama_python, SOURCES / "sampling/own_wait.py", model(), 0.6, 6]
    recording = recorded(tmp_path, command)
    (outside,) = (work for work in recording.report()["host_work"] if work["phase"] is None)
    (wait,) = (share for share in outside["functions"] if share["waits"])
    asked_ms, taken_ms = map(float, recording.process.stdout.split())
    # Sleep before the first and after the last time that it is caught goes uncounted.
    assert 0.6 * asked_ms < wait["total_ms"] < 1.2 * taken_ms
    screen = " ".join(recording.process.stderr.split())
    assert f"waiting in fetch_documents {wait['percent']:.0f}%" in screen
    assert "fetch_documents" not in [
        row["function"] for row in recording.rows("function") if row["total_ms"] > asked_ms / 4
    ]


@pytest.fixture(scope="module")
def with_grammar(recent_llama, model, tmp_path_factory):
    schema = {"type": "array", "items": {"type": "integer"}, "minItems": 400}
    command = recent_llama.completion(model("wide"), "-j", json.dumps(schema), generate=60)
    return recorded(tmp_path_factory.mktemp("grammar"), command, level="kernel")


def test_the_first_screen_names_a_grammar(with_grammar):
    screen = " ".join(with_grammar.process.stderr.split())
    assert re.search(r"Host work in sampling, of the wall time: [^.]*llama_grammar_", screen), (
        screen
    )
    assert functions(with_grammar)["llama_grammar_apply_impl"]["main_phase"] == "sampling"
    assert "llama_grammar_apply_impl" not in functions(with_grammar, "--phase", "decode")


def test_an_op_has_the_routine_that_ran_it(with_grammar):
    (op,) = (row for row in with_grammar.rows("op", "--phase", "decode") if row["op"] == "MUL_MAT")
    assert op["routine"].startswith("ggml_vec_dot_")
    assert op["routine"] in with_grammar.text("--format", "md").replace("\\", "")


def test_both_of_an_engines_threads_count_for_its_phases(recent_llama, model, tmp_path):
    recording = recorded(
        tmp_path, recent_llama.completion(model("wide"), generate=60, threads=2), level="phase"
    )
    kernels = {
        stack: count for stack, count in stacks(recording).items() if "ggml_vec_dot_" in stack
    }
    assert {stack.split(";")[0] for stack in kernels} <= {"warmup", "prefill", "decode"}
    assert {";main;" in stack for stack in kernels if stack.startswith("decode;")} == {True, False}
    assert not any("lmprof" in stack for stack in kernels)


def test_tokens_divide_the_samples_among_them(with_grammar):
    def count(*options):
        return sum(
            row["samples"] for row in with_grammar.rows("function", "--phase", "decode", *options)
        )

    parts = count("--tokens", ":30"), count("--tokens", "30:")
    assert min(parts) > 0
    assert sum(parts) == count()


def test_pprof_reads_the_export(known, tmp_path):
    pprof = os.environ.get("LMPROF_TEST_PPROF") or missing("pprof")
    run(LMPROF, "export", known.trace, "--to", "pprof", "-o", tmp_path / "run.pprof")
    top = run(pprof, "-top", "-unit=ms", "-nodefraction=0", tmp_path / "run.pprof").stdout
    rows = functions(known)
    for name in ("stacks::spin<1>", "stacks::recursive", "main"):
        flat, total = re.search(rf"(?m)^ *(\d+)\S* +\S+ +\S+ +(\d+)\S* +\S+ +{name}$", top).groups()
        assert (int(flat), int(total)) == (rows[name]["self_ms"], rows[name]["total_ms"])
    assert "spinner" in run(pprof, "-tags", tmp_path / "run.pprof").stdout


def test_the_perfetto_export_has_every_sample(known, tmp_path):
    names, frames, callstacks, threads, found = {}, {}, {}, set(), Counter()
    for packet in packets_of(known, tmp_path):
        data = packet.interned_data
        names |= {entry.iid: entry.str.decode() for entry in data.function_names}
        frames |= {entry.iid: names[entry.function_name_id] for entry in data.frames}
        callstacks |= {
            entry.iid: [frames[id] for id in entry.frame_ids] for entry in data.callstacks
        }
        threads.add(packet.track_descriptor.thread.tid)
        if packet.HasField("perf_sample"):
            assert packet.perf_sample.tid in threads
            found[";".join(["no phase", *callstacks[packet.perf_sample.callstack_iid]])] += 1
    assert found == stacks(known)


def test_diff_names_the_function_that_changed(tmp_path):
    for side, ms in (("base", 100), ("new", 600)):
        run(
            *record_command(
                tmp_path / side, [PROGRAM, "plain=300", f"realigned={ms}"], "auto", RATE
            )
        )
    result = json.loads(
        run(LMPROF, "diff", tmp_path / "base", tmp_path / "new", "--format", "json").stdout
    )
    (cause,) = result["causes"]
    assert (cause["kind"], cause["name"]) == ("function", "stacks::spin<2>")
    assert cause["change_ms"] == about(500)


@pytest.mark.parametrize(("level", "flags"), [("phase", []), ("auto", ["--sample-rate", 0])])
def test_sampling_can_be_left_out(level, flags, tmp_path):
    recording = recorded(tmp_path, [PROGRAM, "plain=100"], flags, level)
    assert "The trace has no call stacks" in recording.text("--by", "function")
    done = run(
        LMPROF, "export", recording.trace, "--to", "pprof", "-o", tmp_path / "out", check=False
    )
    assert done.returncode != 0
    assert "nothing to export. The trace has no call stacks" in done.stderr
    assert not (tmp_path / "out").exists()


def test_all_else_works_where_the_kernel_refuses(generate, tmp_path):
    refusing = environment(LD_PRELOAD=FIXTURES / "librefuse_sampling.so")
    recording = recorded(tmp_path, generate(), env=refusing)
    result = recording.report()
    assert result["complete"]
    assert result["phases"]["sampling"]["tokens"] == 8
    assert "not sampled: perf_event_open is not allowed" in recording.text("--by", "function")
    advice = " ".join(run(LMPROF, "doctor", env=refusing).stdout.split())
    assert re.search(r"call stacks.{0,60}not allowed.{0,60}kernel.perf_event_paranoid=2", advice)


def test_it_needs_no_privilege(tmp_path):
    if os.geteuid() != 0 or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("the other tests run without privileges, or the kernel wants some")
    without = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "prlimit", "--memlock=8388608"]
    trace = tmp_path / "run.lmtrace"
    process = run(*without, *record_command(trace, [PROGRAM, "plain=600"], "auto"))
    assert functions(Recording(trace, process))["stacks::plain"]["total_ms"] == about(600)


def test_after_the_recorder_stood_still_the_loss_is_told_and_names_are_right(tmp_path):
    """The program that starts meanwhile is known only from /proc."""
    script = (
        'kill -STOP $PPID; "$1" plain=1600; (sleep 0.1; kill -CONT $PPID) & exec "$2" realigned=600'
    )
    command = ["sh", "-c", script, "sh", PROGRAM, FIXTURES / "known_stacks_static"]
    one_cpu = {min(os.sched_getaffinity(0))}  # so that all go to one ring
    recording = recorded(
        tmp_path, command, flags=[], preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)
    )
    assert recording.report()["recording"]["lost_samples"] > 0
    assert "more were lost" in " ".join(recording.text("--by", "function").split())
    for stack in stacks_ending(stacks(recording), "stacks::spin<2>"):
        assert stack.endswith(";main;stacks::realigned;stacks::spin<2>")


# The flame graph


@pytest.fixture
def page(browser, tmp_path):
    def open_page(recording):
        run(LMPROF, "report", recording.trace, "-o", tmp_path / "report.html")
        browser.open(tmp_path / "report.html")
        return browser

    browser.problems.clear()
    yield open_page
    browser.evaluate("0")  # takes in the last events
    assert browser.problems == []


def frame(name):
    return f'.flames button[aria-label="{name}"]'


def percent_wide(page, name):
    return sum(page.each(frame(name), "parseFloat(node.style.width)"))


def test_a_frame_is_as_wide_as_its_time_and_widens_on_a_click(known, page):
    shown, rows = page(known), functions(known)
    all_ms = sum(row["self_ms"] for row in known.rows("function"))
    for name in ("main", "stacks::plain", "stacks::spin<5>"):
        assert percent_wide(shown, name) == pytest.approx(
            100 * rows[name]["total_ms"] / all_ms, abs=0.01
        )
    shown.mouse("mouseMoved", shown.point_at(frame("stacks::spin<1>")))
    assert f"from {rows['stacks::spin<1>']['total_ms'] / 5:.0f} samples" in shown.text("#tip")
    shown.click(frame("stacks::plain"))
    assert percent_wide(shown, "stacks::plain") == percent_wide(shown, "main") == 100
    assert percent_wide(shown, "stacks::realigned") == 0
    shown.click(frame("all"))
    assert percent_wide(shown, "stacks::realigned") > 0


def test_the_flame_graph_shows_one_phase_or_some_tokens(with_grammar, page):
    def samples(*options):
        return sum(row["samples"] for row in with_grammar.rows("function", *options))

    shown = page(with_grammar)
    assert shown.text("#flames .note").startswith(f"{samples()} samples:")
    place = shown.each("#flames .buttons button").index("sampling") + 1
    shown.click(f"#flames .buttons button:nth-child({place})")
    assert shown.text("#flames .note").startswith(f"{samples('--phase', 'sampling')} samples:")
    assert (
        percent_wide(shown, "llama_grammar_apply_impl") > 0 == percent_wide(shown, "llama_decode")
    )
    shown.type("#flames input", "10:50")
    count = samples("--phase", "sampling", "--tokens", "10:50")
    assert shown.text("#flames .note").startswith(f"{count} samples of tokens 10 to 49:")
