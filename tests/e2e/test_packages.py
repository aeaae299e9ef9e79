"""The Python package as users get it, each time in a clean environment outside the checkout."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import missing
from support import BUILD, ROOT, environment, run

pytestmark = [pytest.mark.timeout(1800), pytest.mark.usefixtures("in_scratch_folder")]

USE = """
import importlib.resources, json, sys, lmprof
assert importlib.resources.files("lmprof").joinpath("py.typed").is_file()
trace = lmprof.load("run.lmtrace")
print(sum(row["tokens"] for row in trace.phases.rows() if row["name"] == "decode"))
print("MUL_MAT" in trace.kernels["op"])
"""


def build_settings(source_folder):
    """With the flags and the compiler cache of the tests' own build, nothing is compiled again."""
    if not os.environ.get("LMPROF_TEST_TORCH_PYTHON"):
        missing("what --engines adds")
    own = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
    launcher = own["CMAKE_CXX_COMPILER_LAUNCHER"]
    return {
        "CXX": own["CMAKE_CXX_COMPILER"],
        "CMAKE_CXX_COMPILER_LAUNCHER": launcher.replace(f"={ROOT};", f"={source_folder};"),
        "CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
    }


def install(what, **settings):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", what, env=environment(**settings))
    return Path("venv/bin").absolute()


def assert_profiles_llama(programs, command):
    clean = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(Path.cwd())}
    recorded = run("lmprof", "record", "-o", "run.lmtrace", "--", *command, env=clean)
    assert recorded.stdout == run(*command).stdout
    assert run("python", "-c", USE, env=clean).stdout == "7\nTrue\n"

    # The launcher leaves no trace of Python in the command's process.
    look = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "$LC_CTYPE"; exit 3']
    through = run("lmprof", "record", "--", *look, env=clean, check=False)
    assert (through.returncode, through.stdout) == (3, run(*look, env=clean, check=False).stdout)


def test_the_wheel(generate):
    run(ROOT / "scripts/build", "--wheel", env=environment(**build_settings(ROOT)))
    [wheel] = (ROOT / "build/dist").glob("*manylinux*.whl")
    programs = install(wheel)
    assert_profiles_llama(programs, generate())

    # It needs none of the packages that the build needs.
    system = ("linux-vdso", "ld-linux", "libc.", "libm.", "libgcc_s.", "libstdc++.", "libz.")
    [native] = Path("venv").absolute().glob("lib/*/site-packages/lmprof/native")
    files = [path for path in native.rglob("*") if path.is_file()]
    for path in (path for path in files if path.read_bytes().startswith(b"\x7fELF")):
        for line in run("ldd", path).stdout.splitlines():
            assert "/site-packages/lmprof" in line or any(name in line for name in system), (
                path,
                line,
            )


def test_pip_install_from_git(generate, tmp_path):
    # A repository of its own, so that this tests the files as they are, committed or not.
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".git", "build", "__pycache__"))
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *words)
    (tmp_path / "pip").mkdir()
    settings = build_settings(tmp_path / "pip")
    programs = install(f"git+file://{tmp_path}/source", TMPDIR=tmp_path / "pip", **settings)
    shutil.rmtree("source")
    assert_profiles_llama(programs, generate())
