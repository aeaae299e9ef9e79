"""Constructed ETDumps and op profiles of LiteRT. Real ones are in test_real_profiles.py."""

import gzip
import json
import struct

import pytest
from engine_profiles import (
    ETDUMP_RUN,
    ETHOS_RUN,
    LITERT_NODES,
    etdump,
    litert_log,
    litert_protobuf,
    litert_table,
)
from support import LMPROF, report, run

GEMM = "Fully Connected (NC, F32) GEMM"


def microseconds(result):
    totals = {}
    for row in result["kernels"]:
        count, total = totals.get((row["op"], row["backend"]), (0, 0))
        total = round(total + row["total_ms"] * 1000, 3)
        totals[row["op"], row["backend"]] = count + row["count"], total
    return totals


def refusal(path, *options):
    done = run(LMPROF, "report", path, *options, check=False)
    assert done.returncode == 2
    return done.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_etdump_counts_each_nanosecond_once(pack, save):
    later = [(name, n, begin + 20_000, end + 20_000) for name, n, begin, end in ETDUMP_RUN]
    result = report(save(pack(etdump([("Program::load_method", -1, 0, 800)], ETDUMP_RUN, later))))
    assert microseconds(result) == {
        ("mean.out", "CPU"): (2, 1.6),
        (GEMM, "XNNPACK"): (4, 6),
        ("Add (ND)", "XNNPACK"): (2, 0),
        ("DELEGATE_CALL", "XNNPACK"): (2, 1),
        ("DELEGATE_CALL", "delegate"): (2, 20),  # and not its ops, which count cycles
    }
    assert result["phases"]["load"]["total_ms"] == pytest.approx(0.0008)
    assert [(row["name"], row["count"]) for row in result["markers"]] == [("Method::execute", 2)]


def with_ticks(events, change):
    return [(name, n, change(begin), change(end)) for name, n, begin, end in events]


@pytest.mark.parametrize(
    ("unit", "tick_us"), [("400MHz", 1 / 400), ("32768 hz", 1e6 / 32768), ("us", 1), ("ns", 1e-3)]
)
def test_an_etdump_in_the_unit_that_is_given(unit, tick_us, save):
    assert microseconds(report(save(etdump(ETHOS_RUN)), "--time-unit", unit)) == {
        ("quantize.out", "CPU"): (1, pytest.approx(800 * tick_us, abs=0.002)),
        ("DELEGATE_CALL", "Ethos-U"): (1, pytest.approx(40_000 * tick_us, abs=0.002)),
    }


