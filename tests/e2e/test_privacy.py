"""No prompt or key reaches what gets shared, and what is temporary is the user's alone."""

import ctypes
import json
import os
import re
import shlex
import signal
import stat
import struct
import sys
from pathlib import Path

import pytest
from support import (
    CALM,
    FIXTURES,
    LMPROF,
    ROOT,
    environment,
    free_port,
    run,
    tokens,
    toy,
    wait_until,
    write_script,
)
from test_llama_server import KEY, OPENER, completion, is_ready, request
from test_onnx_runtime import loop, onnx_model, onnx_python  # noqa: F401 (fixtures)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SECRET = "hunter2swordfish"
KEPT = "planted7andkept"
URL = f"https://user:{SECRET}@host.invalid/model.gguf?token={SECRET}"
# A trace keeps the last one, which shows that the search can find what is there.
VARIABLES = {"HF_TOKEN": SECRET, "LLAMA_SECRET": SECRET, SECRET: "1", "OPENBLAS_CORETYPE": KEPT}


def unpacked(trace):
    """The file, and then each of its chunks as it was before compression."""
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
    zstd.ZSTD_decompress.restype = ctypes.c_size_t
    parts, (place,) = [trace], struct.unpack_from("<I", trace, 12)
    while place < len(trace):
        magic, _, codec, stored, size = struct.unpack_from("<4sHHII", trace, place)
        assert magic == b"\x89LMC"
        place += 24 + stored
        if codec != 0:
            plain = ctypes.create_string_buffer(size)
            assert zstd.ZSTD_decompress(plain, size, trace[place - stored : place], stored) == size
            parts.append(plain.raw)
    return b"".join(parts)


def holders(text, paths):
    found = set()
    for path in paths:
        data = path.read_bytes()
        if text.encode() in (unpacked(data) if data.startswith(b"\x89LMTRACE") else data):
            found.add(path.name)
    return found


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def assert_shares_no(secrets, trace):
    Path("shared").mkdir()
    for form in ("text", "json", "md", "csv", "html"):
        run(LMPROF, "report", trace, "--format", form, "-o", f"shared/{form}")
    for by in ("token", "request", "thread", "marker", "sensor"):
        run(LMPROF, "report", trace, "--by", by, "--format", "json", "-o", f"shared/by-{by}")
    for form in ("perfetto", "chrome", "sqlite", "tables"):
        run(LMPROF, "export", trace, "--to", form, "-o", f"shared/{form}")
    files = [trace, *files_in("shared")]
    assert holders(KEPT, files) >= {trace.name, "json", "sqlite"}
    # Each format's text is open to the search.
    assert holders("MUL_MAT", files) >= {
        "text",
        "md",
        "csv",
        "html",
        "perfetto",
        "chrome",
        "tables",
    }
    for secret in secrets:
        assert holders(secret, files) == set()


@pytest.mark.parametrize("way", ["-p", "--prompt=", "-f", "sh -c", "python -c", "env"])
def test_a_prompt(recent_llama, model, record, way):
    words = [str(word) for word in recent_llama.completion(model(), prompt=SECRET, generate=2)]
    rest = [word for word in words if word not in ("-p", SECRET)]
    Path("prompt.txt").write_text(SECRET)
    write_script(Path("split"), 'prompt=${1#*=}; shift; exec "$@" -p "$prompt"')
    command = {
        "-p": [*words, "--hf-token", SECRET],
        "--prompt=": ["./split", f"--prompt={SECRET}", *rest],
        "-f": [*rest, "-f", "prompt.txt"],
        "sh -c": ["sh", "-c", shlex.join(words)],
        "python -c": [sys.executable, "-c", f"import subprocess; subprocess.run({words})"],
        "env": ["env", f"API_KEY={SECRET}", *words],
    }[way]
    recording = record(command, env=environment(**VARIABLES))
    assert tokens(recording.report())["prefill"] > len(SECRET)
    assert_shares_no([SECRET], recording.trace)


def test_any_place_on_a_command_line(record):
    words = [
        *(SECRET, URL, "-mu", URL, f"--model-url={URL}", f"user:{SECRET}@host.invalid"),
        *("--api-key", SECRET, f"--api-key={SECRET}", "--api-key", f"--{SECRET}"),
        *("--hf-token", SECRET, "-hft", SECRET, "-H", f"Authorization: Bearer {SECRET}"),
        *(f"-p{SECRET}", f"-{SECRET}", f"./{SECRET}", json.dumps({"prompt": SECRET})),
    ]
    trace = record(toy("run=1", *words), env=environment(**VARIABLES)).trace
    assert (holders(SECRET, [trace]), holders(KEPT, [trace])) == (set(), {trace.name})


