"""Recordings whose sensors are files in a tree of the test's own."""

import json
import sys

import pytest
from support import (
    LMPROF,
    SOURCES,
    Recording,
    environment,
    run,
    write_tree,
)

CPU = "sys/devices/system/cpu"
RAPL = "sys/class/powercap/intel-rapl:0"
BATTERY = "sys/class/power_supply/battery"
ZONE = "sys/class/thermal/thermal_zone0"
SHELL_FUNCTIONS = f"""
seen() {{ {sys.executable} -S {SOURCES}/await_read.py "$1" || exit; }}
put() {{ echo "$2" > .new && mv .new "$1"; }}
change() {{ seen "$1"; put "$1" "$2"; seen "$1"; }}
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def sense(root, tmp_path):
    """Records a shell script, which runs in the tree.

    `seen FILE` waits until the recorder reads the file, and `put FILE VALUE` replaces it. `change
    FILE VALUE` replaces it between two readings.
    """

    def record(files, script="sleep 0.3", command=(), idle=0, **variables):
        write_tree(root, files)
        trace = tmp_path / "run.lmtrace"
        script = f'{SHELL_FUNCTIONS}{script}; "$@"'
        words = ["record", "-o", trace, "--idle", idle, "--", "sh", "-c", script, "sh", *command]
        return Recording(
            trace,
            run(LMPROF, *words, cwd=root, env=environment(LMPROF_SENSOR_ROOT=root, **variables)),
        )

    return record


def means(result, quantity):
    return {
        s["subject"]: pytest.approx(s["mean"])
        for s in result["sensors"]
        if (s["quantity"], s["phase"]) == (quantity, None)
    }


def doctors_fixes(root):
    checkup = run(LMPROF, "doctor", "--format", "json", env=environment(LMPROF_SENSOR_ROOT=root))
    return {row["topic"]: row.get("fix") for row in json.loads(checkup.stdout)["abilities"]}


def mean_watts(result):
    return result["energy"]["total_j"] / (
        result["duration_ms"] / 1e3 - result["recording"]["command_start_ns"] / 1e9
    )
