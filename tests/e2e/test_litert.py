"""LiteRT-LM's wheels from Python, from C and through their command, on a small Llama."""

import re
import shutil
import subprocess
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from attaching import attach_at_random_moments, attached, started, under_load
from conftest import missing
from litert_programs import (
    ANSWER,
    CACHE,
    HIDDEN,
    KV_WIDTH,
    LAYERS,
    LONG,
    PROGRAMS,
    RELEASES,
    SHORT,
    VOCABULARY,
    WIDTH,
    answers,
    from_c,
    from_python,
    library,
    model,
    python,
)
from support import (
    LMPROF,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    runs_by_part,
    tokens,
)
from test_privacy import holders

PROJECTION = "Fully Connected (NC, F32) GEMM"
IN_DECODE = 7 * LAYERS + 1
IN_PREFILL = 7 * (LAYERS - 1) + 2  # of the last layer, only the keys and values are needed
STEPS = ANSWER - 1
# The depth, tokens and padded length of the runs into which the engine cuts LONG.
RUNS = [(0, 31, 32), (31, 8, None), (39, 8, None), (47, 8, None), (55, 4, 8)]


def requests(recording):
    columns = ("reused_tokens", "prompt_tokens", "generated_tokens")
    return [tuple(row[column] for column in columns) for row in recording.rows("request")]


def prompt_batches(recording):
    rows = recording.rows("batch")
    return [(r["depth"], r["tokens"], r["padded_tokens"]) for r in rows if r["phase"] == "prefill"]


def reasons(phase):
    return [each["reason"] for each in phase["unobserved"]]


@pytest.mark.parametrize(
    ("release", "level"), [("0.20.1", "phase"), ("0.20.1", "kernel"), ("0.18.1", "kernel")]
)
def test_sessions_have_exact_counts_and_the_same_answers(release, level, record):
    command = from_python("sessions", SHORT, LONG, release=release)
    recording = record(command, level)
    own = answers(recording.process)
    assert own == answers(run(*command))
    assert [len(answer) for answer in own] == [ANSWER] * 2
    assert "ERROR" not in recording.process.stderr
    assert not holders(LONG, [recording.trace])
    assert not holders(own[0], [recording.trace])

    result = recording.report()
    letters = len(SHORT) + len(LONG)
    assert tokens(result) == {
        "load": 0,
        "tokenize": letters,
        "prefill": letters + 2,
        "decode": 2 * STEPS,
        "sampling": 2 * ANSWER,
        "detokenize": 2 * ANSWER,
        "session-switch": 0,
    }
    assert requests(recording) == [(0, len(prompt) + 1, ANSWER) for prompt in (SHORT, LONG)]
    # A prompt's last token goes through the signature for decode.
    assert prompt_batches(recording) == [(0, 7, 8), (7, 1, None), (0, 59, 64), (59, 1, None)]
    assert result["complete"]
    assert result["notes"] == []
    assert_adds_up(result)
    if level == "kernel":
        assert kernel_count(result, op=PROJECTION, phase="decode") == 2 * STEPS * IN_DECODE
        in_prompts = (1 + len(RUNS)) * IN_PREFILL + 2 * IN_DECODE
        assert kernel_count(result, op=PROJECTION, phase="prefill") == in_prompts

    (segment,) = result["segments"]
    assert segment["engine"] == {"name": "LiteRT-LM", "package": f"litert-lm-api {release}"}
    assert segment["model"]["file"] == "tiny.litertlm"
    assert segment["settings"] == {
        "providers": "CPU",
        "threads": 1,
        "context_size": CACHE,
        "cache_type_k": "f32",
        "cache_type_v": "f32",
    }
    matrices = 4 * WIDTH * (LAYERS * (2 * WIDTH + 2 * KV_WIDTH + 3 * HIDDEN) + VOCABULARY)
    assert matrices < result["memory"]["weights_bytes"] < 1.02 * matrices
    assert result["memory"]["kv_cache_bytes"] == 4 * 2 * LAYERS * KV_WIDTH * CACHE


