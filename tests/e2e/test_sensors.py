"""Clocks, heat and load from a file tree, through the recorder and the report."""

import os
import shutil
import tarfile

import pytest
from sensor_trees import CPU, mean_watts, means
from support import (
    FIXTURES,
    sensor,
    shared_data,
    write_script,
)
from timeline import perfetto_counters


def test_node_exporters_dump(root, sense):
    with tarfile.open(shared_data("devices/node_exporter_sysfs.tar.gz")) as dump:
        dump.extractall(root)
    recording = sense({})
    result = recording.report()
    assert means(result, "CPU frequency") == {"CPU 0-3": 1699.981}
    assert means(result, "online CPUs") == {"device": 4}
    assert means(result, "temperature") == {
        "cpu-thermal": 12.376,
        "coretemp": 55,
        "coretemp #2": 55,
    }
    assert result["device"]["governor"] == "powersave"
    assert result["energy"]["rails"] == ["BAT0"]  # a dump's RAPL counter stands still
    assert mean_watts(recording.report("--rail", "BAT0")) == pytest.approx(5.002)
    assert result["notes"][:-1] == []  # the last says that a shell is no engine


@pytest.mark.parametrize(
    ("phone", "clusters"),
    [
        ("galaxy_s8_global", "0-3 Cortex-A53; 4-7 Exynos M2"),
        ("galaxy_s9_us", "0-3 Kryo 385 Silver; 4-7 Kryo 385 Gold"),
        ("huawei_mate_20", "0-3 Cortex-A55; 4-7 Cortex-A76"),
    ],
)
def test_real_phones_clusters(sense, phone, clusters):
    cpuinfo = shared_data(f"devices/cpuinfo_{phone}.txt").read_text()
    assert sense({"proc/cpuinfo": cpuinfo}, "true").report()["device"]["clusters"] == clusters


def test_clusters_of_one_design_frequencies_and_parked_cores(sense, tmp_path):
    core = "processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n\n"
    files = {"proc/cpuinfo": "".join(core.format(cpu) for cpu in range(4)), f"{CPU}/online": "0-3"}
    for cpu, top in enumerate([1920, 1920, 2600, 2600]):
        files |= {
            f"{CPU}/cpu{cpu}/cpufreq/{name}_freq": top * 1000
            for name in ("cpuinfo_max", "scaling_cur")
        }
    clocks = [f"{CPU}/cpu{cpu}/cpufreq/scaling_cur_freq" for cpu in (2, 3)]
    changes = "; ".join(f"put {clock} 800000" for clock in clocks)
    # The export needs two readings of each level.
    readings = f"seen {clocks[1]}; seen {clocks[1]}"
    recording = sense(files, f"{readings}; {changes}; {readings}; change {CPU}/online 0,2-3")
    result = recording.report()
    assert (
        result["device"]["clusters"]
        == "0-1 Cortex-A76 up to 1920 MHz; 2-3 Cortex-A76 up to 2600 MHz"
    )
    big, online = sensor(result, "CPU frequency", "CPU 2-3"), sensor(result, "online CPUs")
    assert (big["min"], big["max"], online["min"], online["max"]) == (800, 2600, 3, 4)
    assert perfetto_counters(recording, tmp_path)["CPU 2-3: CPU frequency (MHz)"] == [
        2600,
        2600,
        800,
        800,
    ]


def test_a_core_that_is_parked_at_the_start_stays_in_its_cluster(sense):
    core = "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n"
    files = {"proc/cpuinfo": core, f"{CPU}/online": 0, f"{CPU}/present": "0-1"}
    for cpu in range(2):
        files[f"{CPU}/cpu{cpu}/cpufreq/related_cpus"] = "0 1"
        files[f"{CPU}/cpu{cpu}/cpufreq/scaling_cur_freq"] = 800_000
    result = sense(files, "true").report()
    assert result["device"]["clusters"] == "0-1 Cortex-A76"
    assert means(result, "CPU frequency") == {"CPU 0-1": 800}


