"""Chrome JSON of any tool: its quirks, its damage, and what must not be copied from it."""

import gzip
import json
import re

import pytest
from foreign_files import event, microseconds
from support import (
    LMPROF,
    environment,
    report,
    run,
)

SLICES = [
    event("outer", 10, ph="B"),
    event("inner", 11.25, 2.5, shapes=[{"float": [1]}, {"int": []}], text='}, {"', none={}),
    event("outer", 20, ph="E"),
]
PLAIN = json.dumps(SLICES)
QUIRKS = {
    "object": json.dumps({"before": {"traceEvents": 1}, "traceEvents": SLICES, "after": [{}, {}]}),
    "indented": json.dumps(SLICES, indent="\t").replace("\n", "\r\n"),
    "unterminated": PLAIN[:-1],
    "unterminated after a comma": PLAIN[:-1] + ",\n",
    "trailing commas": PLAIN.replace("]", ",]").replace("[,]", "[]").replace("{}}", "{},}"),
    "byte order mark": b"\xef\xbb\xbf" + PLAIN.encode(),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip in two members": gzip.compress(PLAIN[:50].encode()) + gzip.compress(PLAIN[50:].encode()),
    "string ids": PLAIN.replace('"pid": 1', '"pid": "main"').replace('"tid": 1', '"tid": "1"', 1),
    "negative ids": PLAIN.replace('id": 1', 'id": -1'),
    "unsorted": json.dumps(SLICES[::-1]),
    "keys sorted": json.dumps(SLICES, sort_keys=True),
    "exponents and quoted times": PLAIN.replace("11.25", "1.125e1").replace("2.5", '"2.5"'),
    "negative times": PLAIN.replace('"ts": 10', '"ts": -4.5').replace('"ts": 20', '"ts": 5.5'),
    "nanoseconds since 1970": re.sub(r'"ts": (\d+)[.\d]*', r'"ts": 16958355730236\1.101', PLAIN),
    "nameless end": json.dumps([*SLICES[:2], event(None, 20, ph="E")]),
    "not numbers": PLAIN.replace('"args": {}', '"args": {"rate": NaN, "bandwidth": -inf}'),
    "raw bytes": PLAIN.encode().replace(b'"args": {}', b'"args": {"text": "\xff\n"}'),
    "a comma before each event": "[," + PLAIN[1:],
    "a Windows path": rf'{{"traceName": "C:\Users\x", "traceEvents": {PLAIN}}}',
    "empty event": PLAIN[:-1] + ", {}]",
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirks_change_nothing(save, quirk):
    result = report(save(QUIRKS[quirk]))
    assert microseconds(result["markers"]) == {"outer": (1, 10), "inner": (1, 2.5)}
    assert (result["complete"], result["lost_events"]) == (True, 0)


@pytest.mark.parametrize("odd", ["", '{"ph": "i",},', '{"ph": "i", "name": "\t"},'])
def test_each_event_of_a_long_file_counts_once(save, odd):
    """The reader's window on the file ends inside events, strings and escapes."""
    events = [
        event("a}, {" if n % 7 else "b\\", n, 1, shapes=[{"float": [n]}] * (n % 9))
        for n in range(7000)
    ]
    events.insert(3000, event("large", 0, 1, text="x" * 300_000))
    texts = [(odd if n % 2500 == 9 else "") + json.dumps(e) for n, e in enumerate(events)]
    after = json.dumps([event("no event", 0, 1)] * 2000)
    result = report(save(f'{{"traceEvents": [{",".join(texts)}], "samples": {after}}}'))
    expected = {"a}, {": (6000, 6000), "b\\": (1000, 1000), "large": (1, 1)}
    assert microseconds(result["markers"]) == expected


def test_names_stay_text(save):
    names = ["k" * 5000, 'a "quoted" \\ \u00e9\U0001f600', "\x1b[31m"]
    text = json.dumps([event(name, 0, 1, "kernel") for name in [*names, "bad"]])
    trace = save(text.encode().replace(b"bad", b"b\xffd"))
    assert {kernel["name"] for kernel in report(trace)["kernels"]} == {*names, "b?d"}
    assert "\x1b" not in run(LMPROF, "report", trace, "--by", "kernel").stdout


def test_a_name_with_an_invalid_escape_stays_as_written(save):
    trace = save(r'[{"ph": "X", "name": "C:\new\model", "ts": 0, "dur": 1}]')
    assert microseconds(report(trace)["markers"]) == {r"C:\new\model": (1, 1)}


def test_a_slice_of_unknown_length_is_counted_as_lost(save):
    events = [
        event("stray", 0, ph="E"),
        event("open", 1, ph="B"),
        event("instant", 2, ph="E"),
        event("instant", 2, ph="B"),
        event("no length", 3),
        event("unfinished", 3, -1),
    ]
    result = report(save(events))
    assert microseconds(result["markers"]) == {"instant": (1, 0)}
    assert result["lost_events"] == 4


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text + b" " * 99, 0)[:-107]])
def test_a_cut_file_gives_its_whole_events_and_says_so(save, pack):
    text = json.dumps({"traceEvents": [event("a", 0, 5), event("a", 9, 77)]}).encode()
    text = text[: text.index(b"77") + 1]
    result = report(save(pack(text)))
    assert microseconds(result["markers"]) == {"a": (1, 5)}
    assert not result["complete"]
    assert f"byte {len(text)}" in result["notes"][0]


