"""MNN's wheel from Python and from C++, against the counts that MNN gives itself."""

import json
import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from attaching import attach_at_random_moments, attached, started, under_load
from cache import generated
from conftest import missing
from support import (
    LMPROF,
    ROOT,
    SOURCES,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    runs_by_part,
    tokens,
)
from test_privacy import holders

PROGRAMS = SOURCES / "mnn"
LAYERS, WIDTH, KV_WIDTH, HIDDEN, VOCABULARY = 3, 64, 32, 128, 320
WEIGHTS = LAYERS * WIDTH * (2 * WIDTH + 2 * KV_WIDTH + 3 * HIDDEN) + WIDTH * VOCABULARY
MULTIPLICATIONS = 7 * LAYERS + 1
ANSWER = 6
PROMPT = "Why is the sky blue?"  # a token for each byte

# On a back end other than the CPU, MNN keeps a file in the current folder.
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="session")
def python():
    return os.environ.get("LMPROF_TEST_MNN_PYTHON") or missing("MNN")


@pytest.fixture(scope="session")
def folder(python):
    script = ROOT / "scripts/models/make_mnn_model.py"
    return generated(lambda folder: run(python, script, folder), [script], python)


@pytest.fixture(scope="session")
def loop(python):
    sources = [PROGRAMS / "build_loop.py", PROGRAMS / "llm_loop.cpp"]
    return generated(lambda folder: run(python, sources[0], folder), sources, python) / "llm_loop"


@pytest.fixture
def chat(python, folder):
    def command(config="config.json", **settings):
        settings = json.dumps({"max_new_tokens": ANSWER, **settings})
        return [python, PROGRAMS / "chat.py", folder / config, settings]

    return command


def answers(process):
    return [json.loads(line) for line in process.stdout.splitlines() if line.startswith("{")]


def requests(recording):
    columns = ("reused_tokens", "prompt_tokens", "generated_tokens")
    return [tuple(row[column] for column in columns) for row in recording.rows("request")]


def avoidable(result, what):
    return next(each for each in result["wait"]["avoidable"] if each["what"] == what)["evidence"]


@pytest.mark.parametrize("level", ["phase", "auto", "kernel"])
def test_a_chat_has_the_engines_own_counts(level, chat, record):
    lines = f"{PROMPT}\nAnd the sea?\nreset\n?\n"
    command = chat(reuse_kv=True, system_prompt="Keep this secret")
    recording = record(command, level, input=lines)
    own = answers(recording.process)
    assert own == answers(run(*command, input=lines))
    assert [(each["prompt"], len(each["tokens"])) for each in own] == [(20, 6), (12, 6), (1, 6)]
    assert requests(recording) == [(0, 20, ANSWER), (20 + ANSWER, 12, ANSWER), (0, 1, ANSWER)]
    result = recording.report()
    # MNN also evaluates an answer's last token.
    each_token = dict.fromkeys(("decode", "sampling", "detokenize"), 3 * ANSWER)
    assert tokens(result) == {"load": 0, "tokenize": 33, "prefill": 33, **each_token}
    multiplications = kernel_count(result, phase="decode", op="Convolution")
    assert multiplications == (0 if level == "phase" else 3 * ANSWER * MULTIPLICATIONS)
    assert (result["complete"], result["notes"]) == (True, [])
    assert_adds_up(result)
    [segment] = result["segments"]
    assert segment["engine"] == {"name": "MNN", "version": "3.6.1"}
    assert segment["model"] == {"description": "llama q4", "file": "llm.mnn", "layers": LAYERS}
    settings = {"flash_attention": "on", "providers": "CPU", "sampler": "greedy", "threads": 1}
    assert segment["settings"] == {**settings, "batch_threads": 1}
    assert WEIGHTS / 2 < result["memory"]["weights_bytes"] < WEIGHTS
    assert holders("FusedRoPE" if level != "phase" else "llm.mnn", [recording.trace])
    assert not any(holders(text, [recording.trace]) for text in ("the sky", "the sea", "secret"))


