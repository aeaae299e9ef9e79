"""Real traces of other tools, against the figures that their manifest expects."""

import csv
import re

import pytest
from support import report, shared_data, tokens


def test_the_shared_traces_give_what_their_manifest_expects():
    manifest = shared_data("MANIFEST.tsv")
    rows = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    expected = {row["file"]: row["expected"] for row in rows if row["file"].startswith("traces/")}
    assert expected.keys() == {f"traces/{path.name}" for path in shared_data("traces").iterdir()}
    for name, text in expected.items():
        result = report(shared_data(name))
        if kernels := re.search(r"kernel events (\d+); kernel dur sum ([\d.]+)", text):
            rows, count, total = result["kernels"], int(kernels[1]), float(kernels[2])
            assert f"distinct kernel names {len({row['name'] for row in rows})};" in text
        elif whole := re.search(r"X with dur (\d+), dur sum (\d+)", text):
            pairs = re.search(r"B/E pairs (\d+) \((\d+) us\); unclosed B (\d+)", text)
            count, total = int(whole[1]) + int(pairs[1]), int(whole[2]) + int(pairs[2])
            rows = result["markers"]
            assert (result["kernels"], result["lost_events"]) == ([], int(pairs[3]))
        else:
            lengths = [int(length) for length in re.findall(r"(\d+) us \([BX]", text)]
            rows, count, total = result["markers"], len(lengths), sum(lengths)
            assert (result["kernels"], result["lost_events"]) == ([], 1)
        assert sum(row["count"] for row in rows) == count, name
        assert sum(row["total_ms"] for row in rows) * 1000 == pytest.approx(total, abs=1e-3), name
        lost = ["events were lost"] if result["lost_events"] else []
        assert result["incomplete_because"] == lost, name


def test_real_servers_name_their_batches():
    assert tokens(report(shared_data("traces/sglang_decode.json.gz"))) == {"decode": 32}
    assert tokens(report(shared_data("traces/vllm_prefilldecode.json.gz"))) == {"mixed": 8192}
