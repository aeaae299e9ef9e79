"""ONNX Runtime's installation, and the small model that its tests run."""

import os

from cache import generated
from conftest import missing
from support import ROOT, SOURCES, run

PROGRAMS = SOURCES / "onnxruntime"


def installed(variable="LMPROF_TEST_ONNX_PYTHON"):
    return os.environ.get(variable) or missing("ONNX Runtime")


def model_folder():
    script = ROOT / "scripts/models/make_onnx_model.py"
    return generated(lambda folder: run(installed(), script, folder), [script], installed())
