"""What the tests keep from one run to the next, and share between their parallel workers."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path

# As scripts/lib/common.sh has it.
LMPROF_CACHE = Path(
    os.environ.get("LMPROF_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lmprof")
).absolute()
TEST_CACHE = LMPROF_CACHE / "tests"


@contextlib.contextmanager
def locked(name):
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with (TEST_CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def generated(make, sources, *settings):
    """Gives a folder that `make(folder)` has filled, now or in an earlier run. Don't change it.

    It is made again when the contents of `sources` or the `settings` differ. A Python's path is a
    good setting, since its folder is named by the packages in it.
    """
    inputs = [*(source.read_bytes() for source in sources), *map(str, settings)]
    name = f"{sources[0].stem}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    folder, partial = TEST_CACHE / name, TEST_CACHE / f"{name}.partial"
    with locked(name):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder
