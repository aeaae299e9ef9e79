"""`record --otlp`, with a collector made of OpenTelemetry's own classes.

tests/unit/request_follower_test.cpp has the rules for when a request is over.
"""

import contextlib
import os
import signal
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import test_attach_engines
from attaching import attached
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from process_tree import children
from server_loads import llama_server, words
from support import LMPROF, environment, free_port, record_command, run, wait_until
from test_llama_server import completion
from test_otlp import attributes, export

SECRET = "s3cr3t-t0ken"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
TAKEN = (200, PROTOBUF, b"")


def spans_in(body):
    resources = ExportTraceServiceRequest.FromString(body).resource_spans
    return [span for resource in resources for span in resource.scope_spans[0].spans]


class Collector(ThreadingHTTPServer):
    """Gives the `answers` in turn, and then takes everything."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = self.server.answers.pop(0) if self.server.answers else TAKEN
            self.server.posts.append((time.monotonic(), self.path, self.headers, self.body))
            if answer == TAKEN:
                self.server.spans += spans_in(self.body)
            status, headers, body = answer
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.posts, self.spans = [], [], []

    def requests(self):
        return [span for span in self.spans if not span.parent_span_id]

    def assert_has_the_export_of(self, trace):
        exported = spans_in(export(trace)[0].read_bytes())
        assert sorted(span.span_id for span in self.spans) == sorted(s.span_id for s in exported)
        sent = {span.span_id: span for span in self.spans}
        for span in exported:
            own = sent[span.span_id]
            for field in ("trace_id", "parent_span_id", "name", "end_time_unix_nano"):
                assert getattr(own, field) == getattr(span, field)
            assert own.start_time_unix_nano == span.start_time_unix_nano
            assert attributes(own) == pytest.approx(attributes(span), abs=1e-6)


@contextlib.contextmanager
def serving(collector):
    threading.Thread(target=collector.serve_forever, args=(0.02,), daemon=True).start()
    with collector:
        try:
            yield collector
        finally:
            collector.shutdown()


@pytest.fixture
def collector():
    with serving(Collector()) as server:
        yield server


@pytest.fixture
def send(generate, tmp_path):
    """Records one answer, in a command that exits with 7. Gives lmprof's lines about the spans."""

    def record(url, **variables):
        command = ["sh", "-c", '"$@" > /dev/null 2>&1; exit 7', "sh", *generate(4)]
        line = record_command(tmp_path / "run.lmtrace", command, "phase", ["--otlp", url])
        process = run(*line, check=False, env=environment(**variables))
        assert process.returncode == 7
        assert SECRET not in process.stderr
        return "\n".join(line for line in process.stderr.splitlines() if "--otlp" in line)

    return record


def test_a_servers_requests_come_while_it_runs(collector, recent_llama, model, tmp_path):
    trace = tmp_path / "run.lmtrace"
    program = [recent_llama.folder / "llama-server", "-m", model(), "-t", 1, "-np", 2]
    flags = ["--otlp", collector.url, "--keep", "2s"]
    with llama_server(record_command(trace, program, "kernel", flags)) as server:
        server.ask_at_once(5, 12)
        server.ask(words(20), 5)
        server.ask("a b c d e f g h i j k l m n o p", 2)  # is tokenized again, with more room
        wait_until(lambda: len(collector.requests()) == 7)
        server.ask("the last one", 3)
    assert len(collector.requests()) == 8
    assert sum("lmprof.queued_ms" in attributes(span) for span in collector.requests()) >= 7
    collector.assert_has_the_export_of(trace)


def test_a_running_process(collector, recent_llama, model, tmp_path):
    trace = tmp_path / "run.lmtrace"
    with (
        test_attach_engines.llama_server(recent_llama, model) as (pid, ask),
        attached(pid, trace, "--level", "phase", "--otlp", collector.url),
    ):
        ask(completion([1, 300, 301], 4))
    assert len(collector.requests()) == 1
    collector.assert_has_the_export_of(trace)