@pytest.mark.parametrize("release", RELEASES)
def test_a_chat_goes_on_from_its_cache(release, record):
    command = from_python("chat", SHORT, LONG, release=release)
    recording = record(command, "auto")
    assert answers(recording.process) == answers(run(*command))
    first, second = 1 + len(f"[{SHORT}]:"), len(f"[{LONG}]:")
    # The last token of the first answer is evaluated with the second prompt.
    assert requests(recording) == [(0, first, ANSWER), (first + STEPS, 1 + second, ANSWER)]


def test_sessions_that_take_turns(record):
    recording = record(from_python("interleaved", SHORT, LONG, LONG + "!", ""), "phase")
    lengths = [len(SHORT) + 1, len(LONG) + 1, len(LONG) + 2, 1]
    assert requests(recording) == [(0, length, ANSWER) for length in lengths]


def test_many_sessions_wait_for_their_turn(record):
    prompts = ["a" * length for length in range(1, 41)]
    recording = record(from_python("interleaved", *prompts), "phase")
    assert requests(recording) == [(0, len(prompt) + 1, ANSWER) for prompt in prompts]


def test_sessions_on_threads_keep_their_own_answers(record):
    prompts = ["a" * length for length in range(1, 9)]
    recording = record(from_python("threads", *prompts, tokens=20), "phase")
    assert sorted(requests(recording)) == [(0, len(prompt) + 1, 20) for prompt in prompts]


def test_each_clone_of_a_prompt_is_a_request(record):
    recording = record(from_python("clones", LONG), "phase")
    assert requests(recording) == [(0, len(LONG) + 1, ANSWER), *[(len(LONG), 1, ANSWER)] * 2]
    assert tokens(recording.report())["decode"] == 3 * STEPS


FIRST = len(SHORT) + 1
# A text's first token is scored by the step before it, and its last one is never evaluated.
SCORES = {
    "0.20.1": [(0, FIRST + len(LONG) - 1, 0), (0, FIRST, ANSWER), (FIRST + STEPS, len(LONG), 0)],
    # It goes back by one position first, which also gives it other scores.
    "0.18.1": [
        (0, FIRST - 1, 0),
        (FIRST - 2, len(LONG), 0),
        (0, FIRST, ANSWER),
        (FIRST + STEPS - 1, len(LONG), 0),
    ],
}


@pytest.mark.parametrize("release", RELEASES)
def test_sessions_of_the_same_length_are_told_apart(release, record):
    recording = record(from_python("lookalikes", SHORT, release=release), "phase")
    longer, next_turn = (0, FIRST + ANSWER, ANSWER), (FIRST + STEPS, 2, ANSWER)
    assert requests(recording) == [(0, FIRST, ANSWER), longer, longer, next_turn]
    result = recording.report()
    assert tokens(result)["decode"] == 4 * STEPS
    # Each of the seven turns to a session puts its cache in, and all but the first copy one out.
    assert result["phases"]["session-switch"]["count"] == 7 + 6


@pytest.mark.parametrize("release", RELEASES)
def test_a_scored_text_is_a_prompt(release, record):
    command = from_python("scores", SHORT, LONG, release=release)
    recording = record(command, "auto")
    assert answers(recording.process) == answers(run(*command))
    assert requests(recording) == SCORES[release]
    counts = tokens(recording.report())
    assert (counts["decode"], counts["sampling"], counts["detokenize"]) == (STEPS, ANSWER, ANSWER)


def test_repeated_prompts_are_noticed(record):
    # The account leaves out small shares, so nearly all of the work is repeated.
    repeats, prompt = 200, LONG * 4
    recording = record(from_python("sessions", *[prompt] * (1 + repeats), tokens=1), "phase")
    avoidable = {each["what"]: each for each in recording.report()["wait"]["avoidable"]}
    noticed = int(avoidable["repeated prompts"]["evidence"].split()[0]) / repeats
    assert len(prompt) // 16 * 16 <= noticed <= len(prompt) + 1


