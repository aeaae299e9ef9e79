"""Runs the benchmarks. scripts/bench installs what they need and calls this."""

import argparse
import sys
from pathlib import Path

from accuracy import kernel_accuracy, phase_accuracy, skewed_clock, tvm_agreement
from advice import advice, healthy
from arm64 import arm64_phases
from barriers import barrier_waits
from decisions import planted_slowdown, prediction, search
from executorch_engine import executorch
from flight import flight
from ggml_programs import ggml_program, whisper
from gpu import launch_cost, vulkan_agreement
from harness import Setup
from headline import headline
from import_trace import import_speed
from iree import iree_overhead_and_agreement, shortfin_overhead_and_agreement
from limits import refusal_cost
from litert import litert
from lives import short_lives
from markers import generate_overhead, marker_cost
from max_overhead import max_overhead
from mnn import mnn
from ollama import ollama
from onnx_runtime import onnx_runtime
from openvino_engine import openvino
from overhead import decode_overhead, start_up, static_overhead, whole_runs
from recorder import recorder_cost
from roofline import roofline
from sampling import sampling
from scaling import scaling
from soak import soak
from spans import span_cost
from traces import hour_overview, report_speed, trace_size
from what_if import what_if

BENCHMARKS = {
    "span": span_cost,
    "markers": marker_cost,
    "pytorch": generate_overhead,
    "headline": headline,
    "max-overhead": max_overhead,
    "decode": decode_overhead,
    "static": static_overhead,
    "start-up": start_up,
    "runs": whole_runs,
    "recorder": recorder_cost,
    "sampling": sampling,
    "phases": phase_accuracy,
    "arm64": arm64_phases,
    "kernels": kernel_accuracy,
    "barriers": barrier_waits,
    "clock": skewed_clock,
    "size": trace_size,
    "report": report_speed,
    "hour": hour_overview,
    "scaling": scaling,
    "lives": short_lives,
    "import": import_speed,
    "limits": refusal_cost,
    "advice": advice,
    "healthy": healthy,
    "roofline": roofline,
    "diff": planted_slowdown,
    "tune": search,
    "predict": prediction,
    "what-if": what_if,
    "launch": launch_cost,
    "vulkan": vulkan_agreement,
    "tvm": tvm_agreement,
    "onnxruntime": onnx_runtime,
    "executorch": executorch,
    "litert": litert,
    "mnn": mnn,
    "openvino": openvino,
    "iree": iree_overhead_and_agreement,
    "shortfin": shortfin_overhead_and_agreement,
    "ggml": ggml_program,
    "whisper": whisper,
    "ollama": ollama,
    "soak": soak,
    "flight": flight,
}
ONLY_BY_NAME = {"soak", "flight"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--llama", action="append", required=True, metavar="RELEASE=BIN")
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--tvm-python", type=Path, required=True)
    parser.add_argument("--torch-python", type=Path, required=True)
    parser.add_argument("--native-library", type=Path, required=True)
    parser.add_argument("--tracy-library", type=Path, required=True)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    releases = {name: Path(path) for name, path in (e.split("=", 1) for e in arguments.llama)}

    setup = Setup(
        releases,
        arguments.models,
        arguments.tvm_python,
        arguments.torch_python,
        arguments.native_library,
        arguments.tracy_library,
        arguments.effort,
    )

    all_met = True
    for name in arguments.names or [name for name in BENCHMARKS if name not in ONLY_BY_NAME]:
        for result in BENCHMARKS[name](setup):
            verdict = (
                f"{'meets' if result.met else 'MISSES'} {result.target}" if result.target else ""
            )
            print(f"{result.what:<54} {result.figure:<44} {verdict}".rstrip(), flush=True)
            all_met &= result.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