def test_numbers_addresses_and_folders(recent_llama, model, record):
    folder = Path("someone").absolute()
    folder.mkdir()
    (folder / "merger.txt").touch()
    (folder / "tiny.gguf").symlink_to(model())
    words = recent_llama.completion(folder / "tiny.gguf", generate=2)
    private = ["4111-1111-1111-1111", "078-05-1120", "--passwd", "482913", "--host", "10.1.2.3"]
    write_script(folder / "start", 'shift 7; exec "$@"')
    recording = record(
        [folder / "start", folder / "merger.txt", *private, *words], env=environment(**VARIABLES)
    )
    assert "tiny.gguf" in recording.report()["command"]
    secrets = ["someone", "merger", str(recent_llama.folder), "4111-1111", "078-05", "10.1.2.3"]
    assert_shares_no(secrets, recording.trace)
    assert "482913" not in recording.report()["command"]


def test_a_plan_gets_its_paths_from_the_recording_machine_alone(recent_llama, model, record):
    path = Path(os.fsdecode(b"models/mod\xe8le.gguf")).absolute()
    path.parent.mkdir()
    path.symlink_to(model())
    here, elsewhere = (
        environment(XDG_CACHE_HOME=Path(name).absolute()) for name in ("here", "there")
    )
    command = recent_llama.completion(path, prompt=SECRET, generate=2)
    trace = record(command, "phase", env=here, umask=0).trace
    assert holders(SECRET, files_in("here")) == set()
    assert all(map(is_private, files_in("here/lmprof/paths")))

    run(LMPROF, "tune", "--from", trace, "-o", "there.toml", env=elsewhere)
    refusal = run(LMPROF, "tune", "there.toml", check=False).stderr
    assert "<fill in: the path of mod" in refusal

    plan = run(LMPROF, "tune", "--from", trace, env=here).stdout
    assert "/mod{0xe8}le.gguf" in plan
    command_line = re.search("^command = .*", plan, re.MULTILINE)[0]
    Path("here.toml").write_text(
        f'{command_line}\nrepeats = 1\n[parameters]\nthreads = [1]\nflash = ["on"]'
    )
    result = json.loads(run(LMPROF, "tune", "here.toml", "--format", "json").stdout)
    assert [variant["status"] for variant in result["variants"]] == ["ok"]


def test_a_servers_requests_and_key(recent_llama, model, start):
    port, metrics_port = free_port(), free_port()
    server, trace = start(
        [
            *(recent_llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0, "-c", 512),
            *("--host", "127.0.0.1", "--port", port, "--api-key", KEY),
        ],
        flags=["--metrics", f"127.0.0.1:{metrics_port}"],
        env=environment(**VARIABLES),
    )
    wait_until(lambda: is_ready(port))
    answer = json.load(request(port, "/completion", completion(SECRET, 8)))["content"].strip()
    assert len(answer) > 16

    def metrics():
        text = OPENER.open(f"http://127.0.0.1:{metrics_port}/metrics", timeout=60).read().decode()
        return text if "MUL_MAT" in text else None

    served = wait_until(metrics)
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait(timeout=60) == 0
    assert not any(secret in served for secret in (SECRET, KEY, answer))
    assert_shares_no([SECRET, KEY, answer], trace)


def is_private(path):
    return stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.fixture
def careless(tmp_path):
    """Runs a program under umask 0. Its temporary files stay, and none may be open to others."""
    folders = {name: tmp_path / name.lower() for name in ("TMPDIR", "HOME", "XDG_CACHE_HOME")}
    for folder in folders.values():
        folder.mkdir()
    variables = {**VARIABLES, **folders, "LD_PRELOAD": FIXTURES / "libkeep_files.so"}

    def run_one(*command, makes, **more):
        done = run(*command, env=environment(**variables, **more), umask=0)
        made = [path for folder in folders.values() for path in folder.iterdir()]
        assert [path for path in made if not is_private(path)] == []
        assert all(any(folders[name].iterdir()) for name in makes)
        return done

    return run_one


def assert_experiment_keeps(in_private, nowhere=()):
    """Logs and the journal hold what the engine printed, and are not for sharing."""
    stored = files_in("lmprof-runs")
    traces = [path for path in stored if path.suffix == ".lmtrace"]
    assert holders(KEPT, traces) == {trace.name for trace in traces} != set()
    assert holders(in_private, [*traces, *files_in("results")]) == set()
    assert all(holders(secret, [*stored, *files_in("results")]) == set() for secret in nowhere)
    assert all(is_private(path) for path in [Path("lmprof-runs"), *Path("lmprof-runs").iterdir()])