GOOD = json.dumps(event("good", 0, 1)) + ","


@pytest.mark.parametrize("events_before", [1, 3000])
@pytest.mark.parametrize(
    ("sound", "broken", "cause"),
    [
        ('{"ph": "X" ', '"ts": 1},', "expected ',' or '}'"),
        ('{"name": "say "', 'hi"", "ts": 1},', "expected ',' or '}'"),
        ('{"ph": "X", ', "", "expected a key"),
        ('{"args": {"a": ', "}},", "expected a value"),
        ('{"args": {"a": [1', "}},", "expected ',' or ']'"),
        ("", "7,", "expected an event"),
        ("{}]", "[", "expected the end of the file"),
        ("", '{"ph": "X", "ts": "soon", "dur": 1},', '"ts"'),
        ("", '{"ph": "X", "ts": 1, "dur": 1e300},', '"dur"'),
    ],
)
def test_a_broken_file_gets_the_cause_and_the_byte(save, events_before, sound, broken, cause):
    before = "[" + GOOD * events_before + sound
    trace = save(before + broken + GOOD * 3000 + "]")
    process = run(LMPROF, "report", trace, check=False)
    (line,) = process.stderr.splitlines()
    assert (process.returncode, process.stdout) == (2, "")
    assert line.startswith(f"lmprof: {trace}: ")
    assert cause in line
    assert re.search(rf"byte {len(before)}\b", line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"model": 1}', "traceEvents"),
        ('[{"avg_ts": 1}]', "not a Chrome trace"),
        ('{"a": ' + "[" * 100_000, "nested"),
        ('{"schemaVersion": 1, "dev', "stops at byte 25"),
        (gzip.compress(PLAIN.encode())[:-8] + bytes(8), "gzip data is damaged"),
        ("[12:00:00] a log of something else\n", "not an lmprof trace"),
    ],
    ids=range(6),
)
def test_what_is_no_trace_is_refused_and_leaves_nothing(save, tmp_path, content, cause):
    trace = save(content)
    process = run(LMPROF, "report", trace, check=False, env=environment(TMPDIR=tmp_path))
    assert process.returncode == 2
    assert cause in process.stderr
    assert list(tmp_path.iterdir()) == [trace]


def test_an_export_never_replaces_its_input(save):
    trace = save(PLAIN)
    assert run(LMPROF, "export", trace, "--to", "chrome", "-o", trace, check=False).returncode == 2
    assert trace.read_text() == PLAIN


def test_metadata_is_not_copied(save, tmp_path):
    events = [
        event("process_name", 0, ph="M") | {"args": {"name": "serve --key SECRET"}},
        event("work", 0, 5, "kernel", prompt="SECRET"),
        event("step", 0, 9, prompt="SECRET"),
    ]
    trace = save({"env": {"HF_TOKEN": "SECRET"}, "traceEvents": events, "traceName": "SECRET"})
    commands = [["report", "--format", name] for name in ("text", "json", "md", "csv")]
    for command in commands + [["export", "--to", to] for to in ("chrome", "perfetto", "sqlite")]:
        run(LMPROF, *command, trace, "-o", tmp_path / "out")
        assert b"work" in (tmp_path / "out").read_bytes()
        assert b"SECRET" not in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize("ending", ["\n", "\r\n", ",\n"])
def test_an_event_on_each_line(save, ending):
    events = [event("work", 10 * number, 4) for number in range(3)]
    result = report(save("".join(json.dumps(each) + ending for each in events)))
    assert (microseconds(result["markers"]), result["complete"]) == ({"work": (3, 12)}, True)


def test_only_asynchronous_events(save):
    events = [
        event("request", time, cat="net", ph=kind, tid=thread) | {"id": number}
        for number, kind, time, thread in [
            *((1, "b", 0, 1), (2, "b", 5, 1), (1, "e", 20, 2), (2, "e", 35, 1)),
            (3, "b", 40, 1),
        ]
    ]
    result = report(save(events))
    assert (microseconds(result["markers"]), result["lost_events"]) == ({"request": (2, 50)}, 1)


def test_asynchronous_events_with_local_ids(save):
    events = [
        event("request", time, ph=kind) | {"id2": {"local": number}}
        for number, kind, time in [
            ("0x1", "b", 0),
            ("0x2", "b", 10),
            ("0x1", "e", 20),
            ("0x2", "e", 30),
        ]
    ]
    out = save(events).with_name("out.json")
    run(LMPROF, "export", save(events), "--to", "chrome", "-o", out)
    slices = [
        each for each in json.loads(out.read_text())["traceEvents"] if each["name"] == "request"
    ]
    assert [each["dur"] for each in slices] == [20, 20]