def test_ops_equal_those_of_the_engines_profiler(loop, folder, record):
    command = [loop, folder / "config.json", "{}", 9, ANSWER]
    [own] = answers(run(*command, "profile"))
    assert len(set(own["tokens"])) > 2
    expected = Counter()
    for op, (count, _) in own["ops"].items():
        phase, kind, name = op.split()
        expected[phase, kind, re.sub(r"_raster_\d+$", "", name)] += count
    expected["prefill", "DiskEmbedding", "embed_tokens"] = 1
    expected["decode", "DiskEmbedding", "embed_tokens"] = ANSWER
    for mode in ("", "profile"):
        recording = record([*command, mode])
        [printed], result = answers(recording.process), recording.report()
        assert printed["tokens"] == own["tokens"]
        assert printed["ops"].keys() == (own["ops"].keys() if mode else set())
        found = Counter()
        for kernel in result["kernels"]:
            found[kernel["phase"], kernel["op"], kernel["name"]] += kernel["count"]
        # MNN's callbacks miss the copies between its two back ends for x86.
        assert {op: count for op, count in found.items() if op[1] != "Copy"} == expected
        assert tokens(result) == {"load": 0, "prefill": 9, "decode": ANSWER, "sampling": ANSWER + 1}
        for phase in ("prefill", "decode", "sampling"):
            assert result["phases"][phase]["total_ms"] <= printed[f"{phase}_ms"] * 1.001 + 0.001


@pytest.mark.parametrize(
    ("memory", "weights", "bytes_each"), [("low", "q4", 0.625), ("high", "f32", 4)]
)
def test_ops_have_their_layer_part_shape_and_cost(memory, weights, bytes_each, chat, record):
    result = record(chat(memory=memory), input=PROMPT).report()
    steps = {"attention projections": 4 * LAYERS, "mlp": 3 * LAYERS, "output head": 1}
    for op, parts in [
        ("Convolution", steps),
        ("Attention", {"attention": LAYERS}),
        ("RoPE", {"attention": LAYERS}),
        ("LayerNorm", {"norm": 2 * LAYERS + 1}),
        ("DiskEmbedding", {"embedding": 1}),
    ]:
        assert runs_by_part(result, op.__eq__) == {part: n * ANSWER for part, n in parts.items()}
    assert "other" not in runs_by_part(result, bool)
    for layer in range(LAYERS):
        assert kernel_count(result, phase="prefill", layer=layer, op="Convolution") == 7
        assert kernel_count(result, phase="prefill", layer=layer, op="LayerNorm") == 2
    assert {kernel["backend"] for kernel in result["kernels"]} == {"CPU"}

    named = {(kernel["phase"], kernel["name"]): kernel for kernel in result["kernels"]}
    down = named["prefill", "/layers.1/mlp/down_proj/Linear"]
    held = "q4[64,2,64]" if weights == "q4" else "f32[128,64]"
    assert down["shapes"] == f"f32[1,1,128,20], {held} -> f32[1,1,64,20]"
    assert down["roofline"]["flops"] == 2 * 20 * HIDDEN * WIDTH
    linear = [
        k["roofline"] for k in named.values() if (k["phase"], k["op"]) == ("decode", "Convolution")
    ]
    assert sum(each["streamed_bytes"] for each in linear) == ANSWER * WEIGHTS * bytes_each
    positions = sum(range(len(PROMPT) + 1, len(PROMPT) + ANSWER + 1))
    attention = named["decode", "/layers.0/self_attn/FusedAttention"]["roofline"]
    assert attention["streamed_bytes"] == pytest.approx(positions * 2 * KV_WIDTH * 4)


def test_a_padded_chunk_has_its_real_and_its_padded_length(chat, record):
    recording = record(chat(chunk_limits=[1024, 1], max_new_tokens=1), input="a" * 1030)
    result = recording.report()
    assert requests(recording) == [(0, 1030, 1)]
    assert result["phases"]["prefill"]["count"] == 2
    assert "6 tokens also computed 1018 positions" in avoidable(result, "padding")


def test_a_program_that_chooses_its_own_tokens(chat, record):
    recording = record(chat(), input="forward 4\ngenerate 2 x")
    each_token = dict.fromkeys(("sampling", "detokenize"), 2)
    assert tokens(recording.report()) == {"load": 0, "prefill": 9, "decode": 6, **each_token}
    assert [row[:2] for row in requests(recording)] == [(0, 8), (12, 1)]