@pytest.mark.parametrize(
    ("groups", "quota", "folder", "later"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"},
            "a",
            "throttled_usec 7000",
        ),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": 75000, "cpu,cpuacct/cpu.cfs_period_us": 50000},
            "cpu,cpuacct",
            "throttled_time 7000000",
        ),
    ],
)
def test_a_cgroups_quota(sense, groups, quota, folder, later):
    statistics = f"sys/fs/cgroup/{folder}/cpu.stat"
    files = {"proc/self/cgroup": groups, statistics: ""} | {
        f"sys/fs/cgroup/{name}": text for name, text in quota.items()
    }
    result = sense(files, f"change {statistics} '{later}'").report()
    assert (result["device"]["cpu_quota_percent"], sensor(result, "time throttled")["total"]) == (
        150,
        7,
    )


def test_zones_that_are_no_temperatures_are_left_out(sense):
    zones = [
        ("cpu-1-0", 71500),
        ("pm8150b-ibat-lvl0", 3200),
        ("soc", 85000),
        ("cv0-thermal", -256000),
    ]
    files = {
        f"sys/class/thermal/thermal_zone{n}/{name}": value
        for n, zone in enumerate(zones)
        for name, value in zip(("type", "temp"), zone, strict=True)
    }
    assert means(sense(files).report(), "temperature") == {"cpu-1-0": 71.5}


def test_androids_thermal_service(root, sense):
    line = "\tTemperature{{mValue={}, mType={}, mName={}, mStatus=0}}\n".format
    text = f"Cached temperatures:\n{line(37.0, 0, 'CPU0')}"
    text += "HAL Ready: true\nCurrent temperatures from HAL:\n"
    text += (
        line(66.5, 0, "CPU0")
        + line(4.1, 6, "vbat")
        + line(39.0, 3, "skin")
        + "Current cooling devices from HAL:"
    )
    write_script(root / "system/bin/dumpsys", f'[ "$1" = thermalservice ] && echo "{text}"')
    assert means(sense({}).report(), "temperature") == {"CPU0": 66.5, "skin": 39}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (
            "Adreno",
            {"kgsl/kgsl-3d0/gpuclk": 612000000, "kgsl/kgsl-3d0/gpu_busy_percentage": "35 %"},
        ),
        (
            "17000000.gpu",
            {"devfreq/17000000.gpu/cur_freq": 612000000, "devfreq/17000000.gpu/device/load": 350},
        ),
        (
            "fb000000.gpu",
            {
                "devfreq/fb000000.gpu/cur_freq": 612000000,
                "devfreq/fb000000.gpu/load": "35@612000000Hz",
            },
        ),
        (
            "13000000.mali",
            {
                "devfreq/13000000.mali/cur_freq": 612000000,
                "devfreq/13000000.mali/device/utilization": 35,
                "devfreq/dmc/cur_freq": 1,
            },
        ),
    ],
)
def test_gpu_clock_and_load(sense, name, files):
    result = sense({f"sys/class/{path}": value for path, value in files.items()}).report()
    assert (means(result, "GPU frequency"), means(result, "GPU load")) == ({name: 612}, {name: 35})


MALI = "class/misc/mali0/device"


@pytest.mark.parametrize(
    ("name", "files"),
    [
        pytest.param("Mali", {f"{MALI}/cur_freq": 612000, f"{MALI}/utilization": 35}, id="tensor"),
        pytest.param("Mali", {f"{MALI}/clock": 612000, f"{MALI}/utilization": 35}, id="exynos"),
        pytest.param(
            "Mali",
            {f"{MALI}/other": 1, "kernel/gpu/gpu_clock": 612, "kernel/gpu/gpu_busy": " 35%"},
            id="older exynos",
        ),
        pytest.param(
            "22200000.sgpu",
            {"class/devfreq/22200000.sgpu/cur_freq": 612000, "kernel/gpu/gpu_busy": 35},
            id="xclipse",
        ),
        pytest.param(
            "Samsung Xclipse 920",
            {
                "kernel/gpu/gpu_model": "Samsung Xclipse 920",
                "kernel/gpu/gpu_clock": 612000,
                "kernel/gpu/gpu_busy": 35,
            },
            id="xclipse without devfreq",
        ),
    ],
)
def test_gpus_of_pixel_and_samsung_phones(sense, name, files):
    result = sense({f"sys/{path}": value for path, value in files.items()}, "true").report()
    assert (means(result, "GPU frequency"), means(result, "GPU load")) == ({name: 612}, {name: 35})


