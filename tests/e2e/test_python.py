"""The Python package, from its source, and what the probe does to any Python."""

import sys
import textwrap

import pandas
import pyarrow.dataset
import pytest
from support import (
    FIXTURES,
    LMPROF,
    ROOT,
    dropped,
    environment,
    marker_counts,
    run,
    sensor,
    tokens,
    write_tree,
)

PACKAGE = environment(PYTHONPATH=ROOT / "python")


def python(text):
    return [sys.executable, "-c", textwrap.dedent(text)]


@pytest.fixture
def lmprof(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("PATH", str(LMPROF.parent), prepend=":")
    return __import__("lmprof")


MARKED = """
    import asyncio, inspect, multiprocessing, time, lmprof

    @lmprof.range
    def recurse(depth):
        return depth and recurse(depth - 1)

    @lmprof.phase("decode", tokens=1)
    def decode():
        return 5

    @lmprof.range("stream")
    def stream():
        time.sleep(0.01)
        yield 1
        yield 2

    @lmprof.range("request")
    async def request():
        await asyncio.sleep(0.01)
        return [item async for item in pieces()]

    @lmprof.range("pieces")
    async def pieces():
        await asyncio.sleep(0.01)
        yield 3

    async def serve():
        return await asyncio.gather(request(), request())

    with lmprof.phase("prefill") as prefill:
        prefill.tokens = 9
    print(recurse(2), decode(), decode.__name__, next(stream()), asyncio.run(serve()))
    print(inspect.iscoroutinefunction(request))
    try:
        with lmprof.range("raises"), lmprof.phase("decode", 1):
            raise KeyError
    except KeyError:
        lmprof.counter("queue", 4, "requests")
    with lmprof.range("pool"), multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(recurse, [0, 0])
"""


def test_ranges_and_phases_as_context_managers_and_decorators(record):
    recording = record(python(MARKED), env=PACKAGE)
    result = recording.report()
    assert recording.process.stdout == run(*python(MARKED), env=PACKAGE).stdout
    assert tokens(result) == {"prefill": 9, "decode": 1, "decode-failed": 0}
    assert marker_counts(result) == {
        "recurse": 5,
        "stream": 1,
        "request": 2,
        "pieces": 2,
        "raises": 1,
        "pool": 1,
    }
    total_ms = {marker["name"]: marker["total_ms"] for marker in result["markers"]}
    assert (total_ms["stream"] > 9, total_ms["pieces"] > 18, total_ms["request"] > 36) == (
        True,
    ) * 3
    assert (sensor(result, "value", "queue")["max"], dropped(result)) == (4, {})


def test_a_phase_around_an_engine_does_not_count_its_tokens_again(llama_python, model, record):
    script = f"""
        import llama_cpp, lmprof
        engine = llama_cpp.Llama({str(model())!r}, verbose=False)
        with lmprof.phase("prefill", tokens=5):
            engine.eval([1, 50, 51, 52, 53])
    """
    result = record([llama_python, *python(script)[1:]], env=PACKAGE).report()
    assert (tokens(result)["prefill"], tokens(result)["prefill-rest"]) == (5, 0)


def test_bad_arguments_fail_whether_or_not_something_records(lmprof):
    with pytest.raises(TypeError, match="must be a str, not NoneType"):
        lmprof.range(None)
    with pytest.raises(ValueError, match="-1 tokens"):
        lmprof.phase("decode", -1)


def test_load_gives_what_the_report_has_ready_for_pandas(lmprof, record, generate):
    recording = record(generate())
    trace, result = lmprof.load(recording.trace), recording.report()
    phases = pandas.DataFrame(trace.phases).groupby("name").sum()
    assert phases.tokens.to_dict() == tokens(result)
    assert phases.total_ms["decode"] == pytest.approx(result["phases"]["decode"]["total_ms"])
    kernels = pandas.DataFrame(trace.kernels)
    assert kernels.total_ms.sum() == pytest.approx(sum(k["total_ms"] for k in result["kernels"]))
    assert trace.tokens["latency_ms"] == [row["latency_ms"] for row in recording.rows("token")]
    peak = pandas.DataFrame(trace.counters).query("quantity == 'peak memory'")
    assert peak.value.max() == sensor(result, "peak memory")["max"]
    assert "llama.cpp" in trace.segments["engine"]


def test_the_traces_of_a_fleet_are_one_parquet_dataset(lmprof, record, generate, tmp_path):
    for command in (["true"], [FIXTURES / "marked_program", "generate"], generate()):
        lmprof.load(record(command).trace).to_parquet(tmp_path / "fleet")
    for table in (tmp_path / "fleet").iterdir():
        schemas = {str(pyarrow.dataset.dataset(file).schema) for file in table.iterdir()}
        assert (len(list(table.iterdir())), len(schemas)) == (3, 1)
    made = pandas.read_parquet(tmp_path / "fleet/tokens").groupby("trace").size()
    assert sorted(made) == [5, 8]


def test_load_says_what_is_wrong(lmprof, record, tmp_path):
    with pytest.raises(lmprof.TraceError, match="No such file"):
        lmprof.load(tmp_path / "none.lmtrace")
    trace = record([FIXTURES / "marked_program", "generate"]).trace
    trace.write_bytes(trace.read_bytes()[:-5])
    with pytest.warns(UserWarning, match="lacks events"):
        assert sum(lmprof.load(trace).phases["tokens"]) == 17


LOOK_AROUND = "import sys, sitecustomize; print(sys.path, sitecustomize.WHOSE)"


@pytest.mark.parametrize(
    "launcher", ['exec "$@"', 'PYTHONPATH=$OWN exec "$@"', 'PYTHONPATH=$OWN:$PYTHONPATH exec "$@"']
)
def test_the_users_sitecustomize_runs_and_the_path_is_theirs(launcher, record, tmp_path):
    write_tree(tmp_path, {"sitecustomize.py": "print('ran'); WHOSE = 'mine'"})
    settings = environment(PYTHONPATH=tmp_path, OWN=tmp_path)
    command = ["sh", "-c", launcher, "sh", *python(LOOK_AROUND)]
    assert record(command, env=settings).process.stdout == run(*command, env=settings).stdout

    command[-1] = "import sys; assert '_lmprof.imports' in sys.modules"
    record(command, env=settings)


def test_an_error_in_the_users_sitecustomize_is_still_shown(record, tmp_path):
    write_tree(tmp_path, {"sitecustomize.py": "import not_installed"})
    recording = record(python("print(1)"), env=environment(PYTHONPATH=tmp_path))
    assert recording.process.stdout == "1\n"
    assert "No module named 'not_installed'" in recording.process.stderr


def test_another_import_hook_may_ask_all_the_finders(record, tmp_path):
    finder = """
        import sys

        class Finder:
            def find_spec(name, path, target=None):
                others = [each for each in sys.meta_path if each is not Finder]
                return next(filter(None, (each.find_spec(name, path) for each in others)), None)

        sys.meta_path.insert(1, Finder)
        import torch
        print(torch.WHOSE)
    """
    write_tree(tmp_path, {"torch.py": "WHOSE = 'mine'"})
    recording = record(python(finder), cwd=tmp_path)
    assert recording.process.stdout == "mine\n"
    assert any("torch could not be observed" in note for note in recording.report()["notes"])


def test_a_python_that_ignores_the_hooks_is_named_as_the_cause(record):
    result = record([sys.executable, "-I", "-c", "pass"]).report()
    assert any("-E, -I or -S" in note for note in result["notes"])
