"""Power rails, batteries and a Raspberry Pi's firmware, read directly or by another process."""

import os
import stat
import subprocess
import time

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from sensor_trees import BATTERY, CPU, RAPL, SHELL_FUNCTIONS, ZONE, doctors_fixes, mean_watts, means
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    PROTOCOL,
    environment,
    report,
    run,
    sensor,
    write_script,
    write_tree,
)


def test_rapl_wraps_around_and_a_zone_inside_another_is_not_added(sense):
    files = {}
    for zone, name in [
        (RAPL, "package-0"),
        (f"{RAPL}:0", "core"),
        (f"{RAPL}:1", "dram"),
        (RAPL.replace("rapl", "rapl-mmio"), "package-0"),
    ]:
        files |= {
            f"{zone}/name": name,
            f"{zone}/energy_uj": 99_000_000,
            f"{zone}/max_energy_range_uj": 100_000_000,
        }
    changes = "; ".join(
        f"change {RAPL}{zone}/energy_uj {count}"
        for zone, count in [("", 4_000_000), (":0", 2_000_000), (":1", 99_500_000)]
    )
    result = sense(files, f"{changes}; seen {RAPL}:1/energy_uj").report()
    assert sorted(result["energy"]["rails"]) == ["RAPL dram", "RAPL package-0"]
    assert result["energy"]["total_j"] == pytest.approx(5.5)


def ina3221(*chips):
    files = {}
    for number, rails in enumerate(chips):
        chip = f"sys/class/hwmon/hwmon{number}"
        files[f"{chip}/name"] = "ina3221"
        for channel, (label, watts) in enumerate(rails.items(), 1):
            files |= {
                f"{chip}/in{channel}_label": label,
                f"{chip}/in{channel}_input": 5000,
                f"{chip}/curr{channel}_input": watts * 200,
            }
    return files


@pytest.mark.parametrize(
    ("files", "watts"),
    [
        (
            ina3221(
                {"VDD_GPU_SOC": 20, "VDD_CPU_CV": 4, "VIN_SYS_5V0": 6},
                {"NC": 9, "VDDQ_VDD2_1V8AO": 2},
            ),
            30,
        ),
        (ina3221({"VDD_IN": 15, "VDD_CPU_GPU_CV": 8, "VDD_SOC": 3}), 15),
        (
            {
                "sys/class/hwmon/hwmon0/name": "ina226",
                "sys/class/hwmon/hwmon0/power1_input": 7_500_000,
            },
            7.5,
        ),
        (
            {
                f"{BATTERY}/status": "Discharging",
                f"{BATTERY}/current_now": -1_500_000,
                f"{BATTERY}/voltage_now": 4_000_000,
            },
            6,
        ),
        (
            {
                f"{BATTERY}/status": "Discharging",
                f"{BATTERY}/current_now": 1500,
                f"{BATTERY}/voltage_now": 4_000_000,
            },
            6,
        ),
    ],
)
def test_power_rails_and_batteries(sense, files, watts):
    assert mean_watts(sense(files).report()) == pytest.approx(watts)


def ina3221x(*chips, folder="iio:device{}"):
    files = {"sys/bus/i2c/drivers/ina3221x/uevent": ""}
    for number, rails in enumerate(chips):
        chip = f"sys/bus/i2c/drivers/ina3221x/1-004{number}/{folder.format(number)}"
        for channel, (label, watts) in enumerate(rails.items()):
            files[f"{chip}/rail_name_{channel}"] = label
            files[f"{chip}/in_power{channel}_input"] = watts * 1000
    return files


@pytest.mark.parametrize(
    ("files", "watts"),
    [
        (ina3221x({"POM_5V_IN": 6, "POM_5V_GPU": 2, "POM_5V_CPU": 1}), 6),
        (ina3221x({"VDD_SYS_GPU": 4}, {"VDD_IN": 9, "VDD_SYS_CPU": 2}, folder="iio_device"), 9),
        (ina3221x({"GPU": 9, "CPU": 4, "SOC": 3}, {"CV": 0, "VDDRQ": 1, "SYS5V": 3}), 20),
        (ina3221x({"GPU": 9, "CPU": 4, "SOC": 3}), None),
        (ina3221x({"POM_5V_GPU": 2}), None),
    ],
)
def test_the_rails_of_older_jetsons(sense, files, watts):
    result = sense(files).report()
    assert (result["energy"] and mean_watts(result)) == pytest.approx(watts)


