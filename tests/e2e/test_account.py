"""The account of a server's wait on the real llama-server, and the findings that rest on it.

`scripts/bench advice` checks their costs.
"""

import datetime
import re
import time

import pytest
from server_loads import llama_server, words
from support import LMPROF, SOURCES, Recording, record_command, run


@pytest.fixture
def served(recent_llama, model, tmp_path):
    def serve(load, *options):
        trace = tmp_path / "run.lmtrace"
        program = [
            recent_llama.folder / "llama-server",
            "-m",
            model(),
            "-t",
            1,
            "-ngl",
            0,
            "-c",
            16384,
        ]
        with llama_server(record_command(trace, [*program, *options])) as server:
            load(server)
        return Recording(trace, None)

    return serve


def finding(result, wanted):
    (found,) = [each for each in result["findings"] if each["id"] == wanted]
    return found


def test_requests_wait_for_the_only_slot(served):
    began = time.time()
    recording = served(lambda server: server.ask_at_once(4, 800), "-np", 1)
    result = recording.report("--by", "request")
    slots = finding(result, "queueing")["evidence"]["requests_at_once"]
    assert f"-np {slots:g}" in finding(result, "queueing")["advice"]
    longest = max(result["rows"], key=lambda row: row["queued_ms"])["request"]
    assert "for 1 slot" in finding(recording.report("--request", longest), "queueing")["message"]
    in_sampling = {each["id"] for each in recording.report("--phase", "sampling")["findings"]}
    assert not in_sampling & {"queueing", "outside-the-model"}
    wait, rows = result["wait"], result["rows"]
    assert wait["of"] == "requests"
    assert wait["stages"]["queueing"] == pytest.approx(sum(row["queued_ms"] for row in rows))
    assert wait["total_ms"] == pytest.approx(
        sum(row["queued_ms"] + row["total_ms"] for row in rows)
    )
    assert all(
        began < datetime.datetime.fromisoformat(row["time"]).timestamp() < time.time()
        for row in rows
    )
    text = recording.text()
    assert "4 requests waited" in text
    assert len(text.splitlines()) <= 40


def test_a_prompt_holds_up_an_answer(served):
    # The prompt is one batch, and takes several times as long as the answer's own tokens, which a
    # busy machine slows more.
    recording = served(lambda server: server.interrupt_an_answer(600, 6000), "-np", 2, "-b", 8192)
    result = recording.report("--by", "request")
    answer, prompt = result["rows"]
    assert answer["blocked_ms"] == pytest.approx(
        prompt["prefill_ms"] + prompt["sampling_ms"], rel=0.01
    )
    assert "-b 128" in finding(result, "blocked-by-prompt")["advice"]
    (token,) = result["wait"]["outliers"]
    assert "another request's prompt" in token["difference"]

    own = recording.report("--request", 0, "--by", "request")
    assert own["rows"] == [answer]
    assert (
        finding(own, "blocked-by-prompt")["cost_ms"]
        == finding(result, "blocked-by-prompt")["cost_ms"]
    )
    assert len(recording.rows("token", "--request", 0)) == 600
    assert [row["request"] for row in recording.rows("request", "--request", 1)] == [1]
    refused = run(LMPROF, "report", recording.trace, "--request", 2, check=False)
    assert (refused.returncode, refused.stderr) == (
        2,
        "lmprof: --request 2: the trace has 2, numbered from 0. `--by request` lists them.\n",
    )


@pytest.mark.parametrize("is_first", [True, False])
def test_a_clock_in_the_prompt(served, is_first):
    def load(server):
        for minute in range(4):
            clock, text = words(20, 320 + minute), words(400)
            server.ask([*clock, *text] if is_first else [*text, *clock], 1)

    found = [
        each
        for each in served(load, "-np", 1).report()["findings"]
        if each["id"] == "prompt-reprocessed"
    ]
    assert len(found) == is_first
    for each in found:
        assert 1100 < each["evidence"]["repeated_tokens"] <= 1200
        assert "at its end" in each["advice"]


def test_the_request_that_stands_out(served):
    def load(server):
        for number in range(7):
            server.ask(words(8, 300 + number), 3000 if number == 4 else 4)

    recording = served(load, "-np", 1)
    outlier = recording.report()["wait"]["outliers"][0]
    assert (outlier["kind"], outlier["number"]) == ("request", 4)
    assert "more is decode, with 3000 tokens against 4." in outlier["difference"]
    assert "Request 4 took" in recording.text()


def test_a_wrapper_that_works_after_the_model(llama_python, model, record):
    program = [llama_python, SOURCES / "sampling/log_probabilities.py", model("wide"), 16, "asked"]
    result = record(program).report()
    wait, found = result["wait"], finding(result, "outside-the-model")
    assert wait["of"] == "run"
    assert wait["total_ms"] == pytest.approx(
        result["wall_time"]["total_ms"] - result["wall_time"]["probe_ms"]
    )
    # The cost leaves out the time in which the program had no core.
    assert 0 < found["cost_ms"] <= wait["stages"]["outside the model"]
    assert "Most of it is " in found["message"]


def test_requests_have_their_numbers_in_the_servers_log(served, tmp_path):
    log = tmp_path / "server.log"
    recording = served(lambda server: server.ask_at_once(3, 20), "-np", 2, "--log-file", log)
    logged = re.findall(r"id +(\d+) \| task (\d+) \| processing task", log.read_text())
    assert len(logged) == 3
    assert {(row["sequence"], row["task"]) for row in recording.rows("request")} == {
        (int(slot), int(task)) for slot, task in logged
    }
