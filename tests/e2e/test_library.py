"""liblmprof.a, which records from inside a program."""

import re
import struct
from pathlib import Path

import pytest
from support import (
    BUILD,
    FIXTURES,
    ROOT,
    SOURCES,
    assert_adds_up,
    dropped,
    environment,
    kernel_count,
    marker_counts,
    report,
    run,
    tokens,
    write_script,
)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
PROGRAM = FIXTURES / "static_marked_program"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def flags_from_pkg_config(prefix):
    settings = environment(PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    return run("pkg-config", "--cflags", "--libs", "lmprof", env=settings).stdout.split()


def assert_is_the_examples(result):
    assert tokens(result) == {"prefill": 12, "decode": 20}
    assert kernel_count(result, name="projection", phase="decode") == 80
    assert (result["complete"], result["lost_events"], dropped(result)) == (True, 0, {})
    assert_adds_up(result)


def test_a_fully_static_program_in_c_writes_a_trace(prefix):
    run("cc", "-static", ROOT / "examples/markers/toy_model.c", *flags_from_pkg_config(prefix))
    assert "no dynamic section" in run("readelf", "--dynamic", "a.out").stdout
    run("./a.out")
    assert_is_the_examples(report("toy_model.lmtrace"))


def test_the_example_builds_with_the_cmake_package(prefix):
    run("cmake", "-S", ROOT / "examples/markers", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    run("out/toy_model")
    assert_is_the_examples(report("toy_model.lmtrace"))


@pytest.mark.parametrize(
    "command", [[PROGRAM, "start=own.lmtrace", "generate", "stop"], [FIXTURES / "toy_model"]]
)
def test_under_lmprof_record_it_goes_to_that_trace(record, command):
    result = record(command).report()
    assert tokens(result)["prefill"] in (7, 12)
    assert [path.name for path in Path().glob("*.lmtrace")] == ["run.lmtrace"]


def test_each_file_has_only_its_own_markers():
    steps = ["generate", "start=a.lmtrace", "generate", "misuse", "stop", "nest"]
    run(PROGRAM, *steps, "start=b.lmtrace", "generate", "generate")  # exit stops it
    first, second = report("a.lmtrace"), report("b.lmtrace")
    assert (tokens(first)["decode"], dropped(first)["markers that never ended"]) == (5, 1)
    assert (tokens(second), dropped(second)) == ({"prefill": 14, "decode": 10, "sampling": 10}, {})
    assert (kernel_count(second, name="scores"), second["complete"]) == (20, True)
    assert second["phases"]["decode"]["total_ms"] >= 80


def test_it_may_be_started_and_stopped_while_threads_work():
    run(PROGRAM, "restart")
    results = [report(path) for path in Path().glob("load*.lmtrace")]
    assert len(results) == 20
    assert sum(kernel_count(result, name="busy") for result in results) > 0
    for result in results:
        assert all("wrote over" not in loss["reason"] for loss in result["losses"])
        assert all(
            phase["total_ms"] <= 3 * result["duration_ms"] for phase in result["phases"].values()
        )


def test_a_child_of_a_fork_leaves_the_file_alone():
    run(PROGRAM, "start=a.lmtrace", "fork", "generate", "stop")
    result = report("a.lmtrace")
    assert (marker_counts(result), result["complete"]) == (
        {"around the fork": 1, "request": 1},
        True,
    )


def test_it_says_why_it_cannot_record():
    Path("notes.txt").write_text("mine")
    steps = ["start=", "start=no/a.lmtrace", "start=notes.txt", "generate", "stop"]
    lines = run(
        PROGRAM, *steps, "start=a.lmtrace", "start=b.lmtrace", "generate"
    ).stdout.splitlines()
    causes = ["needs the path", "folder does not exist", "is not a trace", "ok", "ok", "already"]
    assert [cause for cause, line in zip(causes, lines, strict=True) if cause not in line] == []
    assert Path("notes.txt").read_text() == "mine"
    assert tokens(report("a.lmtrace"))["decode"] == 5


def test_it_says_when_the_disk_refused_part_of_the_trace():
    limited = 'trap "" XFSZ; ulimit -f 8; exec "$@"'
    said = run("sh", "-c", limited, "sh", PROGRAM, "start=a.lmtrace", "range-names", "stop").stdout
    assert "could not be written: File too large" in said
    assert report("a.lmtrace")["lost_events"] > 0


def test_one_call_attaches_a_linked_ggml(llama, model, prefix, record):
    engine = llama.folder.parent
    if not (engine / "include/llama.h").exists():
        pytest.skip("this llama.cpp came without headers")
    libraries = [f"-L{engine}/lib", f"-Wl,-rpath,{engine}/lib", "-lllama", "-lggml", "-lggml-base"]
    source = SOURCES / "markers/llama_program.c"
    run("cc", source, f"-I{engine}/include", *flags_from_pkg_config(prefix), *libraries)
    command = ["./a.out", model(), llama.folder]
    alone = run(*command)
    attached = report("llama.lmtrace")
    assert tokens(attached) == {"prefill": 9, "decode": 6, "decode-failed": 0}
    assert attached["phases"]["decode"]["unobserved_ms"] == 0
    assert_adds_up(attached)

    # The preloaded probe has its own way to see the same nodes, and they count once.
    recording = record(command)
    assert recording.process.stdout == alone.stdout

    def decode_kernels(result):
        found = [kernel for kernel in result["kernels"] if kernel["phase"] == "decode"]
        return sorted((k["name"], k["op"], k["layer"] or 0, k["count"]) for k in found)

    assert decode_kernels(attached) == decode_kernels(recording.report()) != []


@pytest.mark.timeout(1800)  # the first time, Zig compiles its libc++
def test_it_cross_compiles_for_macos_on_arm64():
    # The one that builds for devices.
    zig = re.search(
        r"^LMPROF_ZIG:\w+=(.*)", (ROOT / "build/aarch64/CMakeCache.txt").read_text(), re.M
    )[1]
    # The same paths in each run, so that only what has changed is compiled again.
    out = ROOT / "build/macos-with-zig" / Path(zig).parents[3].name
    tools = out / "tools"
    for tool in ("cc", "c++", "ar", "ranlib"):
        target = "-target aarch64-macos" if tool.startswith("c") else ""
        write_script(
            tools / tool,
            f'ZIG_GLOBAL_CACHE_DIR="{zig}/cache" exec "{zig}/zig" {tool} {target} "$@"',
        )
    settings = {
        "SYSTEM_NAME": "Darwin",
        "C_COMPILER": tools / "cc",
        "CXX_COMPILER": tools / "c++",
        "AR": tools / "ar",
        "RANLIB": tools / "ranlib",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "COMPILE_WARNING_AS_ERROR": "ON",
        "CXX_FLAGS_RELEASE": "-O0 -fno-sanitize=all",  # it is never run
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run("cmake", "-S", ROOT, "--preset", "macos", "-B", out, *options)
    run("cmake", "--build", out)
    example = ROOT / "examples/markers/toy_model.c"
    run(tools / "cc", example, f"-I{ROOT}/include", out / "lib/liblmprof.a", "-lc++", "-o", "toy")
    mach_o_64, arm64 = 0xFEEDFACF, 0x0100000C
    assert struct.unpack_from("<II", Path("toy").read_bytes()) == (mach_o_64, arm64)