def test_a_device(collector, ssh, generate):
    process = ssh.record("--level", "phase", "--otlp", collector.url, "--", *generate(4))
    assert f"sent 3 spans to {collector.url}/v1/traces" in process.stderr
    collector.assert_has_the_export_of(ssh.trace)


@pytest.mark.parametrize("path", ["/base/", "/base/v1/traces"])
def test_the_variables_and_the_path(collector, send, path):
    said = send(
        collector.url + path,
        OTEL_EXPORTER_OTLP_HEADERS="other=signal",
        OTEL_EXPORTER_OTLP_TRACES_HEADERS=f"Authorization=Bearer%20{SECRET}, tenant = a=b",
        OTEL_RESOURCE_ATTRIBUTES="service.name=loses,rack=a%2Cb",
        OTEL_SERVICE_NAME="chat",
    )
    assert said == f"lmprof: --otlp: sent 3 spans to {collector.url}/base/v1/traces"
    ((_, posted_path, headers, body),) = collector.posts
    assert (posted_path, headers["Content-Type"]) == ("/base/v1/traces", "application/x-protobuf")
    given = [headers[name] for name in ("Authorization", "tenant", "other")]
    assert given == [f"Bearer {SECRET}", "a=b", None]
    resource = attributes(ExportTraceServiceRequest.FromString(body).resource_spans[0].resource)
    assert (resource["service.name"], resource["rack"]) == ("chat", "a,b")
    assert SECRET.encode() not in body


def test_a_header_is_in_no_trace_and_no_arguments(collector, generate, tmp_path):
    trace, listing = tmp_path / "run.lmtrace", tmp_path / "arguments"
    # lmprof is the recorder's parent, and its children are the recorder and the sender.
    script = f"""top=$(cut -d' ' -f4 /proc/$PPID/stat)
        for pid in $top $(cat /proc/$top/task/$top/children); do cat /proc/$pid/cmdline; done \
            > {listing}; exec "$@" """
    command = record_command(
        trace, ["sh", "-c", script, "sh", *generate(4)], flags=["--otlp", collector.url]
    )
    run(*command, env=environment(OTEL_EXPORTER_OTLP_HEADERS=f"key={SECRET}"))
    assert "lmprof-otlp" in listing.read_text()
    assert SECRET not in listing.read_text()
    assert SECRET not in run(LMPROF, "report", trace, "--format", "json").stdout


def test_the_variables_alone_send_nothing(collector, generate, tmp_path):
    variables = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_TRACES_EXPORTER="otlp")
    run(*record_command(tmp_path / "run.lmtrace", generate(4)), env=variables)
    assert not collector.posts


def test_a_busy_collector_gets_its_pause_and_each_span_once(collector, generate, tmp_path):
    collector.answers = [(429, {"Retry-After": 1}, b""), (503, {}, b"")]
    trace, done = tmp_path / "run.lmtrace", tmp_path / "done"
    script = f'"$@"; until [ -e {done} ]; do sleep 0.1; done'
    command = ["sh", "-c", script, "sh", *generate(4)]

    def end_the_command():
        try:
            wait_until(lambda: collector.spans)
        finally:
            done.touch()

    threading.Thread(target=end_the_command, daemon=True).start()
    process = run(*record_command(trace, command, "phase", ["--otlp", collector.url]))
    first, second, _ = collector.posts
    assert second[0] - first[0] >= 1
    assert "spans are not getting through: the collector answered HTTP 429" in process.stderr
    assert "not delivered" not in process.stderr
    collector.assert_has_the_export_of(trace)


def status(message):
    """A google.rpc.Status."""
    return bytes([0x12, len(message)]) + message.encode()


