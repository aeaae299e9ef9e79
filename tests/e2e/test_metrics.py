"""`record --metrics`, against the report of the same run and under a real Prometheus."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import missing
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    environment,
    marker_counts,
    report,
    run,
    toy,
    wait_until,
    write_tree,
)
from test_llama_server import OPENER, completion, free_port, is_ready, request
from test_onnx_runtime import loop, onnx_model, onnx_python  # noqa: F401
from test_requests import DRAFT_MODEL

# Ends a command's events with a range named "outer", and keeps the recording going until its input
# is closed.
MARK_END = f"{FIXTURES}/atrace_program > /dev/null; exec cat"
THEN_WAIT = ["sh", "-c", f'"$@" < /dev/null > /dev/null 2>&1; {MARK_END}', "sh"]


class Served:
    def __init__(self, folder, command, address, level, options):
        self.folder, self.trace = folder, folder / "run.lmtrace"
        words = ["record", "--metrics", address, "--level", level, "--idle", 0, "-o", self.trace]
        words += ["--", *command]
        with (folder / "stderr").open("w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in (LMPROF, *words)],
                stdin=subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                start_new_session=True,
                **options,
            )

    @property
    def address(self):
        pattern = r"metrics at http://(\S+)/metrics\n"
        return wait_until(lambda: re.search(pattern, (self.folder / "stderr").read_text()))[1]

    def text(self):
        return OPENER.open(f"http://{self.address}/metrics", timeout=60).read().decode()

    def samples(self):
        lines = [line.rsplit(" ", 1) for line in self.text().splitlines() if line[0] != "#"]
        return {name.removeprefix("lmprof_"): float(value) for name, value in lines}

    def is_idle(self):
        return not any(value for name, value in self.samples().items() if "phase_active" in name)

    def counters(self):
        pattern = r"(phase|op|lost)_\w+_total|\w+_(count|sum)$"
        return {name: value for name, value in self.samples().items() if re.match(pattern, name)}

    def assert_counters_reach_the_reports(self):
        # The trace lags behind the command, and the metrics behind the trace.
        def has_last_event():
            return self.trace.exists() and "outer" in marker_counts(report(self.trace))

        wait_until(has_last_event, pause=0.1)
        expected = pytest.approx(counters_of(self.trace), rel=1e-9)
        with contextlib.suppress(AssertionError):  # the one below shows the difference
            wait_until(lambda: self.counters() == expected and self.is_idle(), 60, pause=0.1)
        counters = self.counters()
        assert len(counters) > 5
        self.finish()
        assert counters == pytest.approx(counters_of(self.trace), rel=1e-9)
        return counters

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(timeout=60)


def counters_of(trace):
    result = report(trace, "--by", "token")
    counters = Counter(lost_events_total=result["lost_events"])
    for name, phase in result["phases"].items():
        counters[f'phase_seconds_total{{phase="{name}"}}'] = phase["total_ms"] / 1000
        counters[f'phase_tokens_total{{phase="{name}"}}'] = phase["tokens"]
        counters[f'phase_calls_total{{phase="{name}"}}'] = phase["count"]
    for kernel in result["kernels"]:
        phase, op, backend = (
            kernel["phase"] or "",
            kernel["op"] or kernel["name"],
            kernel["backend"],
        )
        labels = f'phase="{phase}",op="{op}",backend="{backend}"'
        counters[f"op_seconds_total{{{labels}}}"] += kernel["total_ms"] / 1000
    for name in ("first_token", "token_latency"):
        counters[f"{name}_seconds_count"] = (result[name] or {"count": 0})["count"]
    later = counters["token_latency_seconds_count"] / (result["generated_per_second"] or 1)
    counters["token_latency_seconds_sum"] = later
    counters["first_token_seconds_sum"] = (
        sum(t["latency_ms"] for t in result["rows"]) / 1000 - later
    )
    return dict(counters)


@pytest.fixture
def serve(tmp_path):
    started = []

    # At --level auto, the machine's speed would decide whether times are measured or estimated.
    def serve_one(command, address="0", level="kernel", **options):
        started.append(Served(tmp_path, command, address, level, options))
        return started[-1]

    yield serve_one
    for served in started:
        served.process.stdin.close()
        if served.process.poll() is None:
            os.killpg(served.process.pid, signal.SIGKILL)
            served.process.wait()


@pytest.fixture
def final_counters(serve):
    def check(command):
        return serve([*THEN_WAIT, *command]).assert_counters_reach_the_reports()

    return check


@pytest.fixture(scope="session")
def prometheus():
    return Path(os.environ.get("LMPROF_TEST_PROMETHEUS") or missing("Prometheus"))


def test_counters_equal_the_reports_and_ignore_an_earlier_trace(final_counters, generate, record):
    record(toy("run=3"))
    counters = final_counters(generate(600))
    assert counters["first_token_seconds_count"] == 1
    assert counters["token_latency_seconds_count"] == 599
    assert counters['op_seconds_total{phase="decode",op="MUL_MAT",backend="CPU"}'] > 0


def test_a_program_that_never_samples(final_counters, recent_llama, model):
    options = ["-m", model(), "-t", 1, "-p", 16, "-n", 200, "-r", 3]
    counters = final_counters([recent_llama.folder / "llama-bench", *options])
    assert counters["token_latency_seconds_count"] == 600


def test_untouched_steps_are_counted(serve, loop):  # noqa: F811
    """Their times are estimates, which tests/unit/follower_test.cpp compares with the report's."""
    served = serve([*THEN_WAIT, *loop("cpp", steps=40)], level="auto")
    wait_until(lambda: served.samples()["token_latency_seconds_count"] == 40 and served.is_idle())
    counters = served.counters()
    served.finish()
    assert 0 < report(served.trace)["phases"]["decode"]["timed_count"] < 40
    expected = counters_of(served.trace)
    for name in expected:
        if 'phase="decode"' in name or 'phase="prefill"' in name:
            is_time = "seconds" in name
            assert name in counters if is_time else counters[name] == expected[name]


