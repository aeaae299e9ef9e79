"""Keeps a test's result independent of the machine's load, of other tests, and of the caller."""

import os
import signal
from pathlib import Path

import pytest
from cache import LMPROF_CACHE, TEST_CACHE, locked
from process_tree import children, kill_tree
from support import FIXTURES, environment, record_command, run, toy

# The roofline of every recording. No engine comes near it, so no finding depends on how near.
DEVICE_LIMITS = {
    "version": 2,
    "cores": len(os.sched_getaffinity(0)),
    "float_mflops": 2_000_000,
    "int8_mops": 8_000_000,
    "memory_mb_per_second": 1_000_000,
    "streaming_mb_per_second.4096": 1_000_000,
}


def restore_default_signals():
    """A script's background job ignores SIGINT and SIGQUIT, and nohup SIGHUP.

    Children inherit an ignored signal, but get the default for one that has a handler.
    """
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def set_up_environment():
    users_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    os.environ.setdefault("HF_HOME", f"{users_cache}/huggingface")
    os.environ.update(
        # The user's own device limits are neither read nor written.
        XDG_CACHE_HOME=str(TEST_CACHE / "xdg"),
        LMPROF_CACHE=str(LMPROF_CACHE),
        # A thread that spins at a barrier keeps the one that it waits for off a shared core.
        OMP_WAIT_POLICY="passive",
        KMP_BLOCKTIME="0",
        OPENBLAS_NUM_THREADS="1",
    )


def measuring_limits(**variables):
    """An environment in which the recorder measures the limits however busy the machine is."""
    return environment(LD_PRELOAD=FIXTURES / "libnever_preempted.so", **variables)


@pytest.fixture(scope="session", autouse=True)
def fixed_device_limits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    text = "".join(f"{key} {number}\n" for key, number in DEVICE_LIMITS.items())
    with locked("limits"):
        # The recorder names the file after the machine, so it has to write the first one.
        run(*record_command(folder / "run.lmtrace", toy("run=1")), env=measuring_limits())
        for file in Path(os.environ["XDG_CACHE_HOME"]).glob("lmprof/limits-*"):
            if file.read_text() != text:
                file.write_text(text)


@pytest.fixture(autouse=True)
def no_process_left():
    """Those of a module's or the session's fixtures have started before this, and are spared."""
    before = set(children(os.getpid()))
    yield
    for pid in set(children(os.getpid())) - before:
        kill_tree(pid)
