"""PyTorch and transformers, in scripts that never mention lmprof."""

import json
import os
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from cache import generated
from support import (
    ROOT,
    SOURCES,
    Recording,
    assert_adds_up,
    dropped,
    environment,
    kernel_count,
    marker_counts,
    record_command,
    run,
    tokens,
    write_tree,
)
from timeline import lies_in, perfetto_slices

SCRIPTS = SOURCES / "pytorch"


def output_without_lmprof(python, script, *arguments, depends_on=()):
    """Kept between runs, since importing transformers takes longer than most of these tests."""

    def make(folder):
        (folder / "stdout").write_text(run(python, script, *arguments).stdout)

    # Rounding, and so the text, depends on the processor's instructions and the number of threads.
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    features = next(line for line in cpuinfo if line.startswith(("flags", "Features")))
    threads = len(os.sched_getaffinity(0)), os.environ.get("OMP_NUM_THREADS")
    folder = generated(make, [script], python, *arguments, features, threads, *depends_on)
    return (folder / "stdout").read_text()


@pytest.mark.parametrize(
    ("name", "layers", "module", "shapes"),
    [
        (
            "distilbert/distilgpt2",
            6,
            "transformer.h.mlp.c_fc",
            "f32[3072], f32[768,1], f32[3072,768]",
        ),
        (
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            30,
            "model.layers.mlp.up_proj",
            "f32[576,1], f32[1536,576]",
        ),
    ],
)
def test_generate(name, layers, module, shapes, torch_python, record, tmp_path):
    command = [torch_python, SCRIPTS / "generate.py", name]
    recording = record(command)
    own, result = json.loads(recording.process.stdout), recording.report()
    profiled = json.loads(
        output_without_lmprof(*command, "--profile", depends_on=[own["snapshot"]])
    )

    assert own["text"] == profiled["text"]
    prompt = own["prompt_tokens"]
    assert tokens(result) == {
        "load": 0,
        "tokenize": prompt,
        "prefill": prompt,
        "decode": 11,
        "sampling": 12,
        "detokenize": own["all_tokens"],
    }
    # A phase lies between the script's two timers. `scripts/bench pytorch` says how near the inner.
    for phase, calls in (("prefill", slice(1)), ("decode", slice(1, None))):
        inner_ms, outer_ms = (sum(own[timer][calls]) for timer in ("calls_ms", "outer_ms"))
        assert 0.9999 * inner_ms < result["phases"][phase]["total_ms"] < 1.0001 * outer_ms
    assert [row["depth"] for row in recording.rows("token")] == list(range(prompt, prompt + 12))

    slices = perfetto_slices(recording, tmp_path)
    [answer] = [s for s in slices if s.name == "answer"]
    ops = Counter(s.name for s in slices if s.category == "kernel" and lies_in(s, answer))
    assert ops == profiled["ops"]

    products = [
        k
        for k in result["kernels"]
        if (k["phase"], k["node"]) == ("decode", module) and k["op"] in ("aten::addmm", "aten::mm")
    ]
    assert {k["layer"]: k["count"] for k in products} == dict.fromkeys(range(layers), 11)
    assert any(
        s.arguments.get("node") == module and s.arguments.get("shapes") == shapes for s in slices
    )
    segment = result["segments"][0]
    assert (segment["engine"]["name"], segment["model"]["layers"]) == ("PyTorch", layers)
    assert (result["complete"], result["lost_events"], result["notes"], dropped(result)) == (
        True,
        0,
        [],
        {},
    )
    assert_adds_up(result)


@pytest.fixture(scope="module")
def ways(torch_python, tmp_path_factory):
    trace = tmp_path_factory.mktemp("ways") / "run.lmtrace"
    command = [torch_python, SCRIPTS / "ways_to_generate.py"]
    recording = Recording(trace, run(*record_command(trace, command)))
    assert recording.process.stdout == output_without_lmprof(*command)
    return recording


@pytest.fixture(scope="module")
def of_ways(ways):
    return ways.report()


def segment_of(result, name):
    return next(s for s in result["segments"] if s.get("model", {}).get("file") == name)


