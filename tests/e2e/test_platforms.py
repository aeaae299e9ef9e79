"""The builds for devices record, and this build reads their traces.

Those for Android run on a stand-in for Bionic. docs/internals/contributing.md says how to give them
the real one.
"""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import FIXTURES, PROTOCOL, ROOT, environment, kernel_count, report, run, wait_until

ARM_LIBRARIES = "/usr/aarch64-linux-gnu"
QEMU = ["qemu-aarch64", "-L", ARM_LIBRARIES]
ARM_ANDROID = os.environ.get("LMPROF_TEST_ARM_ANDROID")
HAS_BIONIC = {"android": bool(ARM_ANDROID), "android-x86_64": Path("/system/bin/linker64").exists()}


@dataclass
class Platform:
    preset: str
    trace: Path

    @property
    def build(self):
        return ROOT / "build" / self.preset

    @property
    def is_arm(self):
        return self.preset in ("aarch64", "android")

    def launcher(self):
        """The words that run a dynamically linked program of this platform."""
        if self.preset not in HAS_BIONIC:
            return QEMU if self.is_arm else []
        if HAS_BIONIC[self.preset]:
            return ["qemu-aarch64", "-L", ARM_ANDROID] if self.is_arm else []
        if self.is_arm:
            loader = f"{ARM_LIBRARIES}/lib/ld-linux-aarch64.so.1"
            return [*QEMU, loader, "--library-path", ROOT / "build/aarch64/fixtures/bionic"]
        return ["/lib64/ld-linux-x86-64.so.2", "--library-path", FIXTURES / "bionic"]

    def recorder(self, *flags):
        program = self.build / "lib/lmprof/lmprof-recorder"
        emulator = QEMU if self.is_arm else []
        return [*emulator, program, "--protocol", PROTOCOL, "--output", self.trace, *flags, "--"]

    def toy(self, *steps):
        return [*self.launcher(), self.build / "fixtures/toy_engine", *steps]


@pytest.fixture(params=["aarch64", "musl", "android", "android-x86_64"])
def platform(request, tmp_path):
    return Platform(request.param, tmp_path / "run.lmtrace")


@pytest.fixture
def toy_on_device(platform):
    def record(*steps, library="toy_ggml", flags=(), wrappers=()):
        command = platform.toy(f"open=lib{library}.so", *steps)
        preload = ":".join(f"{platform.build}/fixtures/lib{name}_wrapper.so" for name in wrappers)
        process = run(*platform.recorder(*flags), *command, env=environment(LD_PRELOAD=preload))
        result = report(platform.trace)
        if not wrappers:
            assert process.stdout == run(*command).stdout
        assert result["lost_events"] == 0
        assert result["device"]["architecture"] == ("aarch64" if platform.is_arm else "x86_64")
        return process.stdout, result

    return record


@pytest.mark.parametrize("library", ["toy_ggml", "toy_ggml_lazy"])
def test_a_library_loaded_late_is_hooked_and_the_loader_behaves_as_before(toy_on_device, library):
    output, result = toy_on_device(
        "run=2", "check-loader", library=library, wrappers=["first", "second"]
    )
    assert output == "done with 2 wrappers\n"
    assert [kernel_count(result, name="work", layer=layer) for layer in range(10)] == [3] * 10


def test_two_copies_of_a_library_and_reloading(toy_on_device):
    reloads = ["run=1", "close", "open=libtoy_ggml.so"] * 20
    _, result = toy_on_device(*reloads, "open=libtoy_ggml_lazy.so", "run=1")
    assert kernel_count(result) == 210


def test_threads_and_their_waits(toy_on_device):
    _, result = toy_on_device("threads=3", "sleep=5000", "run=4")
    assert kernel_count(result) == 40
    for kernel in result["kernels"]:
        assert kernel["total_ms"] >= 4 * 5
        assert len(kernel["threads"]) == 3


def test_a_fork_and_an_exception(toy_on_device):
    _, result = toy_on_device("throw", "run=1", "fork", "run=2")
    assert (kernel_count(result, layer=2), kernel_count(result, layer=3)) == (6, 5)


def test_work_after_a_longjmp_out_of_the_engine(platform, toy_on_device):
    _, result = toy_on_device("jump")
    assert kernel_count(result, layer=9) == 1
    # Only this shows that the jmp_buf was read right. The stand-in for Bionic has glibc's.
    if HAS_BIONIC.get(platform.preset, True):
        assert result["complete"]


