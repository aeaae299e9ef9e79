"""Runs a command, and then kills every process that it left behind. Usage: supervise.py COMMAND...

A test ends its own processes. This catches those that lost their parent, such as a device's
recorder, and all of them if pytest itself is killed.
"""

import ctypes
import os
import signal
import subprocess
import sys

from process_tree import children, kill_tree

PR_SET_CHILD_SUBREAPER = 36


def main():
    # Orphans become this process's children, where they would otherwise become init's.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    command = subprocess.Popen(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the command too
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(command.pid, number))
    pid = None
    while pid != command.pid:
        pid, status = os.wait()
    while left := children(os.getpid()):
        kill_tree(left[0])
        os.waitpid(left[0], 0)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
