import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from attaching import started
from process_tree import is_running
from server_loads import is_ready
from support import (
    LMPROF,
    ROOT,
    SOURCES,
    environment,
    free_port,
    report,
    run,
    shared_data,
    wait_until,
    write_script,
    write_tree,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

CHATS = [["Hello", "And then?", "Naïve 空\n"], ["Another"]]
KEY = "sk-not-for-the-report"


def save(conversations):
    Path("chats.json").write_text(json.dumps(conversations))
    return "chats.json"


def bench(*words, before=(), **options):
    done = run(*before, LMPROF, "bench", "--format", "json", *words, **options)
    return json.loads(done.stdout), done


def server(llama, model):
    # The grammar keeps a generated model from broken UTF-8, which the server refuses to send.
    return [
        *(llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0, "-c", 4096),
        *("--port", free_port(), "--api-key", KEY, "--chat-template", "chatml"),
        *("--grammar", "root ::= [ w0-9]{200}"),
    ]


def stand_in():
    return ["--", sys.executable, SOURCES / "chat_server.py", "--port", free_port(), Path.cwd()]


def requests():
    return [json.loads(line) for line in Path("requests").read_text().splitlines()]


def has_ended():
    return not is_running(Path("pid").read_text())


def assert_counts_are_the_servers(result, count):
    assert result["complete"]
    assert len(result["turns"]) == count
    for turn in result["turns"]:
        assert turn["source"] == "trace"
        assert turn["prompt_tokens"] == turn["server_prompt_tokens"] > 0
        assert turn["generated_tokens"] == turn["server_generated_tokens"] > 1
        assert 0 < turn["first_token_ms"] <= turn["client_first_token_ms"]
        assert turn["peak_memory_bytes"] > 1e6


def test_each_turn_on_llama_server_with_energy_and_heat(recent_llama, model, tmp_path):
    battery = "sys/class/power_supply/battery"
    sensors = {
        "sys/class/thermal/thermal_zone0/temp": 41000,
        f"{battery}/type": "Battery",
        f"{battery}/status": "Discharging",
        f"{battery}/power_now": 5000000,
    }
    write_tree(tmp_path / "root", sensors)
    flags = ["--max-tokens", 12, "--cool-to", 45, "--", *server(recent_llama, model)]
    result, done = bench(save(CHATS), *flags, env=environment(LMPROF_SENSOR_ROOT=tmp_path / "root"))

    assert_counts_are_the_servers(result, 4)
    turns = result["turns"]
    assert [(t["conversation"], t["turn"]) for t in turns] == [(1, 1), (1, 2), (1, 3), (2, 1)]
    assert [t["load_ms"] is not None for t in turns] == [True, False, False, False]
    assert turns[1]["reused_tokens"] >= turns[0]["prompt_tokens"]
    for turn in turns:
        assert turn["temperature_c"] == 41
        watts = turn["prefill_j_per_token"] * turn["prefill_tokens_per_second"]
        assert watts == pytest.approx(5)
        assert 0 < turn["decode_j_per_token"] * turn["decode_tokens_per_second"] <= 5.001
    rows = report(result["traces"][0], "--by", "token")["rows"]
    later_ms = sum(r["evaluation_ms"] + r["sampling_ms"] for r in rows if r["phase"] == "decode")
    later_j = sum(t["decode_j_per_token"] * (t["generated_tokens"] - 1) for t in turns)
    assert later_j == pytest.approx(5 * later_ms / 1000, rel=1e-4)
    sampled = report(result["traces"][0])["phases"]["sampling"]["tokens"]
    assert sampled == sum(turn["generated_tokens"] for turn in turns)
    assert KEY not in done.stdout + done.stderr


def test_llama_server_on_a_device_anew_for_each_conversation(remote, recent_llama, model):
    flags = ["--on", remote.url, "--restart", "--max-tokens", 8]
    command = server(recent_llama, model)
    result, _ = bench(save(CHATS), *flags, "--", *command, env=remote.env, before=remote.beside())
    assert_counts_are_the_servers(result, 4)
    assert [t["load_ms"] is not None for t in result["turns"]] == [True, False, False, True]
    assert len(result["traces"]) == 2
    assert not list((remote.files / "runs").iterdir())


def test_a_sustained_load_goes_round_the_conversations(recent_llama, model):
    flags = ["--sustain", "2s", "--max-tokens", 16, "--", *server(recent_llama, model)]
    result, _ = bench(save([["Hi"]]), *flags)
    assert result["turns"][-1]["conversation"] > 1
    windows = result["sustain"]["windows"]
    assert len(windows) >= 4
    assert all(window["tokens_per_second"] > 0 for window in windows)


def test_each_turn_carries_the_chat_so_far():
    result, _ = bench(save(CHATS), "--max-tokens", 7, *stand_in())
    second = requests()[1]
    assert [m["content"] for m in second["messages"]] == ["Hello", "re Hello", "And then?"]
    assert (second["model"], second["max_tokens"]) == ("first-model", 7)
    assert len(requests()[3]["messages"]) == 1
    # No engine is seen, so the figures say whose they are.
    assert {turn["source"] for turn in result["turns"]} == {"client"}
    assert result["turns"][0]["prefill_tokens_per_second"] is None
    assert has_ended()


def test_the_shipped_conversations_and_melts():
    result, _ = bench(ROOT / "examples/conversations.json", *stand_in())
    assert len(result["turns"]) == 20
    melt = shared_data("workloads/melt_conversations.json")
    Path("requests").unlink()
    bench(melt, "--limit", 3, *stand_in())
    wanted = [prompt for chat in json.loads(melt.read_text())[:3] for prompt in chat]
    assert [request["messages"][-1]["content"] for request in requests()] == wanted


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('["a", "b"]', "utf-8-sig"),
        ('{"conversations": [["a", "b"]]}', "utf-16"),
        ('[[{"role": "user", "content": "a"}, {"role": "assistant"}, "b"]]', "utf-8"),
        ('{"messages": [{"from": "human", "value": "a"}]}\r\n{"messages": ["b"]}\r\n', "utf-8"),
    ],
)
def test_other_forms_of_conversations(text, encoding):
    Path("chats.json").write_text(text, encoding)
    bench("chats.json", *stand_in())
    assert [request["messages"][-1]["content"] for request in requests()] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[["a"],\n["b" "c"]]', "line 2"),
        ("[]", "no conversations"),
        ('[["a"], ["b", 7]]', "item 2 of conversation 2"),
        ("[[], []]", "conversation 1 has no prompt"),
    ],
)
def test_a_mistake_in_the_conversations_starts_nothing(text, cause):
    Path("chats.json").write_text(text)
    done = run(LMPROF, "bench", "chats.json", *stand_in(), check=False)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not Path("pid").exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("!error", "in mid-stream, the server said: out of memory"),
        ("!refuse", "answered 400: the context is full"),
        ("!crash", "killed by signal 6"),
        ("!hang", "did not end within 2 s"),
    ],
)
def test_a_failed_turn_keeps_the_others_and_the_next_start_goes_on(fault, cause):
    Path("faulty").touch()
    words = [save([["one", fault, "three"]]), "--timeout", "2s", *stand_in()]
    result, done = bench(*words, check=False)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "turn 2 of conversation 1" in result["error"]
    assert (result["complete"], len(result["turns"])) == (False, 1)
    assert has_ended()

    Path("faulty").unlink()
    result, _ = bench(*words)
    assert len(result["turns"]) == 3
    assert [r["messages"][-1]["content"] for r in requests()] == ["one", fault, fault, "three"]
    assert requests()[2] == requests()[1]

    bench(*words)  # one that has finished is measured anew
    assert len(requests()) == 7


