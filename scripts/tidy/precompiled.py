"""Precompiles the headers that several of clang-tidy's runs would parse.

A unit gets only headers that it includes anyway, so none of them hides a missing #include.
"""

import itertools
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from includes import included_by
from units import ROOT, Unit

# Making a precompiled header takes about as long as parsing its headers this many times.
COST_IN_PARSES = 2
LEAST_SAVING = 30
# The C++ libraries' headers, which no source configures with a macro of its own.
LIBRARY_HEADER = re.compile(r"<(\w+|fmt/.*|nlohmann/.*)>")
CHANGE_THE_PARSE = ("-O", "-f", "-m", "-pthread", "-std", "-U", "-D_")

Group = tuple[frozenset[str], list[Unit]]


def share_all_headers(units: list[Unit]) -> list[Group]:
    """For units of one file each, whose flags for code generation were left out."""
    return _share({unit: included_by(unit.files[0]) for unit in units})


def share_library_headers(units: list[Unit]) -> list[Group]:
    """Leaves out the project's headers, since some checks see only what is parsed."""
    by_flags: dict[frozenset[str], dict[Unit, frozenset[str]]] = defaultdict(dict)
    for unit in units:
        flags = (word for word in unit.command if word.startswith(CHANGE_THE_PARSE))
        headers = (header for file in unit.files for header in included_by(file))
        by_flags[frozenset(flags)][unit] = frozenset(filter(LIBRARY_HEADER.fullmatch, headers))
    return [group for alike in by_flags.values() for group in _share(alike)]


def _share(left: dict[Unit, frozenset[str]]) -> list[Group]:
    """Group units by the headers that they have in common, best saving first."""
    candidates = {first & second for first, second in itertools.combinations(set(left.values()), 2)}
    users = {
        headers: {unit for unit, included in left.items() if headers <= included}
        for headers in sorted(candidates, key=sorted)
    }

    def saving(headers: frozenset[str]) -> int:
        # Squared, because the large sets are the ones that have the slow headers.
        return (len(users[headers]) - COST_IN_PARSES) * len(headers) ** 2

    groups = []
    while users and saving(best := max(users, key=saving)) >= LEAST_SAVING:
        taken = users.pop(best)
        groups.append((best, sorted(taken)))
        users = {headers: others - taken for headers, others in users.items()}
    return groups


def precompile(clang: str, headers: frozenset[str], users: list[Unit], output: Path) -> bool:
    """Return whether it worked. If not, the users' own runs show why."""
    source = output.with_suffix(".h")
    spellings = (name if name.startswith("<") else f'"{ROOT / name}"' for name in sorted(headers))
    source.write_text("".join(f"#include {spelling}\n" for spelling in spellings))
    # clang accepts further macros where the header is used, but not fewer.
    flags = [
        flag
        for flag in users[0].command[1:]
        if not flag.startswith("-D") or all(flag in user.command for user in users)
    ]
    options = ["-w", "-fpch-instantiate-templates", "-x", "c++-header"]
    command = [clang, *flags, *options, str(source), "-o", str(output)]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
