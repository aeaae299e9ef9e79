"""The sources keep to the architecture page's table of folders, and that to the design."""

import graphlib
import re

import pytest
from support import ROOT

SRC = ROOT / "src"


@pytest.fixture(scope="module")
def reach():
    """For each folder of the table, all that it may include from."""
    table = (
        (ROOT / "docs/internals/architecture.md")
        .read_text()
        .split("| Folder | Job |")[1]
        .split("\n\n")[0]
    )
    direct = {}
    for row in table.splitlines()[2:]:
        folders, _, needs = (re.findall("`(.*?)`", cell) for cell in row.split("|")[1:4])
        direct |= dict.fromkeys(folders, needs)
    reached = {}
    for folder in graphlib.TopologicalSorter(direct).static_order():  # raises on a cycle
        reached[folder] = {folder}.union(*(reached[need] for need in direct[folder]))
    return reached


def includes():
    """Pairs of a source and a header of the project's that it includes, as paths in src."""
    for path in sorted(SRC.rglob("*")):
        if path.suffix in (".h", ".cpp"):
            for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M):
                assert ".." not in header, path
                if (SRC / header).is_file():
                    yield str(path.relative_to(SRC)), header


def test_a_folder_includes_only_what_the_table_allows(reach):
    def folder_of(path):
        found = [folder for folder in reach if path.startswith(f"{folder}/")]
        assert found, f"the table lacks the folder of {path}"
        return max(found, key=len)

    pairs = list(includes())
    assert {folder_of(source) for source, _ in pairs} >= set(reach) - {"bionic", "facts"}
    assert [pair for pair in pairs if folder_of(pair[1]) not in reach[folder_of(pair[0])]] == []


def test_the_table_keeps_the_three_programs_apart(reach):
    in_probe = {folder for folder in reach if folder.startswith("probe")}
    assert all(reach[folder] <= in_probe | {"abi", "facts"} for folder in in_probe)
    assert reach["record"] & reach["analysis"] == {"engines", "facts", "trace"}
    assert reach["analysis"] == {"analysis", "engines", "facts", "stats", "trace"}
    in_recorder = {folder for folder in reach if folder.startswith("record")} | {"sensors"}
    assert not reach["cli"] & (in_probe | in_recorder)


def test_an_engine_is_known_only_to_its_folder_and_the_list():
    # Those that run on ggml, or that stand in for an engine or test one.
    may_know = {
        "ggml": (
            "probe/engines/",
            "probe/c_api.",
            "probe/validation/",
            "embedded/",
            "calibration/",
        ),
        "llama": ("probe/validation/", "calibration/"),
    }
    for source, header in includes():
        if engine := re.match(r"probe/engines/(\w+)/", header):
            allowed = (engine[0], "probe/engines/all.h", *may_know.get(engine[1], ()))
            assert source.startswith(allowed), f"{source} includes {header}"


def test_the_host_names_an_engine_only_in_its_folder():
    names = re.compile(
        "llama|ggml|whisper|onnx|torch|shortfin|iree|tvm|mlc|mnn|litert", re.IGNORECASE
    )
    checked = ("analysis", "schema", "report", "export", "live", "record", "experiment", "sensors")
    paths = [path for folder in checked for path in (SRC / folder).rglob("*.*")]
    assert len(paths) > 200
    for path in paths:
        # A comment may give an engine as an example.
        code = re.sub(r"(^|\s)//.*", "", path.read_text())
        assert not names.search(code), f"{path} names {names.search(code)[0]}"
    for source, header in includes():
        if engine := re.match(r"engines/(\w+)/", header):
            assert source.startswith("engines/" if engine[1] == "ggml" else engine[0]), source


def test_each_source_opens_by_saying_what_it_is_for():
    openings = {".cpp": "// ", ".h": "// ", ".js": "// ", ".py": '"""'}
    sources = [path for path in SRC.rglob("*") if path.suffix in openings]
    assert [
        path for path in sources if not path.read_text().startswith(openings[path.suffix])
    ] == []
