#!/usr/bin/env python3
"""Run clang-tidy over the cores, skipping what is known to be clean.

Most of clang-tidy's time goes into headers, so files that the build compiles together are checked
together. Each of those is then compiled by itself too, for what its neighbours could hide: a
missing #include, or an unused using-declaration.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from clean_results import CleanResults, digest, file_digest
from joined_source import JoinedSource
from precompiled import precompile, share_all_headers, share_library_headers
from units import ROOT, Unit, portable, read_units

HEADER_SUFFIXES = {".h", ".hpp"}
OPTIONS = (
    "--quiet",
    "--warnings-as-errors=*",
    f"--config-file={ROOT}/.clang-tidy",
    "--extra-arg=-Wno-unknown-warning-option",  # the flags are GCC's
    "--extra-arg=-Wno-ignored-optimization-argument",
    "--extra-arg=-Wno-pragma-once-outside-header",
    "--extra-arg=-Wno-deprecated-declarations",  # GCC 12's own headers use some
)
TOGETHER = (
    "--checks=-misc-unused-using-decls,-misc-unused-alias-decls",
    # By default the analyzer skips a function that it has followed a call into, and joining files
    # shows it more calls.
    "--extra-arg=-Xclang",
    "--extra-arg=-analyzer-inlining-mode=all",
)
ALONE = ("--checks=-*,clang-diagnostic-*,misc-unused-using-decls,misc-unused-alias-decls",)
SHARING = {TOGETHER: share_library_headers, (): share_library_headers, ALONE: share_all_headers}
COUNT_LINE = re.compile(r"^\d+ (warning|error).* generated\.\n", re.MULTILINE)


class Job(NamedTuple):
    unit: Unit
    options: tuple[str, ...] = ()


class Tidy:
    def __init__(self, program: str, results: CleanResults, scratch: Path) -> None:
        self._program = program
        self._results = results
        self._scratch = scratch
        self._started = time.time()
        # The rest of the banner names the host's CPU, which changes no finding.
        banner = subprocess.check_output([program, "--version"], text=True)
        version = [line for line in banner.splitlines() if "version" in line]
        self._setup = [version, OPTIONS, file_digest(".clang-tidy")]
        self.files_read: set[str] = set()

    def is_known_clean(self, job: Job) -> bool:
        inputs = self._results.find(self._key(job))
        self.files_read.update(inputs or ())
        return inputs is not None

    def run(self, job: Job, precompiled: Path | None = None) -> bool:
        """Print the findings, and return whether there were none."""
        files, command = job.unit
        key = self._key(job)
        source, dependencies = ROOT / files[0], self._scratch / f"{key}.d"
        # clang-tidy drops -MD and -MF from a command, but not this spelling of them.
        flags = [*command[1:], f"-Wp,-MD,{dependencies}"]
        if precompiled:
            flags += ["-include-pch", str(precompiled)]
        joined = None
        if len(files) > 1:
            flags += ["-iquote", str(source.parent)]
            source = self._scratch / f"{key}.cpp"
            joined = JoinedSource(source, files)

        words = [self._program, *OPTIONS, *job.options, str(source), "--", *flags]
        run = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
        inputs = {*files, *self._read_dependencies(dependencies)}
        self.files_read |= inputs
        if run.returncode == 0:
            self._results.store(key, inputs, self._started)
        else:
            messages = run.stdout + COUNT_LINE.sub("", run.stderr)
            print(joined.with_original_places(messages) if joined else messages, end="", flush=True)
        return run.returncode == 0

    def _key(self, job: Job) -> str:
        return digest(json.dumps([self._setup, job], ensure_ascii=False).replace(str(ROOT), ""))

    def _read_dependencies(self, makefile: Path) -> set[str]:
        rule = makefile.read_text().replace("\\\n", "") if makefile.exists() else ""
        paths = [Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule)[1:]]
        return {portable(path) for path in paths if not path.is_relative_to(self._scratch)}


def nearest_command(file: str, units: list[Unit]) -> tuple[str, ...]:
    """Return the command of the source in the same language whose folder is nearest."""
    suffix, language = (".c", "c") if file.endswith(".c") else (".cpp", "c++")
    sources = [unit for unit in units if unit.files[0].endswith(suffix)]
    nearest = max(sources, key=lambda unit: len(os.path.commonpath([file, unit.files[0]])))
    return (*nearest.command, "-x", language)


def alone_jobs(unit: Unit) -> list[Job]:
    # Without the flags for code generation, all targets can share precompiled headers.
    command = tuple(word for word in unit.command if not word.startswith(("-O", "-f", "-pthread")))
    return [Job(Unit((file,), command), ALONE) for file in unit.files]


def plan(files: set[str], units: list[Unit]) -> list[Job]:
    """Return the jobs that check these sources."""
    jobs = []
    for whole in units:
        unit = whole._replace(files=tuple(file for file in whole.files if file in files))
        if len(unit.files) > 1:
            jobs += [Job(unit, TOGETHER), *alone_jobs(unit)]
        elif unit.files:
            jobs.append(Job(unit))
    return jobs + plan_not_compiled(files.difference(*(unit.files for unit in units)), units)


def plan_not_compiled(files: set[str], units: list[Unit]) -> list[Job]:
    return [Job(Unit((file,), nearest_command(file, units))) for file in sorted(files)]


def run_all(tidy: Tidy, jobs: list[Job], clang: str, scratch: Path) -> list[bool]:
    """Run the jobs that are not known to be clean, and return whether each one passed."""
    jobs = [job for job in jobs if not tidy.is_known_clean(job)]
    groups = [
        (headers, users, options)
        for options, share in SHARING.items()
        for headers, users in share([job.unit for job in jobs if job.options == options])
    ]

    def run_group(
        headers: frozenset[str], users: list[Unit], options: tuple[str, ...]
    ) -> list[bool]:
        output = scratch / f"{digest([users[0], options])}.pch"
        precompiled = output if precompile(clang, headers, users, output) else None
        clean = [tidy.run(Job(unit, options), precompiled) for unit in users]
        output.unlink(missing_ok=True)
        return clean

    grouped = {Job(unit, options) for _, users, options in groups for unit in users}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        running = [pool.submit(run_group, *group) for group in groups]
        others = list(pool.map(tidy.run, [job for job in jobs if job not in grouped]))
        return others + [clean for group in running for clean in group.result()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", default="clang-tidy", help="the program to run")
    parser.add_argument("--clang", default="clang++", help="the compiler of the same release")
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the clean results")
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers")
    args = parser.parse_args()

    units = read_units(args.build.resolve())
    files = {portable(file) for file in args.files}
    headers = {file for file in files if Path(file).suffix in HEADER_SUFFIXES}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        tidy = Tidy(args.clang_tidy, CleanResults(args.cache), scratch)
        results = run_all(tidy, plan(files - headers, units), args.clang, scratch)
        # A header is checked with the sources that include it, or by itself if none does.
        unread = plan_not_compiled(headers - tidy.files_read, units)
        results += run_all(tidy, unread, args.clang, scratch)

    print(f"{len(files)} files took {len(results)} runs, {results.count(False)} with findings")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
