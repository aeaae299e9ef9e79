"""Pastes the files of a unity build into one source.

The static analyzer and some checks look only at the main file, so they would skip sources that
are #included, as the build's own unity files do it.
"""

import bisect
import re
from pathlib import Path

# readability-duplicate-include forgets the includes that it has seen at each #undef.
SEPARATOR = "#undef LMPROF_NEXT_FILE\n"


class JoinedSource:
    def __init__(self, path: Path, files: tuple[str, ...]) -> None:
        self._path = path
        self._files = files
        self._separator_lines: list[int] = []
        text = ""
        for file in files:
            text += SEPARATOR
            self._separator_lines.append(text.count("\n"))
            text += Path(file).read_text() + "\n"
        path.write_text(text)

    def with_original_places(self, messages: str) -> str:
        """Replace each place in the joined source by the file and line that it came from."""

        def original(place: re.Match[str]) -> str:
            line = int(place[1])
            index = bisect.bisect(self._separator_lines, line) - 1
            return f"{self._files[index]}:{line - self._separator_lines[index]}"

        messages = re.sub(rf"{re.escape(str(self._path))}:(\d+)", original, messages)
        # The line numbers beside quoted code would be those of the joined source.
        return re.sub(r"^ *\d+ \|", "      |", messages, flags=re.MULTILINE)
