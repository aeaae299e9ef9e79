"""A trace as tables. The lmprof program does the analysis."""

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from lmprof import _program


class TraceError(Exception):
    """The trace could not be read. The message says why."""


class Table(dict[str, list[Any]]):
    """Each column's values by its name, which is what pandas.DataFrame takes."""

    def __init__(self, columns: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__()
        self.types: dict[str, str] = {}
        for column in columns:
            self[column["name"]] = column["values"]
            self.types[column["name"]] = column["type"]

    def rows(self) -> list[dict[str, Any]]:
        return [dict(zip(self, row, strict=True)) for row in zip(*self.values(), strict=True)]


@dataclass(frozen=True, repr=False)
class Trace:
    name: str
    recordings: Table
    segments: Table
    phases: Table
    tokens: Table
    kernels: Table
    counters: Table
    markers: Table

    def __repr__(self) -> str:
        sizes = (f"{name}: {len(next(iter(table.values())))}" for name, table in self._tables())
        return f"<Trace {self.name}, with the rows {', '.join(sizes)}>"

    def to_parquet(self, folder: str | os.PathLike[str]) -> None:
        """Writes FOLDER/TABLE/NAME.parquet, so that the traces of a fleet can share one folder."""
        try:
            import pyarrow
            import pyarrow.parquet
        except ImportError as error:
            raise ImportError("Parquet needs pyarrow: pip install 'lmprof[parquet]'") from error
        for name, table in self._tables():
            columns = {"trace": [self.name] * len(next(iter(table.values()))), **table}
            types = {"trace": "string", **table.types}
            schema = pyarrow.schema({key: pyarrow.type_for_alias(types[key]) for key in columns})
            path = Path(folder, name, f"{self.name}.parquet")
            path.parent.mkdir(parents=True, exist_ok=True)
            # Whole or not at all, since one torn file stops every query on the folder.
            partial = path.with_name(f".{path.name}.part")
            pyarrow.parquet.write_table(pyarrow.table(columns, schema=schema), partial)
            partial.replace(path)

    def _tables(self) -> list[tuple[str, Table]]:
        return [(field.name, getattr(self, field.name)) for field in fields(self)[1:]]


def export_tables(path: Path) -> dict[str, Any]:
    program = _program.find()
    if program is None:
        raise TraceError("the lmprof program was not found. Install the lmprof wheel.")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tables.json")
        command = [program, "export", str(path.absolute()), "--to", "tables", "-o", str(output)]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode != 0:
            raise TraceError(done.stderr.strip().removeprefix("lmprof: "))
        tables: dict[str, Any] = json.loads(output.read_bytes())["tables"]
    return tables


def load(path: str | os.PathLike[str]) -> Trace:
    """Reads whatever `lmprof report` reads, and warns if the trace is cut short or lost events."""
    file = Path(path).expanduser()
    exported = export_tables(file)
    tables = {field.name: Table(exported[field.name]) for field in fields(Trace)[1:]}
    [recording] = tables["recordings"].rows()
    if not recording["complete"] or recording["lost_events"]:
        warnings.warn(f"{file} lacks events. `lmprof report` says which.", stacklevel=2)
    # Devices give their traces the same file names.
    start = recording["start_unix_ns"]
    return Trace(f"{file.stem}-{start}" if start else file.stem, **tables)