def test_ops_have_their_modules_shapes_parts_and_costs(record):
    recording = record(from_c())
    assert recording.process.stdout == run(*from_c()).stdout
    result = recording.report()
    assert tokens(result)["decode"] == STEPS
    kernels = [kernel for kernel in result["kernels"] if kernel["phase"] == "decode"]
    sizes = {
        "self_attn.q_proj": (WIDTH, WIDTH),
        "self_attn.k_proj": (WIDTH, KV_WIDTH),
        "self_attn.v_proj": (WIDTH, KV_WIDTH),
        "self_attn.o_proj": (WIDTH, WIDTH),
        "mlp.gate_proj": (WIDTH, HIDDEN),
        "mlp.up_proj": (WIDTH, HIDDEN),
        "mlp.down_proj": (HIDDEN, WIDTH),
    }
    wanted = {
        (f"layers.{n}.{name}", n): size for n in range(LAYERS) for name, size in sizes.items()
    }
    wanted["lm_head", None] = (WIDTH, VOCABULARY)
    projections = {(k["name"], k["layer"]): k for k in kernels if k["op"] == PROJECTION}
    assert projections.keys() == wanted.keys()
    for key, (depth, columns) in wanted.items():
        kernel = projections[key]
        assert (kernel["count"], kernel["backend"]) == (STEPS, "XNNPACK")
        assert kernel["shapes"] == f"f32[{depth},1,1], f32[{depth},{columns}] -> f32[{columns},1,1]"
        assert kernel["roofline"]["flops"] == 2 * depth * columns * STEPS

    def by_part(*kinds):
        runs = runs_by_part(result, lambda op: op.startswith(kinds))
        return {part: count / STEPS for part, count in runs.items()}

    assert by_part("Fully Connected") == {
        "attention projections": 4 * LAYERS,
        "mlp": 3 * LAYERS,
        "output head": 1,
    }
    assert by_part("Batch Matrix", "Softmax", "DYNAMIC_UPDATE_SLICE") == {"attention": 5 * LAYERS}
    assert by_part("Mean", "Reciprocal Square Root") == {"norm": 2 * (2 * LAYERS + 1)}
    assert by_part("Sigmoid") == {"mlp": LAYERS}
    assert by_part("EMBEDDING_LOOKUP") == {"embedding": 1}
    assert kernel_count(result, op="EMBEDDING_LOOKUP", backend="CPU", phase="decode") == STEPS
    assert [kernel["name"] for kernel in kernels if kernel["part"] == "other"] == []

    # Prefill's shapes are the padded ones.
    (gate,) = (
        kernel
        for kernel in result["kernels"]
        if (kernel["phase"], kernel["name"]) == ("prefill", "layers.0.mlp.gate_proj")
    )
    assert gate["roofline"]["flops"] == 2 * WIDTH * HIDDEN * (8 + 1)


def test_the_programs_own_profiler_counts_the_same_ops(record):
    recording = record([python("0.18.1"), PROGRAMS / "own_profile.py", model(), LONG, ANSWER])
    table = recording.process.stdout.partition("Summary by node type")[2].partition("\n\n")[0]
    rows = re.findall(r"^ *(?:Delegate/)?(\S.*?) +\d+ +[\d.]+ .*% +[\d.]+ +(\d+)$", table, re.M)
    ours = Counter()
    for kernel in recording.report()["kernels"]:
        ours[kernel["op"]] += kernel["count"]
    assert ours == {op: int(count) for op, count in rows}
    assert ours[PROJECTION] == len(RUNS) * IN_PREFILL + ANSWER * IN_DECODE