def test_a_server_that_never_becomes_ready_or_ends_first():
    Path("loading").touch()
    done = run(LMPROF, "bench", save(CHATS), "--ready-timeout", "2s", *stand_in(), check=False)
    assert done.returncode == 2
    assert "not ready after 2 s" in done.stderr
    assert "503: Loading model" in done.stderr
    assert has_ended()

    failing = ["sh", "-c", "echo no such model; exit 3"]
    done = run(LMPROF, "bench", "chats.json", "--port", free_port(), "--", *failing, check=False)
    assert "exit code 3 before it was ready" in done.stderr
    assert "no such model" in done.stderr


@pytest.mark.parametrize(
    ("program", "port"), [("llama serve", 9931), ("llama-server", 9931), ("llama-server", 8080)]
)
def test_the_default_ports_of_llama_cpp(program, port):
    # In a network of its own, these ports are nobody else's.
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    alone = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if (trial := run(*alone, "true", check=False)).returncode != 0:
        pytest.skip(f"no private network here: {trial.stderr.strip()}")
    name, *subcommand = program.split()
    write_script(Path(name), f"exec {sys.executable} {SOURCES}/chat_server.py --port {port} .")
    words = ["bench", save(CHATS), "--format", "json", "--", f"./{name}", *subcommand]
    result = json.loads(run(*alone, LMPROF, *words).stdout)
    assert (result["complete"], len(result["turns"])) == (True, 4)
    assert report(result["traces"][0])["command"] == program.split()