def test_a_prompt_is_prefill_though_mnn_still_counts_the_last_answer(chat, record):
    """With chunks of 4, each prompt here ends in a batch of one token."""
    turns = [("generate", text) for text in ("?", "x", "^", "^bcde")] + [("forward", "x")]
    turns += [("forward", "abcde"), ("generate", "x"), ("forward", "abcde")]
    lines = [f"{call} {ANSWER} {text}" for call, text in turns]
    recording = record(chat(chunk=4), "phase", input="\n".join(lines))
    prompts = [len(text) for _, text in turns]
    assert [row[1] for row in requests(recording)] == prompts
    counts = tokens(recording.report())
    assert (counts["prefill"], counts["decode"]) == (sum(prompts), ANSWER * len(prompts))


def test_ops_keep_their_shapes_however_many_lengths_the_prompts_have(
    python, chat, record, tmp_path
):
    run(python, ROOT / "scripts/models/make_mnn_model.py", tmp_path, "--shape", "deep")
    lengths = range(1, 75)
    lines = "".join(f"reset\ngenerate 0 {'a' * length}\n" for length in lengths)
    result = record(chat(tmp_path / "config.json"), "auto", input=lines).report()
    assert (result["complete"], result["notes"]) == (True, [])
    assert sum(kernel["shape_variants"] for kernel in result["kernels"]) > 1 << 16
    [down] = [k for k in result["kernels"] if k["name"] == "/layers.1/mlp/down_proj/Linear"]
    assert down["roofline"]["flops"] == 2 * sum(lengths) * HIDDEN * WIDTH


def test_drafts_from_lookahead(chat, record):
    command = chat(speculative_type="lookahead", ngram_update=True, max_new_tokens=200)
    recording = record(command, input="abababababab")
    result, [own] = recording.report(), answers(recording.process)
    decode = result["phases"]["decode"]
    assert decode["tokens"] == len(own["tokens"])
    assert 0 < result["drafts"]["accepted"] == decode["tokens"] - decode["count"]
    assert result["drafts"]["offered"] == decode["evaluated_tokens"] - decode["count"]


def test_an_answer_ends_at_its_stop_token(chat, folder, record):
    [whole] = answers(run(*chat(), input=PROMPT))
    length = whole["tokens"].index(whole["tokens"][3]) + 1
    magic, _, _, rest = (folder / "tokenizer.txt").read_text().split("\n", 3)
    Path("stops.txt").write_text(f"{magic}\n0 1 0\n{whole['tokens'][3]}\n{rest}")
    command = chat(tokenizer_file=os.path.relpath("stops.txt", folder))
    recording = record(command, input=f"{PROMPT}\n{PROMPT}")
    assert requests(recording) == [(0, len(PROMPT), length)] * 2
    assert tokens(recording.report())["decode"] == 2 * (length - 1)


def test_a_prompt_that_is_evaluated_again_is_noticed(chat, record):
    start = "The same long beginning. " * 40
    result = record(chat(max_new_tokens=1), input=f"{start}A\n{start}B").report()
    assert re.match(r"(99\d|1000) prompt tokens", avoidable(result, "repeated prompts"))


def test_an_image_is_encoded_apart_from_tokenizing(chat, record):
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 102, 54, 40, 4, 4, 1, 24)
    Path("image.bmp").write_bytes(header + bytes(range(48)))
    line = "See <img>image.bmp</img> it"
    recording = record(chat("images.json"), input=line)
    assert answers(recording.process) == answers(run(*chat("images.json"), input=line))
    result = recording.report()
    assert requests(recording) == [(0, 4 + 16 + 3, ANSWER)]
    assert [result["phases"][phase]["count"] for phase in ("load", "tokenize", "encode")] == [1] * 3
    assert kernel_count(result, phase="encode", name="/patch_embed/proj") == 1
    assert (tokens(result)["sampling"], result["notes"]) == (ANSWER, [])
    assert_adds_up(result)


def test_a_batch_has_its_lookup_however_long_its_inputs_take(loop, folder, record):
    result = record([loop, folder / "config.json", "{}", 9, 1, "stall"]).report()
    assert kernel_count(result, op="DiskEmbedding") == 2
    assert result["phases"]["prefill"]["total_ms"] > 90


def test_tuning_is_a_warm_up(loop, folder, record):
    recording = record([loop, folder / "config.json", "{}", 9, ANSWER, "tune"])
    assert tokens(recording.report())["warmup"] == 2
    assert requests(recording) == [(0, 9, ANSWER + 1)]