def battery(current):
    values = {"status": "Discharging", "current_now": current, "voltage_now": 4_000_000}
    return {f"{BATTERY}/{name}": value for name, value in values.items()}


def test_a_dip_in_a_batterys_current_is_no_spike(sense):
    current = f"{BATTERY}/current_now"
    script = f"change {current} 1500000; {f'seen {current}; ' * 5} change {current} 9000"
    power = sensor(sense(battery(9000), script).report(), "power")
    assert (power["min"], power["max"]) == pytest.approx((0.036, 6))


def test_a_rail_that_stands_still_is_passed_over(sense):
    rapl = {f"{RAPL}/name": "package-0", f"{RAPL}/energy_uj": 5}
    recording = sense(rapl | battery(1_500_000))
    assert mean_watts(recording.report()) == pytest.approx(6)
    assert recording.report("--rail", "RAPL package-0")["energy"] is None


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (battery(0), "battery gave no readings, or only zeros"),
        (battery(9000), "neither milliamperes nor microamperes"),
        (
            ina3221({"VDD_GPU_SOC": 20, "VDD_CPU_CV": 4, "VIN_SYS_5V0": 6})
            | {"sys/class/hwmon/hwmon0/curr1_input": "n/a"},
            "VDD_GPU_SOC gave no readings",
        ),
    ],
)
def test_no_energy_where_a_rail_gave_nothing(sense, files, cause):
    result = sense(files).report()
    assert result["energy"] is None
    assert cause in " ".join([result["why_no_energy"] or "", *result["notes"]])


def test_unknown_rails_are_not_added(sense):
    recording = sense(ina3221({"A": 5, "B": 3}))
    assert recording.report()["energy"] is None
    assert "--rail" in recording.process.stderr
    assert mean_watts(recording.report("--rail", "B")) == pytest.approx(3)
    assert "It has" in run(LMPROF, "report", recording.trace, "--rail", "C", check=False).stderr


@pytest.mark.parametrize(
    "change", [f"{BATTERY}/status Charging", "sys/class/power_supply/usb/online 1"]
)
def test_a_charging_battery_gives_no_energy(sense, generate, change):
    files = {
        f"{BATTERY}/status": "Discharging",
        f"{BATTERY}/power_now": 6_000_000,
        "sys/class/power_supply/usb/type": "USB",
        "sys/class/power_supply/usb/online": 0,
    }
    recording = sense(files, f"change {change}", generate())
    result = recording.report()
    assert result["energy"] is None
    assert not any("energy_j" in phase for phase in result["phases"].values())
    assert "No energy: the battery was plugged in" in recording.process.stderr


FIRMWARE = {"LD_PRELOAD": FIXTURES / "libfake_vcio.so"}
PMIC_TOTAL = "PMIC outputs (no USB, HATs, fan or losses)"
PMIC = """\
   3V3_SYS_A current(1)=0.50000000A
  VDD_CORE_A current(7)=5.00000000A
   3V3_SYS_V volt(9)=3.30000000V
  VDD_CORE_V volt(15)=0.90000000V
     EXT5V_V volt(24)=5.10000000V
      BATT_V volt(25)=0.00000000V"""


def raspberry_pi(device="vcio", **answers):
    """One whose kernel believes that it runs at 2400 MHz."""
    files = {
        f"{CPU}/present": "0-3",
        "sys/class/hwmon/hwmon0/name": "rpi_volt",
        "sys/class/hwmon/hwmon0/in0_lcrit_alarm": 1,
    }
    for cpu in range(4):
        for name in ("cpuinfo_max", "scaling_cur"):
            files[f"{CPU}/cpu{cpu}/cpufreq/{name}_freq"] = 2_400_000
    answers = {"measure_clock_arm": "frequency(0)=1200000000"} | answers
    return files | {f"dev/{device}": ""} | {f"dev/{device}.{k}": v for k, v in answers.items()}


