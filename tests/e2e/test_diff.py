import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    CALM_AND_SLOW,
    LMPROF,
    ROOT,
    SOURCES,
    environment,
    record_command,
    run,
    shared_data,
    wait_until,
    write_tree,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

# Both sides sleep in every token, so that being preempted is small beside either's time, and far
# smaller than their difference. `scripts/bench diff` plants 10%.
USUAL = {"LD_PRELOAD": CALM_AND_SLOW, "SLOW_LAYER": 2, "SLOW_US": 20_000}
SLOWDOWN = USUAL | {"SLOW_US": 250_000}
QUICK = ["--budget", 0]
STORED = ROOT / "tests/released/0.1.0/experiment/state/tune-plan-1"


def diff(*words, **options):
    return json.loads(run(LMPROF, "diff", "--format", "json", *words, **options).stdout)


def line(command, **variables):
    settings = [f"{name}={shlex.quote(str(value))}" for name, value in variables.items()]
    return " ".join([*settings, shlex.join(str(word) for word in command)])


def first_cause(result, kind):
    return next(cause for cause in result["causes"] if cause["kind"] == kind)


def assert_names_the_slowdown(result):
    assert result["verdict"] == "slower"
    assert 0 < result["low"] < result["percent"] < result["high"]
    assert first_cause(result, "phase")["phase"] == "decode"
    assert first_cause(result, "part")["name"] == "mlp"
    assert first_cause(result, "op")["name"] == "SWIGLU"
    assert first_cause(result, "layer")["layer"] == 2
    kernel = first_cause(result, "kernel")
    assert (kernel["name"], kernel["layer"]) == ("ffn_swiglu", 2)


