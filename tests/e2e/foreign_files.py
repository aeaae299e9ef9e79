"""Builds the events of other tools' traces, and reads what a report makes of them."""

import json

import pytest


@pytest.fixture
def save(tmp_path):
    def save_one(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "trace"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_one


def event(name, ts, dur=None, cat=None, ph="X", pid=1, tid=1, **args):
    fields = {"ph": ph, "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return {key: value for key, value in fields.items() if value is not None} | {"args": args}


def microseconds(rows):
    return {row["name"]: (row["count"], round(row["total_ms"] * 1000, 3)) for row in rows}


def phase_microseconds(result):
    return {name: round(phase["total_ms"] * 1000, 3) for name, phase in result["phases"].items()}
