"""The HTML report in Chromium. After each test, the page must have had no error and no request."""

import json
import math
import re

import pytest
from browser import CTRL
from support import (
    BUILD,
    FIXTURES,
    LMPROF,
    Recording,
    environment,
    record_command,
    report,
    run,
    toy,
    wait_until,
    write_tree,
)

SENSORS = {
    "sys/devices/system/cpu/online": 0,
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 1_800_000,
    "sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq": 1_800_000,
    "proc/cpuinfo": "processor\t: 0\n",
    "sys/class/thermal/thermal_zone0/type": "cpu-thermal",
    "sys/class/thermal/thermal_zone0/temp": 61_000,
    "sys/class/hwmon/hwmon0/name": "ina226",
    "sys/class/hwmon/hwmon0/power1_input": 7_500_000,
}
PAINTED = "node.toDataURL()"


@pytest.fixture
def show(browser, tmp_path):
    def show_one(trace, *options, **screen):
        run(LMPROF, "report", trace, "-o", tmp_path / "report.html", *options)
        browser.open(tmp_path / "report.html", **screen)
        # A missing or infinite number would show as one of these, in a text or a coordinate.
        (markup,) = browser.each("main", "node.innerHTML")
        assert not re.findall(r".{0,40}\b(?:NaN|undefined|null|Infinity)\b", markup)
        return browser

    browser.problems.clear()
    yield show_one
    browser.evaluate("0")  # takes in the last events
    assert browser.problems == []


@pytest.fixture(scope="module")
def answer(recent_llama, model, tmp_path_factory):
    """40 tokens on two threads, with sensors, and then a pause."""
    folder = tmp_path_factory.mktemp("answer")
    write_tree(folder / "root", SENSORS)
    engine = recent_llama.completion(model(), generate=40, threads=2)
    command = record_command(folder / "run.lmtrace", ["sh", "-c", '"$@"; sleep 1', "sh", *engine])
    process = run(*command, env=environment(LMPROF_SENSOR_ROOT=folder / "root"))
    return Recording(folder / "run.lmtrace", process)


def sections(page):
    return page.each("section", "node.id")


def column(page, table, key):
    place = page.each(f"{table} th", "node.dataset.key").index(key) + 1
    return page.each(f"{table} td:nth-child({place})")


def shown(value):
    """Equal to what the page makes of the value by rounding."""
    return pytest.approx(value, rel=0.006, abs=0.0006)


def number_before(unit, text):
    return float(re.search(rf"([\d.]+) {unit}", text)[1])


def milliseconds(text):
    number, unit = re.search(r"([\d.]+) (µs|ms|s)\b", text).groups()
    return float(number) * {"µs": 0.001, "ms": 1, "s": 1000}[unit]


