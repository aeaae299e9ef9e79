"""What earlier releases wrote still opens, and what was written against them still works."""

import json
import shutil
from pathlib import Path

import pytest
from released import figures_of, interface_on, stored_tune
from support import (
    BUILD,
    LMPROF,
    ROOT,
    environment,
    kernel_count,
    marker_counts,
    report,
    run,
    sensor,
    tokens,
    write_tree,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
RELEASED = ROOT / "tests/released"


def each(pattern):
    paths = sorted(RELEASED.glob(f"*/{pattern}"))
    assert paths, pattern
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASED)))


@each("traces/*.lmtrace")
def test_a_trace_opens_whole(path):
    assert report(path)["complete"]
    assert figures_of(path) == pytest.approx(json.loads(path.with_suffix(".json").read_text()))
    for kind in ("text", "md", "html"):
        assert run(LMPROF, "report", path, "--format", kind).stdout
    for kind in ("perfetto", "chrome"):
        assert len(run(LMPROF, "export", path, "--to", kind, "-o", "-").stdout) > 500


@each("experiment")
def test_an_experiment_goes_on_from_its_state(path):
    result = stored_tune(path.parent)
    assert len(result["variants"]) == 3
    assert result["best"]["parameters"] == {"model": "tiny"}
    journal = "state/tune-plan-1/journal.jsonl"
    assert Path("experiment", journal).read_text() == (path / journal).read_text()
    assert [folder.name for folder in Path("experiment/state").iterdir()] == ["tune-plan-1"]


@each("every_key.toml")
def test_a_plan_runs(path):
    shutil.copy(path, ".")
    write_tree(Path("device"), {"sys/class/thermal/thermal_zone0/temp": 40000})
    cool = environment(LMPROF_SENSOR_ROOT=Path("device").absolute())
    result = json.loads(run(LMPROF, "tune", path.name, "--format", "json", env=cool).stdout)
    assert [(one["status"], one["quality"]) for one in result["variants"]] == [("ok", 3)] * 2


@each("interface.txt")
def test_no_flag_field_column_or_name_is_gone_or_has_another_type(path):
    now = interface_on(path.parent)
    names = {line.partition(": ")[0] for line in now}

    def is_kept(line):
        name, _, kind = line.partition(": ")
        if kind == "null":
            return name in names
        # What a command measures anew may be unknown this time.
        return line in now or (
            name.startswith(("json validate", "json doctor", "json bench"))
            and f"{name}: null" in now
        )

    promised = path.read_text().splitlines()
    assert [line for line in promised if not is_kept(line)] == []


@each("program.cpp")
@pytest.mark.parametrize("headers", ["released", "current"])
@pytest.mark.parametrize("recorded_by", ["probe", "library"])
def test_a_program_compiles_and_is_recorded(path, record, headers, recorded_by):
    include = (path.parent if headers == "released" else ROOT) / "include"
    command = ["c++", "-std=c++17", "-Wall", "-Werror", f"-I{include}", path]
    if recorded_by == "probe":
        run(*command)
        assert run("./a.out").stdout == "0\n"
        process = record(["./a.out"]).process
    else:
        run(*command, "-DWITH_LIBRARY", BUILD / "lib/liblmprof.a", "-pthread")
        process = run("./a.out", "run.lmtrace")
    assert process.stdout == "1\n"
    result = report("run.lmtrace")
    assert tokens(result) == {"prefill": 7, "tokenize-failed": 0, "decode": 1, "sampling": 1}
    assert kernel_count(result, name="ffn_up", op="MUL_MAT", layer=3) == 2
    assert kernel_count(result, name="argmax", layer=None, phase="sampling") == 1
    assert marker_counts(result) == {"request": 2}
    assert sensor(result, "value", "queue")["max"] == 2.5
