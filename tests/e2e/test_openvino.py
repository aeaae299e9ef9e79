"""OpenVINO GenAI's wheel, with paged attention and with a stateful model, from Python and C++."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from attaching import attach_at_random_moments, attached, started, under_load
from openvino_programs import (
    ANSWER,
    HIDDEN,
    KV_WIDTH,
    LAYERS,
    PROGRAMS,
    PROJECTIONS,
    PROMPT,
    VOCABULARY,
    WIDTH,
    answers,
    ask,
    chat,
    each_back_end,
    installed,
    loop,
    model_folder,
    requests,
    texts,
)
from support import (
    LMPROF,
    ROOT,
    assert_adds_up,
    environment,
    kernel_count,
    report,
    run,
    runs_by_part,
    tokens,
)
from test_privacy import holders

STEPS = ANSWER - 1  # the first token comes from the prompt
ATTENTION = {"PA": "PagedAttentionExtension", "SDPA": "ScaledDotProductAttentionWithKVCache"}
PARTS = {"attention projections": 4 * LAYERS, "mlp": 3 * LAYERS, "output head": 1}
WEIGHTS = LAYERS * WIDTH * (2 * WIDTH + 2 * KV_WIDTH + 3 * HIDDEN) + WIDTH * VOCABULARY
FLOATS = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
SLOWLY_STREAMED = ask(PROMPT, max_new_tokens=12, stream_s=0.1)


def avoidable(result, what):
    return next(each for each in result["wait"]["avoidable"] if each["what"] == what)["evidence"]


@pytest.mark.parametrize(
    ("back_end", "level"), [("PA", "auto"), ("PA", "phase"), ("SDPA", "auto"), ("SDPA", "kernel")]
)
def test_a_chat_has_exact_counts(back_end, level, record):
    # The template puts each message in brackets, and opens the next.
    first = "Keep this secret. " * 4
    lines = f'"start_chat"\n{ask(first)}{ask("And the sea?")}"finish_chat"\n{ask("?")}'
    recording = record(chat(back_end), level, input=lines)
    assert texts(recording.process) == texts(run(*chat(back_end), input=lines))
    assert [each["generated"] for each in answers(recording.process)] == [ANSWER] * 3
    kept = len(first) + 3 + STEPS
    assert requests(recording) == [(0, len(first) + 3, ANSWER), (kept, 17, ANSWER), (0, 1, ANSWER)]
    result = recording.report()
    assert tokens(result) == {
        "load": 0,
        "tokenize": len(first) + 3 + kept + 17 + 1,
        "prefill": len(first) + 3 + 17 + 1,
        "decode": 3 * STEPS,
        "sampling": 3 * ANSWER,
        "detokenize": 3 * ANSWER,
    }
    projections = kernel_count(result, phase="decode", op="FullyConnected")
    assert projections == (0 if level == "phase" else 3 * STEPS * PROJECTIONS)
    assert (result["complete"], result["notes"], result["dropped_markers"]) == (True, [], [])
    assert {marker["domain"] for marker in result["markers"]} == {"ov::phases"}
    assert_adds_up(result)
    [segment] = result["segments"]
    runner = "paged attention" if back_end == "PA" else "stateful"
    assert segment["engine"] == {"name": "OpenVINO GenAI", "runner": runner, "version": "2026.4.1"}
    assert segment["model"]["file"] == "tiny.gguf"
    assert (segment["settings"]["threads"], segment["settings"]["providers"]) == (1, "CPU")
    assert holders("tiny.gguf", [recording.trace])
    assert not any(holders(text, [recording.trace]) for text in ("the sea", "secret"))


@each_back_end
def test_batches_of_prompts_and_of_beams(back_end, record):
    prompts = (PROMPT, "Hi", "abcdefg")
    [whole] = texts(run(*chat(back_end), input=ask(*prompts)))
    stop = whole[0][0]
    lengths = [text.find(stop) + 1 or ANSWER for text in whole]
    assert len(set(lengths)) > 1
    lines = ask(*prompts, stop_token_ids=[ord(stop)]) + ask("Why", "Hello", num_beams=3)
    recording = record(chat(back_end), input=lines)
    assert texts(recording.process)[0] == [text[:n] for text, n in zip(whole, lengths, strict=True)]
    batch = [(0, len(prompt), n) for prompt, n in zip(prompts, lengths, strict=True)]
    assert requests(recording) == [*batch, (0, 3, ANSWER), (0, 5, ANSWER)]
    result = recording.report()
    assert tokens(result)["decode"] == sum(lengths) - 3 + 2 * 3 * STEPS
    assert tokens(result)["sampling"] == sum(
        each["generated"] for each in answers(recording.process)
    )
    assert tokens(result)["tokenize"] == tokens(result)["prefill"] == 29 + 8
    assert result["phases"]["prefill"]["count"] == 2


def test_a_stateful_batch_has_its_real_and_its_padded_length(record):
    result = record(chat("SDPA"), input=ask("a" * 1500, *"abcdefg", max_new_tokens=1)).report()
    assert "1507 tokens also computed 10493 positions" in avoidable(result, "padding")
    [head] = [
        kernel for kernel in result["kernels"] if kernel["node"] == "lm_head" and kernel["inputs"]
    ]
    assert head["output"]["shape"] == [VOCABULARY, 1, 8]


def test_prompts_in_chunks_beside_answers(record):
    command = chat(scheduler={"max_num_batched_tokens": 8})
    recording = record(command, input=ask("Hi", PROMPT, "abcdefg"))
    assert requests(recording) == [(0, 2, ANSWER), (0, 20, ANSWER), (0, 7, ANSWER)]
    counts = tokens(recording.report())
    assert (counts["prefill"], counts["decode"], counts["sampling"]) == (29, 3 * STEPS, 3 * ANSWER)


def test_a_prompt_that_is_evaluated_again_is_noticed(record):
    start = "The same long beginning. " * 80
    # Only the largest shares of the wait are listed, so the repeats have to outweigh the load.
    endings = "ABCDEFGHIJKLMNOP"
    lines = "".join(ask(start + ending, max_new_tokens=1) for ending in endings)
    for command in (chat("SDPA"), chat(scheduler={"enable_prefix_caching": False})):
        result = record(command, input=lines).report()
        # Passages are recognised by samples of their text.
        repeated = int(avoidable(result, "repeated prompts").split()[0])
        assert repeated / (len(endings) - 1) == pytest.approx(len(start), abs=64)


@pytest.mark.parametrize("source", ["prompt", "model"])
def test_drafts(source, record):
    if source == "prompt":
        command, options = chat(prompt_lookup=True), {"max_ngram_size": 2}
    else:
        command, options = chat(model=".", draft=str(model_folder())), {}
    line = ask("abababababab", max_new_tokens=60, num_assistant_tokens=3, **options)
    recording = record(command, input=line)
    assert [len(text) for [text] in texts(recording.process)] == [60]
    assert requests(recording) == [(0, 12, 60)]
    result = recording.report()
    decode = result["phases"]["decode"]
    assert 0 < result["drafts"]["accepted"] == decode["tokens"] - decode["count"]
    assert result["drafts"]["offered"] == decode["evaluated_tokens"] - decode["count"]
    assert len(result["segments"]) == 1


def assert_streamer_is_left_out(result, own):
    """GenAI's own timers run until the streamer has returned."""
    assert result["phases"]["decode"]["total_ms"] < sum(own["inference_ms"][1:]) - 100


