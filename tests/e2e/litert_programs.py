"""LiteRT-LM's releases, the small model, and programs that run it."""

import json
import os
from pathlib import Path

from cache import generated
from conftest import missing
from support import ROOT, SOURCES, run

PROGRAMS = SOURCES / "litert"
RELEASES = {"0.20.1": "LMPROF_TEST_LITERT_PYTHON", "0.18.1": "LMPROF_TEST_OLDER_LITERT_PYTHON"}
LAYERS, WIDTH, KV_WIDTH, HIDDEN, VOCABULARY, CACHE = 3, 64, 32, 160, 128, 256
ANSWER = 6
# Each letter is a token, and the engine puts a start token first.
SHORT, LONG = "Hi, you", "A second and longer prompt, for which prefill runs a lot..."


def python(release="0.20.1"):
    return Path(os.environ.get(RELEASES[release]) or missing("LiteRT-LM"))


def model(*options):
    script = ROOT / "scripts/models/make_litert_model.py"

    def make(folder):
        run(python(), script, folder / "tiny.litertlm", *options)

    return generated(make, [script], python(), *options) / "tiny.litertlm"


def library():
    return next(python().parents[1].glob("lib/*/site-packages/litert_lm/liblitert-lm.so"))


def from_python(way, *prompts, release="0.20.1", tokens=ANSWER, file=None):
    return [python(release), PROGRAMS / "generate.py", file or model(), way, tokens, *prompts]


def from_c(prompt=SHORT):
    """LD_LIBRARY_PATH may give it another library."""
    source, folder = PROGRAMS / "generate.c", library().parent
    flags = [f"-L{folder}", "-llitert-lm", f"-Wl,--enable-new-dtags,-rpath,{folder}"]
    built = generated(
        lambda made: run("cc", source, "-o", made / "generate", *flags), [source], folder
    )
    return [built / "generate", model(), ANSWER, prompt]


def answers(process):
    return json.loads(process.stdout.splitlines()[-1])["answers"]
