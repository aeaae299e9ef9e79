"""Containers, other users, limits and other C libraries. The program runs as it does without
lmprof, and is recorded whole or named as missed."""

import os
import re
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    ROOT,
    environment,
    kernel_count,
    record_command,
    report,
    run,
    sensor,
    toy,
    wait_until,
    write_script,
)

HOST = FIXTURES / "hostile_host"
MUSL = ROOT / "build/musl"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
UNSHARE = "unshare" if os.geteuid() == 0 else "unshare --map-root-user"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


def line(*words):
    return shlex.join(map(str, words))


def assert_whole(result, kernels):
    assert (kernel_count(result), result["complete"], result["notes"]) == (kernels, True, [])


def assert_missed(result, start):
    assert not result["complete"]
    assert [note[: len(start)] for note in result["notes"]] == [start]


@pytest.fixture
def shell(tmp_path):
    """Gives the report of a script that has written the same with lmprof as without."""

    def observe(script, around="", lmprof=LMPROF, **options):
        trace, errors = tmp_path / "run.lmtrace", tmp_path / "errors"
        command = ["sh", "-c", f"exec 2>{line(errors)}; {script}"]
        outer = ["sh", "-c", f'{around} "$@"', "sh"]
        plain = run(*outer, *command, **options).stdout, errors.read_text()
        recorded = run(*outer, lmprof, "record", "-o", trace, "--", *command, **options)
        assert (recorded.stdout, errors.read_text()) == plain
        return report(trace)

    return observe