@pytest.fixture(scope="module")
def sides(recent_llama, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")
    for number in range(5):
        for side, variables, flags in (("base", USUAL, []), ("new", SLOWDOWN, ["-ctk", "q8_0"])):
            (folder / side).mkdir(exist_ok=True)
            command = recent_llama.completion(model(), *flags, prompt="hi", generate=4)
            trace = folder / side / f"{number}.lmtrace"
            run(*record_command(trace, command), env=environment(**variables))
    (folder / "base/notes.txt").write_text("no trace")
    return folder / "base", folder / "new"


def test_folders_give_a_verdict_its_causes_and_the_setup(sides):
    base, new = sides
    result = diff(base, new)
    assert_names_the_slowdown(result)
    assert (result["runs"], result["interleaved"]) == ({"base": 5, "new": 5}, True)
    assert result["setup"] == [
        {"what": "flag -ctk", "base": None, "new": "q8_0"},
        {"what": "settings.cache_type_k", "base": "f16", "new": "q8_0"},
    ]
    assert diff(new, base)["verdict"] == "faster"
    assert diff(base, new, "--metric", "memory", "--tolerance", 50)["verdict"] == "same"


def test_long_command_lines_are_shown_where_they_differ():
    start = "model" * 30
    for side in ("base", "new"):
        Path(f"{start}-{side}.gguf").touch()  # a word that names no file is masked
        run(LMPROF, "record", "-o", f"{side}.lmtrace", "--", "true", "-m", f"{start}-{side}.gguf")
    lines = run(LMPROF, "diff", "base.lmtrace", "new.lmtrace").stdout.splitlines()
    (flag,) = [text for text in lines if text.startswith("flag -m")]
    assert len(flag) < 100
    assert "-base.gguf" in flag
    assert "-new.gguf" in flag


def test_the_gate_and_its_markdown(sides):
    base, new = sides
    failed = run(LMPROF, "diff", base, new, "--fail-above", "5%", "--format", "md", check=False)
    assert failed.returncode == 1
    assert failed.stdout.startswith("## lmprof diff\n\n**Fail. Slower: inference time +")
    assert re.search(
        r"- Both: tiny.gguf \(1.56 MiB\), llama.cpp .*, \d{4}-\d\d-\d\d\n", failed.stdout
    )
    assert "above the limit of 5%" in failed.stdout
    assert "| decode | SWIGLU |" in failed.stdout
    run(LMPROF, "diff", base, new, "--fail-above", 100000)
    run(LMPROF, "diff", new, base, "--fail-above", 0)


def test_one_trace_a_side_has_unknown_noise(sides):
    base, new = (side / "0.lmtrace" for side in sides)
    result = diff(base, new)
    assert (result["verdict"], result["low"]) == ("inconclusive", None)
    assert "run-to-run noise is unknown" in result["notes"][0]
    assert first_cause(result, "op")["name"] == "SWIGLU"
    assert diff(base, base)["percent"] == 0


def test_a_gate_that_cannot_tell_or_whose_command_fails(sides):
    same = sides[0] / "0.lmtrace"
    flags = ("--fail-above", 5, "--undecided-code", 3, "-o", "comment.md")
    assert run(LMPROF, "diff", same, same, *flags, check=False).returncode == 3
    assert "**Could not tell. " in Path("comment.md").read_text()

    failed = run(
        LMPROF, "diff", "--run", "true", "sh -c 'echo private; exit 7'", *flags, check=False
    )
    assert (failed.returncode, "private" in failed.stderr) == (2, True)
    assert Path("comment.md").read_text().strip().split("\n\n")[1:3] == [
        "**Could not tell: nothing was compared**",
        "The cause: the new command ended with exit code 7.",
    ]


def gate(*words):
    done = run(LMPROF, "diff", *words, "--fail-above", 5, "--format", "json", check=False)
    result = json.loads(done.stdout)
    assert ("Give more runs" in done.stderr) == (done.returncode == 2)
    return done.returncode, result["above_limit"], result["verdict"]


def test_one_trace_a_side_gates_only_far_beyond_its_scatter():
    once, again = (STORED / f"variant-2/round{number}.lmtrace" for number in (2, 1))
    assert diff(once, again)["percent"] > 5
    assert gate(once, again) == gate(once, once) == (2, None, "inconclusive")
    small, large = STORED / "variant-2/duel1v2-pair2.lmtrace", STORED / "variant-1/kernels.lmtrace"
    assert gate(small, large, "--metric", "decode") == (1, True, "slower")
    assert gate(large, small, "--metric", "decode") == (0, False, "faster")


def test_a_slowdown_that_waiting_for_a_core_could_explain(recent_llama, model):
    command = recent_llama.completion(model(), prompt="hi", generate=4)
    sides = line(command, **USUAL), line(command, **SLOWDOWN, WAITING_PERCENT=1000)
    assert gate("--run", *sides, *QUICK) == (2, None, "inconclusive")
    result = diff("lmprof-runs/diff-1/base", "lmprof-runs/diff-1/new")
    assert result["disturbed_runs"] == 3
    assert "other work competed for the cores" in result["notes"][0]


def test_the_page_shows_the_verdict(sides, browser):
    run(LMPROF, "diff", *sides, "-o", "diff.html")
    browser.open(Path("diff.html").resolve(), width=390)
    assert browser.text("h1").startswith("Slower")
    assert "SWIGLU" in browser.each("td")
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
    assert not browser.problems


def test_foreign_traces_are_compared_by_their_kernels():
    def save(name, duration):
        event = {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 10}
        events = [{**event, "dur": duration, "args": {"device": 0, "stream": 7}}]
        Path(name).write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
        return name

    result = diff(save("a.json", 1000), save("b.json", 1500))
    assert (result["metric"], result["percent"]) == ("kernels", pytest.approx(50))
    assert first_cause(result, "op")["name"] == "gemm"
    real = next(shared_data("traces").glob("**/*.json*"))
    assert diff(real, real)["percent"] == 0


def test_what_cannot_be_compared(sides, record, recent_llama, model):
    base, new = sides
    prompt_only = record(recent_llama.completion(model(), generate=1)).trace.rename("prompt")
    Path("empty").mkdir()
    no_engine = record(["true"]).trace
    for words, cause in [
        ([base, "empty"], "holds no trace"),
        ([base, "missing"], "missing"),
        ([base, base], "given twice"),
        ([base, prompt_only], "shows no decode and other runs do"),
        (["--run", "true", "LD_PRELOAD=libnone.so true"], "ran without libnone.so"),
        ([base, no_engine], "run.lmtrace can't be compared"),
        ([base, new, "--metric", "energy"], "no power was measured"),
        ([base, new, "--budget", 5], "--run"),
        ([base, new, "-o", base / "0.lmtrace"], "would be lost"),
        (["--run", "true", "echo 'open"], "never closed"),
        (["--run", "true", "echo broken; exit 3"], "new command ended with exit code 3"),
        (["--run", "true", "no-such-program"], "command not found"),
        (["--run", "sleep 30", "true", "--timeout", "1s"], "did not end within 1 s"),
    ]:
        done = run(LMPROF, "diff", *words, check=False)
        assert (done.returncode, done.stdout) == (2, ""), words
        assert cause in done.stderr


def test_two_commands_run_until_the_answer_is_clear(recent_llama, model):
    command = recent_llama.completion(model(), prompt="hi", generate=4)
    result = diff("--run", line(command, **USUAL), line(command, **SLOWDOWN), "--budget", "4m")
    assert_names_the_slowdown(result)
    assert result["interleaved"]
    assert diff("lmprof-runs/diff-1/base", "lmprof-runs/diff-1/new")["runs"] == result["runs"]


def test_on_a_device_with_words_that_a_shell_would_change(remote):
    log = remote.scratch / "words"
    command = ["sh", "-c", 'printf "%s|%s\\n" "$A" "$1" >> "$0"', log, "it's $HOME"]
    result = diff(
        "--run", line(command, A="a b"), "true", "--on", remote.url, *QUICK, env=remote.env
    )
    assert (result["metric"], result["runs"]["base"]) == ("run", 3)
    assert remote.seen_here(log).read_text() == "a b|it's $HOME\n" * 4


def test_after_ctrl_c_the_same_command_repeats_no_run():
    base = "echo base >> order; if [ $(wc -l < order) = 6 ]; then touch stuck; sleep 60; fi"
    words = [str(word) for word in (LMPROF, "diff", "--run", base, "echo new >> order", *QUICK)]
    Path("order").touch()
    process = subprocess.Popen(words, start_new_session=True)
    wait_until(Path("stuck").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(30) == 130
    assert "Going on" in run(*words).stderr
    order = ["base", "new", "base", "new", "new", "base", "base", "base", "new"]
    assert Path("order").read_text().split() == order


def test_a_cold_start_reads_the_model_from_storage(tmp_path):
    if run("stat", "-f", "-c", "%T", tmp_path).stdout.strip() == "tmpfs":
        pytest.skip("the temporary folder is in memory")
    Path("model").write_bytes(os.urandom(1 << 20))
    look = "sh -c 'fincore --noheadings --bytes --output RES \"$0\" >> seen' model"
    for start, resident in (("cold", 0), ("warm", 1 << 20)):
        diff("--run", look, "true", "--start", start, *QUICK)
        assert {int(size) for size in Path("seen").read_text().split()} == {resident}
        Path("seen").unlink()


def test_a_run_waits_until_the_device_has_cooled(tmp_path):
    zone = "sys/class/thermal/thermal_zone0/temp"
    words = [str(word) for word in (LMPROF, "diff", "--run", "touch ran", "true", *QUICK)]
    env = environment(LMPROF_SENSOR_ROOT=tmp_path / "root")
    done = run(*words, "--cool-to", 45, env=env, check=False)
    assert "no temperature can be read" in done.stderr

    write_tree(tmp_path / "root", {zone: 70000})
    process = subprocess.Popen([*words, "--cool-to", "45"], env=env)
    for _ in range(5):  # more than one look at the temperature takes, so it has chosen to wait
        run(sys.executable, SOURCES / "await_read.py", tmp_path / "root" / zone)
    assert not Path("ran").exists()
    write_tree(tmp_path, {"next": 44000})
    (tmp_path / "next").replace(tmp_path / "root" / zone)
    assert process.wait(60) == 0
    assert Path("ran").exists()
