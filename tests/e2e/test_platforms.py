"""Device builds record (AArch64 under qemu, and musl), and this build reads their traces."""

import pytest
from support import ROOT, environment, kernel_count, report, run

QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


@pytest.fixture(params=["aarch64", "musl"])
def toy_on_device(request, tmp_path):
    build, trace = ROOT / "build" / request.param, tmp_path / "run.lmtrace"
    emulator = QEMU if request.param == "aarch64" else []

    def record(*steps, library="toy_ggml", flags=(), wrappers=()):
        recorder = [
            *emulator,
            build / "lib/lmprof/lmprof-recorder",
            "--protocol",
            3,
            "--output",
            trace,
            *flags,
        ]
        command = [*emulator, build / "fixtures/toy_engine", f"open=lib{library}.so", *steps]
        preload = ":".join(f"{build}/fixtures/lib{name}_wrapper.so" for name in wrappers)
        process = run(*recorder, "--", *command, env=environment(LD_PRELOAD=preload))
        result = report(trace)
        if not wrappers:
            assert process.stdout == run(*command).stdout
        assert result["lost_events"] == 0
        assert result["device"]["architecture"] == ("aarch64" if emulator else "x86_64")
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


def test_more_arguments_and_longer_structs_reach_every_hooked_function(toy_on_device):
    steps = ["call=call_all", "call=call_at_end_of_stack"]
    output, result = toy_on_device(*steps, library="whisper-ggml-vulkan")
    assert "llama_decode 100000000 " in output
    assert result["phases"]["evaluate"]["tokens"] is None


def test_the_allocator(toy_on_device):
    _, result = toy_on_device("nodes=5000", flags=["--allocations", "on"])
    assert any(s["quantity"] == "allocated" and s["total"] > 5000 * 300 for s in result["sensors"])