@pytest.mark.parametrize(
    ("name", "prefill", "decode", "sampling"),
    [
        ("batch", 4 + 7, 1 + 5, 2 + 6),
        ("beams", 3 * 7, 3 * 5, 6),
        ("several", 2 * 7, 2 * 5, 2 * 6),
        ("no cache", 7, 5, 6),
        ("static cache", 7, 5, 6),
        ("chunks", 7, 5, 6),
        ("embeddings", 5, 5, 6),
        ("second turn", 7 + 8, 2 + 5, 3 + 6),
        ("thread", 7, 5, 6),
        ("concurrent", 2 * 7, 2 * 5, 2 * 6),
        ("padded static", 4 + 7, 2 * 5, 2 * 6),
        ("padded chunks", 4 + 7, 2 * 5, 2 * 6),
        ("embedded beams", 4 * 5, 4 * 5, 2 * 6),
        ("guided", 7, 5, 6),
        ("fails", 7, 2, 2),
        ("t5", 1, 5, 6),
        ("seeing", 2 * 7, 2 * 5, 2 * 6),
        ("compiled", 7, 5, 6),
    ],
)
def test_each_way_to_generate_has_exact_tokens(ways, of_ways, name, prefill, decode, sampling):
    segment = segment_of(of_ways, name)
    counted = tokens(segment)
    assert (counted["prefill"], counted["decode"], counted["sampling"]) == (
        prefill,
        decode,
        sampling,
    )
    assert len(ways.rows("token", "--segment", segment["segment"])) == sampling


def test_a_step_has_one_sampling_phase(of_ways):
    for name in ("chunks", "guided"):
        assert segment_of(of_ways, name)["phases"]["sampling"]["count"] == 6
    assert segment_of(of_ways, "guided")["phases"]["evaluate"]["count"] == 6


def test_generations_that_run_at_once_are_sequences_of_their_own(ways, of_ways):
    rows = ways.rows("token", "--segment", segment_of(of_ways, "concurrent")["segment"])
    expected = [(sequence, depth) for sequence in (0, 1) for depth in range(7, 13)]
    assert sorted((row["sequence"], row["depth"]) for row in rows) == expected


def test_observers_that_the_program_switched_off_stay_off(of_ways):
    assert kernel_count(of_ways, op="aten::lgamma") == 0


def test_own_loops_and_markers_in_compiled_code(torch_python, record):
    script = textwrap.dedent("""
        import lmprof, torch, transformers

        @lmprof.range("decorated")
        def twice(tensor):
            with lmprof.range("inside"):
                lmprof.counter("count", 1)
                return tensor * 2

        assert torch.compile(twice, fullgraph=True, backend="eager")(torch.ones(1)) == 2
        config = transformers.GPT2Config(n_layer=1, n_head=1, n_embd=8)
        model = transformers.GPT2LMHeadModel(config)
        tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        prompt = torch.tensor([[5, 6]])
        with lmprof.phase("decode", tokens=1):
            tokenizer.decode(model(prompt).logits[0, -1:].argmax(dim=-1))

        def own_loop(model, input_ids, **_):
            for _ in range(3):
                model(input_ids)
            return input_ids

        model.generate(prompt, custom_generate=own_loop, max_new_tokens=3)
    """)
    result = record(
        [torch_python, "-c", script], env=environment(PYTHONPATH=ROOT / "python")
    ).report()
    assert tokens(result) == {
        "decode": 1,
        "detokenize": 1,
        "prefill": 2,
        "sampling": 0,
        "evaluate": 0,
    }
    [note] = result["notes"]
    assert "has a loop of its own" in note


@pytest.mark.parametrize(
    ("name", "prompt"), [("assisted", 7), ("assisted t5", 1), ("lookup", 9), ("with head", 7)]
)
def test_with_drafts_the_tokens_are_the_users(ways, of_ways, name, prompt):
    segment = segment_of(of_ways, name)
    assert (tokens(segment)["prefill"], tokens(segment)["sampling"]) == (prompt, 6)
    assert (segment["first_token"]["count"], segment["drafts"]["offered"] > 0) == (1, True)
    (row,) = ways.rows("request", "--segment", segment["segment"])
    prefill = segment["phases"]["prefill"]
    assert row["first_token_ms"] > row["prefill_ms"] == pytest.approx(prefill["total_ms"])
    assert ("drafting" in [step["name"] for step in prefill["steps"]]) == (name != "lookup")
    assert segment["model"].get("draft") == {"assisted": "assistant", "assisted t5": "t5"}.get(name)
    assert of_ways["notes"] == []


