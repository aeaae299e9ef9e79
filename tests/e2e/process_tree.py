"""Finds and ends the processes that a test started, by following /proc down from its own."""

import contextlib
import os
import signal
from pathlib import Path


def children(pid):
    found = []
    with contextlib.suppress(OSError):  # it has ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return found


def descendants(pid):
    """With the process itself, and each before its children."""
    return [pid, *(each for child in children(pid) for each in descendants(child))]


def is_running(pid):
    """False for a zombie too, since a container's first process may never reap it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def kill_tree(pid):
    """Kills a process and all its descendants."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # so that it starts no more
        for child in children(pid):
            kill_tree(child)
        os.kill(pid, signal.SIGKILL)