def test_a_plugins_kernel_is_an_op(record):
    """An NPU's delegate is called in the same way."""
    command = from_python("sessions", SHORT, file=model("--layers", 1, "--custom-op"))
    recording = record(command)
    assert answers(recording.process) == answers(run(*command))
    result = recording.report()
    assert kernel_count(result, op="gdn_tril_inv", backend="CPU", phase="decode") == STEPS
    assert kernel_count(result, op=PROJECTION, phase="decode") == STEPS * (7 + 1)


def test_the_default_level_times_some_steps_and_counts_all(record):
    command = from_python("sessions", SHORT, tokens=41)
    result = record(command, "auto").report()
    decode = result["phases"]["decode"]
    assert 0 < decode["timed_count"] < decode["count"] == 40
    assert kernel_count(result, op=PROJECTION, phase="decode") == 40 * IN_DECODE


def with_changed_library(folder, changes):
    content = library().read_bytes()
    for old, new in changes.items():
        assert content.count(old) == 1
        content = content.replace(old, new)
    (folder / library().name).write_bytes(content)
    return environment(LD_LIBRARY_PATH=folder)


def test_an_unknown_release_shows_what_it_can(record, tmp_path):
    plain = run(*from_c(LONG)).stdout
    changes = {b"\0" + b"0.20.1\0": b"\0" + b"0.99.0\0"}
    recording = record(from_c(LONG), env=with_changed_library(tmp_path, changes))
    assert recording.process.stdout == plain
    result = recording.report()
    assert tokens(result) == {"load": 0, "prefill": len(LONG) + 1, "decode": STEPS}
    assert prompt_batches(recording) == [*RUNS, (59, 1, None)]
    assert kernel_count(result, op=PROJECTION, phase="decode") == STEPS * IN_DECODE
    assert "tokenizing and sampling were not observed" in " ".join(result["notes"])

    # Python loads the library that lies in its package.
    package = shutil.copytree(
        library().parent, tmp_path / "litert_lm", ignore=shutil.ignore_patterns("*.so")
    )
    (package / library().name).symlink_to(tmp_path / library().name)
    changed = environment(PYTHONPATH=tmp_path)
    recording = record(from_python("scores", SHORT, LONG), "phase", env=changed)
    # Where sampling is not seen, each step of decode counts as a token.
    scored, _, scored_later = SCORES["0.20.1"]
    assert requests(recording) == [scored, (0, FIRST, STEPS), scored_later]
    recording = record(
        from_python("interleaved", SHORT, SHORT + "a" * ANSWER), "phase", env=changed
    )
    assert requests(recording) == [(0, FIRST, STEPS), (0, FIRST + ANSWER, STEPS)]

    renamed = {b"N6tflite15InterpreterInfoE\0": b"N6tflite15InterpreterViewE\0"}
    recording = record(from_c(LONG), env=with_changed_library(tmp_path, changes | renamed))
    assert recording.process.stdout == plain
    assert tokens(recording.report()) == {"load": 0}
    assert "only its loading was observed" in " ".join(recording.report()["notes"])

    result = record(from_c(LONG), env=with_changed_library(tmp_path, renamed)).report()
    assert tokens(result)["sampling"] == ANSWER
    assert result["kernels"] == []
    assert "can't be hooked" in reasons(result["phases"]["decode"])[0]
    (tmp_path / library().name).unlink()


def test_a_model_that_does_not_load_and_a_prompt_that_does_not_fit(record, tmp_path):
    (tmp_path / "cut.litertlm").write_bytes(model().read_bytes()[:40000])
    for command in (
        from_python("sessions", SHORT, file=tmp_path / "cut.litertlm"),
        from_python("sessions", "a" * 2 * CACHE),
    ):
        recording = record(command, check=False)
        assert recording.process.returncode == 1
        assert "RuntimeError: litert_lm_" in recording.process.stderr
        assert not {"prefill", "decode"} & recording.report()["phases"].keys()


