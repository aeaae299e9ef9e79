import os
import shutil
import subprocess
import sys
from pathlib import Path

import isolation
import pytest
from browser import Browser
from cache import generated
from devices import adb, remote, ssh  # noqa: F401 (fixtures)
from foreign_files import save  # noqa: F401 (a fixture)
from isolation import fixed_device_limits, no_process_left  # noqa: F401 (fixtures)
from sensor_trees import root, sense  # noqa: F401 (fixtures)
from support import FIXTURES, ROOT, Llama, Recording, end_group, record_command, run

REQUIRED_RELEASES = ["9222", "5649"]
INSTALLED = dict(
    entry.split("=", 1) for entry in os.environ.get("LMPROF_TEST_LLAMA", "").split(":") if entry
)
# These files take longest. They start first, so that no worker is left alone with one at the end.
SLOW_FILES = """
    tune attach_engines pytorch executorch attach packages library
    openvino litert mnn onnx_runtime new_engine remote on_device device_faults
    workloads gpu_limits account android_apps android_build llama_server iree bench metrics
    findings validate html diff
    sampling random_faults privacy tvm live llama_phases released failures device_metrics auto_level
    flight_recorder markers surroundings wall_time opencl power_sensors shortfin vulkan
"""


def pytest_configure():
    isolation.restore_default_signals()
    isolation.set_up_environment()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(SLOW_FILES.split())}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not installed, and CI needs every engine")
    pytest.skip(f"{what} is not installed; see scripts/test --help")


def optional_fixture(name):
    """One that is built only once scripts/test has installed another project's headers."""
    return FIXTURES / name if (FIXTURES / name).exists() else missing(f"what {name} needs")


def release(name):
    if name not in INSTALLED:
        missing(f"llama.cpp {name}")
    return Llama(name, Path(INSTALLED[name]))


@pytest.fixture(scope="session", params=list(dict.fromkeys([*REQUIRED_RELEASES, *INSTALLED])))
def llama(request):
    return release(request.param)


@pytest.fixture(scope="session")
def recent_llama():
    return release("9222")


@pytest.fixture(scope="session")
def llama_python():
    return os.environ.get("LMPROF_TEST_PYTHON") or missing("llama-cpp-python")


@pytest.fixture(scope="session")
def gpu_python():
    return os.environ.get("LMPROF_TEST_GPU_PYTHON") or missing("TVM with tinygrad")


@pytest.fixture(scope="session")
def torch_python():
    return os.environ.get("LMPROF_TEST_TORCH_PYTHON") or missing("PyTorch")


@pytest.fixture(scope="session")
def adb_packages():
    return Path(os.environ.get("LMPROF_TEST_ADB") or missing("adb with adbd"))


@pytest.fixture(scope="session")
def model():
    scripts = [ROOT / "scripts/models" / name for name in ("make_model.py", "llama_gguf.py")]

    def path_of(shape="tiny"):
        def make(folder):
            run(sys.executable, scripts[0], shape, folder / f"{shape}.gguf")

        return generated(make, scripts, sys.executable, shape) / f"{shape}.gguf"

    return path_of


@pytest.fixture(scope="session")
def generate(model):
    """Makes a command that generates tokens, with whichever engine is installed."""

    def command(count=8, shape="tiny"):
        if INSTALLED:
            engine = release(next(iter(INSTALLED)))
            return engine.completion(model(shape), "-c", 8192, generate=count)
        python = os.environ.get("LMPROF_TEST_PYTHON") or missing("any engine")
        return [
            python,
            Path(__file__).with_name("python_driver.py"),
            "generate",
            model(shape),
            count,
        ]

    return command


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        missing("chromium")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def record(tmp_path):
    def record_one(command, level="kernel", flags=(), **options):
        trace = tmp_path / "run.lmtrace"
        return Recording(trace, run(*record_command(trace, command, level, flags), **options))

    return record_one


@pytest.fixture
def start(tmp_path):
    """Starts a recording in a process group of its own, and ends what is left of it afterwards."""
    started = []

    def start_one(command, flags=(), **options):
        trace = tmp_path / "run.lmtrace"
        with (tmp_path / "stdout").open("w") as out, (tmp_path / "stderr").open("w") as err:
            process = subprocess.Popen(
                record_command(trace, command, flags=flags),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                **options,
            )
        started.append(process)
        return process, trace

    yield start_one
    for process in started:
        end_group(process)
