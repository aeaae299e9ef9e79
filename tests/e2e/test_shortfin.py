"""shortfin's LLM server, on the CPU.

There it deadlocks by itself when it starts two prefills or two decodes together, so no test asks
for more sequences than a batch holds.
"""

import itertools
import json
import os
import shutil
import signal
import sys
import urllib.request
from pathlib import Path

import pytest
from conftest import missing
from support import (
    SOURCES,
    assert_adds_up,
    environment,
    free_port,
    kernel_count,
    report,
    run,
    tokens,
    wait_until,
)
from test_iree import iree_model

SERVE = SOURCES / "iree/serve.py"
DISPATCHES_A_CALL = 5

pytestmark = [pytest.mark.usefixtures("in_scratch_folder"), pytest.mark.timeout(120)]


@pytest.fixture(scope="module")
def shortfin():
    return os.environ.get("LMPROF_TEST_SHORTFIN_PYTHON") or missing("shortfin")


@pytest.fixture(scope="module")
def flags(shortfin):
    def make(*options):
        folder = iree_model(shortfin, "--width", 64, *options)
        return [
            *("--device", "local-task", "--vmfb", folder / "model.vmfb", "--parameters"),
            *("--model_config", folder / "config.json", "--host", "127.0.0.1"),
            *("--tokenizer_json", folder / "tokenizer.json"),
        ]

    return make


def prompt(length, first=1):
    return " ".join(f"w{(first + place) % 64}" for place in range(length))


def request(length, answer, **settings):
    return {
        "text": prompt(length, first=answer),
        "sampling_params": {"max_completion_tokens": answer, **settings},
    }


def serve(shortfin, flags, *clients):
    return [shortfin, SERVE, json.dumps(clients), *flags]


def evaluated(output):
    """By the server's own lists of what it put in each batch."""
    return {
        name: sum(count for phase, count, _ in output["calls"] if phase == name)
        for name in ("prefill", "decode")
    }


def test_batches_requests_and_dispatches(record, shortfin, flags):
    lengths, counts = [21, 1, 9], [3, 8, 6]
    together = {
        "text": [prompt(length) for length in lengths],
        "sampling_params": [{"max_completion_tokens": count} for count in counts],
    }
    command = serve(shortfin, flags(), [together, request(17, 4)])
    recording = record(command)
    output = json.loads(recording.process.stdout)
    assert output["answers"] == json.loads(run(*command).stdout)["answers"]
    assert list(Path().iterdir()) == [Path("run.lmtrace")]

    result = recording.report("--by", "batch")
    words = sum(len(text.split()) for reply in output["answers"][0] for (text,) in reply)
    assert (evaluated(output), words) == ({"prefill": 48, "decode": 17}, 21)
    assert tokens(result) == {
        "load": 0,
        "tokenize": 48,
        "sampling": words,
        "detokenize": words,
        **evaluated(output),
    }
    for name in ("prefill", "decode"):
        rows = [row for row in result["rows"] if row["phase"] == name]
        own = [call for call in output["calls"] if call[0] == name]
        assert [row["tokens"] for row in rows] == [count for _, count, _ in own]
        assert 0 < result["phases"][name]["total_ms"] < sum(ns for _, _, ns in own) / 1e6 * 1.001
        assert kernel_count(result, phase=name) > 0
    in_calls = sum(kernel["count"] for kernel in result["kernels"] if "$async" in kernel["name"])
    assert in_calls == DISPATCHES_A_CALL * len(output["calls"])
    requests = [
        (row["prompt_tokens"], row["generated_tokens"]) for row in recording.rows("request")
    ]
    assert sorted(requests) == [(1, 8), (9, 6), (17, 4), (21, 3)]
    assert result["first_token"]["count"] == 4
    assert (result["notes"], result["lost_events"]) == ([], 0)
    assert_adds_up(result)
    assert "shortfin (3.9.0)" in recording.text()


