"""Remembers the runs of clang-tidy that found nothing.

A result is stored under a key that describes the run. It lists the digest of every file that was
read, and holds for as long as they all match. Paths are relative to the checkout, so other
checkouts share the results.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: str) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None


# Lookups meet the same system headers again and again.
remembered_file_digest = cache(file_digest)


class CleanResults:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, key: str) -> list[str] | None:
        """Return the files that a clean run read, if none of them has changed since."""
        for stored in (self._folder / key).glob("*.json"):
            digests: dict[str, str] = json.loads(stored.read_bytes())
            if all(remembered_file_digest(path) == known for path, known in digests.items()):
                return list(digests)
        return None

    def store(self, key: str, inputs: Iterable[str], started: float) -> None:
        digests = {path: remembered_file_digest(path) for path in inputs}
        if None in digests.values() or any(Path(p).stat().st_mtime >= started for p in digests):
            return  # edited meanwhile, so this may not be what was checked
        folder = self._folder / key
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{os.getpid()}.partial"
        partial.write_text(json.dumps(digests))
        partial.replace(folder / f"{digest(digests)}.json")
