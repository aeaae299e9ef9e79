"""Each fact is declared once, and the manual's table follows from that."""

import os
import re

from support import ROOT

HEADER = ROOT / "src/facts/facts.h"
PAGE = ROOT / "docs/reference/facts.md"
FACTS = re.findall(r'Key \w+ = "(.+)";  // (?:\[(.+)\] )?(.+)', HEADER.read_text())


def test_the_table_is_up_to_date():
    rows = "".join(f"| `{key}` | {unit} | {meaning} |\n" for key, unit, meaning in FACTS)
    rule = "|---|---|---|\n"
    page = PAGE.read_text().split(rule)[0] + rule + rows
    if os.environ.get("LMPROF_UPDATE_DOCS"):
        PAGE.write_text(page)
    assert PAGE.read_text() == page, "run this test with LMPROF_UPDATE_DOCS=1"


def test_only_python_spells_a_key_and_only_one_that_is_declared():
    keys = {key for key, _, _ in FACTS}
    key = re.compile(r'"((?:engine|model|settings|bench|device|recording)\.[a-z_]+)"')
    in_python = set()
    for path in (ROOT / "src").rglob("*.*"):
        if path.suffix == ".py":
            in_python |= set(key.findall(path.read_text()))
        elif path.suffix in (".h", ".cpp") and path != HEADER:
            code = re.sub(r"//.*", "", path.read_text())
            assert not set(key.findall(code)) - {"recording.lock"}, path  # which is a file
    assert {"engine.name"} <= in_python <= keys