@pytest.mark.parametrize(
    ("bits", "found", "advice"),
    [
        ("0x50005", ["under-voltage"], "power supply"),
        ("0xe0006", ["firmware-throttling"], "fan"),
        ("0x80008", ["firmware-throttling"], "fan"),
        ("0xf0000", [], ""),  # all of it is past
    ],
)
def test_a_raspberry_pis_firmware_lowers_the_clock(sense, bits, found, advice):
    files = raspberry_pi(get_throttled=f"throttled={bits}")
    recording = sense(files, "seen dev/vcio.get_throttled; " * 3 + "true", **FIRMWARE)
    result = recording.report()
    assert means(result, "CPU frequency") == {"CPU 0-3": 1200}
    assert result["energy"] is None
    assert [finding["id"] for finding in result["findings"]] == found
    for finding in result["findings"]:
        assert "from 2400 to 1200 MHz" in finding["message"]
        assert advice in finding["advice"]
        assert "for 100% of the time" in " ".join(recording.text().split())


@pytest.mark.parametrize("more", ["", "\n EXT5V_A current(26)=2.00000000A"])
def test_a_pi_5s_rails_are_counted_once(sense, more):
    files = raspberry_pi("vcio_gencmd", get_throttled="throttled=0x0", pmic_read_adc=PMIC + more)
    recording = sense(files, **FIRMWARE)
    result = recording.report()
    assert means(result, "power") == {"3V3_SYS": 1.65, "VDD_CORE": 4.5, PMIC_TOTAL: 6.15}
    assert (result["energy"]["rails"], mean_watts(result)) == ([PMIC_TOTAL], pytest.approx(6.15))
    assert mean_watts(recording.report("--rail", "VDD_CORE")) == pytest.approx(4.5)


def test_a_cut_list_of_rails_gives_no_power(sense):
    files = raspberry_pi(get_throttled="throttled=0x0", pmic_read_adc=PMIC[:126])
    assert means(sense(files, **FIRMWARE).report(), "power") == {}


def test_a_pi_without_its_firmware_shows_no_false_clock(root, sense):
    files = raspberry_pi() | {"proc/device-tree/compatible": "raspberrypi,5-model-b\0brcm,bcm2712"}
    del files["dev/vcio"]
    (root / "dev").mkdir()
    os.mknod(root / "dev/vcio", stat.S_IFSOCK)  # which not even root can open
    result = sense(files).report()
    assert means(result, "CPU frequency") == {}
    assert means(result, "under-voltage") == {"firmware": 1}
    fixes = doctors_fixes(root)
    for topic in ("CPU frequency", "firmware throttling", "power"):
        assert "usermod -aG video" in fixes[topic]


def perfetto_rails():
    """A trace of rails that draw 5 W in all, from now on."""
    trace = Trace()
    rails = [
        ("S2M_VDD_CPUCL2", "CPU(BIG)", 3),
        ("S2S_VDD_G3D", "GPU", 2),
        ("S10M_VDD_TPU", "TPU", 0),
        ("VSYS_PWR_DISPLAY", "Display", 1),
    ]
    for index, (name, subsystem, _) in enumerate(rails):
        trace.packet.add().power_rails.rail_descriptor.add(
            index=index, rail_name=name, subsys_name=subsystem
        )
    now_ms = int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000)
    for ms in (now_ms + step * 250 for step in range(200)):
        for index, (*_, watts) in enumerate(rails):
            trace.packet.add().power_rails.energy_data.add(
                index=index, timestamp_ms=ms, energy=ms * watts * 1000
            )
    return trace.SerializeToString()


def test_androids_power_rails(root, sense):
    (root / "rails").write_bytes(perfetto_rails())
    write_script(
        root / "system/bin/perfetto",
        f"grep -q collect_power_rails || exit\ntrap 'cat {root}/rails; exit' TERM\n"
        "while sleep 0.05; do :; done",
    )
    result = sense({}, idle=1).report()
    assert result["energy"]["step_ms"] == pytest.approx(250, abs=0.1)
    assert mean_watts(result) == pytest.approx(5, rel=1e-3)


