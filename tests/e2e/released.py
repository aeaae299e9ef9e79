"""Lists what today's lmprof offers to programs, and what it reads from a trace.

Usage: released.py FOLDER, which writes both into a new release's folder under tests/released.
"""

import contextlib
import csv
import inspect
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support import LMPROF, ROOT, SOURCES, free_port, report, run

JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
JSON_TYPES |= {list: "list", dict: "object", type(None): "null"}
# Their keys are data.
MAPS = {"environment", "unmeasured", "evidence", "parameters", "ms_per_token"}


def json_of(*words):
    # No variable that would make an experiment another one.
    plain = {"PATH": "/usr/bin:/bin", "TZ": "UTC"}
    return json.loads(run(LMPROF, *words, "--format", "json", env=plain).stdout)


def database_of(trace):
    Path("run.db").unlink(missing_ok=True)
    run(LMPROF, "export", trace, "--to", "sqlite", "-o", "run.db")
    return contextlib.closing(sqlite3.connect("run.db"))


def figures_of(trace):
    """Those that follow from the events alone, so that no better analysis changes them."""
    result = report(trace)
    figures = Counter({name: result[name] for name in ("lost_events", "duration_ms", "exit_code")})
    for name, phase in result["phases"].items():
        figures.update({f"{name} {key}": phase[key] for key in ("count", "tokens", "total_ms")})
    for kind, key in [("kernels", "op"), ("transfers", "name"), ("markers", "name")]:
        for row in result[kind]:
            name = f"{kind} {row.get('phase')} {row[key] or row['name']}"
            figures.update({f"{name} count": row["count"], f"{name} ms": row["total_ms"]})
    with database_of(trace) as database:
        for table in ("kernel_runs", "worker_runs", "spans", "samples"):
            [[figures[table]]] = database.execute(f"SELECT count(*) FROM {table}")
    return dict(figures)


def stored_tune(release):
    """The result of the release's finished experiment."""
    shutil.copytree(release / "experiment", "experiment")
    with contextlib.chdir("experiment"):
        os.utime("engine", (1e9, 1e9))  # as the journal has it; git keeps no times
        return json_of("tune", "plan.toml", "--state", "state")


def fields_of(value, path):
    yield f"json {path}: {JSON_TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in MAPS:
        for key, item in value.items():
            yield from fields_of(item, f"{path}.{'*' if path.endswith('.phases') else key}")


def command_line():
    for command in re.findall(r"^  (\w+)  ", run(LMPROF, "--help").stdout, re.M):
        yield f"command {command}"
        flags = run(LMPROF, command, "--help").stdout.partition("Examples:")[0]
        for entry in re.findall(r"^  (-.*(?:\n   .*)*)", flags, re.M):
            names = re.findall(r"-[\w-]+", re.match(r"\S+( --\S+)?", entry)[0])
            yield from (f"flag {command} {name}" for name in names)
            if choices := re.search(r": ((?:[\w-]+, )+[\w-]+)\.", " ".join(entry.split())):
                yield from (f"flag {command} {names[-1]} {word}" for word in choices[1].split(", "))


def reports_and_exports(traces, groups):
    for trace in traces:
        yield from fields_of(report(trace), "report")
        for by in groups:
            yield from fields_of(report(trace, "--by", by)["rows"], f"report-by-{by}.rows")
            table = run(LMPROF, "report", trace, "--by", by, "--format", "csv").stdout
            yield from (f"csv {by} {name}" for name in next(csv.reader(table.splitlines()), []))
    with database_of(traces[0]) as database:
        for table, column, kind in database.execute(
            "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c"
        ):
            yield f"sql {table}.{column}: {kind}"
    tables = json.loads(run(LMPROF, "export", traces[0], "--to", "tables", "-o", "-").stdout)
    for name, columns in tables["tables"].items():
        yield from (f"table {name}.{column['name']}: {column['type']}" for column in columns)


def other_commands(release):
    lengths = sorted(release.glob("traces/llama-*.lmtrace"))
    yield from fields_of(json_of("predict", *lengths, "--prompt", 100), "predict")
    yield from fields_of(json_of("diff", lengths[0], lengths[-1], "--fail-above", 1e5), "diff")
    yield from fields_of(stored_tune(release), "tune")
    yield from fields_of(json_of("doctor"), "doctor")
    checks = run(LMPROF, "validate", "--budget", 1, "--format", "json", check=False)
    yield from fields_of(json.loads(checks.stdout), "validate")
    server = [sys.executable, SOURCES / "chat_server.py", "--port", free_port(), "."]
    chats = ROOT / "examples/conversations.json"
    bench = run(LMPROF, "bench", chats, "--sustain", 5, "--format", "json", "--", *server)
    yield from fields_of(json.loads(bench.stdout), "bench")


def python_api():
    sys.path.insert(0, str(ROOT / "python"))
    import lmprof

    def described(name, thing):
        yield f"python {name}"
        if inspect.isfunction(thing):
            for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
                yield f"python {name}, parameter {place} is {parameter.name}"
                if parameter.default is not parameter.empty:
                    yield f"python {name}, {parameter.name} is by default {parameter.default!r}"
        elif inspect.isclass(thing):
            yield from (f"python {name} is a {base.__name__}" for base in thing.__mro__[1:-1])
            for member, value in {**thing.__annotations__, **vars(thing)}.items():
                if member[0] != "_" or member in ("__call__", "__enter__", "__exit__", "__init__"):
                    yield from described(
                        f"{name}.{member}", None if member in thing.__annotations__ else value
                    )

    for name in lmprof.__all__:
        yield from described(name, getattr(lmprof, name))


def interface_on(release):
    """A line for each thing offered, given the release's files. It writes to the current folder."""
    flags = set(command_line())
    groups = [line.split()[-1] for line in flags if line.startswith("flag report --by ")]
    traces = sorted(release.glob("traces/*.lmtrace"))
    return {*flags, *reports_and_exports(traces, groups), *other_commands(release), *python_api()}


def write_promises(release):
    for trace in release.glob("traces/*.lmtrace"):
        trace.with_suffix(".json").write_text(json.dumps(figures_of(trace), indent=1) + "\n")
    lines = interface_on(release)
    typed = {line.partition(": ")[0] for line in lines if not line.endswith(": null")}
    kept = [line for line in lines if line.removesuffix(": null") == line or line[:-6] not in typed]
    (release / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(kept)))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_promises(folder)
