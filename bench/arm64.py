"""Phases against the counters of a real arm64 llama.cpp, with the recorder and probe under qemu."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from accuracy import RUNS, within
from harness import LMPROF, PROMPT, ROOT, Result, Setup, run
from sides import installed

ARM64_BUILD = ROOT / "build/aarch64"
PROTOCOL = re.findall(r'Protocol\[\] = "(\w+)"', (ROOT / "src/abi/protocol.h").read_text())[0]
COUNTERS = {"prefill": r"prompt eval time = +([\d.]+) ms", "decode": r": +eval time = +([\d.]+) ms"}


def errors_of_one_run(model: Path) -> dict[str, float]:
    """By how many percent each phase's time differs from the engine's counter."""
    root = installed("LMPROF_TEST_ARM64_LLAMA")
    qemu: list[object] = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", root]
    engine = [root / "usr/bin/llama-completion", "-m", model, "-p", PROMPT, "-n", 8, "-t", 1]
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "bench.lmtrace"
        log = run(
            # The device's limits would be qemu's, so they are kept out of the user's cache.
            *("env", f"XDG_CACHE_HOME={folder}"),
            f"LD_PRELOAD={ARM64_BUILD}/fixtures/libflush_llama_log.so",
            *(*qemu, ARM64_BUILD / "lib/lmprof/lmprof-recorder", "--protocol", PROTOCOL),
            *("--output", trace, "--", *qemu, *engine, "-no-cnv", "--ignore-eos", "-c", 512),
        ).stderr
        phases = json.loads(run(LMPROF, "report", trace, "--format", "json").stdout)["phases"]
    return {
        name: 100 * (phases[name]["total_ms"] / float(re.findall(pattern, log)[-1]) - 1)
        for name, pattern in COUNTERS.items()
    }


def arm64_phases(setup: Setup) -> Iterator[Result]:
    runs = [errors_of_one_run(setup.models / "135m.gguf") for _ in range(RUNS)]
    for name in COUNTERS:
        what = f"{name} against the counter, arm64 under qemu"
        yield within(what, [errors[name] for errors in runs], 0.5)
