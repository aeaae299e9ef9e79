"""What `lmprof record` promises about the command, its exit code and the trace's file."""

import json
import re
import shutil
import signal

import pytest
from support import BUILD, FIXTURES, LMPROF, environment, kernel_count, report, run, toy


def one_line(process):
    (line,) = process.stderr.splitlines()
    return line


def test_streams_arguments_and_exit_code_are_the_commands(record):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    words = ["--", "-o", "", "--help", "a b"]
    process = record(["sh", "-c", script, "sh", *words], input="in", check=False).process
    assert process.returncode == 7
    assert process.stdout == "in[--][-o][][--help][a b]"
    assert process.stderr.startswith("oops\n")


def test_the_command_inherits_no_descriptor_and_no_signal_mask(record):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        assert record(command).process.stdout == run(*command).stdout


def test_an_ignored_signal_stays_ignored(record):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    command = ["grep", "^SigIgn", "/proc/self/status"]
    assert (
        record(command, preexec_fn=ignore).process.stdout == run(*command, preexec_fn=ignore).stdout
    )


def test_the_dashes_may_be_left_out(tmp_path):
    process = run(LMPROF, "record", "echo", "-o", "x", "--", "--level", cwd=tmp_path)
    assert process.stdout == "-o x -- --level\n"


@pytest.mark.parametrize(
    "arguments", [[], ["--"], ["--level", "all", "--", "true"], ["--nope", "true"]]
)
def test_bad_usage_is_lmprofs_own_failure(tmp_path, arguments):
    process = run(LMPROF, "record", *arguments, check=False, cwd=tmp_path)
    assert process.returncode == 125
    assert one_line(process).startswith("lmprof: ")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_start_spares_the_earlier_trace(record, tmp_path, program, code):
    earlier = record(toy("run=1")).trace.read_bytes()
    recording = record([program], check=False)
    assert recording.process.returncode == code
    assert program in one_line(recording.process)
    assert recording.trace.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [recording.trace]


@pytest.mark.parametrize(
    "path", ["missing/run.lmtrace", ".", "notes.txt", "/dev/null", "/proc/run", "x" * 300]
)
def test_an_unusable_output_is_refused_before_the_command_starts(tmp_path, path):
    (tmp_path / "notes.txt").write_text("precious")
    process = run(LMPROF, "record", "-o", path, "--", "echo", "ran", check=False, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (125, "")
    assert path in one_line(process)
    assert (tmp_path / "notes.txt").read_text() == "precious"


def test_traces_get_new_names_and_report_takes_the_newest(tmp_path):
    for runs in (1, 2, 3):
        run(LMPROF, "record", "--", *toy(f"run={runs}"), cwd=tmp_path)
    names = [path.name for path in tmp_path.iterdir()]
    assert len(names) == 3
    assert all(re.fullmatch(r"toy_engine-\d{8}-\d{6}(-\d)?\.lmtrace", name) for name in names)
    newest = json.loads(run(LMPROF, "report", "--format", "json", cwd=tmp_path).stdout)
    assert kernel_count(newest) == 30


def test_recordings_that_start_together_each_get_a_trace(tmp_path):
    script = 'for runs in 1 2 3 4 5 6; do "$@" run=$runs & done; wait'
    run("sh", "-c", script, "sh", LMPROF, "record", "--", *toy(), cwd=tmp_path)
    counts = [kernel_count(report(trace)) for trace in tmp_path.iterdir()]
    assert sorted(counts) == [10, 20, 30, 40, 50, 60]


def test_a_command_that_cannot_start_leaves_no_file(tmp_path):
    assert run(LMPROF, "record", "no-such-program", check=False, cwd=tmp_path).returncode == 127
    assert list(tmp_path.iterdir()) == []


def test_the_trace_is_written_through_a_link(record, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "run.lmtrace").symlink_to("kept/latest")
    (tmp_path / "kept/latest").symlink_to("first.lmtrace")
    for runs in (1, 2):  # the second finds the file there
        assert record(toy(f"run={runs}")).trace.is_symlink()
        assert kernel_count(report(tmp_path / "kept/first.lmtrace")) == 10 * runs


def test_a_duration_stops_a_command_in_the_background_of_a_script(tmp_path):
    words = [LMPROF, "record", "--duration", "100ms", "--", "sleep", "100"]
    process = run("sh", "-c", '"$@" & wait $!', "sh", *words, check=False, cwd=tmp_path)
    assert process.returncode == 128 + signal.SIGINT


@pytest.mark.parametrize(
    ("program", "code", "cause"),
    [
        ("true", 0, "No engine, no marker and no GPU work was found"),
        (FIXTURES / "static_program", 3, "statically linked"),
    ],
)
def test_a_program_without_a_visible_engine_runs_and_gets_advice(record, program, code, cause):
    recording = record([program], check=False)
    assert recording.process.returncode == code
    for text in (recording.process.stderr, recording.text()):
        assert cause in " ".join(text.split())
        assert "BUILD_SHARED_LIBS" in text
        assert "Total ms" not in text
    assert recording.report()["phases"] == {}


def test_only_performance_variables_are_stored(record):
    variables = environment(OMP_NUM_THREADS=1, HF_TOKEN="hf_private")
    result = record(toy("run=1", "private words"), env=variables).report()
    assert result["environment"]["OMP_NUM_THREADS"] == "1"
    assert "private" not in json.dumps([result["environment"], result["command"][1:]])


def test_an_installation_works_after_a_move_to_an_awkward_path(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    moved = shutil.move(tmp_path / "first", tmp_path / "my tools: 2")
    (tmp_path / "link").symlink_to(f"{moved}/bin/lmprof")
    run(tmp_path / "link", "record", "-o", tmp_path / "run.lmtrace", "--", *toy("run=1"))
    assert kernel_count(report(tmp_path / "run.lmtrace")) == 10
