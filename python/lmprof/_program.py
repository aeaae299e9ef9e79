"""Finds and runs the lmprof program."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn

BUNDLED = Path(__file__).parent / "native/bin/lmprof"


def find() -> str | None:
    """The one in the wheel, or for a package that is used from its source, the one on PATH."""
    return str(BUNDLED) if BUNDLED.exists() else shutil.which("lmprof")


def environment_as_given() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE when it starts in the C locale, which the command must not inherit."""
    with contextlib.suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        return dict(entry.split(b"=", 1) for entry in entries if entry.find(b"=") > 0)
    return dict(os.environb)


def main() -> NoReturn:
    """Becomes the program, so that signals and the exit code are its own."""
    # Python ignores these, and the recorded command would go on ignoring them.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(BUNDLED, [str(BUNDLED), *sys.argv[1:]], environment_as_given())
    except OSError as error:
        print(
            f"lmprof: can't run {BUNDLED}: {error.strerror}. Install lmprof again.", file=sys.stderr
        )
        sys.exit(125)