def test_more_arguments_and_longer_structs_reach_every_hooked_function(toy_on_device):
    steps = ["call=call_all", "call=call_at_end_of_stack"]
    output, result = toy_on_device(*steps, library="whisper-ggml-vulkan")
    assert "llama_decode 100000000 " in output
    assert result["phases"]["evaluate"]["tokens"] is None


def test_the_allocator(toy_on_device):
    _, result = toy_on_device("nodes=5000", flags=["--allocations", "on"])
    assert any(s["quantity"] == "allocated" and s["total"] > 5000 * 300 for s in result["sensors"])


@pytest.mark.parametrize("preset", HAS_BIONIC)
def test_the_probe_as_an_apps_agent(preset, tmp_path):
    android = Platform(preset, tmp_path / "run.lmtrace")
    folder, agents = tmp_path / "code_cache/lmprof", tmp_path / "code_cache/startup_agents"
    for each in (folder, agents):
        each.mkdir(parents=True)
    shutil.copy(android.build / "lib/lmprof/liblmprof-probe.so", agents)
    words = [*android.recorder("--app-folder", folder), "com.example.chat"]
    recorder = subprocess.Popen([str(word) for word in words])
    wait_until((folder / "session").exists, 60)
    # glibc's loader can't read packed relocations.
    library = "libtoy_ggml_packed.so" if HAS_BIONIC[preset] else "libtoy_ggml.so"
    run(*android.toy(f"agent={tmp_path}", f"open={library}", "threads=2", "run=7"))
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert kernel_count(report(android.trace)) == 70


def test_androids_probe_times_vulkan_with_no_layer_in_the_loader(tmp_path):
    android = Platform("android-x86_64", tmp_path / "run.lmtrace")
    loader = ["/lib64/ld-linux-x86-64.so.2", "--library-path", FIXTURES / "bionic"]
    counts = {"reuse": 210, "reset": 6, "secondary": 10, "poll": 5, "semaphores": 3}
    command = [*loader, FIXTURES / "vulkan_program", *counts]
    env = environment(VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation")
    assert run(*android.recorder(), *command, env=env).stdout == run(*command, env=env).stdout
    result = report(android.trace)
    assert {kernel["name"]: kernel["count"] for kernel in result["kernels"]} == counts
    assert result["missing_times"] == []


def programs_and_libraries(preset):
    files = [path for path in (ROOT / "build" / preset / "lib/lmprof").iterdir() if path.is_file()]
    assert len(files) >= 5
    return {path.name: run("readelf", "-W", "-dl", "--dyn-syms", path).stdout for path in files}


@pytest.mark.parametrize("preset", HAS_BIONIC)
def test_androids_build_needs_only_what_bionic_has_at_api_24(preset):
    rows = re.findall(r"^lib\w+ (\d+) (.*)", (ROOT / "src/bionic/imports.txt").read_text(), re.M)
    allowed = {name for api, names in rows if int(api) <= 24 for name in re.findall(r"\w+", names)}
    for name, text in programs_and_libraries(preset).items():
        imports = set(re.findall(r" UND (\S+)", text))
        if name == "lmprof-recorder":
            assert (imports, "INTERP" in text) == (set(), False)
        elif name != "lmprof-calibration":
            assert set() < imports <= allowed, name
            assert not re.search(r"^ +TLS ", text, re.M), name
        assert {int(word, 16) % 16384 for word in re.findall(r"LOAD .* (0x\w+)", text)} == {0}


def test_the_build_for_arm_linux_needs_glibc_2_28_at_most():
    text = "".join(programs_and_libraries("aarch64").values())
    assert 17 <= max(map(int, re.findall(r"@GLIBC_2\.(\d+)", text))) <= 28
    needed = set(re.findall(r"Shared library: \[(?!liblmprof)([\w+]+)", text))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}


# The stand-in for Android's loader is run by name, so the probe can't find the program's file.
@pytest.mark.parametrize("preset", ["aarch64", "musl", *(["android"] if ARM_ANDROID else [])])
def test_an_engine_that_is_linked_in(preset, tmp_path):
    platform = Platform(preset, tmp_path / "run.lmtrace")
    process = run(
        *platform.recorder(), *platform.launcher(), platform.build / "fixtures/static_ggml"
    )
    assert process.stdout == "13 calls returned, and one threw\n"
    result = report(platform.trace)
    if platform.is_arm:
        assert (result["phases"]["graph"]["count"], kernel_count(result)) == (13, 30)
    else:
        assert "no disassembler" in result["notes"][0]