def test_an_etdump_that_does_not_show_its_unit_gives_no_times(save, tmp_path):
    in_cycles = with_ticks(ETDUMP_RUN, lambda ns: ns * 240 // 1000)
    # A port that counts cycles, but tells XNNPACK's profiler that they are nanoseconds.
    mixed = [*ETDUMP_RUN[2:5], ("DELEGATE_CALL", 1, 2000, 3000)]
    for events in (in_cycles, mixed, ETHOS_RUN):
        assert "`--time-unit 400MHz`" in refusal(save(etdump(events)))
    path = save(etdump(ETHOS_RUN))
    for unit in ("400", "0Hz", "5ns", "cycles"):
        assert "or a rate such as 400MHz" in refusal(path, "--time-unit", unit)
    flag = "--time-unit", "400MHz"
    run(LMPROF, "export", path, *flag, "--to", "perfetto", "-o", tmp_path / "out")
    result = json.loads(run(LMPROF, "diff", path, path, *flag, "--format", "json").stdout)
    assert result["metrics"]["kernels"]["base"] == pytest.approx(0.102)

    expected = microseconds(report(save(etdump(ETDUMP_RUN)), *flag))
    assert expected[GEMM, "XNNPACK"] == (2, 3)  # it shows that it is in nanoseconds
    assert microseconds(report(save(etdump(in_cycles)), "--time-unit", "240MHz")) == expected
    assert microseconds(report(save(etdump(mixed)), *flag)) == {
        ("DELEGATE_CALL", "XNNPACK"): (1, 2.5)
    }


def test_a_counter_of_32_bits_overflows(save):
    step = 3 * 10**9
    calls = [("OPERATOR_CALL", n, n * step, (n + 1) * step) for n in range(1, 5)]
    events = [*calls, ("Method::execute", -1, step, 5 * step)]
    dump = save(etdump(with_ticks(events, lambda ticks: ticks % 2**32)))
    result = report(dump, "--time-unit", "300MHz")
    assert microseconds(result) == {("OPERATOR_CALL", "CPU"): (4, 40e6)}
    assert [row["total_ms"] for row in result["markers"]] == [40e3]
    assert result["complete"]


def test_etdumps_that_cannot_be_read(save):
    assert "clock stood still" in refusal(save(etdump(with_ticks(ETHOS_RUN, lambda _: 11223344))))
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
        "\n".join(litert_table(LITERT_NODES, runs=2) + litert_table(LITERT_NODES)),
        litert_protobuf(),
    ],
    ids=["table", "csv", "spaces", "utf-16", "logcat", "twice", "so far", "protobuf"],
)
def test_each_form_of_literts_profile_gives_the_same(content, save):
    result = report(save(content))
    assert microseconds(result) == {
        ("EMBEDDING_LOOKUP", "CPU"): (5, pytest.approx(20, abs=0.03)),
        (GEMM, "XNNPACK"): (15, pytest.approx(3750, abs=0.03)),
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
        ("convolution_2d", "TfLiteGpuDelegateV2"): (5, 4000),
        ("TfLiteGpuDelegateV2", "TfLiteGpuDelegateV2"): (5, 500),
    }
    in_cycles = [("DelegateOpInvoke", "Delegate/convolution_2d:4", 800_000, 1)]
    assert microseconds(report(save(litert_log(nodes=nodes, inside=in_cycles)))) == {
        ("TfLiteGpuDelegateV2", "TfLiteGpuDelegateV2"): (5, 4500)
    }


@pytest.mark.parametrize("is_csv", [False, True])
def test_calls_and_means_that_the_table_rounds_away(is_csv, save):
    nodes = [("ADD", "[a]:0", 100, 0.4), ("MUL", "[b]:1", 50, 2.6), ("CAST", "[c]:2", 0.4, 75)]
    assert microseconds(report(save(litert_log(is_csv, nodes)))) == {
        ("ADD", "CPU"): (2, 200),
        ("MUL", "CPU"): (13, 650),
        ("CAST", "CPU"): (375, 150),
    }


def test_each_subgraph_has_its_own_runs(save):
    lines = [
        "Primary graph (name: prefill) profile:",
        *litert_table([("ADD", "[a]:0", 100, 1)], runs=2),
        "Subgraph (index: 1, name: decode) profile:",
        *litert_table([("MUL", "[a]:0", 10, 1)], runs=7),
    ]
    lines[-1] = "Subgraph (index: 1, name: decode) " + lines[-1]
    first = {("ADD", "CPU"): (2, 200)}
    assert microseconds(report(save("\n".join(lines * 2)))) == first | {("MUL", "CPU"): (7, 70)}
    cut = report(save("\n".join(lines[:-1])))
    assert (microseconds(cut), cut["lost_events"]) == (first, 1)


def test_a_log_that_lost_lines_or_is_too_long(save):
    lines = litert_log().splitlines()
    assert not report(save("\n".join(lines[:-1])))["complete"]
    kept = [line for line in lines if LITERT_NODES[0][0] not in line]
    assert report(save("\n".join(kept)))["lost_events"] == 1
    assert "past the limit of 20000000 calls" in refusal(save(litert_log(runs=10**9)))
    assert "a whole op profile of LiteRT" in refusal(save(litert_protobuf()[:-9]))
    assert "not from a spreadsheet" in refusal(save(litert_log(is_csv=True).replace(",", ";")))
    moved = litert_log(is_csv=True).replace("first, avg_ms", "avg_ms, first")
    assert "not from a spreadsheet" in refusal(save(moved))
