"""Constructed ETDumps and op profiles of LiteRT. Real ones are in test_real_profiles.py."""

import gzip
import struct

import pytest
from engine_profiles import ETDUMP_RUN, LITERT_NODES, etdump, litert_log, litert_protobuf
from support import LMPROF, report, run

GEMM = "Fully Connected (NC, F32) GEMM"


@pytest.fixture
def save(tmp_path):
    def save_one(content):
        path = tmp_path / "profile"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_one


def microseconds(result):
    totals = {}
    for row in result["kernels"]:
        count, total = totals.get((row["op"], row["backend"]), (0, 0))
        total = round(total + row["total_ms"] * 1000, 3)
        totals[row["op"], row["backend"]] = count + row["count"], total
    return totals


def refusal(path):
    done = run(LMPROF, "report", path, check=False)
    assert done.returncode == 2
    return done.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_etdump_counts_each_nanosecond_once(pack, save):
    later = [(name, n, begin + 20_000, end + 20_000) for name, n, begin, end in ETDUMP_RUN]
    result = report(save(pack(etdump([("Program::load_method", -1, 0, 800)], ETDUMP_RUN, later))))
    assert microseconds(result) == {
        ("mean.out", "CPU"): (2, 1.6),
        (GEMM, "XNNPACK"): (2, 6),
        ("Add (ND)", "XNNPACK"): (2, 0),
        ("DELEGATE_CALL", "XNNPACK"): (2, 1),
        ("DELEGATE_CALL", "delegate"): (2, 20),  # and not its ops, which count cycles
    }
    assert result["phases"]["load"]["total_ms"] == pytest.approx(0.0008)
    assert [(row["name"], row["count"]) for row in result["markers"]] == [("Method::execute", 2)]


def test_etdumps_that_cannot_be_read(save):
    whole = etdump(ETDUMP_RUN)
    assert f"cut short: it has 200 of {len(whole)} bytes" in refusal(save(whole[:200]))
    assert "is damaged" in refusal(save(whole[:4] + b"\xf0\xff\xff\x0f" + whole[8:]))
    assert "EXECUTORCH_ENABLE_EVENT_TRACER" in refusal(save(etdump([])))
    assert "past the limit" in refusal(save(struct.pack("<I", 1 << 31) + whole[4:]))


def with_logcat(text):
    return "".join(f"01-01 10:00:00.123  4242  4242 I tflite  : {n}\r\n" for n in text.split("\n"))


@pytest.mark.parametrize(
    "content",
    [
        litert_log(),
        litert_log(is_csv=True),
        litert_log().expandtabs(),
        litert_log().encode("utf-16"),
        with_logcat(litert_log()),
        "\n" + litert_log(runs=9) + litert_log(),
        litert_protobuf(),
    ],
    ids=["table", "csv", "spaces", "utf-16", "logcat", "twice", "protobuf"],
)
def test_each_form_of_literts_profile_gives_the_same(content, save):
    result = report(save(content))
    assert microseconds(result) == {
        ("EMBEDDING_LOOKUP", "CPU"): (5, 20),
        (GEMM, "XNNPACK"): (15, 3750),
    }
    assert result["complete"]
    assert {kernel["layer"] for kernel in result["kernels"]} == {3, None}


def test_a_delegates_node_gives_way_to_its_ops(save):
    nodes = [("TfLiteGpuDelegateV2", "[logits]:9", 900, 1)]
    assert microseconds(report(save(litert_log(nodes=nodes)))) == {
        ("TfLiteGpuDelegateV2", "TfLiteGpuDelegateV2"): (5, 4500)
    }
    inside = [("DelegateOpInvoke", "Delegate/convolution_2d:4", 800, 1)]
    assert microseconds(report(save(litert_log(nodes=nodes, inside=inside)))) == {
        ("convolution_2d", "TfLiteGpuDelegateV2"): (5, 4000)
    }


def test_a_log_that_lost_lines_or_is_too_long(save):
    lines = litert_log().splitlines()
    assert not report(save("\n".join(lines[:-1])))["complete"]
    kept = [line for line in lines if LITERT_NODES[0][0] not in line]
    assert report(save("\n".join(kept)))["lost_events"] == 1
    assert "past the limit of 20000000 calls" in refusal(save(litert_log(runs=10**9)))
    assert "a whole op profile of LiteRT" in refusal(save(litert_protobuf()[:-9]))
    assert "not from a spreadsheet" in refusal(save(litert_log(is_csv=True).replace(",", ";")))
