"""Finds what a source includes, from its text and that of the project's headers."""

import re
from functools import cache
from pathlib import Path

INCLUDE_FOLDERS = ("src", "tests", "include")
DIRECTIVE = re.compile(r'^\s*#\s*(if|endif|include)\s*([<"].*?[>"])?', re.MULTILINE)


@cache
def included_by(file: str) -> frozenset[str]:
    """Return the headers that the file includes, directly or through the project's own.

    The project's are paths in the checkout, and others keep their angle brackets. What is
    included under an #if is left out, so each of these is certainly read.
    """
    headers: set[str] = set()
    depth = 0
    for directive, spelling in DIRECTIVE.findall(Path(file).read_text()):
        depth += {"if": 1, "endif": -1}.get(directive, 0)
        if directive != "include" or depth > 0:
            continue
        if spelling.startswith("<"):
            headers.add(spelling)
        elif header := _find(spelling.strip('"'), Path(file).parent):
            headers |= {header, *included_by(header)}
    return frozenset(headers)


def own_text(file: str) -> str:
    """Return the text of the file and of the project's headers that it includes."""
    headers = [header for header in included_by(file) if not header.startswith("<")]
    return "".join(Path(path).read_text() for path in (file, *headers))


def _find(name: str, beside: Path) -> str | None:
    paths = (Path(folder, name) for folder in (beside, *INCLUDE_FOLDERS))
    return next((str(path) for path in paths if path.is_file()), None)