def test_marked_phases_that_nest(final_counters):
    counters = final_counters([FIXTURES / "marked_program", "generate", "nest"])
    assert counters["first_token_seconds_count"] == 1


@pytest.mark.usefixtures("gpu_python")
def test_a_phase_lasts_until_the_gpu_has_done_its_work(final_counters):
    command = [FIXTURES / "mlc_driver", "opencl", 100, FIXTURES / "libopencl_vendor.so"]
    assert final_counters(command)["token_latency_seconds_count"] == 4


def test_accepted_drafts_share_their_evaluation(final_counters, recent_llama, model):
    options = ["-m", model(), "-md", model(), "-t", 1, "-td", 1, "-p", "Hello", "-n", 200]
    options += ["--spec-type", "draft-simple", "--spec-draft-p-min", 0, "--spec-draft-n-max", 4]
    options += ["--temp", 0, "--ignore-eos"]
    counters = final_counters([recent_llama.folder / "llama-speculative-simple", *options])
    sampled = counters['phase_tokens_total{phase="sampling"}']
    assert sampled > 1.3 * counters['phase_calls_total{phase="decode"}']


@pytest.fixture
def llama_server(serve, recent_llama, model):
    def start(*options):
        port = free_port()
        server = [recent_llama.folder / "llama-server", "-m", model(), "-t", 1, "-ngl", 0]
        server += ["-c", 4096, "--host", "127.0.0.1", "--port", port, *options]
        served = serve(["sh", "-c", f'"$@" & echo $! > pid; wait; {MARK_END}', "sh", *server])
        wait_until(lambda: is_ready(port))
        return served, port

    return start


def counters_of_stopped_server(served):
    wait_until(served.is_idle, 30)
    os.kill(int((served.folder / "pid").read_text()), signal.SIGTERM)
    return served.assert_counters_reach_the_reports()


def test_a_server_with_a_draft_model(llama_server, model):
    served, port = llama_server("-md", model(), "-td", 1, "-ngld", 0, *DRAFT_MODEL)
    body = completion([300, 301, 302] * 4, 32, temperature=0)
    assert json.load(request(port, "/completion", body))["timings"]["draft_n"] > 0
    counters = counters_of_stopped_server(served)
    assert counters["first_token_seconds_count"] == 1
    assert counters["token_latency_seconds_count"] == 31
    assert counters['phase_tokens_total{phase="prefill"}'] == 12
    assert counters['phase_tokens_total{phase="sampling"}'] == 32


def test_a_server_with_several_sequences(llama_server):
    served, port = llama_server("-np", 2)

    def ask(number):
        body = completion(f"question {number} " * 8, 60 + 40 * number)
        return json.load(request(port, "/completion", body))["tokens_predicted"]

    with ThreadPoolExecutor(2) as pool:
        generated = sum(pool.map(ask, range(4)))
    counters = counters_of_stopped_server(served)
    assert counters["first_token_seconds_count"] == 4
    assert counters["token_latency_seconds_count"] == generated - 4


def test_sensors_are_in_base_units(serve, tmp_path):
    rapl, cpu = "sys/class/powercap/intel-rapl:0", "sys/devices/system/cpu"
    files = {f"{rapl}/name": "package-0", f"{rapl}/energy_uj": 1_000_000, f"{cpu}/online": 0}
    files[f"{cpu}/cpu0/cpufreq/scaling_cur_freq"] = 1_800_000
    write_tree(tmp_path, files)
    served = serve(["cat"], env=environment(LMPROF_SENSOR_ROOT=tmp_path))
    assert (
        wait_until(lambda: served.samples().get('cpu_frequency_hertz{sensor="CPU 0"}'), 30) == 1.8e9
    )
    assert "RAPL" not in served.text()
    write_tree(tmp_path, {"next": 3_500_000})
    (tmp_path / "next").replace(tmp_path / rapl / "energy_uj")
    energy = 'energy_joules_total{sensor="RAPL package-0"}'
    assert wait_until(lambda: served.samples().get(energy), 30) == 2.5


