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
    return (
        f"{at(time, '%m-%d-%Y %H:%M:%S')} RAM 8207/62878MB (lfb 80x4MB) CPU [9%@729] cpu@47.9C "
        f"VDD_GPU_SOC {(watts - 2) * 1000:.0f}mW/1mW VDD_CPU_CV 500mW/1mW "
        "VIN_SYS_5V0 1500mW/1mW VDDQ_VDD2_1V8AO 900mW/1mW"
    )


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
    "Go's time": ("time,W", lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S.%f +0000 UTC', UTC)},{w}"),
    "a short offset": ("time,W", lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S.%f+0:00', UTC)},{w}"),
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
    "a decimal comma beside a decimal point": (
        "Zeit;fw;Leistung (W)",
        lambda t, w: f"{t:.3f};1.4;" + f"{w:.3f}".replace(".", ","),
    ),
    "watt-hours": ("time,Power (W),Total (W·h),Total (W-hr)", lambda t, w: f"{t},{w},120.5,120.5"),
    "a running mean": ("time,Avg Power (W),Power (W)", lambda t, w: f"{t},2.5,{w}"),
    "a channel's letter": ("time,Power (W) A", lambda t, w: f"{t},{w}"),
    "the main channel without a power": (
        "Time (s),Main Current (mA),Main Voltage (V),USB Power (mW)",
        lambda t, w: f"{t},{w * 250},4.0,12.5",
    ),
    "a stopwatch beside a date": (
        "Elapsed,Timestamp,W",
        lambda t, w: f"00:00:{t % 60:06.3f},{at(t, '%Y-%m-%d %H:%M:%S.%f')},{w}",
    ),
    "titles with times": (
        "Start,2026-01-01,10:00:00\nStop,2026-01-01,10:05:00\n10 Hz,\n\ntime,W",
        lambda t, w: f"{t},{w}",
    ),
    "titles with numbers": (
        "Start;2026-01-01 10:00:00;Samples;200\nRange;10;Interval;0,1\n\ntime;W",
        lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S.%f')};{w}",
    ),
    "a comment under the header": ("time,W\n# started at 10, bench 2", lambda t, w: f"{t},{w}"),
    "a header in a comment": ("# time,W", lambda t, w: f"{t},{w}"),
    "spaces": ("time   Power (W)", lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S.%f')}   {w}"),
    "a month's name": ("time,W", lambda t, w: f"{at(t, '%b %d %Y %H:%M:%S.%f')},{w}"),
    "date's own form": ("time,W", lambda t, w: f"{at(t, '%a %b %d %H:%M:%S.%f UTC %Y', UTC)},{w}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_joules_of_a_clean_log(join, samples, form):
    expected = join(clean(samples))["energy"]["total_j"]
    assert join(table(*FORMS[form], samples))["energy"]["total_j"] == pytest.approx(
        expected, rel=1e-6
    )


@pytest.mark.parametrize(
    "layout",
    [
        "%Y/%-m/%-d %-H:%M:%S.%f",
        "%Y-%m-%d_%H:%M:%S,%f",
        "%d/%m/%y %H:%M:%S.%f",
        "%m/%d/%y, %-I:%M:%S.%f%p",
        "%Y-%m-%d %H:%M:%S.%f %p",
        "%d-%b-%y %H:%M:%S.%f",
        "%d %B %Y %H:%M:%S.%f",
        "%b %d, %Y %H:%M:%S.%f",
        "%a %b %e %H:%M:%S.%f %Y",
        "%Y-%m-%d %H:%M:%S.%f +0900",
        "%Y-%m-%d %H:%M:%S.%f GMT+9",
    ],
)
def test_each_layout_of_a_date_gives_the_joules_of_a_clean_log(join, samples, layout):
    text = table("time;W", lambda t, w: f"{at(t, layout)};{w}", samples)
    assert join(text)["energy"]["total_j"] == pytest.approx(
        join(clean(samples))["energy"]["total_j"], rel=1e-6
    )


def test_a_zone_known_only_by_its_name_is_refused(join, samples):
    text = table("time,W", lambda t, w: f"{at(t, '%Y-%m-%d %H:%M:%S')} CST,{w}", samples)
    assert "no column holds a time that can be read" in join(text, check=False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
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


def mean_watts(result):
    phase = result["phases"]["decode"]
    return pytest.approx(phase["energy_j"] / phase["total_ms"] * 1000)


@pytest.mark.parametrize(
    ("header", "first", "usual", "end"),
    [
        ("time,total_w,cpu_w", "{},,1.5", "{},5.25,1.5", ""),
        ("time,W", "{},#DIV/0!", "{},5.25", ""),
        ("time,W", "{},NaN", "{},5.25", ""),
        ("time,W", "{},9.9E+37", "{},5.25", ""),
        ("time,W", "{},0.01", "{},-5.25", ""),
        ("time,I (mA),U (V)", "{},1050,", "{},1050,5.0", "{},10"),
        ("W,time", "5.25,{}", "5.25,{}", "5.25,17982"),
        ("time,W", "{},5.25", "{},5.25", "Average over 20 s,9\n"),
    ],
)
def test_a_few_bad_rows_change_nothing(join, samples, header, first, usual, end):
    text = table(header, lambda t, _: (first if t == samples[0][0] else usual).format(t), samples)
    assert mean_watts(join(text + end.format(samples[-1][0] + 1))) == 5.25


@pytest.mark.parametrize(
    ("header", "row", "refusal", "options"),
    [
        ("time,Board (W),GPU domain (W)", "{},5.25,2", "--power-column", ["--power-column=2"]),
        ("time,V,A,Power", "{},230.1,0.062,5.25", "--power-unit", ["--power-unit=W"]),
        ("time;mW", "{:.2f};525,250", "--power-decimal", None),
        ("time,Current(uA)", "{},1050000", "is a current", None),
        (
            "time,I1 (mA),U1 (V),I2 (mA),U2 (V)",
            "{},1050,5,10,3",
            '"I1 (mA)", "I2 (mA)"',
            ["--power-column=I1 (mA)", "--power-unit=mW"],
        ),
        (
            "time,rail,W",
            "{0},VDD_IN,5.25\n{0},VDD_CPU,1",
            '"VDD_IN", "VDD_CPU" with --power-column',
            ["--power-column=vdd_in"],
        ),
        (
            "timestamp, index, power.draw [W], power.limit [W]",
            "{0:.3f}, 0, 300.25 W, 700 W\n{0:.2f}2, 1, 5.25 W, 700 W",
            '"0", "1" with --power-column',
            ["--power-column=1"],
        ),
        ("time,gpu,a_w,b_w", "{0},0,1,2\n{0},1,3,5.25", '"gpu"', ["--power-column=1:b_w"]),
        ("time,W", "{0},5\n{0},-4", "both signs", None),
    ],
)
def test_doubt_is_refused_and_the_flag_settles_it(join, samples, header, row, refusal, options):
    text = table(header, lambda t, _: row.format(t), samples)
    assert refusal in join(text, check=False)
    if options:
        assert mean_watts(join(text, *options)) == 5.25


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Elapsed", str),
        ("time_millis", lambda s: s * 1000),
        ("Time", lambda s: f"0:{s // 60:02.0f}:{s % 60:06.3f}"),
    ],
)
def test_times_that_count_from_zero(join, samples, name, cell):
    first = samples[0][0]
    text = table(f"{name},W", lambda t, w: f"{cell(t - first)},{w}", samples)
    assert "--power-start" in join(text, check=False)
    assert join(text, "--power-start", first)["energy"]["total_j"] == pytest.approx(
        join(clean(samples))["energy"]["total_j"]
    )


def test_milliseconds_without_a_unit_are_not_taken_for_seconds(join, samples):
    first = samples[0][0]
    text = table("Time,W", lambda t, w: f"{(t - first) * 1000:.0f},{w}", samples)
    assert '"Time (ms)"' in join(text, "--power-start", first, check=False)


def test_a_spreadsheets_day_numbers_are_named(join, samples):
    text = table("Time,W", lambda t, w: f"{25569 + t / 86400:.6f},{w}", samples)
    assert "day numbers" in join(text, check=False)


@pytest.mark.parametrize(
    ("header", "cells", "watts"),
    [
        ("powerMilliWatts", "5340", 5.34),
        ("power_milli_watts", "5340", 5.34),
        ("Power (milli-watts)", "5340", 5.34),
        ("Power [kilo watts]", "0.00534", 5.34),
        ("Power (µW)".upper(), "534", 0.000534),
        ("平均值W", "5.34", 5.34),
        ("Power \uff08mW\uff09", "5340", 5.34),
        ("Voltage (V),Current (A),Power Factor", "230,0.04565,0.5", 5.24975),
        ("Voltage (V),Current (A),PF (%)", "230,0.04565,50", 5.24975),
    ],
)
def test_a_unit_in_several_words_and_a_power_factor(join, samples, header, cells, watts):
    result = join(table(f"time,{header}", lambda t, _: f"{t},{cells}", samples))
    assert result["energy"]["idle_w"] == pytest.approx(watts)


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("Power (0.1 W)", "53", "--power-unit"),
        ("Power \uff080.1 W\uff09", "53", "--power-unit"),
        ("Power (W x10)", "53", "--power-unit"),
        ("Power x10 (W)", "53", "--power-unit"),
        ("Power (W) /10", "53", "--power-unit"),
        ("Voltage (V),Current (A),Power Factor", "230,0.04565,", "real power is unknown"),
        ("power_m_w", "5340", "--power-unit"),
        ("Power (centi-watts)", "534", "--power-unit"),
        ("Voltage (V),Current (A),Power Factor", "230,0.04565,50", "no power factor"),
    ],
)
def test_a_unit_that_is_not_understood_whole_is_not_taken_as_watts(
    join, samples, header, cells, cause
):
    assert cause in join(table(f"time,{header}", lambda t, _: f"{t},{cells}", samples), check=False)


@pytest.mark.parametrize("lag", [0, 0.002])
@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("timestamp, name, power.draw [W]", "NVIDIA H100, 5.25 W", "NVIDIA H100, 300.00 W"),
        ("timestamp, name, power.draw [W]", "NVIDIA H100, 300.00 W", "NVIDIA H100, 300.00 W"),
        ("time, watts", "5.25", "300.5"),
    ],
)
def test_devices_that_nothing_tells_apart_are_not_averaged(
    join, samples, header, first, second, lag
):
    def rows(time, _):
        stamps = [at(time + more, "%Y/%m/%d %H:%M:%S.%f")[:-3] for more in (0, lag)]
        return f"{stamps[0]}, {first}\n{stamps[1]}, {second}"

    assert "2 rows for each time" in join(table(header, rows, samples), check=False)