def test_a_slow_streamer_is_not_billed_to_the_step_that_runs_beside_it(record):
    # Without ITT the plugin is as silent as a GPU's.
    command = ["env", "-u", "INTEL_LIBITTNOTIFY64", *chat("SDPA")]
    recording = record(command, input=SLOWLY_STREAMED)
    [own], result = answers(recording.process), recording.report()
    assert requests(recording) == [(0, len(PROMPT), 12)]
    assert_streamer_is_left_out(result, own)
    assert_adds_up(result)


def test_another_models_end_is_not_a_streamed_steps(record):
    command = [installed(), PROGRAMS / "ahead.py", model_folder() / "tiny.gguf", 0.3]
    assert record(command, "phase").report()["phases"]["decode"]["total_ms"] > 300


def test_an_answer_that_the_streamer_stops(record):
    # With paged attention, GenAI's own count may include a last step that evaluated nothing.
    lines = ask(PROMPT, max_new_tokens=60, stops=True) + ask("Hi")
    recording = record(chat("SDPA"), "phase", input=lines)
    made = answers(recording.process)[0]["generated"]
    assert requests(recording) == [(0, len(PROMPT), made), (0, 2, ANSWER)]
    assert tokens(recording.report())["sampling"] == made + ANSWER


@each_back_end
@pytest.mark.parametrize("model", ["tiny.gguf", "."])
def test_nodes_have_their_layer_part_shape_and_cost(back_end, model, record):
    result = record(chat(back_end, model, **FLOATS), input=ask(PROMPT)).report()
    for op, parts in [
        ("FullyConnected", PARTS),
        (ATTENTION[back_end], {"attention": LAYERS}),
        ("RoPE", {"attention": 2 * LAYERS}),
        ("RMS", {"norm": 2 * LAYERS + 1}),
    ]:
        for name in (op, f"{op} (prepare)"):
            assert runs_by_part(result, name.__eq__) == {
                part: n * STEPS for part, n in parts.items()
            }
    for layer in range(LAYERS):
        for op, count in [("FullyConnected", 7), ("RMS", 2), (ATTENTION[back_end], 1)]:
            for name in (op, f"{op} (prepare)"):
                assert kernel_count(result, phase="prefill", layer=layer, op=name) == count
    assert result["phases"]["decode"]["overlap_ms"] == 0
    assert {kernel["backend"] for kernel in result["kernels"]} == {"CPU"}

    def kernels(phase, op):
        return [each for each in result["kernels"] if (each["phase"], each["op"]) == (phase, op)]

    rows = [1, len(PROMPT)] if back_end == "PA" else [len(PROMPT), 1]
    prefill = kernels("prefill", "FullyConnected")
    down = [each for each in prefill if each["inputs"][0]["shape"] == [HIDDEN, *rows]]
    assert [each["part"] for each in down] == ["mlp"] * LAYERS
    assert {each["roofline"]["flops"] for each in down} == {2 * len(PROMPT) * HIDDEN * WIDTH}
    [head] = [each for each in prefill if each["part"] == "output head"]
    assert (head["output"]["shape"], head["layer"]) == ([VOCABULARY, 1, 1], None)
    streamed = sum(
        each["roofline"]["streamed_bytes"] for each in kernels("decode", "FullyConnected")
    )
    assert streamed == STEPS * WEIGHTS * 4
    positions = sum(range(len(PROMPT) + 1, len(PROMPT) + ANSWER))
    for attention in kernels("decode", ATTENTION[back_end]):
        assert attention["roofline"]["streamed_bytes"] == pytest.approx(
            positions * 2 * KV_WIDTH * 4
        )
    assert 4 * WEIGHTS < result["memory"]["weights_bytes"] < 4.3 * WEIGHTS
    assert result["segments"][0]["model"]["layers"] == LAYERS
    assert result["segments"][0]["settings"]["cache_type_k"] == "f32"
    if back_end == "PA":  # in blocks of 32 positions
        assert result["memory"]["kv_cache_bytes"] == LAYERS * 32 * 2 * KV_WIDTH * 4


