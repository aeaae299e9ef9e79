"""`export --to otlp` for the real llama-server, read with OpenTelemetry's own classes."""

import time

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from server_loads import llama_server, words
from support import LMPROF, Recording, record_command, run, toy


def export(trace, **options):
    file = trace.with_suffix(".otlp")
    return file, run(LMPROF, "export", trace, "--to", "otlp", "-o", file, **options)


def attributes(message):
    pairs = message.attributes
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def test_a_servers_requests(recent_llama, model, tmp_path):
    trace, file = tmp_path / "run.lmtrace", tmp_path / "caf\udce9.gguf"
    file.symlink_to(model())
    program = [recent_llama.folder / "llama-server", "-m", file, "-a", "m", "-t", 1, "-np", 1]
    began_ns = time.time_ns()
    with llama_server(record_command(trace, program, "phase")) as server:
        server.ask(words(20), 5)
        server.ask(words(30), 3)
        server.ask("hello", 1)
    body = export(trace)[0].read_bytes()
    assert export(trace)[0].read_bytes() == body
    (resource,) = ExportTraceServiceRequest.FromString(body).resource_spans
    assert attributes(resource.resource)["service.name"] == "llama-server"
    spans = resource.scope_spans[0].spans
    requests = [span for span in spans if not span.parent_span_id]
    assert len({span.trace_id for span in requests}) == 3
    assert len({span.span_id for span in spans}) == len(spans)
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}

    usage = ("input_tokens", "cache_read.input_tokens", "output_tokens")
    counts = [[attributes(span)[f"gen_ai.usage.{key}"] for key in usage] for span in requests]
    assert counts[:2] == [[21, 0, 5], [31, 21, 3]]
    stages = []
    for span, row in zip(requests, Recording(trace, None).rows("request"), strict=True):
        about = attributes(span)
        assert span.name == "text_completion caf\ufffd.gguf"
        assert about["gen_ai.provider.name"] == "llama.cpp"
        assert about["lmprof.prefill_ms"] == pytest.approx(row["prefill_ms"])
        assert ("lmprof.queued_ms" in about) == (row["queued_ms"] is not None)
        begin_ns, end_ns = span.start_time_unix_nano, span.end_time_unix_nano
        assert began_ns < begin_ns < end_ns < time.time_ns()
        assert (end_ns - begin_ns) / 1e6 == pytest.approx(
            (row["queued_ms"] or 0) + row["total_ms"], abs=1e-3
        )
        children = {child.name: child for child in spans if child.parent_span_id == span.span_id}
        assert {child.trace_id for child in children.values()} == {span.trace_id}
        assert about["gen_ai.response.time_to_first_chunk"] == pytest.approx(
            (children["first token"].end_time_unix_nano - begin_ns) / 1e9, abs=1e-6
        )
        stages.append(list(children))
    assert stages[0][-2:] == ["first token", "later tokens"]
    assert stages[2] == ["queue", "first token"]


def test_a_trace_without_requests(record):
    file, refused = export(record(toy("run=1")).trace, check=False)
    assert refused.returncode == 2
    assert "The trace has no request" in refused.stderr
    assert not file.exists()
