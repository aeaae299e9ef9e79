"""What the tests of OpenVINO GenAI share: its Python, a tiny model, and programs that run it."""

import json
import os
import sys

import pytest
from cache import generated
from conftest import missing
from support import ROOT, SOURCES, run

PROGRAMS = SOURCES / "openvino"
LAYERS, WIDTH, KV_WIDTH, HIDDEN, VOCABULARY = 3, 128, 64, 384, 320
PROJECTIONS = 7 * LAYERS + 1
ANSWER = 6
PROMPT = "Why is the sky blue?"  # a token for each byte

each_back_end = pytest.mark.parametrize("back_end", ["PA", "SDPA"])


def installed(variable="LMPROF_TEST_OPENVINO_PYTHON"):
    return os.environ.get(variable) or missing("OpenVINO GenAI")


def model_folder():
    """It has tiny.gguf and q8.gguf, and is itself the former in OpenVINO's format."""
    scripts = [
        ROOT / "scripts/models" / name for name in ("make_openvino_model.py", "llama_gguf.py")
    ]
    scripts.append(PROGRAMS / "save_as_ir.py")

    def make(folder):
        run(sys.executable, scripts[0], folder / "tiny.gguf")
        run(sys.executable, scripts[0], folder / "q8.gguf", "--q8")
        run(installed(), scripts[2], folder / "tiny.gguf")

    return generated(make, scripts, installed())


def loop(device="CPU", back_end="PA"):
    """The C++ program, which answers a prompt of 9 tokens."""
    sources = [PROGRAMS / "llm_loop.cpp", PROGRAMS / "build_loop.py"]
    built = generated(lambda folder: run(installed(), sources[1], folder), sources, installed())
    return [built / "llm_loop", model_folder() / "tiny.gguf", device, back_end, 9, ANSWER]


def chat(back_end="PA", model="tiny.gguf", python=None, **properties):
    properties = json.dumps({"ATTENTION_BACKEND": back_end, **properties})
    return [python or installed(), PROGRAMS / "chat.py", model_folder() / model, properties]


def ask(*prompts, **options):
    """A line for chat.py."""
    return json.dumps({"prompts": prompts, "max_new_tokens": ANSWER, **options}) + "\n"


def answers(process):
    return [json.loads(line) for line in process.stdout.splitlines() if line.startswith("{")]


def texts(process):
    return [answer["texts"] for answer in answers(process)]


def requests(recording):
    columns = ("reused_tokens", "prompt_tokens", "generated_tokens")
    return [tuple(row[column] for column in columns) for row in recording.rows("request")]