def test_a_back_end_that_the_build_lacks_is_a_finding(chat, record):
    result = record(chat(backend_type="opencl", max_new_tokens=1), input="?").report()
    [finding] = [each for each in result["findings"] if each["id"] == "cpu-fallback"]
    assert finding["title"] == "Nothing ran on OpenCL"
    assert "-DMNN_OPENCL=ON" in finding["advice"]


def test_a_mapped_file_is_not_taken_for_the_weights(chat, record, tmp_path):
    result = record(chat(use_mmap=True, tmp_path=str(tmp_path), mmap_size=8), input="?").report()
    assert (tokens(result)["decode"], result["memory"]["weights_bytes"]) == (ANSWER, None)


def test_a_load_that_fails(loop, folder, record):
    recording = record([loop, folder / "config.json", '{"llm_model": "none"}', 1, 1], check=False)
    assert recording.process.returncode == 1
    assert recording.report()["kernels"] == []


def test_an_unknown_release_has_phases_and_a_note(python, chat, record, tmp_path):
    [module] = Path(python).parents[1].glob("lib/*/site-packages/_mnncengine*.so")
    (tmp_path / module.name).write_bytes(module.read_bytes().replace(b"3.6.1\0", b"9.9.9\0"))
    (tmp_path / "mnn.libs").symlink_to(module.with_name("mnn.libs"))
    lines = f"{PROMPT}\nAnd the sea?"
    recording = record(chat(), input=lines, env=environment(PYTHONPATH=tmp_path))
    assert answers(recording.process) == answers(run(*chat(), input=lines))
    assert [row[1:] for row in requests(recording)] == [(20, ANSWER), (12, ANSWER)]
    result = recording.report()
    assert (result["kernels"], result["complete"]) == ([], False)
    assert "can't read the ops" in result["phases"]["decode"]["unobserved"][0]["reason"]
    assert "doesn't know the inside of MNN 9.9.9, so its ops" in result["notes"][0]


def test_attaching(chat, tmp_path):
    trace = tmp_path / "run.lmtrace"
    with started(chat(), stderr=subprocess.DEVNULL) as engine:

        def ask():
            print(PROMPT, file=engine.stdin, flush=True)
            return engine.stdout.readline()

        first = ask()
        for _ in range(2):
            with attached(engine.pid, trace, "--level", "kernel") as recording:
                assert [ask(), ask()] == [first] * 2
            assert requests(recording) == [(0, len(PROMPT), ANSWER)] * 2
            result = recording.report()
            assert kernel_count(result, op="Convolution") == 2 * (ANSWER + 1) * MULTIPLICATIONS
            assert result["segments"][0]["settings"]["threads"] == 1

        with under_load(lambda _: ask(), rest_s=0.005) as replies:
            attach_at_random_moments(engine.pid, trace, rounds=4)
        assert {reply for _, _, reply in replies} == {first}


def test_doctor_and_a_device(loop, folder, ssh):
    assert "engine: MNN" in run(LMPROF, "doctor", "--", loop).stdout
    ssh.record("--level", "kernel", "--", loop, folder / "config.json", "{}", 9, ANSWER)
    assert kernel_count(report(ssh.trace), op="Convolution") == (ANSWER + 1) * MULTIPLICATIONS


def test_a_plan_for_its_benchmark_varies_its_flags(loop, folder, record):
    Path("llm_bench").symlink_to(loop)
    recording = record(["./llm_bench", folder / "config.json", "{}", 9, ANSWER, "-p", 9, "-t", 1])
    plan = run(LMPROF, "tune", "--from", recording.trace).stdout
    assert '"-p", "9"' in plan
    assert '"-t", "{threads}"' in plan
    assert '"-fa", "{flash' in plan


def test_nothing_is_sent_or_installed(python, folder):
    """MNN.tools runs pip and sends a report when it is imported."""
    imports = f"""
import runpy, sys
sys.argv = ["", "{folder}/config.json", "{{}}"]
runpy.run_path("{PROGRAMS}/chat.py")
runpy.run_path("{ROOT}/scripts/models/make_mnn_model.py")
sys.exit("MNN.llm" not in sys.modules or "MNN.tools" in sys.modules)
"""
    assert run(python, "-c", imports, check=False).returncode == 0