def test_nodes_keep_their_shapes_however_many_lengths_the_prompts_have(record, tmp_path):
    deep = tmp_path / "deep.gguf"
    run(sys.executable, ROOT / "scripts/models/make_openvino_model.py", deep, "--shape", "deep")
    lines = "".join(ask("a" * length, max_new_tokens=1) for length in range(1, 160))
    result = record(chat("SDPA", deep), "auto", input=lines).report()
    assert (result["complete"], result["notes"]) == (True, [])
    assert sum(kernel["shape_variants"] for kernel in result["kernels"]) > 1 << 16


def test_quantised_weights(record):
    result = record(chat(model="q8.gguf"), input=ask(PROMPT)).report()
    op = "FullyConnectedCompressed"
    assert runs_by_part(result, op.__eq__) == {part: n * STEPS for part, n in PARTS.items()}
    steps = [each for each in result["kernels"] if (each["phase"], each["op"]) == ("decode", op)]
    # Each 32 weights have a scale and a zero point.
    streamed = sum(each["roofline"]["streamed_bytes"] for each in steps)
    assert STEPS * WEIGHTS * (1 + 3 / 32) <= streamed <= STEPS * WEIGHTS * (1 + 5 / 32)


@each_back_end
def test_nodes_equal_those_of_the_engines_profiler(back_end, record):
    command = loop("CPU", back_end)
    recording = record([*command, "profile"])
    [own], result = answers(recording.process), recording.report()
    assert own["text"] == answers(run(*command))[0]["text"]
    assert tokens(result) == {
        "load": 0,
        "tokenize": 9,
        "prefill": 9,
        "decode": STEPS,
        "sampling": ANSWER,
        "detokenize": ANSWER,
    }
    assert (
        sum(result["phases"][name]["total_ms"] for name in ("prefill", "decode"))
        < own["generate_ms"]
    )
    ours = Counter()
    for kernel in result["kernels"]:
        if not kernel["op"].endswith(" (prepare)"):
            ours[kernel["name"].partition(" (")[0], kernel["op"]] += kernel["count"]
    # The profiler also says of a node that took less than a microsecond that it did not run.
    listed = {(node["name"], node["op"]) for node in own["nodes"]}
    ran = {(node["name"], node["op"]) for node in own["nodes"] if node["ran"]}
    assert ran <= ours.keys() <= listed
    projections = [node for node in own["nodes"] if node["op"] == "FullyConnected"]
    assert [ours[node["name"], node["op"]] for node in projections] == [ANSWER] * PROJECTIONS
    names = {kernel["name"] for kernel in result["kernels"]}
    assert {f"{node['name']} ({node['kernel']})" for node in projections} <= names