def test_prometheus_takes_the_metrics_with_awkward_names(serve, prometheus, generate, tmp_path):
    names = {b'a"b\\c\x1b\xc3\xa9': 41, b"zone\xff": 42, b"zone\xfe": 43}
    for number, (name, celsius) in enumerate(names.items()):
        zone = tmp_path / f"sys/class/thermal/thermal_zone{number}"
        write_tree(zone, {"temp": celsius * 1000})
        (zone / "type").write_bytes(name)
    served = serve([*THEN_WAIT, *generate(12)], env=environment(LMPROF_SENSOR_ROOT=tmp_path))
    wait_until(lambda: served.samples()["token_latency_seconds_count"] == 11)
    run(prometheus / "promtool", "check", "metrics", input=served.text())

    job = {"job_name": "lmprof", "scrape_interval": "1s"}
    job["static_configs"] = [{"targets": [served.address]}]
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    flags.append(f"--web.listen-address={address}")

    def query(expression):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        try:
            rows = json.load(OPENER.open(url, timeout=60))["data"]["result"]
        except OSError:
            return {}
        return {row["metric"].get("sensor"): float(row["value"][1]) for row in rows}

    with subprocess.Popen(
        ["timeout", "200", prometheus / "prometheus", *flags], cwd=tmp_path
    ) as it:
        try:
            assert wait_until(lambda: query("up")) == {None: 1}
            assert query("lmprof_temperature_celsius") == {
                'a"b\\c\\x1bé': 41,
                "zone\\xff": 42,
                "zone\\xfe": 43,
            }
            assert query('lmprof_phase_tokens_total{phase="sampling"}') == {None: 12}
            (median,) = query(
                "histogram_quantile(0.5, lmprof_token_latency_seconds_bucket)"
            ).values()
        finally:
            it.terminate()
    served.finish()
    # It lies in the true median's bucket, whose bounds are at most four times apart.
    true_median = report(served.trace)["token_latency"]["p50_ms"] / 1000
    assert true_median / 4 < median < max(true_median * 4, 0.001)


@pytest.mark.parametrize("form", ["{}", ":{}", "127.0.0.1:{}"])
def test_it_listens_on_loopback_and_no_client_holds_up_the_end(serve, form):
    port = free_port()
    for _ in range(2):
        served = serve(["cat"], form.format(port))
        assert served.address == f"127.0.0.1:{port}"
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"GET /met")
            assert served.samples()["lost_events_total"] == 0
            assert served.finish() == 0


def test_the_port_is_freed_when_lmprof_is_killed(serve):
    port = free_port()
    served = serve(["cat"], port)
    assert served.address == f"127.0.0.1:{port}"
    served.process.kill()

    def is_refused():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) != 0

    wait_until(is_refused, 30)


@pytest.mark.parametrize(
    "address", ["taken", "", "127.0.0.1", "65536", "-1", "80x", "::1", "a/b:1"]
)
def test_an_unusable_address_is_refused_before_the_command_starts(serve, tmp_path, address):
    is_taken = address == "taken"
    if is_taken:
        address = serve(["cat"]).address
    (folder := tmp_path / "second").mkdir()
    words = ["record", "--metrics", address, "--", "echo", "ran"]
    process = run(LMPROF, *words, check=False, cwd=folder)
    assert (process.returncode, process.stdout) == (125, "")
    (line,) = process.stderr.splitlines()
    assert line.startswith(f"lmprof: --metrics {address}: ")
    assert ("in use. Choose another" if is_taken else "Give a port") in line
    assert list(folder.iterdir()) == []


def test_the_command_inherits_no_socket_and_no_ignored_signal(tmp_path):
    command = ["sh", "-c", "ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status; exit 7"]
    process = run(LMPROF, "record", "--metrics", 0, "--", *command, check=False, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (7, run(*command, check=False).stdout)


def test_the_server_is_installed_apart_from_lmprof_and_from_what_devices_get(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    lmprof = tmp_path / "bin/lmprof"
    assert not re.search("httplib|libssl", run("ldd", lmprof).stdout)
    run(lmprof, "record", "--metrics", 0, "--", "true", cwd=tmp_path)
    shutil.rmtree(tmp_path / "lib/lmprof-host")
    process = run(lmprof, "record", "--metrics", 0, "--", "true", check=False, cwd=tmp_path)
    assert process.returncode == 125
    assert "Install lmprof again" in process.stderr