@pytest.mark.parametrize("form", ["json", "html"])
def test_bench(recent_llama, model, careless, form):
    Path("results").mkdir()
    Path("chats.json").write_text(json.dumps([[SECRET]]))
    careless(
        *(LMPROF, "bench", "chats.json", "-o", f"results/bench.{form}", "--"),
        *(recent_llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0, "-c", 512),
        *("--port", free_port(), "--api-key", KEY, "--chat-template", "chatml"),
        *("--grammar", "root ::= [ w0-9]{20}"),
        makes=["TMPDIR"],
    )
    assert holders(KEY, files_in("tmpdir"))
    assert_experiment_keeps(SECRET, nowhere=[KEY])


def test_diff(recent_llama, model, careless):
    Path("results").mkdir()
    words = recent_llama.completion(model(), "--hf-token", KEY, prompt=SECRET, generate=2)
    line = f"API_KEY={KEY} {shlex.join(map(str, words))}"
    flags = ["--run", "--budget", 0, "-o", "results/diff.json"]
    careless(LMPROF, "diff", *flags, line, line, makes=["XDG_CACHE_HOME"])
    assert_experiment_keeps(SECRET, nowhere=[KEY])
    traces = sorted(Path("lmprof-runs").rglob("*.lmtrace"))
    for form in ("txt", "md", "html"):
        run(LMPROF, "diff", *traces[:2], "-o", f"results/diff.{form}")
    assert_experiment_keeps(SECRET, nowhere=[KEY])


def test_tune(recent_llama, model, careless):
    words = recent_llama.completion(model(), "--hf-token", KEY, prompt=SECRET, generate="{n}")
    Path("plan.toml").write_text(
        f"command = {json.dumps([str(word) for word in words])}\nrepeats = 2\n"
        f'[parameters]\nn = [2, 3]\n[environment]\nLD_PRELOAD = "{CALM}"\n'
    )
    done = careless(LMPROF, "tune", "plan.toml", "--format", "json", makes=["XDG_CACHE_HOME"])
    assert_experiment_keeps(SECRET, nowhere=[KEY])
    # The best command is there to be run, so it is the plan's, word for word.
    result = json.loads(done.stdout)
    assert SECRET in result["best"].pop("command")
    assert not any(secret in json.dumps(result) for secret in (SECRET, KEY))


@pytest.mark.parametrize("user", ["import", "sqlite", "python"])
def test_temporary_files(record, careless, user):
    trace = record(toy("run=1")).trace
    Path("chrome.json").write_text('[{"name": "a", "ph": "X", "ts": 1, "dur": 1, "pid": 1}]')
    command = {
        "import": [LMPROF, "report", "chrome.json"],
        "sqlite": [LMPROF, "export", trace, "--to", "sqlite", "-o", "run.sqlite"],
        "python": [sys.executable, "-Bc", f"import lmprof; lmprof.load('{trace}')"],
    }[user]
    path = f"{LMPROF.parent}:{os.environ['PATH']}"
    careless(*command, makes=["TMPDIR"], PYTHONPATH=ROOT / "python", PATH=path)


def test_onnx_runtimes_profiles(loop, careless):  # noqa: F811
    careless(LMPROF, "record", "--", *loop("cpp"), makes=["TMPDIR"], ORT_DISABLE_TELEMETRY=1)
    assert list(Path("tmpdir").glob("lmprof-*/*.json"))


@pytest.mark.parametrize("kind", ["file", "sysv"])
def test_shared_memory(kind):
    # A limit on the size of files is what makes the recorder fall back on System V.
    limit = "ulimit -f 10000;" if kind == "sysv" else ""
    look = 'echo "$LMPROF_SESSION"; stat -Lc %a "${LMPROF_SESSION##*:}" || cat /proc/sysvipc/shm'
    words = [LMPROF, "record", "--", "sh", "-c", look]
    locator, *lines = run("sh", "-c", f'{limit} exec "$@"', "sh", *words, umask=0).stdout.split(
        "\n"
    )
    assert locator.startswith(kind)
    if kind == "sysv":
        lines = [row[2] for row in map(str.split, lines) if row[1:2] == [locator[5:]]]
    assert int(lines[0], 8) & 0o777 == 0o600


def test_files_on_a_device(adb):
    """Android's shell has a umask of 0."""
    staged = adb.record("--", "find", "lmprof", "-printf", "%m %p\\n").stdout
    entries = [line.split() for line in staged.splitlines()]
    assert any(path.endswith("/pid") for _, path in entries)
    assert {mode[1:] for mode, path in entries if path.count("/") <= 1} == {"00"}


def test_the_socket_of_a_shared_ssh_connection(ssh):
    process = ssh.start("--", *toy("say=ready", "nap=60000"), umask=0)
    assert process.stdout.readline() == "ready\n"
    clients = run("ps", "-ww", "-o", "args=", "--ppid", process.pid).stdout
    assert is_private(Path(re.search(r" -S (\S+)", clients)[1]).parent)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)
