"""Attaches lmprof to processes that a test has started, and looks at what it leaves behind."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

from support import LMPROF, Recording, end_group, run, wait_until

# A soak takes 500: see docs/internals/contributing.md.
ROUNDS = int(os.environ.get("LMPROF_TEST_ATTACH_ROUNDS", "8"))


def attach_command(pid, trace, *flags):
    return [str(word) for word in (LMPROF, "record", "-o", trace, "--pid", pid, *flags)]


def attach(pid, trace, *flags, seconds=0.2, check=True, before=()):
    command = attach_command(pid, trace, "--duration", seconds, *flags)
    return Recording(trace, run(*before, *command, check=check, timeout=300))


@contextlib.contextmanager
def attached(pid, trace, *flags):
    """The block begins once the hooks are in place, and ends the recording with Ctrl-C."""
    with subprocess.Popen(
        attach_command(pid, trace, *flags),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as lmprof:
        try:
            line = lmprof.stderr.readline()
            assert line.startswith(f"Recording process {pid} "), line
            yield Recording(trace, lmprof)
            if lmprof.poll() is None:
                os.killpg(lmprof.pid, signal.SIGINT)
            errors = lmprof.stderr.read()
            assert lmprof.wait() == 0, errors
        finally:
            end_group(lmprof)


@contextlib.contextmanager
def started(command, **options):
    with subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            end_group(process)


@contextlib.contextmanager
def under_load(send, clients=1, rest_s=0):
    """Calls send(number) again and again. Gives a growing list of (begin, end, result).

    `rest_s` is for a model whose ops would fill a ring within a second.
    """
    done, answers, errors = threading.Event(), [], []

    def client(number):
        try:
            while not done.wait(rest_s):
                begin = time.monotonic()
                result = send(number)
                answers.append((begin, time.monotonic(), result))
                number += clients
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=client, args=(first,)) for first in range(clients)]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: answers or errors, seconds=300)
        yield answers
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert errors == []


def has_probes_thread(pid):
    names = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((thread / "comm").read_text())
    return "lmprof\n" in names


def footprint(pid):
    """Kilobytes of private memory, and the numbers of lmprof's mappings and descriptors."""
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":") for line in (folder / "status").read_text().splitlines()[1:])
    files = []
    for descriptor in (folder / "fd").iterdir():
        with contextlib.suppress(OSError):
            files.append(str(descriptor.readlink()))
    return {
        "kilobytes": int(status["RssAnon"].split()[0]),
        "libraries": (folder / "maps").read_text().count("liblmprof"),
        "descriptors": sum("lmprof" in name for name in files),
    }


def attach_at_random_moments(pid, trace, engine_pid=None, rounds=ROUNDS):
    """Every fourth round kills lmprof and its recorder, wherever they are."""
    engine_pid = engine_pid or pid
    chance = random.Random(pid)
    attach(pid, trace, "--level", "kernel", seconds=1)
    first = footprint(engine_pid)
    for number in range(rounds):
        time.sleep(chance.uniform(0, 0.03))
        level = ("--level", chance.choice(["phase", "auto", "kernel"]))
        if number % 4 == 3:
            kill_after(chance.uniform(0, 0.2), attach_command(pid, trace, *level))
            continue
        result = attach(pid, trace, *level, seconds=round(chance.uniform(0.01, 0.1), 3)).report()
        assert result["lost_events"] == 0
        assert [note for note in result["notes"] if "began nothing" not in note] == []
    attach(pid, trace)
    wait_until(lambda: not has_probes_thread(engine_pid))
    last = footprint(engine_pid)
    print(f"{rounds} rounds: from {first} to {last}")
    assert last.pop("kilobytes") < first.pop("kilobytes") + 8192
    assert last == first


def kill_after(seconds, command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as lmprof:
        time.sleep(seconds)
        end_group(lmprof)
        lmprof.stderr.read()  # until the recorder is gone too
