import json
import os

import pytest
from conftest import missing, optional_fixture
from support import FIXTURES, LMPROF, ROOT, environment, run, write_tree


def doctor(*command, **options):
    words = ["--", *command] if command else []
    abilities = json.loads(run(LMPROF, "doctor", "--format", "json", *words, **options).stdout)[
        "abilities"
    ]
    return {ability["topic"]: ability for ability in abilities}


def test_all_that_cannot_be_measured_has_a_cause_and_a_fix(tmp_path):
    battery = "sys/class/power_supply/BAT0"
    write_tree(
        tmp_path,
        {
            f"{battery}/type": "Battery",
            f"{battery}/status": "Charging",
            f"{battery}/power_now": 1,
            "sys/class/thermal/thermal_zone0/temp": 40000,
        },
    )
    env = environment(LMPROF_SENSOR_ROOT=tmp_path)
    abilities = doctor(env=env)
    assert abilities["temperature"]["available"]
    assert "unplug" in abilities["power"]["fix"]
    assert not abilities["CPU frequency"]["available"]
    assert all(
        entry["available"] or (entry["detail"] and entry["fix"]) for entry in abilities.values()
    )
    can, cannot = run(LMPROF, "doctor", env=env).stdout.split("Can't be measured")
    assert ("temperature" in can, "BAT0 is plugged in" in cannot) == (True, True)


def test_llama_cpp(llama, model):
    abilities = doctor(*llama.completion(model()))
    assert abilities["engine"]["detail"].startswith("llama.cpp")
    assert "every op" in abilities["level of detail"]["detail"]


@pytest.mark.usefixtures("gpu_python")
def test_tvm():
    assert doctor(FIXTURES / "mlc_driver")["engine"]["detail"] == "TVM"


def test_the_other_engines_are_named():
    whisper = os.environ.get("LMPROF_TEST_WHISPER") or missing("whisper.cpp")
    ollama = os.environ.get("LMPROF_TEST_OLLAMA") or missing("ollama")
    for program, engine in (
        (f"{whisper}/bin/whisper-cli", "whisper.cpp"),
        (f"{ollama}/bin/ollama", "ollama"),
        (optional_fixture("ggml_program"), "ggml"),
        (optional_fixture("onnx_loop_wheel"), "ONNX Runtime"),
        (FIXTURES / "sd", "OnnxStream"),
    ):
        assert doctor(program)["engine"]["detail"].partition(",")[0] == engine


@pytest.mark.parametrize(
    ("program", "topic", "words"),
    [
        (FIXTURES / "static_program", "level of detail", "statically linked"),
        (ROOT / "build/aarch64/fixtures/toy_engine", "level of detail", "another processor"),
        (ROOT / "build/musl/fixtures/toy_engine", "level of detail", "C library"),
        (ROOT / "scripts/demo", "engine", "script"),
        ("true", "engine", "none is linked"),
        ("no-such-program", "engine", "not found"),
    ],
)
def test_programs_that_will_show_less(program, topic, words):
    ability = doctor(program)[topic]
    assert not ability["available"]
    assert words in ability["detail"]


def test_the_program_behind_env_is_found_with_its_variables():
    abilities = doctor("env", "A=1", f"PATH={FIXTURES}", "static_program")
    assert "statically linked" in abilities["level of detail"]["detail"]