def test_a_prefill_beside_a_decode_keeps_its_own_dispatches(record, shortfin, flags):
    clients = [request(5, 200)], [request(300, 2 + place) for place in range(4)]
    recording = record(serve(shortfin, flags(), *clients))
    result = recording.report()
    assert tokens(result).items() >= evaluated(json.loads(recording.process.stdout)).items()
    for name in ("prefill", "decode"):
        assert {k["name"].partition("_")[0] for k in result["kernels"] if k["phase"] == name} == {
            name
        }
    assert_adds_up(result)


def test_chunks_a_shared_prefix_and_beams(record, shortfin, flags):
    options = ["--chunk_block_size", 2, "--prefix_sharing_algorithm", "trie"]
    requests = [request(70, 3), request(70, 3), request(5, 4, num_beams=2)]
    recording = record(serve(shortfin, flags("--prefill-position") + options, requests))
    own = evaluated(json.loads(recording.process.stdout))
    assert own == {"prefill": 70 + 22 + 5, "decode": 2 + 2 + 2 * 3}
    assert tokens(recording.report()).items() >= own.items()
    rows = recording.rows("request")
    found = [(row["reused_tokens"], row["prompt_tokens"], row["generated_tokens"]) for row in rows]
    assert found == [(0, 70, 3), (48, 22, 3), (0, 5, 4)]


def test_batches_that_overlap_on_a_thread_share_no_time(record):
    # As they do on a GPU. They are driven directly here, because of the deadlock.
    script = """
import time
from _lmprof import probe
from _lmprof.iree import calls
from _lmprof.shortfin import batches
function = calls.Function("decode_bs4", probe.new_context())
lane = batches.Lane()
for task in (1, 2, 3):
    parts = [probe.Part(sequence, 5, 1) for sequence in range(task)]
    lane.add(batches.Batch(task, function, "decode", parts, began_late=task > 1))
for task, failed in ((1, False), (1, True), (3, False), (2, True)):
    time.sleep(0.002)
    lane.end(task, failed)
"""
    rows = record([sys.executable, "-c", script]).rows("batch")
    found = [(row["phase"], row["tokens"]) for row in rows]
    assert found == [("decode", 1), ("decode-failed", 0), ("decode", 3)]
    for before, after in itertools.pairwise(rows):
        assert before["begin_ms"] + before["total_ms"] <= after["begin_ms"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_stopped_server_yields_its_trace(start, shortfin, flags, tmp_path, stop):
    port = free_port()
    server = [shortfin, "-m", "shortfin_apps.llm.server", *flags(), "--port", port]
    process, trace = start(server)
    log = tmp_path / "stderr"
    wait_until(lambda: "Uvicorn running" in log.read_text() or process.poll() is not None)
    body, headers = json.dumps(request(7, 5)).encode(), {"Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    asked = urllib.request.Request(f"http://127.0.0.1:{port}/generate", body, headers)
    with opener.open(asked, timeout=60) as reply:
        assert len(json.load(reply)["responses"][0]["responses"][0]["text"].split()) == 5
    # A terminal signals the whole group, and a service manager only the first process.
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    process.wait(60)
    result = report(trace)
    assert tokens(result).items() >= {"prefill": 7, "decode": 4, "sampling": 5}.items()
    assert kernel_count(result, phase="decode") == 4 * DISPATCHES_A_CALL
    assert result["lost_events"] == 0


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("create_prefill_req", "phases, tokens and CPU dispatches"), ("_functions", "From then on")],
)
def test_a_release_with_another_interface_runs_on(record, shortfin, flags, name, outcome):
    found = run(shortfin, "-c", "import shortfin_apps as s; print(s.__path__[0])").stdout.strip()
    components = Path(shutil.copytree(found, "changed/shortfin_apps")) / "llm/components"
    for source in (components / "invocation.py", components / "decoder/decoder.py"):
        source.write_text(source.read_text().replace(name, f"{name}_renamed"))
    command = serve(shortfin, flags(), [request(7, 5)])
    recording = record(command, env=environment(PYTHONPATH="changed"))
    ((((answer,),),),) = json.loads(recording.process.stdout)["answers"]
    assert len(answer.split()) == 5
    result = recording.report()
    assert not result["phases"].keys() & {"prefill", "decode", "sampling"}
    (note,) = result["notes"]
    assert "shortfin 3.9.0" in note
    assert outcome in note
