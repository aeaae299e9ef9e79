import json
import re
import sqlite3
from contextlib import closing

import pytest
from support import LMPROF, ROOT, Recording, kernel_count, record_command, run, toy

DOCUMENT = (ROOT / "docs/tasks/sql.md").read_text()


def exported(trace):
    path = trace.with_suffix(".sqlite")
    run(LMPROF, "export", trace, "--to", "sqlite", "-o", path)

    def query(text):
        with closing(sqlite3.connect(path)) as database:
            return database.execute(text).fetchall()

    return query


@pytest.fixture(scope="module")
def recording(generate, tmp_path_factory):
    trace = tmp_path_factory.mktemp("sqlite") / "run.lmtrace"
    return Recording(trace, run(*record_command(trace, generate(12))))


@pytest.fixture(scope="module")
def query(recording):
    return exported(recording.trace)


def test_the_document_lists_every_table_and_column(query):
    sections = re.findall(r"^### `(\w+)`\n([^#]*)", DOCUMENT, re.M)
    documented = {table: re.findall(r"^\| `(\w+)` ", text, re.M) for table, text in sections}
    assert documented == {
        table: [column[1] for column in query(f"PRAGMA table_info({table})")]
        for (table,) in query("SELECT name FROM sqlite_master WHERE type = 'table'")
    }
    assert query("PRAGMA foreign_key_check") == []


def test_the_documents_queries_agree_with_the_report(recording, query):
    ops, layers, slowest, steps, sensors = map(
        query, re.findall(r"```sql\n(.*?)```", DOCUMENT, re.S)
    )
    result = recording.report()

    def decode_ms(by):
        rows = recording.rows(by, "--phase", "decode")
        return pytest.approx({row[by]: row["total_ms"] for row in rows}, abs=1e-3)

    assert {op: ms for op, _, ms in ops} == decode_ms("op")
    assert sum(count for _, count, _ in ops) == kernel_count(result, phase="decode")
    assert dict(layers) == decode_ms("layer")
    latencies = sorted(row["latency_ms"] for row in recording.rows("token")[1:])
    assert [row[-1] for row in slowest] == pytest.approx(latencies[::-1][:5])
    expected = {step["name"]: step["total_ms"] for step in result["phases"]["sampling"]["steps"]}
    assert dict(steps) == pytest.approx(expected, abs=1e-3)
    assert any(low <= high and high > 0 for _, low, high in sensors)


def test_phases_and_facts_are_those_of_the_report(recording, query):
    result = recording.report()
    rows = query("SELECT name, sum(tokens), sum(duration_ns - paused_ns) FROM phases GROUP BY name")
    assert {name: (tokens, ns / 1e6) for name, tokens, ns in rows} == {
        name: (phase["tokens"], pytest.approx(phase["total_ms"], abs=1e-3))
        for name, phase in result["phases"].items()
    }
    facts = dict(query("SELECT key, value FROM facts"))
    assert (facts["complete"], facts["lost_events"]) == (1, 0)
    assert facts["settings.threads"] == result["segments"][0]["settings"]["threads"]


def test_a_kernel_on_three_threads_is_one_run(record):
    recording = record(toy("threads=3", "run=1"))
    query = exported(recording.trace)
    assert kernel_count(recording.report()) == 10
    assert query("SELECT count(*), count(wait_ns) FROM kernel_runs") == [(10, 10)]
    assert query("SELECT count(*), count(DISTINCT track) FROM worker_runs") == [(20, 2)]


def test_names_stay_text_and_a_second_export_replaces_the_first(tmp_path):
    names = ["'); DROP TABLE kernels; --", 'a "b" ?1 \u00e9', "007"]
    trace = tmp_path / "trace.json"
    events = [{"ph": "X", "cat": "kernel", "name": name, "ts": 1, "dur": 2} for name in names]
    trace.write_text(json.dumps(events))
    exported(trace)
    assert exported(trace)("SELECT name FROM kernels ORDER BY id") == [(name,) for name in names]

    trace.write_bytes(b"[OpenCL-Kernel] b\xffd gpu_start=1 gpu_end=2\n")
    assert exported(trace)("SELECT name FROM kernels") == [("b\ufffdd",)]


def test_a_full_disk_is_an_error(recording):
    process = run(
        LMPROF, "export", recording.trace, "--to", "sqlite", "-o", "/dev/full", check=False
    )
    assert process.returncode == 2
    assert "No space left" in process.stderr