@pytest.mark.parametrize("device", ["AUTO:CPU", "HETERO:CPU"])
def test_devices_that_hand_the_model_to_the_cpu(device, record):
    result = record(loop(device)).report()
    assert kernel_count(result, op="FullyConnected", backend="CPU") == ANSWER * PROJECTIONS
    assert "cpu-fallback" not in [finding["id"] for finding in result["findings"]]


def test_an_accelerator_is_one_span_and_its_nodes_on_the_cpu_are_a_finding(record):
    command = loop("NOT_CPU", "SDPA")
    # Without ITT the stand-in is as silent as a real device.
    result = record(["env", "-u", "INTEL_LIBITTNOTIFY64", *command]).report()
    spans = {
        (each["phase"], each["name"], each["device"], each["count"]) for each in result["kernels"]
    }
    assert spans == {("prefill", "NOT_CPU", "NOT_CPU", 1), ("decode", "NOT_CPU", "NOT_CPU", STEPS)}
    assert "cpu-fallback" not in [finding["id"] for finding in result["findings"]]

    result = record(command).report()
    assert kernel_count(result, backend="NOT_CPU") == ANSWER
    assert kernel_count(result, op="FullyConnected", backend="CPU") == ANSWER * PROJECTIONS
    [finding] = [each for each in result["findings"] if each["id"] == "cpu-fallback"]
    assert finding["title"] == "Part of the model runs on the CPU"
    assert_adds_up(result)


def test_a_servers_own_steps_and_a_second_pipeline(record):
    recording = record([installed(), PROGRAMS / "serve.py", model_folder()])
    assert requests(recording) == [(0, 5, 5), (0, 2, 5), (0, 3, 5)]
    result = recording.report()
    assert [each["engine"]["runner"] for each in result["segments"]] == [
        "paged attention",
        "stateful",
    ]
    # The first pipeline's weights were gone before the second came.
    assert result["memory"]["weights_bytes"] < 5 * WEIGHTS


def test_another_model_that_runs_meanwhile_is_not_taken_for_a_step(record):
    command = [installed(), PROGRAMS / "beside.py", model_folder() / "tiny.gguf", 100]
    result = record(command).report()
    assert not [each["name"] for each in result["kernels"] if "foreign" in each["name"]]
    assert kernel_count(result, op="FullyConnected") == 100 * PROJECTIONS


def test_an_inference_that_throws(record):
    recording = record([*loop("CPU", "SDPA"), "fail"], "auto")
    assert requests(recording) == [(0, 9, ANSWER)]
    result = recording.report()
    assert (result["phases"]["prefill-failed"]["count"], result["notes"]) == (1, [])
    assert kernel_count(result, op="FullyConnected") == ANSWER * PROJECTIONS


def test_a_load_that_fails(record):
    recording = record(chat(device="NONE"), check=False)
    assert "the load failed" in recording.process.stderr
    assert list(recording.report()["phases"]) == ["load-failed"]


