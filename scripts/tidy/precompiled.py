"""Precompiles headers for files that are checked one by one.

A file gets only headers that it includes anyway, so none of them hides a missing #include.
"""

import itertools
import subprocess
from pathlib import Path

from includes import included_by
from units import ROOT, Unit

# Making a precompiled header takes about as long as parsing its headers this many times.
COST_IN_PARSES = 2
LEAST_SAVING = 30


def share_headers(units: list[Unit]) -> list[tuple[frozenset[str], list[Unit]]]:
    """Group units of one file each by the headers that they have in common, best saving first."""
    left = {unit: included_by(unit.files[0]) for unit in units}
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
