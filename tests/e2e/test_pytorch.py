"""PyTorch and transformers, in scripts that never mention lmprof."""

import json
import textwrap
from collections import Counter

import pytest
from support import (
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


@pytest.mark.timeout(900)  # the first run downloads the model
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
    profiled = json.loads(run(*command, "--profile").stdout)
    recording = record(command)
    own, result = json.loads(recording.process.stdout), recording.report()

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
    assert result["phases"]["prefill"]["total_ms"] == pytest.approx(own["calls_ms"][0], rel=0.01)
    assert result["phases"]["decode"]["total_ms"] == pytest.approx(
        sum(own["calls_ms"][1:]), rel=0.01
    )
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
    assert (result["engine"]["name"], result["model"]["layers"]) == ("PyTorch", layers)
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
    assert recording.process.stdout == run(*command).stdout
    return recording


def segment_of(ways, name):
    [segment] = [s for s in ways.report()["segments"] if s.get("model", {}).get("file") == name]
    return segment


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
        ("fails", 7, 2, 2),
        ("t5", 1, 5, 6),
        ("compiled", 7, 5, 6),
    ],
)
def test_each_way_to_generate_has_exact_tokens(ways, name, prefill, decode, sampling):
    segment = segment_of(ways, name)
    counted = tokens(segment)
    assert (counted["prefill"], counted["decode"], counted["sampling"]) == (
        prefill,
        decode,
        sampling,
    )
    assert len(ways.rows("token", "--segment", segment["segment"])) == sampling


def test_an_assistant_has_a_segment_of_its_own(ways):
    assert tokens(segment_of(ways, "assisted"))["sampling"] == 6
    assert tokens(segment_of(ways, "assistant"))["prefill"] == 7
    assert ways.report()["notes"] == []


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
        "        with torch.profiler.record_function(method), multiprocessing.get_context(method).Pool(1) as pool:\n"
        "            assert pool.map(work, range(3)) == [8, 8, 8]\n"
    )
    write_tree(tmp_path, {"pool.py": script})
    result = record([torch_python, tmp_path / "pool.py"]).report()
    assert kernel_count(result, op="aten::mm") == 6
    assert (marker_counts(result), dropped(result)) == ({"fork": 1, "spawn": 1}, {})