def test_the_browser_notices_errors_and_requests(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<img src=gone.png><script>nothing()</script>")
    browser.open(tmp_path / "bad.html")
    assert (tmp_path / "gone.png").as_uri() in browser.problems
    assert "nothing is not defined" in str(browser.problems)


def test_the_verdict_leads_and_agrees_with_the_json(show, answer):
    page, result = show(answer.trace), answer.report()
    assert page.text("h1") == "tiny.gguf"
    (decode,) = [tile for tile in page.each(".tile") if tile.startswith("Decode")]
    assert number_before("tokens/s", decode) == shown(
        result["phases"]["decode"]["tokens_per_second"]
    )
    wall = result["wall_time"]
    assert page.text("#phases .note") == "Shares are of the wall time."
    outside = page.each("#phases .number.muted")[-1]
    assert float(outside.rstrip("%")) == pytest.approx(
        100 * wall["outside_ms"] / wall["total_ms"], abs=0.06
    )
    assert page.each(".finding", "node.dataset.id") == [f["id"] for f in result["findings"]]
    optional = ("findings", "caveats", "roofline", "flames")
    assert [name for name in sections(page) if name not in optional] == [
        *("run", "latency", "parts", "ops", "phases", "layers", "timeline", "slowest"),
        *("depth", "kernels", "recording"),
    ]


def test_a_finding_has_its_cost_and_advice(show, record, recent_llama, model):
    recording = record(recent_llama.completion(model("wide"), "--top-k", 0))
    (finding,) = [f for f in recording.report()["findings"] if f["id"] == "slow-sampling"]
    page = show(recording.trace)
    assert sections(page)[0] == "findings"
    text = page.text("[data-id=slow-sampling]")
    assert finding["message"] in text
    assert finding["advice"] in text
    assert number_before("ms a token", text) == shown(finding["cost_ms_per_token"])


def test_sensors_share_the_latencys_axis(show, answer):
    page = show(answer.trace)
    page.point_at("#latency svg", across=0.999)
    title, latency, *sensors = page.each("#tip div")
    assert title.startswith("Token 39,")
    assert milliseconds(latency) == shown(answer.rows("token")[39]["latency_ms"])
    assert sensors == ["CPU frequency 1800.0 MHz", "Temperature 61.00 °C", "Power 7.50 W"]


def test_a_cell_of_the_heat_map_is_its_ops_time_in_its_layer(show, answer):
    page, result = show(answer.trace), answer.report()
    page.point_at("#layers .cell:nth-of-type(3)")
    op = page.text("#tip :first-child").removesuffix(" in layer 2")
    total = sum(
        k["total_ms"]
        for k in result["kernels"]
        if (k["phase"], k["op"], k["layer"]) == ("decode", op, 2)
    )
    assert milliseconds(page.text("#tip :last-child")) == shown(total / 39)
    longest = answer.rows("op", "--phase", "decode")[0]
    assert milliseconds(page.each("#layers .total")[0]) == shown(longest["ms_per_token"])
    page.click("#layers .buttons button:nth-child(2)")
    assert "ffn_up" in page.each("#layers text")


def test_the_roofline_has_the_reports_figures(show, answer):
    page = show(answer.trace)
    rows = answer.rows("roofline", "--phase", "decode")
    page.point_at("#roofline .op:last-of-type")
    title, _, speeds, _ = page.each("#tip div")
    (row,) = [row for row in rows if title == f"{row['op']} on {row['backend']}"]
    assert number_before("GFLOP/s", speeds) == shown(row["gflops_per_second"])
    assert number_before("GB/s", speeds) == shown(row["gigabytes_per_second"])


def test_the_kernel_table_sorts(show, answer):
    page, kernels = show(answer.trace), answer.report()["kernels"]
    page.click("#kernels [data-key=total_ms] button")
    longest = [shown(kernel["total_ms"]) for kernel in kernels[:20]]
    assert [float(text) for text in column(page, "#kernels", "total_ms")] == longest
    page.click("#kernels [data-key=name] button")
    names = sorted((kernel["name"] for kernel in kernels), key=str.lower)
    assert column(page, "#kernels", "name")[0] == names[0]
    page.click("#kernels [data-key=name] button")
    assert column(page, "#kernels", "name")[0] == names[-1]
    page.click("#kernels .more")
    assert len(column(page, "#kernels", "name")) == 100


def test_the_kernel_table_filters(show, answer):
    page = show(answer.trace)
    page.type("#kernels input", "FFN_up decode")
    assert sorted(column(page, "#kernels", "layer")) == ["0", "1", "2", "3"]
    kernels = answer.report("--phase", "decode")["kernels"]
    total = sum(kernel["total_ms"] for kernel in kernels if kernel["name"] == "ffn_up")
    assert milliseconds(page.text("#kernels .note")) == shown(total)
    page.type("#kernels input", "ffn_up layer:2")
    assert set(column(page, "#kernels", "layer")) == {"2"}
    page.type("#kernels input", "no-such-kernel")
    assert column(page, "#kernels", "name") == []


def test_the_timeline_is_the_median_token_on_each_thread(show, answer):
    page = show(answer.trace)
    median = sorted(answer.rows("token")[1:], key=lambda row: row["latency_ms"])[19]
    caption = page.text("#timeline .note")
    assert caption.startswith(f"Token {median['token']},")
    assert milliseconds(caption) == shown(median["latency_ms"])

    timeline = page.evaluate("report.scopes[0].timeline")
    kinds = page.evaluate("report.scopes[0].timeline.labels.map(([kind]) => report.names[kind])")
    kernels = [
        [bar for row in lane["rows"] for bar in row if kinds[bar[3]] == "kernel"]
        for lane in timeline["lanes"][1:]
    ]
    one = answer.report("--tokens", f"{median['token']}:{median['token'] + 1}")["kernels"]
    assert [len(bars) for bars in kernels] == [sum(kernel["count"] for kernel in one)] * 2
    assert sorted(sum(bar[2] for bar in bars) / 1e6 for bars in kernels) == [
        shown(wait)
        for wait in sorted(sum(k["threads"][at]["wait_ms"] for k in one) for at in range(2))
    ]


def test_the_timeline_zooms_and_pans(show, answer):
    page = show(answer.trace)
    length = milliseconds(page.text("#timeline .note"))
    whole = page.each("canvas", PAINTED)

    def in_view():
        return [milliseconds(part) / length for part in page.text("output").split(" from ")]

    page.click("[aria-label='Zoom in']")
    assert in_view() == pytest.approx([0.5, 0.25], abs=0.01)
    assert page.each("canvas", PAINTED) != whole
    page.drag("canvas", page.each("canvas", "node.clientWidth")[0] / 4)
    assert in_view() == pytest.approx([0.5, 0.125], abs=0.01)
    page.click("[aria-label='Show all']")
    assert page.each("canvas", PAINTED) == whole

    point = page.point_at("canvas", across=0.9)
    page.mouse("mouseWheel", point, deltaX=0, deltaY=-100, modifiers=CTRL)
    page.point_at("canvas")
    span, begin = in_view()
    assert span < 0.9
    assert begin + 0.9 * span == pytest.approx(0.9, abs=0.02)


def test_two_fingers_zoom_the_timeline(show, answer):
    page = show(answer.trace, width=390)
    length = milliseconds(page.text("#timeline .note"))
    middle = page.point_at("canvas")
    for kind, apart in [("touchStart", 30), ("touchMove", 60), ("touchMove", 120)]:
        fingers = [{**middle, "x": middle["x"] + side * apart, "id": side + 1} for side in (-1, 1)]
        page.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)
    page.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
    page.point_at("canvas")
    assert milliseconds(page.text("output")) / length == pytest.approx(0.25, abs=0.01)