@pytest.fixture(scope="module")
def public():
    """The fixtures, where any user can run them."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        for name in ("toy_engine", "hostile_host", "libtoy_ggml.so"):
            Path(shutil.copy(FIXTURES / name, folder)).chmod(0o755)
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def containers():
    trial = run("sh", "-c", f"{UNSHARE} -pfn --mount-proc true", check=False)
    if trial.returncode != 0:
        pytest.skip(f"no namespaces here: {trial.stderr.strip()}")


def install_at(folder):
    shutil.copytree(BUILD / "lib/lmprof", folder / "lib/lmprof")
    return shutil.copytree(BUILD / "bin", folder / "bin") / "lmprof"


# Other users


@needs_root
@pytest.mark.parametrize("installation", ["as built", "in a private folder"])
def test_a_program_that_is_started_as_another_user(shell, public, tmp_path, installation):
    lmprof = LMPROF if installation == "as built" else install_at(tmp_path / "home")
    tmp_path.chmod(0o700)
    engine = line(public / "toy_engine", "open=libtoy_ggml.so")
    assert_whole(shell(f"{engine} run=3; {AS_NOBODY} {engine} run=100", lmprof=lmprof), 1030)


@needs_root
def test_a_server_that_gives_up_its_privileges_and_its_root_folder(shell):
    assert_whole(shell(line(HOST, "drop-privileges")), 90)


def test_the_recorder_gives_its_memory_only_for_the_password(start, tmp_path):
    locator = tmp_path / "locator"
    start(["sh", "-c", f'echo "$LMPROF_SESSION" > {line(locator)}; exec sleep 600'])
    fields = wait_until(lambda: locator.exists() and locator.read_text()).split(":")
    address, password = f"/tmp/lmprof-{fields[2]}.socket", int(fields[3])

    def descriptors_for(attempt):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            with theirs:
                sender.connect(address)
                socket.send_fds(sender, [struct.pack("Q", attempt)], [theirs.fileno()])
            return socket.recv_fds(ours, 8, 1)[1]

    assert descriptors_for(password ^ 1) == []
    (memory,) = descriptors_for(password)
    with pytest.raises(PermissionError):
        os.ftruncate(memory, 0)
    os.close(memory)


# Containers


@pytest.mark.usefixtures("containers")
@pytest.mark.parametrize("flags", ["-pf", "-pf --mount-proc", "-pfni --mount-proc", "-rn"])
def test_a_container(shell, flags):
    # It outlasts several of the recorder's rounds, under an id that is another process's outside.
    engine = line(*toy("nodes=5000", "threads=2", "run=1", "nap=400", "nodes=10", "run=2000"))
    script = f"for i in $(seq 70); do /bin/true; done; {engine}; true"
    assert_whole(shell(f"{UNSHARE} {flags} sh -c {line(script)}"), 25_000)


@pytest.mark.usefixtures("containers")
def test_two_containers_whose_engines_have_the_same_id(start, tmp_path):
    go, scripts = tmp_path / "go", []
    for nodes in (10, 40_000):
        engine = line(*toy(f"nodes={nodes}", "run=1", f"await={go}", "run=1"))
        scripts.append(f"{UNSHARE} -pf --mount-proc {engine} &")
    process, trace = start(["sh", "-c", " ".join(scripts) + " wait"])

    def engines():
        pids = run("pgrep", "-s", process.pid, "-x", "toy_engine", check=False).stdout.split()
        watched = {s["subject"] for s in report(trace)["sensors"]} if trace.exists() else set()
        return len(pids) == 2 and {f"process {pid}" for pid in pids} <= watched and pids

    pids = wait_until(engines)
    go.touch()
    assert process.wait() == 0
    result = report(trace)
    assert_whole(result, 80_020)
    small, large = sorted(sensor(result, "resident memory", f"process {p}")["max"] for p in pids)
    assert large > small + 40_000 * 300
    assert "process 1" not in {entry["subject"] for entry in result["sensors"]}


@pytest.mark.usefixtures("containers")
def test_a_container_that_a_daemon_started_and_the_recorder_cannot_look_into(tmp_path):
    trace, variables, done = (tmp_path / name for name in ("run.lmtrace", "variables", "done"))
    script = f"export -p > {variables}.part; mv {variables}.part {variables}; "
    script += f"until [ -e {done} ]; do sleep 0.05; done"
    with subprocess.Popen(["unshare", "--user", *record_command(trace, ["sh", "-c", script])]):
        try:
            wait_until(variables.exists)
            engine = line(*toy("run=1", "nap=500", "run=9"))
            run("sh", "-c", f"{UNSHARE} -pf --mount-proc sh -c {line(f'. {variables}; {engine}')}")
        finally:
            done.touch()
    assert kernel_count(report(trace)) == 100


@pytest.mark.usefixtures("containers")
def test_a_container_that_shares_nothing_is_named(shell, public):
    hide = f"cd {public} && mount -t tmpfs none /tmp && exec ./toy_engine"
    result = shell(f"{UNSHARE} -pfn --mount-proc sh -c {line(hide)}")
    assert not result["complete"]
    assert any(note.startswith("toy_engine ") for note in result["notes"])


@pytest.mark.usefixtures("containers")
def test_a_container_without_the_probe_hears_nothing_of_it(shell):
    hide = 'mount -t tmpfs none "${LD_PRELOAD%/*}" 2>/dev/null; exec uname'
    assert_missed(shell(f"{UNSHARE} -m sh -c {line(hide)}"), "uname could not read lmprof's probe")


@pytest.mark.usefixtures("containers")
def test_lmprof_in_a_container_that_shows_other_processes(shell):
    result = shell(line(*toy("run=1", "nap=300", "run=1")), around=f"{UNSHARE} -pf")
    assert_whole(result, 20)
    assert not [s for s in result["sensors"] if s["subject"].startswith(("process", "thread"))]


# Limits


@pytest.mark.parametrize("step", ["lock-before-threads", "lock-beside-threads"])
@pytest.mark.parametrize("limit_mib", [None, 8, 1])
def test_locked_memory(record, step, limit_mib):
    command = [HOST, step]
    if limit_mib:
        # Root may lock any amount, until it gives up that right.
        without_right = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
        command = [*without_right, "prlimit", f"--memlock={limit_mib << 20}", *command]
    plain, recording = run(*command), record(command)
    assert recording.process.stdout == plain.stdout
    assert ("refused" if limit_mib == 1 else "resident: 1, locked: 1") in plain.stdout
    assert_whole(recording.report(), 80)
    (locked, resident), (locked_now, resident_now) = (
        map(int, re.search(r"locked (\d+) resident (\d+)", done.stderr).groups())
        for done in (plain, recording.process)
    )
    assert abs(locked_now - locked) <= 64
    assert resident_now - resident < 3000


@pytest.mark.parametrize("limits", ["-v 4000000", "-v 400000", "-v 4000000; ulimit -f 100000"])
def test_a_limit_on_address_space_around_lmprof(shell, limits):
    assert_whole(shell(line(HOST, "take-most-address-space"), around=f"ulimit {limits};"), 80)


def test_a_limit_on_address_space_inside_the_command(shell):
    assert_whole(shell("ulimit -v 250000; " + line(HOST, "take-most-address-space")), 80)


def test_a_limit_that_leaves_no_room_for_the_probe(shell):
    assert_missed(shell("ulimit -v 20000; uname"), "uname was not recorded, since its `ulimit -v`")


# Other C libraries and processors

STARTS = {
    "sh": "{0}",
    "PATH": "PATH={0.parent}:$PATH env {0.name}",
    "a script": "{script}",
    "posix_spawn": f"{sys.executable} -c 'import os, sys; "
    "os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)' {0}",
    "execl": f"{HOST} execl={{0}}",
}


@pytest.mark.parametrize("how", STARTS)
def test_a_program_for_musl_runs_and_is_named(shell, tmp_path, how):
    program, script = MUSL / "fixtures/toy_engine", tmp_path / "toy_engine"
    script.write_text(f"#!{program}\n")
    script.chmod(0o755)
    result = shell(STARTS[how].format(program, script=script), env=environment(XDG_DATA_HOME="/-"))
    assert_missed(result, "toy_engine is built for another C library")


def test_a_program_for_musl_as_the_command(record):
    recording = record([MUSL / "fixtures/toy_engine"], env=environment(XDG_DATA_HOME="/-"))
    assert recording.process.stdout == "done with 0 wrappers\n"
    assert_missed(recording.report(), "toy_engine is built for another C library")


def test_a_program_for_musl_that_a_static_launcher_starts(shell):
    result = shell(line(FIXTURES / "static_program", MUSL / "fixtures/toy_engine"))
    assert_missed(result, "static_program is statically linked")


def test_a_program_for_musl_is_recorded_if_that_probe_is_installed(shell, tmp_path):
    run("cmake", "--install", MUSL, "--prefix", tmp_path / "my data")
    for_musl = line(MUSL / "fixtures/toy_engine", "open=libtoy_ggml.so", "run=2")
    script = f"{for_musl}; {line(*toy('run=1'))}"
    assert_whole(shell(script, env=environment(XDG_DATA_HOME=tmp_path / "my data")), 30)


def test_a_32_bit_program_gets_no_probe(shell, tmp_path):
    source = tmp_path / "exit.s"
    source.write_text(".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n")
    run("gcc", "-m32", "-nostdlib", "-static", source, "-o", tmp_path / "old")
    assert_missed(shell(line(tmp_path / "old")), "old is a 32-bit program")


# Processes that outlive the command


def test_a_child_that_outlives_the_command_is_named(shell, tmp_path):
    later = f"(while [ ! -e {line(tmp_path / 'go')} ]; do sleep 0.1; done) >/dev/null 2>&1 &"
    try:
        result = shell(f"{line(*toy('run=3'))}; {later}")
    finally:
        (tmp_path / "go").touch()
    assert (kernel_count(result), result["complete"]) == (30, False)
    assert any(re.match(r"Process \d+ \(sh\) outlived the command", n) for n in result["notes"])


def test_an_orphan_that_ends_before_the_command_is_recorded(shell, tmp_path):
    pid = line(tmp_path / "pid")
    orphan = f"({line(*toy('run=2'))} & echo $! > {pid})"
    wait = f"while grep -qs '^State:.[^Z]' /proc/$(cat {pid})/status; do sleep 0.05; done"
    assert_whole(shell(f"{orphan}; {wait}"), 20)


def test_a_program_that_ends_before_it_has_loaded_is_not_missed(shell):
    script = f"LD_TRACE_LOADED_OBJECTS=1 /bin/true >/dev/null; {line(*toy('run=1'))}"
    assert_whole(shell(script), 10)


def test_an_installation_with_a_space_stays_quiet_after_the_recording(tmp_path):
    lmprof, go, errors = install_at(tmp_path / "my tools"), tmp_path / "go", tmp_path / "errors"
    later = tmp_path / "later"
    write_script(
        later,
        f"while [ ! -e {go} ]; do sleep 0.05; done\n/bin/true\n"
        f"{sys.executable} -c 'import os; os.system(\"/bin/true\")'\n"
        'echo "${LD_PRELOAD%/*}"',
    )
    command = ["sh", "-c", f"{later} >{tmp_path}/copy 2>{errors} &"]
    run(lmprof, *record_command(tmp_path / "run.lmtrace", command)[1:])
    go.touch()
    copy = Path(wait_until((tmp_path / "copy").read_text).strip())
    assert errors.read_text() == ""
    assert copy.name.startswith("lmprof-probe-")
    shutil.rmtree(copy)


def test_a_recording_leaves_no_temporary_files(tmp_path):
    show = ["sh", "-c", 'echo "${LD_PRELOAD%/*}" "$LMPROF_SESSION"']
    lmprof = install_at(tmp_path / "my tools")
    copy, locator = run(lmprof, "record", "--", *show, cwd=tmp_path).stdout.split()
    assert not Path(copy).exists()
    assert not Path(f"/tmp/lmprof-{locator.split(':')[2]}.socket").exists()