def test_an_android_app_starts_no_tool_that_it_may_not_use(root):
    write_tree(root, {"proc/self/attr/current": "u:r:untrusted_app_27:s0:c512,c768"})
    for tool in ("dumpsys", "perfetto"):
        write_script(root / "system/bin" / tool, f"touch {root}/started")
    fixes = doctors_fixes(root)
    assert all("--on adb://" in fixes[topic] for topic in ("temperature", "power"))
    assert not (root / "started").exists()


@pytest.fixture
def recorder():
    return [BUILD / "lib/lmprof/lmprof-recorder", "--protocol", PROTOCOL]


@pytest.fixture
def receive(recorder, root, tmp_path):
    """Records a script as `sense` does, with the readings of a sender whose id is $SENDER.

    The recorder itself sees a tree with one thermal zone, "own".
    """
    own, trace = tmp_path / "own", tmp_path / "run.lmtrace"
    write_tree(own, {f"{ZONE}/type": "own", f"{ZONE}/temp": 30000})

    def record(files, script, idle_ms=0, send=(*recorder, "--send-sensors", "on", "--")):
        write_tree(root, files)
        flags = ["--output", trace, "--idle-ms", str(idle_ms), "--receive-sensors", "on"]
        env = environment(LMPROF_SENSOR_ROOT=root)
        with subprocess.Popen(send, stdout=subprocess.PIPE, env=env) as sender:
            subprocess.run(
                [*recorder, *flags, "--", "sh", "-c", SHELL_FUNCTIONS + script],
                stdin=sender.stdout,
                cwd=root,
                env=environment(LMPROF_SENSOR_ROOT=own, SENDER=sender.pid),
                check=True,
            )
        return report(trace)  # leaving the block has closed the pipe, and waited for the sender

    return record


@pytest.mark.parametrize("current", [-1_500_000, 1500])
def test_readings_that_another_process_sends(receive, current):
    files = battery(current) | {f"{ZONE}/type": "sent\tzone", f"{ZONE}/temp": 50000}
    files |= {f"{CPU}/online": "0-1", "sys/class/thermal/thermal_zone1/temp": "n/a"}
    result = receive(files, f"seen {ZONE}/temp; seen {ZONE}/temp", idle_ms=2000)
    assert means(result, "temperature") == {"sent zone": 50}
    assert result["device"]["clusters"] == "0-1"
    assert (result["energy"]["idle_w"], mean_watts(result)) == pytest.approx((6, 6))
    assert sensor(result, "resident memory")["max"] > 0
    assert result["notes"][:-1] == [
        "Dropped: the readings of thermal_zone1 temperature (it holds no number)."
    ]


def test_androids_power_rails_are_sent_as_they_come(root, receive):
    rails = perfetto_rails()
    (root / "start").write_bytes(rails[:101])  # it ends within a packet
    (root / "rest").write_bytes(rails[101:])
    write_script(
        root / "system/bin/perfetto",
        f"grep -q write_into_file || exit\ncd {root}\ntrap 'touch stopped; exit' TERM\n"
        "cat start; sleep 0.6; cat rest; touch written\nwhile sleep 0.05; do :; done",
    )
    wait = f"until [ -e written ]; do sleep 0.05; done; {f'seen {ZONE}/temp; ' * 3}"
    result = receive({f"{ZONE}/temp": 50000}, wait, idle_ms=500)
    assert mean_watts(result) == pytest.approx(5, rel=1e-3)
    assert (root / "stopped").exists()


def test_a_sender_that_dies_leaves_a_note(receive):
    script = f"{f'seen {BATTERY}/current_now; ' * 5} kill -9 $SENDER"
    result = receive(battery(1500), script)
    assert "Clocks, heat and power are missing after the first" in " ".join(result["notes"])
    assert sensor(result, "power")["max"] == pytest.approx(6)


@pytest.mark.parametrize("send", [["true"], ["echo", "not found"], ["cat", "/dev/zero"]])
def test_without_a_sender_the_recorder_reads_what_it_may(receive, send):
    result = receive({}, f"seen ../own/{ZONE}/temp", send=send)
    assert "as the shell user did not start" in " ".join(result["notes"])
    assert means(result, "temperature") == {"own": 30}
