"""The wheel, the tarball and the .deb as users get them, in a clean environment elsewhere."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import missing
from support import BUILD, ROOT, environment, report, run, tokens, with_whole_output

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


def clean_environment(programs):
    return {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(Path.cwd())}


def assert_profiles_llama(programs, command):
    clean = clean_environment(programs)
    command = with_whole_output(command)
    recorded = run("lmprof", "record", "-o", "run.lmtrace", "--", *command, env=clean)
    assert recorded.stdout == run(*command).stdout
    result = report("run.lmtrace")
    assert tokens(result)["decode"] == 7
    assert any(kernel["op"] == "MUL_MAT" for kernel in result["kernels"])


def programs_and_libraries(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "devices" not in path.parts]
    found = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert len(found) >= 8
    return found


def assert_needs_only_the_runtimes(installation, own_folder, *more):
    """None of the packages that the build needs, and nothing of the checkout."""
    system = ("linux-vdso", "ld-linux", "libc.", "libm.", "libgcc_s.", "libstdc++.", *more)
    for path in programs_and_libraries(installation):
        assert bytes(ROOT) + b"/" not in path.read_bytes(), path
        if path.match("lmprof-host/lib*"):
            continue  # ldd follows it from the program that needs it
        # What `--on` copies to a device goes there alone.
        own = str(path.parent if path.parent.name == "lmprof" else own_folder)
        for line in run("ldd", path).stdout.splitlines():
            assert own in line or any(name in line for name in system), (path, line)


def assert_carries_device_builds(installation):
    devices = installation / "lib/lmprof/devices"
    for platform in ("aarch64-glibc", "aarch64-bionic", "x86_64-bionic"):
        for name in ("lmprof-recorder", "liblmprof-probe.so", "lmprof-calibration"):
            assert bytes(ROOT) + b"/" not in (devices / platform / name).read_bytes()


def assert_works_from_python(programs, command):
    assert_profiles_llama(programs, command)
    clean = clean_environment(programs)
    assert run("python", "-c", USE, env=clean).stdout == "7\nTrue\n"

    # The launcher leaves no trace of Python in the command's process.
    look = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "$LC_CTYPE"; exit 3']
    through = run("lmprof", "record", "--", *look, env=clean, check=False)
    assert (through.returncode, through.stdout) == (3, run(*look, env=clean, check=False).stdout)


def test_the_wheel(generate):
    run(ROOT / "scripts/build", "--wheel", env=environment(**build_settings(ROOT)))
    [wheel] = (ROOT / "build/dist").glob("*manylinux*.whl")
    programs = install(wheel)
    assert_works_from_python(programs, generate())
    [packages] = Path("venv").absolute().glob("lib/*/site-packages")
    assert_needs_only_the_runtimes(packages / "lmprof/native", packages, "libz.")
    assert_carries_device_builds(packages / "lmprof/native")
    assert Path("venv/share/man/man1/lmprof.1").is_file()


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
    assert_works_from_python(programs, generate())


def test_the_tarball_works_anywhere_and_through_a_link(generate, tmp_path):
    run(ROOT / "scripts/build", "--tarball")
    [tarball] = (ROOT / "build/dist").glob("lmprof-*.tar.gz")
    run("tar", "--extract", "--file", tarball)
    unpacked = Path(tarball.name.removesuffix(".tar.gz")).rename(tmp_path / "my tools")
    Path("bin").mkdir()
    Path("bin/lmprof").symlink_to(unpacked / "bin/lmprof")
    assert_profiles_llama(tmp_path / "bin", generate())
    assert_needs_only_the_runtimes(unpacked, unpacked)
    assert_carries_device_builds(unpacked)
    assert (unpacked / "share/doc/lmprof/licences/libcsv3").is_file()


def test_the_deb(generate, tmp_path):
    if not shutil.which("dpkg-deb"):
        missing("dpkg")
    run(ROOT / "scripts/build", "--deb")
    [package] = (ROOT / "build/dist").glob("lmprof_*.deb")
    run("dpkg-deb", "--extract", package, "root")
    assert_profiles_llama(tmp_path / "root/usr/bin", generate())
    assert_carries_device_builds(tmp_path / "root/usr")

    needs = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in needs for name in ("libc6", "libcpp-httplib", "libcctz"))
    listing = run("dpkg-deb", "--contents", package).stdout
    assert all(re.match(r".rw.r-.r-. root/root", line) for line in listing.splitlines())
    for path in ("man1/lmprof.1.gz", "vendor-completions/_lmprof", "doc/lmprof/copyright"):
        assert path in listing
