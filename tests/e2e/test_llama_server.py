import json
import os
import signal
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_adds_up, free_port, kernel_count, report, tokens, wait_until

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
KEY = "sk-not-for-the-trace"


def request(port, path, body=None):
    data = json.dumps(body).encode() if body else None
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    call = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers)
    return OPENER.open(call, timeout=200)


def is_ready(port):
    try:
        return request(port, "/health").status == 200
    except (urllib.error.URLError, ConnectionError):
        return False


def completion(prompt, count, **more):
    # Byte tokens are banned, since the server refuses to return broken UTF-8.
    bias = [[token, False] for token in range(259)]
    return {"prompt": prompt, "n_predict": count, "ignore_eos": True, "logit_bias": bias, **more}


@pytest.fixture
def serve(llama, model, start):
    def serve_with(*options):
        port = free_port()
        server, trace = start(
            [
                *(llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0, "-c", 4096),
                *("--host", "127.0.0.1", "--port", port, "--api-key", KEY, *options),
            ]
        )
        wait_until(lambda: is_ready(port))
        return server, trace, port

    return serve_with


def stop(server):
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait(timeout=60) == 0


def test_a_request_that_goes_on_from_the_last_and_one_that_throws(serve):
    server, trace, port = serve("-np", 1)
    prompt = [1, 300, 301]
    timings = []
    for _ in range(2):
        answer = json.load(request(port, "/completion", completion(prompt, 5, return_tokens=True)))
        prompt += answer["tokens"]
        timings.append(answer["timings"])
    with pytest.raises(urllib.error.HTTPError):
        request(port, "/detokenize", {"tokens": [999999]})
    stop(server)

    result = report(trace)
    assert [timing["prompt_n"] for timing in timings] == [3, 1]
    assert (tokens(result)["prefill"], tokens(result)["decode"]) == (4, 8)
    assert result["first_token"]["count"] == 2
    assert result["complete"]


def test_two_requests_at_once_and_a_cached_prompt(serve, tmp_path):
    server, trace, port = serve("-np", 2, "-b", 64, "-ub", 64)
    # One call starts both at once. Neither prompt fits a batch, so one sequence generates while the
    # other is still in its prompt.
    prompts = [[300] * 100, [301] * 100]
    answers = json.load(request(port, "/completion", completion(prompts, 20)))
    slot = answers[1]["id_slot"]
    answers.append(json.load(request(port, "/completion", completion(prompts[1], 9, id_slot=slot))))
    assert answers[2]["timings"]["prompt_n"] == 1  # the rest came from the cache

    stop(server)
    assert "First token" in (tmp_path / "stderr").read_text(errors="replace")

    result = report(trace)
    generated = sum(answer["timings"]["predicted_n"] for answer in answers)
    assert result["complete"]
    assert tokens(result)["prefill"] == sum(answer["timings"]["prompt_n"] for answer in answers)
    assert tokens(result)["sampling"] == generated == 49
    assert tokens(result)["decode"] == generated - 3
    assert result["first_token"]["count"] == 3
    assert result["phases"]["prefill"]["estimated"]
    assert kernel_count(result, phase="mixed") > 0
    assert max(row["sequences"] for row in report(trace, "--by", "batch")["rows"]) == 2
    assert KEY not in json.dumps(result)
    requests = report(trace, "--by", "request")["rows"]
    for phase in ("prefill", "decode"):
        shares = sum(row[f"{phase}_ms"] for row in requests)
        assert shares == pytest.approx(result["phases"][phase]["total_ms"])
    assert_adds_up(result)


@pytest.mark.parametrize("cache", [True, False])
def test_requests_and_their_prompt_cache(serve, cache):
    server, trace, port = serve("-np", 1)
    timings = []
    for turn in range(1, 4):
        body = completion("A chat that grows. " * 6 * turn, 4, cache_prompt=cache)
        timings.append(json.load(request(port, "/completion", body))["timings"])
    request(
        port, "/completion", completion("Another user's chat. " * 12, 4, cache_prompt=False)
    ).read()
    stop(server)

    result = report(trace, "--by", "request")
    rows = result["rows"][:3]
    assert [row["prompt_tokens"] for row in rows] == [timing["prompt_n"] for timing in timings]
    assert [row["reused_tokens"] > 100 for row in rows] == [False, cache, cache]
    assert [row["generated_tokens"] for row in result["rows"]] == [4] * 4
    assert all(0 < row["prefill_ms"] < row["first_token_ms"] < row["total_ms"] for row in rows)
    repeated = [
        f["evidence"]["repeated_tokens"]
        for f in result["findings"]
        if f["id"] == "prompt-reprocessed"
    ]
    earlier = sum(row["prompt_tokens"] for row in rows[:2])
    assert repeated == ([] if cache else [pytest.approx(earlier - 24, abs=24)])


def test_a_graph_that_the_recorder_forgot_is_described_again(serve):
    server, trace, port = serve("-np", 1)

    def evaluate(length):
        request(port, "/completion", completion([300] * length, 1, cache_prompt=False)).read()

    evaluate(200)
    # Two generations: src/record/sources/drain.cpp has their least length and number of graphs.
    for lengths in (range(10, 50), range(50, 90)):
        for length in lengths:
            evaluate(length)
        time.sleep(10.5)
    evaluate(200)
    stop(server)

    result = report(trace)
    assert result["complete"]
    assert result["lost_events"] == 0
    assert result["first_token"]["count"] == 82
    assert kernel_count(result, phase="prefill", name="result_output") == 82


def test_a_prompt_whose_start_changes_is_not_blamed_on_the_cache(serve):
    server, trace, port = serve("-np", 1)
    for hour in range(3):
        request(
            port, "/completion", completion(f"The hour is {hour}. " + "Be kind. " * 30, 1)
        ).read()
    stop(server)
    (found,) = (each for each in report(trace)["findings"] if each["id"] == "prompt-reprocessed")
    assert "as part of other prompts" in found["message"]
    assert "Put what changes" in found["advice"]
    assert "cache_prompt" not in found["advice"]


def test_a_request_waits_for_the_only_slot(serve):
    server, trace, port = serve("-np", 1, "--metrics")
    # The first has thousands of tokens to go, and is cancelled once the second is in the queue.
    with ThreadPoolExecutor() as pool:
        with request(port, "/completion", completion("First", 4000, stream=True)) as stream:
            stream.readline()
            later = pool.submit(request, port, "/completion", completion("The second", 2))
            wait_until(lambda: b"requests_deferred 1" in request(port, "/metrics").read())
        later.result().read()
    stop(server)
    first, second = report(trace, "--by", "request")["rows"]
    arrival = second["begin_ms"] - second["queued_ms"]
    assert first["begin_ms"] < arrival < first["begin_ms"] + first["total_ms"] < second["begin_ms"]
