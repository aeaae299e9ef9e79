"""Reads the build's translation units from compile_commands.json."""

import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from includes import own_text

ROOT = Path.cwd()


class Unit(NamedTuple):
    files: tuple[str, ...]  # several in a unity build
    command: tuple[str, ...]  # the compiler and its flags


def portable(path: Path) -> str:
    """Return the path relative to the checkout, which is the working directory, if it is inside."""
    path = path.resolve()
    return str(path.relative_to(ROOT) if path.is_relative_to(ROOT) else path)


def read_units(build: Path) -> list[Unit]:
    """Return the units. A file that several targets compile to the same code is in only one."""
    units = []
    seen: set[tuple[str, frozenset[str]]] = set()
    for unit in sorted(_all_units(build), key=lambda unit: -len(unit.files)):
        variants = [(file, _macros_used(file, unit.command)) for file in unit.files]
        if files := tuple(file for file, macros in variants if (file, macros) not in seen):
            units.append(unit._replace(files=files))
        seen.update(variants)
    return units


def _all_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        source = Path(entry["directory"], entry["file"])
        paths = [source]
        if source.parent.name == "Unity":
            paths = [Path(path) for path in re.findall('#include "(.*)"', source.read_text())]
        files = tuple(portable(path) for path in paths if not path.is_relative_to(build))
        units.append(Unit(files, _without_files(shlex.split(entry["command"]))))
    return units


def _without_files(command: list[str]) -> tuple[str, ...]:
    """Drop the source, the object, and GCC's precompiled header, which clang can't read."""
    words = command[: command.index("-o")]
    if "-Winvalid-pch" in words:
        start = words.index("-Winvalid-pch")
        last = next(place for place, word in enumerate(words) if word.endswith("cmake_pch.hxx"))
        del words[start : last + 1]
    return tuple(words)


def _macros_used(file: str, command: tuple[str, ...]) -> frozenset[str]:
    text = own_text(file)
    definitions = (word for word in command if word.startswith("-D"))
    return frozenset(word for word in definitions if word[2:].split("=")[0] in text)