def test_a_gpus_delegate_is_one_span_of_each_run(record):
    # Mesa's software driver, as Debian 12 has it, is too old for WebGPU.
    driver = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
    if not driver.exists():
        missing("chromium's Vulkan driver")
    command = from_python("gpu-sessions", SHORT, file=model("--layers", 1))
    recording = record(command, env=environment(VK_ICD_FILENAMES=driver))
    assert answers(recording.process) == answers(
        run(*from_python("sessions", SHORT, file=command[2]))
    )
    assert requests(recording) == [(0, len(SHORT) + 1, ANSWER)]
    assert prompt_batches(recording) == [(0, 7, 8), (7, 1, None)]
    result = recording.report()
    assert result["segments"][0]["settings"]["providers"] == "GPU"
    assert kernel_count(result, backend="LITERT_WEBGPU", phase="decode") == STEPS
    assert kernel_count(result, backend="Vulkan", phase="decode") > 0


def test_attaching(tmp_path):
    trace = tmp_path / "run.lmtrace"
    with started(from_python("served", SHORT), stderr=subprocess.DEVNULL) as engine:
        assert engine.stdout.readline() == "ready\n"

        def ask(line=""):
            print(line, file=engine.stdin, flush=True)
            return engine.stdout.readline()

        first = ask()
        for _ in range(2):
            with attached(engine.pid, trace, "--level", "kernel") as recording:
                assert [ask(), ask()] == [first] * 2
            assert requests(recording) == [(0, len(SHORT) + 1, ANSWER)] * 2
            assert reasons(recording.report()["phases"]["decode"]) == [
                "the model was loaded before the recording began"
            ]
        # A model that is loaded meanwhile has ops, and keeps them in later recordings.
        for line in ("load", ""):
            with attached(engine.pid, trace, "--level", "kernel") as recording:
                assert ask(line) == first
            decodes = kernel_count(recording.report(), op=PROJECTION, phase="decode")
            assert decodes == STEPS * IN_DECODE

        with under_load(lambda _: ask(), rest_s=0.005) as replies:
            attach_at_random_moments(engine.pid, trace, rounds=4)
        assert {reply for _, _, reply in replies} == {first}


def test_its_command_keeps_its_settings_and_can_be_tuned(record, tmp_path):
    program, home = python("0.18.1").with_name("litert-lm"), environment(HOME=tmp_path)
    file = shutil.copy(model(), tmp_path)  # the command keeps a cache beside it
    recording = record(
        [program, "run", file, "--cpu-thread-count", 3, "--no-template", "--prompt", LONG],
        "phase",
        env=home,
    )
    result = recording.report()
    assert tokens(result)["prefill"] == len(LONG) + 1
    assert result["command"][1] == "run"
    assert result["command"][3:5] == ["--cpu-thread-count", "3"]
    assert result["segments"][0]["settings"]["threads"] == 3
    assert not holders(LONG, [recording.trace])

    lengths = ["-p", "40", "-d", "9", "--skip-warmup", "--max-num-tokens", CACHE]
    recording = record([program, "benchmark", file, *lengths], "phase", env=home)
    assert requests(recording) == [(0, 40, 9)]
    assert recording.report()["command"][3:7] == lengths[:4]
    assert recording.report()["segments"][0]["settings"]["threads"] == 4
    plan = tomllib.loads(run(LMPROF, "tune", "--from", recording.trace).stdout)
    assert "--cpu-thread-count" in str(plan["command"])
    assert "threads" in plan["parameters"]


def test_doctor_and_a_device(ssh):
    assert "engine: LiteRT-LM" in run(LMPROF, "doctor", "--", from_c()[0]).stdout
    ssh.record("--level", "kernel", "--", *from_c())
    assert kernel_count(report(ssh.trace), op=PROJECTION, phase="decode") == STEPS * IN_DECODE
