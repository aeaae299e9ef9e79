"""`record --metrics` with `--on`. test_live.py has the panel."""

import json
import os
import re
import signal

from support import report, tokens, toy, wait_until, write_script
from test_android_apps import GENERATE, make_apk
from test_llama_server import OPENER


def scraper(process):
    url = next(re.search(r"http://\S+", line)[0] for line in process.stderr if "metrics at" in line)

    def samples():
        lines = OPENER.open(url, timeout=60).read().decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if line[0] != "#")
        return {name.removeprefix("lmprof_"): json.loads(value) for name, value in pairs}

    return samples


def stop(process):
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=120)


def test_the_counters_reach_the_reports_despite_a_login_script(remote, generate, tmp_path):
    for client in (tmp_path / "bin").iterdir():
        write_script(client, f"echo Welcome\n{client.read_text()}")
    script = '"$@" > /dev/null 2>&1; exec sleep 600'
    process = remote.start("--metrics", 0, "--", "sh", "-c", script, "sh", *generate())
    samples = scraper(process)
    wait_until(lambda: samples().get('phase_tokens_total{phase="decode"}') == 7)
    prefill = samples()['phase_tokens_total{phase="prefill"}']
    stop(process)
    assert tokens(report(remote.trace))["prefill"] == prefill
    assert remote.runs() == []


def test_a_phase_is_active_for_as_long_as_its_process_lives_on_the_device(adb):
    engine = toy("sleep=600000000", "run=1")
    script = '"$@" & echo $!; wait; exec sleep 600'
    process = adb.start("--metrics", 0, "--", "sh", "-c", script, "sh", *engine)
    samples = scraper(process)

    def is_active():
        return any(value for name, value in samples().items() if "phase_active" in name)

    wait_until(is_active)
    adb.phone.shell(f"kill {process.stdout.readline()}")
    wait_until(lambda: not is_active())
    stop(process)


def test_an_app_is_followed(adb):
    process = adb.start("--metrics", 0, "--app", make_apk(adb, *GENERATE, "nap=600000"))
    samples = scraper(process)
    wait_until(lambda: sum(n for name, n in samples().items() if "phase_calls" in name) == 7)
    wait_until(lambda: "resident_memory_bytes" in samples())
    stop(process)
    assert process.returncode == 0