def with_renamed(word, folder):
    """Variables that load copies of the libraries in which no symbol has the word.

    The new spelling has the old one's hash, so the loader still finds those symbols.
    """
    renamed = bytes([word[0] + 1, word[1] - 33]) + word[2:]
    packages = next(Path(installed()).parents[1].glob("lib/*/site-packages"))
    for library in [*packages.glob("openvino/libs/*.so*"), *packages.glob("openvino_genai/lib*")]:
        if library.name.startswith(("libopenvino.so", "libopenvino_genai.so")):
            (folder / library.name).write_bytes(library.read_bytes().replace(word, renamed))
        else:
            (folder / library.name).symlink_to(library)
    return environment(LD_LIBRARY_PATH=folder)


@pytest.mark.parametrize(
    ("word", "unseen", "phases"),
    [
        (
            b"get_prompt_lenEv",
            "the request that each token belongs to was",
            {"prefill": 9, "decode": STEPS},
        ),
        (
            b"get_runtime_modelEv",
            "the shapes and layers of its nodes were",
            {"prefill": 9, "decode": STEPS},
        ),
        (b"InferRequest16get_input_tensorEm", "its pipelines were", {}),
    ],
)
def test_an_unknown_release_is_unharmed(word, unseen, phases, record, tmp_path):
    command = loop()
    recording = record(command, env=with_renamed(word, tmp_path))
    assert answers(recording.process)[0]["text"] == answers(run(*command))[0]["text"]
    result = recording.report()
    assert {
        name: n for name, n in tokens(result).items() if name in ("prefill", "decode")
    } == phases
    note = f"OpenVINO GenAI 2026.4.1 is not built as lmprof expects, so {unseen} not observed."
    assert (result["notes"], result["complete"]) == ([note], False)


@each_back_end
def test_an_older_release_has_phases_and_says_why_no_nodes(back_end, record):
    older = installed("LMPROF_TEST_OLDER_OPENVINO_PYTHON")
    recording = record(chat(back_end, ".", older), input=ask(PROMPT, "Hi"))
    assert requests(recording) == [(0, len(PROMPT), ANSWER), (0, 2, ANSWER)]
    result = recording.report()
    assert (tokens(result)["tokenize"], result["phases"]["load"]["count"]) == (22, 1)
    assert (result["kernels"], result["segments"][0]["engine"]["version"]) == ([], "2025.4.1")
    assert "did not name its nodes" in result["phases"]["decode"]["unobserved"][0]["reason"]


@each_back_end
def test_attaching(back_end, tmp_path):
    trace = tmp_path / "run.lmtrace"
    with started(chat(back_end), stderr=subprocess.DEVNULL) as engine:

        def reply_to(line):
            print(line, end="", file=engine.stdin, flush=True)
            return json.loads(engine.stdout.readline())

        def answer(_=None):
            return reply_to(ask("Hi"))["texts"][0]

        first = answer()
        for _ in range(2):
            with attached(engine.pid, trace) as recording:
                assert [answer(), answer()] == [first] * 2
            assert [(row[0] + row[1], row[2]) for row in requests(recording)] == [(2, ANSWER)] * 2
            result = recording.report()
            assert result["segments"][0]["settings"]["threads"] == 1
            assert (
                "that lmprof has started" in result["phases"]["decode"]["unobserved"][0]["reason"]
            )
        if back_end == "SDPA":
            with attached(engine.pid, trace) as recording:
                own = reply_to(SLOWLY_STREAMED)
            assert_streamer_is_left_out(recording.report(), own)
        with under_load(answer) as replies:
            attach_at_random_moments(engine.pid, trace, rounds=3)
        assert {reply for _, _, reply in replies} == {first}


def test_doctor_and_a_device(ssh):
    assert "engine: OpenVINO GenAI" in run(LMPROF, "doctor", "--", *loop()).stdout
    ssh.record("--level", "kernel", "--", *loop())
    assert kernel_count(report(ssh.trace), op="FullyConnected") == ANSWER * PROJECTIONS


def test_telemetry_is_off(tmp_path):
    """Where it is on, an import of openvino leaves its files in the home folder."""
    run(*chat(), env={"HOME": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []
