#!/usr/bin/env python3
"""Run clang-tidy over the cores, skipping files that are known to be clean.

A clean result is stored under a key made of the tool's version, its configuration, the compile
flags and the file's name. It lists the digest of the file and of every header that was read, and
holds for as long as they all match. Paths are stored relative to the checkout, which is the
working directory, so other checkouts share the results.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path.cwd()
HEADER_SUFFIXES = {".h", ".hpp"}
OPTIONS = (
    "--quiet",
    "--warnings-as-errors=*",
    "--extra-arg=-H",  # lists each header as it is read
    "--extra-arg=-Wno-unknown-warning-option",  # the flags are GCC's
    "--extra-arg=-Wno-ignored-optimization-argument",
    "--extra-arg=-Wno-pragma-once-outside-header",
    "--extra-arg=-Wno-deprecated-declarations",  # GCC 12's own headers use some
)
INCLUDE_LINE = re.compile(r"^\.+ (.+)\n", re.MULTILINE)
COUNT_LINE = re.compile(r"^\d+ (warning|error).* generated\.\n", re.MULTILINE)


class Result(NamedTuple):
    inputs: list[str]
    clean: bool
    cached: bool


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: str) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None


# Lookups meet the same system headers again and again.
remembered_file_digest = cache(file_digest)


def portable(path: Path) -> str:
    path = path.resolve()
    return str(path.relative_to(ROOT) if path.is_relative_to(ROOT) else path)


def read_commands(build: Path) -> dict[str, list[list[str]]]:
    """Return each file's compile commands, without the checkout's path."""
    commands: dict[str, list[list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        words = [word.replace(str(ROOT), "") for word in shlex.split(entry["command"])]
        commands.setdefault(portable(Path(entry["directory"], entry["file"])), []).append(words)
    return commands


class Tidy:
    def __init__(self, program: str, build: Path, results: Path) -> None:
        self._command = [program, "-p", str(build), *OPTIONS]
        self._build = build
        self._results = results
        self._compile_commands = read_commands(build)
        # The rest of the banner names the host's CPU, which changes no finding.
        banner = subprocess.check_output([program, "--version"], text=True)
        self._version = [line for line in banner.splitlines() if "version" in line]

    def check(self, file: str) -> Result:
        folder = self._results / self._key(file)
        for stored in folder.glob("*.json"):
            digests: dict[str, str] = json.loads(stored.read_bytes())
            if all(remembered_file_digest(path) == known for path, known in digests.items()):
                return Result(list(digests), clean=True, cached=True)

        started = time.time()
        result = self._run(file)
        if result.clean:
            self._store(folder, result.inputs, started)
        return result

    def _key(self, file: str) -> str:
        configs = [file_digest(str(folder / ".clang-tidy")) for folder in Path(file).parents]
        # For a file that is not compiled, clang-tidy borrows the flags of a similar one.
        flags = self._compile_commands.get(file, self._compile_commands)
        return digest([self._version, self._command, configs, flags, file])

    def _run(self, file: str) -> Result:
        run = subprocess.run(
            [*self._command, file], capture_output=True, text=True, errors="replace", check=False
        )
        # clang-tidy may report a broken .clang-tidy, then carry on without it and exit 0.
        clean = run.returncode == 0 and "Error parsing" not in run.stderr
        if not clean:
            messages = COUNT_LINE.sub("", INCLUDE_LINE.sub("", run.stderr))
            print(f"{file}:\n{run.stdout}{messages}", end="", flush=True)
        headers = {portable(self._build / path) for path in INCLUDE_LINE.findall(run.stderr)}
        return Result([file, *headers], clean, cached=False)

    @staticmethod
    def _store(folder: Path, inputs: list[str], started: float) -> None:
        digests = {path: file_digest(path) for path in inputs}
        if None in digests.values() or any(Path(p).stat().st_mtime >= started for p in inputs):
            return  # edited meanwhile, so this may not be what was checked
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{os.getpid()}.partial"
        partial.write_text(json.dumps(digests))
        partial.replace(folder / f"{digest(digests)}.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", default="clang-tidy", help="the program to run")
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the clean results")
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers")
    args = parser.parse_args()

    tidy = Tidy(args.clang_tidy, args.build, args.cache)
    files = [portable(file) for file in args.files]
    headers = {file for file in files if Path(file).suffix in HEADER_SUFFIXES}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(tidy.check, [file for file in files if file not in headers]))
        # A header is checked with the sources that include it, or by itself if none does.
        seen = {path for result in results for path in result.inputs}
        results += pool.map(tidy.check, sorted(headers - seen))

    cached = sum(result.cached for result in results)
    failed = sum(not result.clean for result in results)
    print(f"{len(results)} files, {cached} known to be clean, {failed} with findings")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
