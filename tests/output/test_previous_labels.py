"""Reading an earlier labels.csv, by the kernel and by Arrow."""

import numpy as np
import pytest

import wavemedoids as wm
from wavemedoids._kernels.csv_lines import parse_numbered_labels
from wavemedoids.output import previous_labels

N_CURVES = 120
EDITS = {
    "unchanged": lambda lines: lines,
    "without first rows": lambda lines: lines[30:],
    "with gap": lambda lines: lines[:50] + lines[55:],
    "reversed end": lambda lines: lines[:70] + lines[:69:-1],
    "quoted newline": lambda lines: [*lines[:60], '"x\n60,1,\n",1,0', *lines[60:]],
    "long line": lambda lines: [*lines[:60], lines[60] + "0" * 250, *lines[61:]],
}


def test_parse_numbered_labels_returns_range_and_labels():
    ids, labels = parse_numbered_labels(b"9,0,1.5\n10,-1,\n11,123,2,x\r\n")
    assert (ids, labels.tolist()) == (range(9, 12), [0, -1, 123])


@pytest.mark.parametrize(
    "lines",
    [b"1,0,\n3,0,\n", b"01,0,\n", b"a,0,\n", b"1,,\n", b"1,0,", b"1,0,\n2,", b'1,0,"\n', b"\n"],
)
def test_parse_numbered_labels_rejects_other_lines(lines):
    assert parse_numbered_labels(lines) is None


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_previous_labels_are_matched_by_id_across_blocks(rng, tmp_path, monkeypatch, edit, has_ids):
    monkeypatch.setattr(previous_labels, "BLOCKS_PER_ROUND", 3)
    monkeypatch.setattr(previous_labels, "KERNEL_BLOCK_BYTES", 100)
    values = rng.random((N_CURVES, 4))
    result = wm.cluster_curves(values, 3, by="raw")
    result.save(tmp_path)
    header, *lines = (tmp_path / "labels.csv").read_text().splitlines()
    lines = EDITS[edit](lines)
    (tmp_path / "labels.csv").write_text("\n".join([header, *lines, ""]))
    listed_ids = {line.partition(",")[0] for line in lines}
    rows = rng.permutation(N_CURVES) if has_ids else np.arange(N_CURVES - 10)
    curves = wm.Curves(values[rows], ids=rows.astype(str) if has_ids else None)
    expected = [result.labels[row] if str(row) in listed_ids else np.nan for row in rows]
    frame = wm.load(tmp_path).assign(curves).to_frame()
    np.testing.assert_array_equal(frame["previous_cluster"], expected)