def test_another_server_on_the_port_is_not_measured():
    command = [str(word) for word in stand_in()]
    with subprocess.Popen(command[1:], stderr=subprocess.DEVNULL) as other:
        try:
            with socket.socket() as client:
                wait_until(lambda: client.connect_ex(("127.0.0.1", int(command[4]))) == 0)
            done = run(LMPROF, "bench", save(CHATS), *command, check=False)
        finally:
            other.terminate()
    assert "another server already answers" in done.stderr
    assert not Path("requests").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_server_never_outlives_lmprof(number):
    Path("faulty").touch()
    words = [str(word) for word in (LMPROF, "bench", save([["one", "!hang"]]), *stand_in())]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, start_new_session=True)
    wait_until(lambda: Path("requests").exists() and "!hang" in Path("requests").read_text())
    os.killpg(process.pid, number)
    output, _ = process.communicate(timeout=60)
    wait_until(has_ended, 30)
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert "1 turn finished before it stopped" in output


def message(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize(
    ("conversations", "sent"),
    [
        (
            [{"system": "Be brief", "conversations": [{"from": "human", "value": "hi"}]}],
            [["system: Be brief", "user: hi"]],
        ),
        ({"system": "Be brief", "prompt": "hi"}, [["system: Be brief", "user: hi"]]),
        (
            [
                [
                    message("developer", "A"),
                    message("User", "b"),
                    message("system", "C"),
                    message("tool", "d"),
                ]
            ],
            [
                ["system: A", "user: b"],
                ["system: A", "user: b", "assistant: re b", "system: C", "user: d"],
            ],
        ),
        ([{"conversation": [message("user", [{"type": "text", "text": "hi"}])]}], [["user: hi"]]),
        ([{"prompt": "a"}, [], {"prompt": "b"}], [["user: a"], ["user: b"]]),
    ],
)
def test_each_message_is_sent_in_its_place(conversations, sent):
    bench(save(conversations), *stand_in())
    assert [
        [f"{m['role']}: {m['content']}" for m in body["messages"]] for body in requests()
    ] == sent


def test_thoughts_count_as_generated_tokens():
    """The stand-in thinks for a second between its first token and its others."""
    Path("faulty").touch()
    result, _ = bench(save([["!think"]]), *stand_in())
    assert result["turns"][0]["decode_tokens_per_second"] < 10


def test_a_server_that_is_already_running(recent_llama, model):
    command = server(recent_llama, model)
    with started(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: is_ready(command[command.index("--port") + 1]))
        for _ in range(2):
            result, _ = bench(save([["Why?", "How?"]]), "--max-tokens", 8, "--pid", process.pid)
            assert_counts_are_the_servers(result, 2)
        assert process.poll() is None
    gone = run(LMPROF, "bench", "chats.json", "--pid", process.pid, check=False)
    assert (gone.returncode, gone.stderr.startswith("lmprof: there is no process")) == (2, True)
