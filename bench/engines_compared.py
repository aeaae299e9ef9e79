"""Runs one model on every engine in turn, and prints where a token's time goes in each.

`scripts/compare-engines` installs the engines, converts the model, and calls this.
"""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import LMPROF, ROOT, run

PROMPT = "The three main causes of the fall of the Roman Empire, according to most historians, were"


@dataclass(frozen=True)
class Engine:
    title: str
    key: str  # names its script in examples/engines
    python_variable: str
    model: str


ENGINES = [
    Engine("llama.cpp", "llama_cpp", "LMPROF_TEST_PYTHON", "llama_cpp/model.gguf"),
    Engine("ONNX Runtime", "onnx_runtime", "LMPROF_TEST_ONNX_PYTHON", "onnx_runtime"),
    Engine("PyTorch", "pytorch", "LMPROF_TEST_TORCH_PYTHON", "checkpoint"),
    Engine("ExecuTorch", "executorch", "LMPROF_TEST_EXECUTORCH_PYTHON", "executorch/model.pte"),
    Engine("LiteRT-LM", "litert", "LMPROF_TEST_LITERT_PYTHON", "litert/model.litertlm"),
    Engine("MNN", "mnn", "LMPROF_TEST_MNN_PYTHON", "mnn"),
    Engine("OpenVINO", "openvino", "LMPROF_TEST_OPENVINO_PYTHON", "openvino"),
]


def command_of(engine: Engine, models: Path) -> list[object]:
    script = ROOT / f"examples/engines/with_{engine.key}.py"
    return [os.environ[engine.python_variable], script, models / engine.model, PROMPT]


def record_rounds(models: Path, traces: Path, rounds: int) -> None:
    """The order turns, so that the machine's drift favours no engine."""
    for number in range(rounds):
        first = number % len(ENGINES)
        for engine in ENGINES[first:] + ENGINES[:first]:
            (traces / engine.key).mkdir(parents=True, exist_ok=True)
            command = command_of(engine, models)
            # This warms the page cache, and any cache that the engine writes itself.
            text = run(*command).stdout
            if number == 0:
                print(f"{engine.title}: ...{' '.join(text.split())[-80:]}", flush=True)
            run(LMPROF, "record", "-o", traces / engine.key / f"{number}.lmtrace", "--", *command)


def json_of(*arguments: object) -> Any:
    return json.loads(run(LMPROF, *arguments, "--format", "json").stdout)


def print_table(title: str, rows: Iterable[tuple[str, Sequence[str]]]) -> None:
    print(f"\n| {title} | {' | '.join(engine.title for engine in ENGINES)} |")
    print("|---|" + "--:|" * len(ENGINES))
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |")


def print_totals(traces: Path) -> None:
    figures: dict[str, Callable[[Any], float]] = {
        "prompt tokens": lambda report: report["phases"]["prefill"]["tokens"],
        "decode steps": lambda report: report["phases"]["decode"]["tokens"],
        "prefill, ms": lambda report: report["phases"]["prefill"]["total_ms"],
        "load, ms": lambda report: report["phases"]["load"]["total_ms"],
    }
    reports = [[json_of("report", t) for t in (traces / e.key).glob("*.lmtrace")] for e in ENGINES]
    rows = [
        (name, [f"{np.median([figure(report) for report in own]):,.0f}" for own in reports])
        for name, figure in figures.items()
    ]
    print_table("Median", rows)


def print_parts(traces: Path) -> None:
    """Each engine against the first. A part that `diff` finds a winner for is marked."""
    marks = {"new": " ▼", "base": " ▲", None: ""}
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    totals: dict[str, dict[str, str]] = defaultdict(dict)
    base = ENGINES[0]
    for engine in ENGINES[1:]:
        result = json_of("diff", traces / base.key, traces / engine.key, "--metric", "decode")
        for row in result["parts"]:
            if row["base_ms"] is not None:
                parts[row["part"]][base.key] = f"{row['base_ms']:.2f}"
            if row["new_ms"] is not None:
                parts[row["part"]][engine.key] = f"{row['new_ms']:.2f}{marks[row['faster']]}"
        decode, memory = result["metrics"]["decode"], result["metrics"]["memory"]
        totals["**a token**"] |= {
            base.key: f"{decode['base']:.2f}",
            engine.key: f"{decode['new']:.2f}",
        }
        totals["change, %"][engine.key] = f"{decode['low']:+.0f} to {decode['high']:+.0f}"
        totals["peak MiB"] |= {
            base.key: f"{memory['base']:,.0f}",
            engine.key: f"{memory['new']:,.0f}",
        }
        for note in result["notes"]:
            print(f"{engine.title}: {note}")
    rows = [
        (name, [row.get(e.key, "-") for e in ENGINES]) for name, row in (parts | totals).items()
    ]
    print_table("Decode, ms a token", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="holds the model as each engine takes it")
    parser.add_argument("traces", type=Path, help="gets a folder of traces for each engine")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("an interval takes two rounds or more")
    record_rounds(arguments.models, arguments.traces, arguments.rounds)
    print_totals(arguments.traces)
    print_parts(arguments.traces)
    print(f"\nThe traces are in {arguments.traces}.")


if __name__ == "__main__":
    main()
