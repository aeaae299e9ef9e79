"""Writes each fuzzer's first inputs, and its dictionary, under the folder that is given."""

import importlib
import sys
from pathlib import Path

for source in sorted(Path(__file__).parent.glob("seeds/*.py")):
    module = importlib.import_module(f"seeds.{source.stem}")
    folder = Path(sys.argv[1]) / source.stem
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(module.seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in module.WORDS)
    folder.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in words))