def test_one_finger_pans_the_timeline_sideways_and_scrolls_the_page_upwards(show, answer):
    page = show(answer.trace, width=390)
    page.click("[aria-label='Zoom in']")

    def swipe(right, down):
        start = page.point_at("canvas")
        before = (page.text("output"), page.each("body", "scrollY")[0])
        for kind, part in [("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)]:
            finger = {"x": start["x"] + part * right, "y": start["y"] + part * down}
            page.call("Input.dispatchTouchEvent", type=kind, touchPoints=[finger])
        page.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        return before

    view, scrolled = swipe(80, 0)
    wait_until(lambda: page.text("output") != view)
    assert page.each("body", "scrollY") == [scrolled]
    view, scrolled = swipe(0, 120)
    wait_until(lambda: page.each("body", "scrollY")[0] < scrolled)
    assert page.text("output") == view


def test_it_fits_a_phone_and_follows_the_dark_scheme(show, answer):
    def brightness(page):
        (colour,) = page.each("body", "getComputedStyle(node).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness(show(answer.trace)) > 200
    page = show(answer.trace, width=360, dark=True)
    assert brightness(page) < 50
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_filters_apply_and_are_named(show, answer):
    page = show(answer.trace, "--tokens", "10:15")
    assert "--tokens 10:15" in page.text("#filters")
    assert page.text("#latency .note").startswith("5 tokens")
    assert re.match(r"Token 1[0-4],", page.text("#timeline .note"))
    page = show(answer.trace, "--phase", "prefill")
    assert "latency" not in sections(page)
    assert page.text("#timeline .note").startswith("The prefill batch")
    page = show(answer.trace, "--by", "token")
    assert column(page, "#table", "token") == [str(token) for token in range(40)]


def test_a_sweep_shows_one_segment_at_a_time(show, record, recent_llama, model):
    sweep = ["-m", model(), "-ngl", 0, "-t", 1, "-p", 16, "-n", "5,9", "-r", 1]
    page = show(record([recent_llama.folder / "llama-bench", *sweep]).trace)
    for segment, tokens in [(2, 5), (3, 9)]:
        page.click(f"#segments tbody tr:nth-child({segment}) td")
        assert page.text("#latency .note").startswith(f"{tokens} tokens")
        assert "Prefill" not in page.text("#speeds")
    page.click("#segments tbody td")
    assert page.each(".tile h3") == ["Prefill"]
    assert "latency" not in sections(page)
    assert "decode" not in column(page, "#kernels", "phase")


def test_a_phase_level_trace_has_no_kernel_sections(show, record, generate):
    page = show(record(generate(), level="phase").trace)
    assert {"latency", "phases"} <= set(sections(page))
    assert not {"ops", "layers", "roofline", "kernels"} & set(sections(page))


@pytest.mark.parametrize("width", [1280, 375])
def test_the_whole_run_the_parts_and_the_slowest_token(show, answer, width):
    page, result = show(answer.trace, width=width), answer.report("--by", "token")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.each("#run .legend > span")[0] == "loading"
    assert "Resident memory, MiB" in page.each("#run svg text", "node.textContent")
    parts = [part["part"] for part in result["parts"] if part["phase"] == "decode"]
    assert page.each("#parts .bars .clipped") == parts
    slowest = max(result["rows"][1:], key=lambda token: token["latency_ms"])
    assert page.text("#slowest .note").startswith(f"Token {slowest['token']} ")


def test_gpu_work_without_phases(show, record):
    page = show(record([FIXTURES / "opencl_linked", "queue", "launch=100", "copy"]).trace)
    assert {"ops", "timeline", "gpus", "kernels"} <= set(sections(page))
    assert not {"latency", "phases", "layers", "depth"} & set(sections(page))
    assert column(page, "#kernels", "count") == ["100"]
    queue = page.evaluate("report.scopes[0].timeline.lanes.at(-1)")
    assert "queue" in queue["name"]
    assert [len(bars) for bars in queue["rows"]] == [100 + 5]  # in order, with the copies


def test_too_much_work_ends_the_timeline_early(show, record):
    page = show(record(toy("nodes=500", "run=100")).trace)
    assert "only its first" in page.text("#timeline .note")
    assert page.evaluate("report.scopes[0].timeline.lanes[0].rows.flat().length") <= 8000


def test_an_empty_trace_says_so(show, record):
    page = show(record(["true"]).trace)
    assert page.text("#empty") == "Nothing was observed."
    assert page.each("svg, canvas, table") == []


def test_names_stay_text(show, record, tmp_path):
    program = tmp_path / "<!--<script>\udcff\x1b"
    original = (FIXTURES / "toy_engine").read_bytes()
    program.write_bytes(original.replace(b"work-%zu", b"<s>\xff-%zu"))  # its kernels' names
    program.chmod(0o755)
    command = [program, f"open={FIXTURES}/libtoy_ggml.so", "sleep=50000", "run=1"]
    page = show(record(command).trace)
    assert page.text("h1") == "<!--<script>??"
    assert "<!--<script>?? ***" in page.text("#recording")
    assert set(column(page, "#kernels", "name")) == {"<s>?"}
    page.click("#layers .buttons button:nth-child(2)")
    page.point_at("#layers .cell")
    assert page.text("#tip").startswith("<s>? in layer 0")
    page.click("[aria-label='Zoom in']")
    page.point_at("canvas", down=0.8)
    assert page.text("#tip :first-child") == "<s>?"
    assert page.each("s") == []


def test_a_name_cannot_end_the_pages_script(show, tmp_path):
    name, trace = "</script><s>{{script}}&amp;", tmp_path / "chrome.json"
    event = {"name": name, "cat": "kernel", "ph": "X", "ts": 1, "dur": 1, "pid": 1, "tid": 1}
    trace.write_text(json.dumps([event]))
    page = show(trace)
    assert column(page, "#kernels", "name") == [name]
    assert page.each("s") == []


def test_an_hour_stays_small_and_keeps_its_slowest_token(show, answer, tmp_path):
    hour = tmp_path / "hour.lmtrace"

    def repeat(spans):
        return int(run(BUILD / "bench/repeat_trace", answer.trace, hour, spans).stdout)

    once = repeat(1)
    repeat(2 * once)
    times = math.ceil(3610e3 / (report(hour)["duration_ms"] - answer.report()["duration_ms"]))
    repeat(times * once)
    assert report(hour)["duration_ms"] > 3600e3

    page = show(hour)
    assert (tmp_path / "report.html").stat().st_size < 5e6
    assert set(column(page, "#requests", "generated_tokens")) == {"40"}
    assert page.text("#latency .note").startswith(f"{39 * times} tokens")
    page.point_at("#latency svg")
    slowest = max(row["latency_ms"] for row in answer.rows("token")[1:])
    assert milliseconds(page.text("#tip :nth-child(3)")) == shown(slowest)