def test_without_a_cache_all_tokens_are_evaluated_again(of_ways):
    decode = segment_of(of_ways, "no cache")["phases"]["decode"]
    assert decode["evaluated_tokens"] == sum(range(8, 13))


@pytest.mark.parametrize("name", ["seeing", "t5"])
def test_an_encoder_counts_towards_the_first_token(ways, of_ways, name):
    segment = segment_of(of_ways, name)
    row = ways.rows("request", "--segment", segment["segment"])[0]
    encode = segment["phases"]["encode"]
    assert (encode["count"], row["encode_ms"]) == (1, pytest.approx(encode["total_ms"]))
    assert row["first_token_ms"] > row["encode_ms"] + row["prefill_ms"]


def assert_has_ten_steps(recording, tmp_path):
    slices = perfetto_slices(recording, tmp_path)
    steps = [s for s in slices if s.name.startswith("step_")]
    assert [step.name for step in steps] == [f"step_{step}" for step in range(10)]
    for step in steps:
        inside = Counter(s.name for s in slices if s is not step and lies_in(s, step))
        assert (inside["forward"], inside["aten::addmm"], inside["aten::relu"]) == (1, 2, 1)
    assert dropped(recording.report()) == {}


def test_a_loop_under_emit_itt(torch_python, record, tmp_path):
    command = [torch_python, SCRIPTS / "steps.py", "itt"]
    recording = record(command, flags=["--phase-marker", "decode=step_"])
    assert_has_ten_steps(recording, tmp_path)
    assert kernel_count(recording.report(), op="aten::addmm", phase="decode", layer=2) == 10


def test_emit_itt_gives_ops_even_where_pythons_hooks_cannot_run(torch_python, record, tmp_path):
    assert_has_ten_steps(record([torch_python, "-I", SCRIPTS / "steps.py", "itt"]), tmp_path)


def test_level_phase_has_ranges_and_no_ops(torch_python, record):
    result = record([torch_python, SCRIPTS / "steps.py"], level="phase").report()
    assert (marker_counts(result), result["kernels"]) == ({"forward": 10}, [])


def test_an_unknown_release_gets_its_modules_timed_and_a_note(torch_python, record, tmp_path):
    pretend = textwrap.dedent("""
        import importlib.util, pathlib, sys

        class Finder:
            def find_spec(name, path, target=None):
                if name == "torch.version":
                    copy = pathlib.Path(__file__).with_name("version.py")
                    real = pathlib.Path(path[0], "version.py").read_text()
                    copy.write_text(real + "__version__ = '9.1.0'")
                    return importlib.util.spec_from_file_location(name, copy)

        sys.meta_path.insert(0, Finder)
    """)
    write_tree(tmp_path, {"sitecustomize.py": pretend})
    result = record(
        [torch_python, SCRIPTS / "steps.py"], env=environment(PYTHONPATH=tmp_path)
    ).report()
    assert {(k["op"], k["layer"], k["count"]) for k in result["kernels"]} == {
        ("Linear", 0, 10),
        ("ReLU", 1, 10),
        ("Linear", 2, 10),
    }
    [note] = result["notes"]
    assert "private interface of PyTorch 9.1.0" in note


def test_workers_of_multiprocessing_are_recorded(torch_python, record, tmp_path):
    script = (
        "import multiprocessing, torch\n"
        "def work(_): return float(torch.ones(2, 2).mm(torch.ones(2, 2)).sum())\n"
        "if __name__ == '__main__':\n"
        "    for method in ('fork', 'spawn'):\n"
        "        context = multiprocessing.get_context(method)\n"
        "        with torch.profiler.record_function(method), context.Pool(1) as pool:\n"
        "            assert pool.map(work, range(3)) == [8, 8, 8]\n"
    )
    write_tree(tmp_path, {"pool.py": script})
    result = record([torch_python, tmp_path / "pool.py"]).report()
    assert kernel_count(result, op="aten::mm") == 6
    assert (marker_counts(result), dropped(result)) == ({"fork": 1, "spawn": 1}, {})