def test_a_powervr_has_only_a_clock(sense):
    result = sense({"sys/class/devfreq/34f00000.gpu0/cur_freq": 1094000000}, "true").report()
    assert means(result, "GPU frequency") == {"34f00000.gpu0": 1094}
    assert means(result, "GPU load") == {}


def test_a_gpu_that_is_switched_off_has_no_clock(sense):
    clock = f"sys/{MALI}/clock"
    result = sense({clock: 612000}, f"change {clock} 0").report()
    assert sensor(result, "GPU frequency")["min"] == 612


def test_nvml(root, sense):
    shutil.copy(FIXTURES / "libfake_nvml.so", root / "libnvidia-ml.so.1")
    result = sense({}).report()
    assert means(result, "power") == {"NVIDIA Toy": 300, "NVIDIA Toy #2": 70}
    assert [
        means(result, name)["NVIDIA Toy"] for name in ("GPU frequency", "GPU load", "temperature")
    ] == [1980, 87, 61]
    assert mean_watts(result) == pytest.approx(370)


def test_energy_clocks_and_heat_of_each_phase_and_token(sense, generate):
    power = "sys/class/hwmon/hwmon0/power1_input"
    files = {
        power: 2_000_000,
        "sys/class/thermal/thermal_zone0/temp": 64000,
        f"{CPU}/online": 0,
        f"{CPU}/cpu0/cpufreq/scaling_cur_freq": 1_800_000,
    }
    recording = sense(files, f"put {power} 9000000; seen {power}", generate(), idle=0.8)
    result = recording.report()
    assert result["energy"]["idle_w"] == 2
    assert result["energy"]["step_ms"] == pytest.approx(100, rel=0.5)  # a median
    for phase in result["phases"].values():
        assert phase["energy_j"] == pytest.approx(9 * phase["total_ms"] / 1000)
        assert phase["idle_energy_j"] == pytest.approx(2 * phase["total_ms"] / 1000)
    for token in recording.rows("token"):
        assert [token[key] for key in ("energy_j", "cpu_mhz", "temperature_c")] == pytest.approx(
            [9 * token["latency_ms"] / 1000, 1800, 64]
        )
    text = " ".join(recording.process.stderr.split())
    assert all(
        part in text
        for part in (
            "mJ a token in decode",
            "the idle 2.00 W",
            "sampled every",
            "CPU 0 at 1800 MHz",
            "up to 64 C",
        )
    )


def test_sensors_that_fail_are_dropped_with_a_note_and_delay_no_other(root, sense):
    zones = "sys/class/thermal/thermal_zone"
    files = {
        f"{zones}{n}/type": name for n, name in enumerate(["stuck", "garbled", "gone", "stalls"])
    }
    files |= {
        f"{zones}1/temp": "n/a",
        f"{zones}2/temp": 50000,
        f"{zones}3/temp": 50000,
        "sys/class/hwmon/hwmon0/power1_input": 1,
    }
    (root / f"{zones}0").mkdir(parents=True)
    os.mkfifo(root / f"{zones}0/temp")
    break_two = f"seen {zones}2/temp; rm {zones}2/temp; seen {zones}3/temp; mv pipe {zones}3/temp"
    # Thirty readings take longer than the two seconds after which a sensor is dropped.
    wait = "for _ in $(seq 30); do seen sys/class/hwmon/hwmon0/power1_input; done"
    recording = sense(files, f"mkfifo pipe; {break_two}; {wait}")
    result = recording.report()
    notes = " ".join(result["notes"])
    assert "stuck temperature, stalls temperature (no answer came in time)" in notes
    assert "garbled temperature (it holds no number)" in notes
    assert "gone temperature (No such file" in notes
    assert len(perfetto_counters(recording, root)["hwmon0: power (W)"]) >= 20
    assert result["energy"]["total_j"] is not None
