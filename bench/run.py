"""Runs the benchmarks. scripts/bench installs what they need and calls this."""

import argparse
import sys
from pathlib import Path

from accuracy import agreement, tvm_agreement
from gpu import launch_cost, vulkan_agreement
from harness import Setup
from overhead import decode_overhead, span_cost
from recorder import recorder_cost

BENCHMARKS = {
    "span": span_cost,
    "decode": decode_overhead,
    "recorder": recorder_cost,
    "accuracy": agreement,
    "launch": launch_cost,
    "vulkan": vulkan_agreement,
    "tvm": tvm_agreement,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--llama", action="append", required=True, metavar="RELEASE=BIN")
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--tvm-python", type=Path, required=True)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    releases = {name: Path(path) for name, path in (e.split("=", 1) for e in arguments.llama)}

    all_met = True
    for name in arguments.names or BENCHMARKS:
        for result in BENCHMARKS[name](Setup(releases, arguments.models, arguments.tvm_python)):
            verdict = (
                f"{'meets' if result.met else 'MISSES'} {result.target}" if result.target else ""
            )
            print(f"{result.what:<54} {result.figure:<44} {verdict}".rstrip(), flush=True)
            all_met &= result.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
