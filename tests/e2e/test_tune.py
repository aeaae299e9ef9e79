import json
import os
import shlex
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest
from process_tree import is_running
from support import (
    CALM,
    CALM_AND_SLOW,
    LMPROF,
    ROOT,
    report,
    run,
    wait_until,
    with_whole_output,
    write_script,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(autouse=True)
def calm(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(CALM))


def array(*words):
    return json.dumps([str(word) for word in words], ensure_ascii=False)


def tune(plan, *flags, **options):
    Path("plan.toml").write_text(plan)
    return json.loads(
        run(LMPROF, "tune", "plan.toml", "--format", "json", *flags, **options).stdout
    )


def by_value(result, name):
    return {v["parameters"][name]: v for v in result["variants"] if not v["layers"]}


def scripted(script, rest, repeats=2):
    """A plan without an engine, of which only the memory can be measured."""
    write_script(Path("program"), script)
    command = array(Path("program").resolve(), "{x}")
    return f'command = {command}\nobjective = "memory"\nrepeats = {repeats}\n{rest}'


def test_logs_and_builds_are_private_whatever_the_umask():
    build = f"[build]\ncommand = {array('touch', '{build}/{x}')}"
    Path("plan.toml").write_text(scripted("sleep 0.3", f"[parameters]\nx = [1]\n{build}", 1))
    run("sh", "-c", 'umask 0; exec "$0" tune plan.toml', LMPROF)
    modes = {path.name: path.stat().st_mode & 0o777 for path in Path("lmprof-runs").iterdir()}
    assert modes == {"builds": 0o700, "tune-plan-1": 0o700}


def test_the_known_best_in_under_half_the_runs(recent_llama, model):
    write_script(Path("counted"), 'echo >> count; exec "$@"')
    plan = f"""
        command = {array("./counted", *recent_llama.completion(model(), prompt="Hi", generate=3))}
        repeats = 7
        [parameters]
        delay = [120000, 80000, 70000, 0, 90000, 100000, 60000, 110000]
        wait = [50000, 0]
        [environment]
        LD_PRELOAD = "{CALM_AND_SLOW}"
        SLOW_US = "{{delay}}"
        SLOW_WAIT_US = "{{wait}}"
        """
    result = tune(plan)
    best = result["best"]
    assert best["parameters"] == {"delay": 0, "wait": 0}
    assert len(Path("count").read_text()) == result["runs"] <= 16 * 7 / 2
    assert result["exhaustive_runs"] == 16 * 7
    assert best["against_baseline"]["high"] < 0
    assert "SLOW_US=0 SLOW_WAIT_US=0 ./counted" in best["command"]
    swiglu = next(part for part in result["parts"] if part["op"] == "SWIGLU")
    assert swiglu["ms_per_token"]["1"] > 10 * swiglu["ms_per_token"][str(swiglu["best"])]
    assert {variant["status"] for variant in result["variants"]} == {"ok"}

    assert tune(plan + "# only a comment has changed") == result
    assert len(Path("count").read_text()) == result["runs"]


def disturbed_plan(engine, waiting, calm_after="never"):
    """The second variant is the faster, and threads seem to wait for `waiting` percent of a run."""
    write_script(Path("counted"), 'echo >> count; touch "ran-$SLOW_US"; exec "$@"')
    return f"""
        command = {array("./counted", *engine)}
        repeats = 2
        parameters.delay = [200000, 100000]
        [environment]
        LD_PRELOAD = "{CALM_AND_SLOW}"
        SLOW_US = "{{delay}}"
        WAITING_PERCENT = "{waiting}"
        CALM_AFTER = "{calm_after}"
        """


def test_a_disturbed_run_is_repeated(recent_llama, model):
    engine = recent_llama.completion(model(), prompt="Hi", generate=6)
    plan = disturbed_plan(engine, 1000, calm_after="ran-{delay}")
    result = tune(plan)
    assert result["best"]["parameters"] == {"delay": 100000}
    # Two rounds, the explaining runs, two pairs, and each variant's first run again.
    assert (result["disturbed_runs"], result["runs"]) == (0, 4 + 2 + 4 + 2)
    assert tune(plan) == result
    assert len(Path("count").read_text()) == result["runs"]


def test_runs_that_stay_disturbed_give_no_winner(recent_llama, model):
    engine = recent_llama.completion(model(), prompt="Hi", generate=6)
    Path("plan.toml").write_text(disturbed_plan(engine, 1000, calm_after="quiet"))
    done = run(LMPROF, "tune", "plan.toml", "--format", "json", check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["best"], result["disturbed_runs"]) == (2, None, 4)
    assert "other work competed for the cores" in result["notes"][0]
    assert len(Path("count").read_text()) == result["runs"] == 3 + 3 + 3 + 1

    Path("quiet").touch()
    assert "Best: delay=100000" in run(LMPROF, "tune", "plan.toml").stdout


def test_a_quality_floor_may_be_negative():
    more = """
        parameters.x = [1, 3]
        [quality]
        command = ["echo", "likelihood -{x}"]
        pattern = 'likelihood (.+)'
        better = "higher"
        floor = -2.5
        """
    variants = by_value(tune(scripted("true", more)), "x")
    assert variants[1]["outcome"] != "rejected"
    assert "worse than the floor of -2.5" in variants[3]["reason"]


def test_quantised_variants_and_a_quality_floor(recent_llama, model, browser):
    Path("text").write_text("The quick brown fox jumps over the lazy dog. " * 4)
    perplexity = [recent_llama.folder / "llama-perplexity", "-f", "text", "-c", 64, "-b", 64]
    perplexity += ["-t", 1, "-ngl", 0, "--kl-divergence-base", "logits"]
    run(*perplexity, "-m", model())
    judge = [*perplexity, "--kl-divergence", "-m", "{build}/model.gguf"]
    quantize = [recent_llama.folder / "llama-quantize", "--allow-requantize", "--pure", model()]
    plan = f"""
        command = {array(*recent_llama.completion("{build}/model.gguf", prompt="Hi"))}
        repeats = 2
        [parameters]
        type = ["Q5_1", "Q4_0", "TQ2_0", "Q9_9"]
        [build]
        command = {array(*quantize, "{build}/model.gguf", "{type}")}
        [quality]
        command = {array(*with_whole_output(judge))}
        pattern = 'Mean PPL.Q. +: +([0-9.]+)'
        better = "lower"
        floor = "2%"
        """
    result = tune(plan)
    variants = by_value(result, "type")
    assert (variants["TQ2_0"]["status"], variants["TQ2_0"]["outcome"]) == ("ok", "rejected")
    assert "worse than the floor" in variants["TQ2_0"]["reason"]
    assert variants["Q9_9"]["status"] == "failed"
    assert "Q9_9" in Path(variants["Q9_9"]["log"]).read_text()
    assert result["best"]["parameters"]["type"] in ("Q5_1", "Q4_0")
    base, other = variants["Q5_1"], variants["Q4_0"]
    quality, speed = base["quality"] / other["quality"], base["value"] / other["value"]
    assert (base["score"], other["score"]) == (1, pytest.approx(2 / (1 / quality + 1 / speed)))
    assert base["on_pareto_front"] == (quality < 1 or speed < 1)
    run(*shlex.split(result["best"]["command"]))

    run(LMPROF, "tune", "plan.toml", "-o", "tune.html")
    browser.open(Path("tune.html").resolve())
    assert len(browser.each("svg circle")) == 3
    assert not browser.problems


def test_a_mix_takes_the_best_choice_of_each_layer(recent_llama, model):
    # Each choice is slow in a layer of its own, unless that layer is given the other.
    write_script(
        Path("engine"),
        "export SLOW_LAYER=$1 SLOW_US=$((40000 * $1)); shift\n"
        'while [ "$1" = --set ]; do case $2 in $SLOW_LAYER=*) SLOW_US=0;; esac; shift 2; done\n'
        'exec "$@"',
    )
    engine = recent_llama.completion(model(), prompt="Hi", generate=3)
    result = tune(f"""
        command = {array("./engine", "{slow}", "{per_layer}", *engine)}
        repeats = 6
        environment.LD_PRELOAD = "{CALM_AND_SLOW}"
        parameters.slow = [3, 1]
        per_layer = {{ parameter = "slow", arguments = ["--set", "{{layer}}={{value}}"] }}
        """)
    assert result["best"]["parameters"] == {"slow": 1}
    assert result["best"]["layers"]["1"] == 3
    assert "3" not in result["best"]["layers"]
    assert "--set '1=3'" in result["best"]["command"]


def test_a_build_that_fails_a_crash_and_a_hang_leave_the_rest():
    script = 'case $1 in crash) echo bye; kill -SEGV $$;; hang) trap "" INT; sleep 99;; esac'
    build = "case {x} in broken) echo no compiler; exit 2;; endless) sleep 99;; esac; ls {build}"
    plan = scripted(
        script,
        f"""timeout = "2s"
        parameters.x = ["crash", "hang", "broken", "endless", "good"]
        build = {{ command = {array("sh", "-c", build)}, timeout = 2 }}
        """,
    )
    result = tune(plan)
    assert result["best"]["parameters"] == {"x": "good"}
    assert {x: variant["reason"] for x, variant in by_value(result, "x").items()} == {
        "crash": "it was killed by signal 11",
        "hang": "it did not end within 2 s",
        "broken": "its build ended with exit code 2",
        "endless": "its build did not end within 2 s",
        "good": None,
    }
    text = run(LMPROF, "tune", "plan.toml").stdout
    assert "bye" in text
    assert "no compiler" in text
    assert "gain is unknown, since the baseline failed" in text


def test_a_failed_variant_is_tried_again_once_its_file_is_there():
    plan = scripted('cat "$1"', 'parameters.x = ["plan.toml", "late"]')
    assert by_value(tune(plan), "x")["late"]["status"] == "failed"
    Path("late").touch()
    assert by_value(tune(plan), "x")["late"]["status"] == "ok"


def test_a_quality_with_a_thousands_comma_is_not_misread():
    quality = 'command = ["echo", "ppl: {x}"], pattern = "ppl: (.+)", better = "lower"'
    plan = scripted("", f'parameters.x = ["9.5", "1,050.5"]\nquality = {{ {quality} }}')
    assert [variant["quality"] for variant in tune(plan)["variants"]] == [9.5, None]


def test_when_nothing_passes_it_exits_with_1():
    Path("plan.toml").write_text('command = ["true", "{x}"]\nparameters.x = [1]')
    done = run(LMPROF, "tune", "plan.toml", check=False)
    assert done.returncode == 1
    assert "lmprof doctor" in done.stdout


def test_workloads_are_weighed_and_memory_is_capped():
    fill = "dd if=/dev/zero of=/dev/null count=1 bs={size}{x}M"
    result = tune(f"""
        command = {array(*fill.split())}
        objective = "memory"
        repeats = 1
        max_memory = "150MiB"
        parameters.x = ["", "0"]
        workloads = [{{ size = 20 }}, {{ size = 60, weight = 3 }}]
        """)
    small, large = result["variants"]
    # dd's own few MiB depend on the page cache, so the mean is checked against the runs' peaks.
    traces = Path("lmprof-runs").rglob("*.lmtrace")
    peaks = [report(trace)["memory"]["peak_bytes"] / 2**20 for trace in traces]
    light, heavy = ([peak for peak in peaks if size <= peak < size + 20] for size in (20, 60))
    least, most = ((pick(light) + 3 * pick(heavy)) / 4 for pick in (min, max))
    assert least - 1e-6 <= small["value"] <= most + 1e-6
    assert (large["outcome"], result["best"]["number"]) == ("rejected", 1)
    assert "above the cap of 150 MiB" in large["reason"]


def test_values_stay_single_arguments():
    values = ["a b", "it's", '"', "$(touch hacked)", "`touch hacked`; touch hacked", "*", "", "{x}"]
    script = """printf '[%s]' {x} "{x}" '{x}' "$V" "$@" ${unset} {{x}} >> seen; echo >> seen"""
    tune(f"""
        command = {array("sh", "-ec", script, "sh", "{x}", "--flag={x}", "{more}", '{"a":{}}')}
        objective = "memory"
        repeats = 1
        environment.V = "{{x}}"
        parameters = {{ x = {array(*values)}, more = [["-a", 1.5]] }}
        """)
    assert set(Path("seen").read_text().splitlines()) == {
        f"[{x}]" * 5 + f"[--flag={x}]" + '[-a][1.5][{"a":{}}][{x}]' for x in values
    }
    assert not Path("hacked").exists()


def test_builds_are_cached_by_their_inputs():
    Path("sources").mkdir()
    Path("sources/a.c").write_text("one")
    Path("built").touch()
    Path("named").touch()
    build = array("sh", "-c", "echo {kind} >> built; cp named {build}/out #" + " long" * 99)
    plan = scripted(
        "",
        f'parameters = {{ x = [1, 2], kind = ["a", "b"] }}\n'
        f'build = {{ command = {build}, inputs = ["sources"] }}',
        repeats=1,
    )
    tune(plan)
    tune(plan, "--fresh")
    assert Path("built").read_text().split() == ["a", "b"]
    Path("sources/b.c").write_text("two")
    tune(plan)
    assert Path("built").read_text().split() == ["a", "b"] * 2
    Path("named").write_text("three")
    tune(plan)
    assert Path("built").read_text().split() == ["a", "b"] * 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_goes_on_and_repeats_no_finished_run(number):
    script = "echo $1 >> order; if [ $(wc -l < order) = 4 ]; then echo $$ > stuck; sleep 99; fi"
    plan = scripted(script, "parameters.x = [1, 2, 3, 4, 5]")
    Path("plan.toml").write_text(plan)
    process = subprocess.Popen([LMPROF, "tune", "plan.toml"], start_new_session=True)
    stuck = wait_until(lambda: Path("stuck").exists() and Path("stuck").read_text().strip())
    assert "already running" in run(LMPROF, "tune", "plan.toml", check=False).stderr
    os.killpg(process.pid, number)
    process.wait(30)
    wait_until(lambda: not is_running(stuck), 30)
    with Path("lmprof-runs/tune-plan-1/journal.jsonl").open("a") as journal:
        journal.write('{"key":"variant-')  # as a power cut leaves it

    result = tune(plan)
    order = Path("order").read_text().split()
    assert len(order) == result["runs"] + 1
    assert order[3] == order[4]
    assert sorted(order[:3] + order[4:6]) == list("12345")
    assert tune(plan) == result

    write_script(Path("program"), "true")
    assert tune(plan)["folder"] == "lmprof-runs/tune-plan-2"


def test_two_targets_share_the_work_and_get_the_builds(ssh, adb):
    build = "printf '#!/bin/sh\\necho ran >> $0.runs' > {build}/program; chmod +x {build}/program"
    plan = f"""
        command = ["{{build}}/program", "{{x}}"]
        objective = "memory"
        repeats = 1
        parameters = {{ x = [1, 2, 3, 4] }}
        build.command = {array("sh", "-c", build)}
        """
    result = tune(plan, "--on", ssh.url, "--on", adb.url, env=adb.env)
    assert {variant["status"] for variant in result["variants"]} == {"ok"}
    for remote in (ssh, adb):
        logs = remote.files.glob("builds/*/program.runs")
        assert sum(len(log.read_text().split()) for log in logs) >= 2


START = 'command = ["touch", "ran", "{threads}"]\n'
PARAMETERS = "[parameters]\nthreads = [1, 2]\n"


@pytest.mark.parametrize(
    ("plan", "line", "advice"),
    [
        (START + 'objectve = "decode"\n' + PARAMETERS, 2, "nearest is `objective`"),
        (START + 'objective = "first_token"\n' + PARAMETERS, 2, "nearest is `first-token`"),
        (START + "[paramters]\nthreads = [1]", 2, "nearest is `parameters`"),
        (START + "[parameters]\nthread = [1]", 1, "nearest is `thread`"),
        (START + PARAMETERS + "flash = [1]", 4, "`flash` is never used"),
        (START + PARAMETERS + "repeats = 3", 4, "above the first [section]"),
        (START + PARAMETERS + "[baseline]\nthreads = 3", 5, "not among the values"),
        (START + PARAMETERS + '[build]\ncomand = ["make"]', 5, "nearest is `command`"),
        (START + PARAMETERS + '[quality]\ncommand = ["x"]', 4, "has no `pattern`"),
        (START + 'timeout = "soon"\n' + PARAMETERS, 2, '"90s"'),
        (START + "max_memory = 2000\n" + PARAMETERS, 2, "needs a unit"),
        (START + "[parameters]\nthreads = [1, 1]", 3, "twice"),
        (START + "[parameters]\nthreads = [on, off]", 3, "not valid TOML"),
        (START + '[engines]\na = ["a"]', 1, "Move this one there"),
        ('[engines]\nllama.cpp = ["a"]', 2, "a name with a dot in quotes"),
        ('[engines.a]\ncommand = ["a"]', 1, "give each engine one line"),
        ('[engines]\na = ["a"]\n[per_layer]\nparameter = "engine"', 4, "run on one engine"),
        ('[engines]\na = ["a"]\nrepeats = 2', 3, "above the first [section]"),
        ('[engines]\na = ["a"]\n' + PARAMETERS, 4, "`threads` is never used"),
        ('[engines]\na = ["a"]\n[parameters]\nengine = [1]', 4, "`engine` is taken"),
        ('command = "touch ran {threads}"\n' + PARAMETERS, 1, "one text for each word"),
    ],
)
def test_a_mistake_gets_its_line_before_anything_runs(plan, line, advice):
    Path("plan.toml").write_text(plan)
    done = run(LMPROF, "tune", "plan.toml", check=False)
    assert done.returncode == 2
    assert f"plan.toml, line {line}: " in done.stderr
    assert advice in done.stderr
    assert [path.name for path in Path().iterdir()] == ["plan.toml"]


@pytest.mark.parametrize("plan", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.stem)
def test_the_examples_are_valid_plans(plan):
    # The target is looked at only once the plan has been read.
    assert "not a target" in run(LMPROF, "tune", plan, "--on", "nowhere", check=False).stderr


def test_a_starting_plan_tries_what_the_findings_advise(recent_llama, model, record):
    command = recent_llama.completion(model("wide"), "--top-k", 0, prompt="a secret", generate=4)
    trace = record(command).trace
    run(LMPROF, "tune", "--from", trace, "-o", "start.toml")
    text = Path("start.toml").read_text()
    plan = tomllib.loads(text)
    assert "secret" not in text
    assert plan["parameters"]["top_k"][:2] == ["0", "40"]
    assert plan["parameters"]["threads"][0] == "1"
    assert plan["command"].count("--top-k") == 1
    assert run(LMPROF, "tune", "--from", trace, "-o", "start.toml", check=False).returncode == 2

    # Any model shows whether the engine takes each variant's flags, and this one loads faster.
    assert str(model("wide")) in text
    result = tune("repeats = 1\n" + text.replace(str(model("wide")), str(model())))
    assert {variant["status"] for variant in result["variants"]} == {"ok"}
