"""`predict --model`: what holds whatever the timings are. `scripts/bench what-if` has the rest."""

import json
import re
import shlex

import pytest
from support import CALM, LMPROF, ROOT, environment, record_command, report, run


@pytest.fixture(scope="module")
def trace(recent_llama, model, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "tiny.lmtrace"
    command = recent_llama.completion(model(), "-c", 1024, prompt="a" * 60, generate=16)
    run(*record_command(path, command), env=environment(LD_PRELOAD=CALM))
    return path


def predict(*words):
    return json.loads(run(LMPROF, "predict", *words, "--format", "json").stdout)


@pytest.mark.parametrize("shape", ["135m", "moe"])
def test_sizes_are_those_of_a_real_run(shape, trace, recent_llama, model, record):
    cache = ("-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0")
    result = record(
        recent_llama.completion(model(shape), "-c", 2048, *cache, prompt="hi", generate=2)
    ).report()
    predicted = predict(trace, "--model", model(shape), "--context", 2048, "--cache-type", "q8_0")
    assert predicted["weights_bytes"] == result["segments"][0]["model"]["bytes"]
    assert predicted["kv_cache_bytes"] == result["memory"]["kv_cache_bytes"]
    assert predicted["fits"]
    assert predicted["token_latency"] is None
    assert "-ctk q8_0" in predicted["commands"][0]


def test_the_traces_own_model_and_a_larger_one(trace, model):
    own, larger = (
        predict(trace, "--model", model(shape), "--generate", 16) for shape in ("tiny", "135m")
    )
    assert own["peak_memory"]["bytes"] == pytest.approx(
        report(trace)["memory"]["peak_bytes"], rel=0.01
    )
    assert larger["token_latency"]["ms"] > 5 * own["token_latency"]["ms"] > 0
    assert larger["first_token"]["ms"] > 5 * own["first_token"]["ms"] > 0
    assert larger["token_latency"]["low"] is None
    assert "caches may hold it" in larger["notes"][0]
    huge = run(
        LMPROF,
        "predict",
        trace,
        "--model",
        model("135m"),
        "--context",
        10**7,
        "--cache-type",
        "f64",
    )
    assert huge.stdout.startswith("135m.gguf does not fit: it needs 858.")


def test_the_command_for_a_missing_rate_gives_it(trace, recent_llama, model, tmp_path):
    asked = ("--model", model("135m"), "--weight-type", "q8_0")
    lacking = predict(trace, *asked)
    assert (lacking["token_latency"], lacking["first_token"]) == (None, None)
    assert "The traces lack a rate for weights of type q8_0." in lacking["notes"]
    (command,) = lacking["commands"]
    path = f"{LMPROF.parent}:{recent_llama.folder}:{environment()['PATH']}"
    script = command.replace("SMALL.gguf", shlex.quote(str(model())))
    run("sh", "-c", script, cwd=tmp_path, env=environment(PATH=path, LD_PRELOAD=CALM))
    whole = predict(trace, tmp_path / "rate.lmtrace", *asked)
    assert (
        whole["commands"],
        whole["token_latency"]["ms"] > 0,
        whole["first_token"]["ms"] > 0,
    ) == ([], True, True)


def test_a_header_alone_and_a_model_in_several_files(trace, recent_llama, model, tmp_path):
    (tmp_path / "start.gguf").write_bytes(model().read_bytes()[:100_000])
    run(
        recent_llama.folder / "llama-gguf-split", "--split-max-tensors", 20, model(), tmp_path / "m"
    )
    whole = predict(trace, "--model", model())
    assert predict(trace, "--model", tmp_path / "start.gguf") == whole
    assert predict(trace, "--model", tmp_path / "m-00001-of-00002.gguf") == whole


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"version https://git-lfs", "it is no GGUF file"),
        (lambda data: data[:5000], "cut short or damaged"),
        (lambda data: data[:8] + b"\xff" * 8 + data[16:], "cut short or damaged"),
        (lambda data: data[:4] + b"\0\0\0\3" + data[8:], "byte order"),
        (lambda data: data.replace(b"token_embd", b"token_xxxx"), "holds no language model"),
    ],
)
def test_a_file_that_is_no_model(change, cause, trace, model, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(change(model().read_bytes()))
    done = run(LMPROF, "predict", trace, "--model", tmp_path / "bad.gguf", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_numbers_of_types_are_ggufs():
    gguf = pytest.importorskip("gguf")
    source = (ROOT / "src/engines/ggml/gguf.cpp").read_text()
    names = re.findall(r'"(\w*)"', source.partition("kTensorTypes = {")[2].partition("}")[0])
    known = {number: name.lower() for number, name in enumerate(names) if name}
    assert known == {
        kind.value: kind.name.lower() for kind in gguf.GGMLQuantizationType if kind.name != "Q8_1"
    }
