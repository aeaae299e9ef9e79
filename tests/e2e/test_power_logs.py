"""`report --power`. Every log here holds the same ramp, so each must give the same joules."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from support import LMPROF, Recording, environment, record_command, run

ZONE = timezone(timedelta(hours=9))


@pytest.fixture(scope="module")
def recording(generate, tmp_path_factory):
    trace = tmp_path_factory.mktemp("power") / "run.lmtrace"
    return Recording(trace, run(*record_command(trace, generate(40)), env=environment(TZ="JST-9")))


@pytest.fixture(scope="module")
def samples(recording):
    """(seconds since 1970, watts), four a second, from five seconds before the run."""
    first = recording.report()["start_unix_ns"] // 10**9 - 5
    return [(first + step / 4, 2.5 + step / 8) for step in range(400)]


@pytest.fixture
def join(recording, tmp_path):
    def join_log(text, *options, encoding="utf-8", check=True):
        log = tmp_path / "power.log"
        log.write_bytes(text.encode(encoding))
        if check:
            return recording.report("--power", log, *options)
        process = run(LMPROF, "report", recording.trace, "--power", log, *options, check=False)
        assert process.returncode == 2
        (line,) = process.stderr.splitlines()
        return line

    return join_log


def table(header, row, samples):
    return header + "\n" + "".join(row(time, watts) + "\n" for time, watts in samples)


def clean(samples):
    return table("time,watts", lambda t, w: f"{t},{w}", samples)


def at(time, layout, zone=ZONE):
    return datetime.fromtimestamp(time, zone).strftime(layout)


def test_constant_power_gives_each_phase_exactly_power_times_time(join, samples):
    result = join(clean((time, 7.25) for time, _ in samples))
    assert len(result["phases"]) >= 5
    for phase in result["phases"].values():
        assert phase["energy_j"] == pytest.approx(
            7.25 * phase["total_ms"] / 1000, rel=1e-9, abs=1e-12
        )
    assert (result["energy"]["idle_w"], result["energy"]["step_ms"]) == pytest.approx((7.25, 250))


def tegrastats(time, watts):
    rails = f"VDD_GPU_SOC {(watts - 2) * 1000:.0f}mW/1mW VDD_CPU_CV 500mW/1mW VIN_SYS_5V0 1500mW/1mW VDDQ_VDD2_1V8AO 900mW/1mW"
    return f"{at(time, '%m-%d-%Y %H:%M:%S')} RAM 8207/62878MB (lfb 80x4MB) CPU [9%@729] cpu@47.9C {rails}"


FORMS = {
    "semicolons and decimal commas": (
        "Zeit;Leistung [W]",
        lambda t, w: f"{t};{w}".replace(".", ","),
    ),
    "quoted decimal commas": (
        "time,Power (W)",
        lambda t, w: '"{}","{}"'.format(*f"{t} {w}".replace(".", ",").split()),
    ),
    "a title and empty rows": (
        "Meter 3,2026-01-01,5\n\nepoch_ms,power_mW,note",
        lambda t, w: f"{t * 1000:.0f},{w * 1000},\n,,",
    ),
    "a row of units": ("Time\tPower\ns\tµW", lambda t, w: f"{t}\t{w * 1e6:.0f}"),
    "units in the cells": ("when,reading", lambda t, w: f"{t * 1e9:.0f},{w * 1000:.0f} mW"),
    "thousands": (
        "time;mW",
        lambda t, w: (
            f"{t:.2f};{w * 1000:,.0f}".replace(".", "#").replace(",", ".").replace("#", ",")
        ),
    ),
    "ISO in UTC": ("timestamp,W", lambda t, w: f"{at(t, '%Y-%m-%dT%H:%M:%S.%fZ', UTC)},{w}"),
    "ISO with a zone": (
        "timestamp,W",
        lambda t, w: (
            f"{datetime.fromtimestamp(t, timezone(timedelta(hours=-3.5))).isoformat()},{w}"
        ),
    ),
    "a date and a time": ("Date;Time;W", lambda t, w: f"{at(t, '%d.%m.%Y;%H:%M:%S,%f')};{w}"),
    "American": ("Time,W", lambda t, w: f"{at(t, '%m/%d/%Y %I:%M:%S.%f %p')},{w}"),
    "a time of day": ("Time,W", lambda t, w: f"{at(t, '%H:%M:%S.%f')},{w}"),
    "current and voltage": ("time,Current (mA),Voltage (V)", lambda t, w: f"{t},{w * -250},4.0"),
    "rails and their total": (
        "epoch_s,sys_5v0_mw,total_mw,vddq_mw",
        lambda t, w: f"{t},9,{w * 1000},3",
    ),
    "spl.txt": (
        "",
        lambda t, w: (
            f"Time,{at(t, '%m-%d-%Y %H:%M:%S.%f')},Watts,{w:f},Volts,248.7,Amps,0.03,PF,0.26,Mark,x"
        ),
    ),
    "tegrastats": ("", tegrastats),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_joules_of_a_clean_log(join, samples, form):
    expected = join(clean(samples))["energy"]["total_j"]
    assert join(table(*FORMS[form], samples))["energy"]["total_j"] == pytest.approx(
        expected, rel=1e-6
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_crlf(join, samples, encoding):
    text = table(*FORMS["a row of units"], samples).replace("\n", "\r\n")
    assert join(text, encoding=encoding)["energy"]["total_j"] == pytest.approx(
        join(clean(samples))["energy"]["total_j"]
    )


def test_monsoons_log_counts_from_zero(join, samples):
    first = samples[0][0]
    header = (
        "Time (ms),Main Avg Current (mA),Main Avg Power (mW),Main Max Power (mW),USB Avg Power (mW)"
    )
    text = table(header, lambda t, w: f"{(t - first) * 1000},1,{w * 1000},99999,0", samples)
    assert "--power-start" in join(text, check=False)
    result = join(text, "--power-start", at(first, "%Y-%m-%d %H:%M:%S"))
    assert result["energy"]["total_j"] == pytest.approx(join(clean(samples))["energy"]["total_j"])


def test_an_ambiguous_unit_or_column_is_named(join, samples):
    text = table("time,power", lambda t, w: f"{t},{w}", samples)
    assert 'the unit of "power" is ambiguous' in join(text, check=False)
    assert join(text, "--power-unit", "mW")["energy"]["idle_w"] < 0.01
    text = table("time,cpu_w,gpu_w", lambda t, w: f"{t},1,2", samples)
    assert '"cpu_w", "gpu_w" with --power-column' in join(text, check=False)
    assert join(text, "--power-column", "gpu_w")["energy"]["idle_w"] == 2
    text = table("time;mW", lambda t, w: f"{t:.0f};2,500", samples[::4])
    assert "--power-decimal" in join(text, check=False)
    assert join(text, "--power-decimal", ".")["energy"]["idle_w"] == 2.5


def test_a_log_that_does_not_overlap_the_run(join, samples):
    text = table("time,W", lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S.%f', UTC)},{w}", samples)
    message = join(text, check=False)
    assert "does not overlap the run" in message
    assert "--power-offset=32400" in message
    assert join(text, "--power-offset=32400")["energy"]["total_j"] == pytest.approx(
        join(clean(samples))["energy"]["total_j"]
    )


def test_a_log_that_ends_early_gives_no_figure_for_what_it_lacks(join, recording):
    result = recording.report()
    decode_begins = (
        result["start_unix_ns"] / 1e9
        + recording.rows("batch", "--phase", "decode")[1]["begin_ms"] / 1e3
    )
    result = join(clean((decode_begins - step / 1e4, 5) for step in range(60_000)))
    assert (
        "energy_j" in result["phases"]["prefill"],
        "energy_j" in result["phases"]["decode"],
    ) == (True, False)
    assert "only part of the run" in result["why_no_energy"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("time,W\n1800000000,1\n1800000001,high\n1800000002,1", 'row 3 holds "high"'),
    ],
)
def test_a_broken_log(join, text, cause):
    assert cause in join(text, check=False)