PARTLY = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "old"})


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((500, PROTOBUF, status("disk\x1bfull")), 'answered HTTP 500. It said "disk?full"'),
        ((307, {"Location": "/elsewhere"}, b""), "Give the URL that it redirects to"),
        ((200, {"Content-Type": "text/html"}, b"<html>"), "3 spans not delivered: the URL gave a"),
        ((200, PROTOBUF, PARTLY.SerializeToString()), "2 spans not delivered: the collector rej"),
    ],
)
def test_a_refusal_is_told_and_not_tried_again(collector, send, answer, message):
    collector.answers = [answer]
    assert message in send(collector.url)
    assert len(collector.posts) == 1


def test_a_refusal_that_repeats_the_credentials_is_not_quoted(collector, send):
    collector.answers = [(401, PROTOBUF, status(f"{SECRET} has expired"))]
    said = send(collector.url, OTEL_EXPORTER_OTLP_HEADERS=f"key={SECRET}")
    assert "3 spans not delivered: the collector answered HTTP 401. Check OTEL_" in said


def test_a_collector_that_is_down_or_never_answers(send):
    said = send(f"http://127.0.0.1:{free_port()}")
    assert "3 spans not delivered: the collector can't be reached" in said
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        said = send(url, OTEL_EXPORTER_OTLP_TIMEOUT=0)
    assert "3 spans not delivered: the collector had not answered by the end" in said


def test_https_needs_a_trusted_certificate(send, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key),
        *("-out", certificate, "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    collector = Collector()
    collector.socket = context.wrap_socket(collector.socket, server_side=True)
    url = collector.url.replace("http", "https")
    with serving(collector):
        assert "certificate is not trusted" in send(url)
        assert not collector.posts
        assert "sent 3 spans" in send(url, OTEL_EXPORTER_OTLP_CERTIFICATE=certificate)


def test_a_sender_that_is_killed_ends_nothing(collector, tmp_path):
    started, done = tmp_path / "started", tmp_path / "done"
    script = f"echo $PPID > {started}; until [ -e {done} ]; do sleep 0.1; done; exit 7"

    def kill_the_sender():
        try:
            wait_until(lambda: started.exists() and started.read_text())
            for lmprof in children(os.getpid()):
                for pid in children(lmprof):
                    if Path(f"/proc/{pid}/comm").read_text() == "lmprof-otlp\n":
                        os.kill(pid, signal.SIGKILL)
        finally:
            done.touch()

    threading.Thread(target=kill_the_sender, daemon=True).start()
    flags = ["--otlp", collector.url]
    process = run(*record_command(tmp_path / "t", ["sh", "-c", script], flags=flags), check=False)
    assert process.returncode == 7
    assert "the sender was killed" in process.stderr


@pytest.mark.parametrize(
    ("url", "variables", "message"),
    [
        ("127.0.0.1:{}", {}, "no collector's URL"),
        ("http://127.0.0.1:99999", {}, "no collector's URL"),
        (f"http://me:{SECRET}@127.0.0.1:{{}}", {}, "Put credentials in OTEL_EXPORTER_OTLP_HEADERS"),
        ("http://127.0.0.1:{}", {"OTEL_EXPORTER_OTLP_HEADERS": SECRET}, "HEADERS can't be read"),
        ("http://127.0.0.1:{}", {"OTEL_EXPORTER_OTLP_HEADERS": f"a={SECRET}%0A"}, "no header may"),
        ("http://127.0.0.1:{}", {"OTEL_RESOURCE_ATTRIBUTES": "a=5%"}, "ATTRIBUTES can't be read"),
        ("http://127.0.0.1:{}", {"OTEL_EXPORTER_OTLP_TIMEOUT": "5s"}, "Give milliseconds"),
    ],
)
def test_a_bad_setting_is_refused_before_the_command_starts(tmp_path, url, variables, message):
    flags = ["--otlp", url.format(free_port())]
    command = record_command(tmp_path / "t", ["touch", tmp_path / "ran"], flags=flags)
    process = run(*command, check=False, env=environment(**variables))
    assert (process.returncode, list(tmp_path.iterdir())) == (125, [])
    assert message in process.stderr
    assert SECRET not in process.stderr
