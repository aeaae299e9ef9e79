"""Whether the recorder grows with the threads and processes that have ended."""

import tempfile
from collections.abc import Iterator

from harness import BUILD, LMPROF, Result, Setup, run

# Ids come again after 32,768 on some systems, and those would pass for the same threads.
COUNT = 30_000


def short_lives(_: Setup) -> Iterator[Result]:
    for kind in ("threads", "processes"):
        with tempfile.TemporaryDirectory() as folder:
            program = [BUILD / "bench/short_lives", kind, COUNT]
            done = run(LMPROF, "record", "-o", f"{folder}/trace", "--", *program)
        early, late = (int(kilobytes) * 1024 / 1e6 for kilobytes in done.stdout.split())
        what = f"the recorder's memory, from {COUNT // 3} to {COUNT} {kind}"
        yield Result(what, f"{early:.1f} to {late:.1f} MB", "1 MB more", late - early < 1)
