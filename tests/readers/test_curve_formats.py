"""The formats that hold whole curves: .ts, .arff and .tsf."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.data import TimeGrid
from wavemedoids.exceptions import InputError, WavemedoidsError
from wavemedoids.readers import read_curves

NUMERIC = "".join(f"@attribute target_{i} NUMERIC % a point\n" for i in range(4))
CLASS = "@attribute 'the class' {a, 'b c'}\n"
ROWS = [[1, 2, 3, 4], [0, 5, 0, 6]]
TSF_HEADER = (
    "# comment\n@relation r\n@attribute series_name string\n@attribute start_timestamp date\n"
    "@frequency {}\n@data\n"
)
SEEDS = {
    "a.arff": f"{NUMERIC}{CLASS}@data\n1,2,3,4,a % x\n{{1 5, 3 6, 4 'b c'}},{{2}}\n",
    "a.ts": "@classLabel true a b\n@data\n1,2,3:4,5,6:a\n1,?,3:4,5,6:b\n",
    "a.tsf": TSF_HEADER.format("daily")
    + "a:2020-01-01 00-00-00:1,2,?\nb:2020-01-02 00-00-00:1,2\n",
}


def read_text(directory, name, text, **options):
    (directory / name).write_text(text)
    return read_curves(directory / name, **options)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (f"{NUMERIC}@data\n1,2,3,4\n0,5,0,6\n", None),
        (f"{NUMERIC}{CLASS}@DATA\n1,2,3,4,? % unknown\n0, 5, 0, 6, 'b c'\n", ["", "b c"]),
        (f'{CLASS}{NUMERIC}@data % rows\na\t1\t2\t3\t4\n"b c"\t0\t5\t0\t6\n', ["a", "b c"]),
        (f"{NUMERIC}{CLASS}@data\n1 2 3 4 '5%, \\'x', {{3}}\n{{1 5, 3 6}}\n", ["5%, 'x", "a"]),
        (f"{NUMERIC}@attribute target real\n@data\n1,2,3,4,1.0\n0,5,0,6,2.5\n", ["1", "2.5"]),
    ],
)
def test_arff_follows_specification(tmp_path, text, labels):
    curves = read_text(tmp_path, "a.arff", text)
    assert curves.values.tolist() == ROWS
    assert (curves.labels if labels is None else curves.labels.tolist()) == labels


def test_arff_reads_ids_and_names_omitted_attributes(tmp_path):
    header = f"@attribute id string\n@attribute day date yyyy\n{NUMERIC}{CLASS}@data\n"
    curves = read_text(tmp_path, "a.arff", f"{header}m1,2020,1,2,3,4,a\nm2,2021,0,5,0,6,a\n")
    assert (curves.values.tolist(), curves.ids.tolist()) == (ROWS, ["m1", "m2"])
    assert "'day'" in curves.decisions[0].text


def test_multichannel_arff_equals_ts(tmp_path):
    arff = f"@attribute x relational\n{NUMERIC}@end x\n{CLASS}@data\n'1,2,3,4\\n0,5,0,6',a\n"
    ts = "@univariate false\n@classLabel true a\n@data\n1,2,3,4:0,5,0,6:a\n"
    for curves in (read_text(tmp_path, "a.arff", arff), read_text(tmp_path, "a.ts", ts)):
        assert (curves.values.tolist(), curves.labels.tolist()) == ([ROWS], ["a"])


def test_ts_of_equal_length_imputes_last_value(tmp_path):
    text = "@equalLength true\n@classLabel true a\n@data\n1,2,3,?:a\n0,5,0,6:?\n"
    curves = read_text(tmp_path, "a.ts", text)
    assert curves.values.tolist() == [[1, 2, 3, 3], ROWS[1]]
    assert curves.labels.tolist() == ["a", ""]


def test_ts_files_of_unequal_lengths_are_one_input(tmp_path):
    (tmp_path / "a.ts").write_text("@data\n1,2,3:4,5,6\n")
    (tmp_path / "b.ts").write_text("@data\n1,2:3,4\n")
    curves = read_curves(tmp_path, unequal_lengths=True)
    np.testing.assert_array_equal(curves.values[1], [[1, 2, np.nan], [3, 4, np.nan]])
    assert curves.lengths.tolist() == [3, 2] and not curves.set_aside
    assert read_curves(tmp_path, resample=3).values[1].tolist() == [[1, 1.5, 2], [3, 3.5, 4]]


@pytest.mark.parametrize(("frequency", "seconds"), [("half_hourly", 1800), ("4_seconds", 4)])
def test_tsf_aligns_series_on_common_window(tmp_path, frequency, seconds):
    start, step = datetime(2020, 1, 1), timedelta(seconds=seconds)
    rows = [
        f"T{i}:{start + first * step:%Y-%m-%d %H-%M-%S}:{','.join(map(str, range(first, 40)))}\n"
        for i, first in enumerate((0, 10, 10))
    ]
    curves = read_text(tmp_path, "a.tsf", TSF_HEADER.format(frequency) + "".join(rows), max_gap=2)
    assert curves.values.tolist() == [list(range(10, 40))] * 3
    assert (curves.grid, curves.ids[2]) == (TimeGrid(start + 10 * step, step), "T2")
    assert curves.faults["outside_window"] == 10


def test_tsf_without_regular_step_has_no_grid(tmp_path):
    rows = "a:2020-01-01 00-00-00:1,2,3,4\nb:2021-03-01 00-00-00:0,5,0,6\n"
    curves = read_text(tmp_path, "a.tsf", TSF_HEADER.format("monthly") + rows)
    assert (curves.values.tolist(), curves.grid) == (ROWS, None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ts", "@data\n1,2:3,4\n1,2\n", "line 3.*1 channels where 2"),
        ("a.arff", f"{NUMERIC}@data\n1,2,3,'4\n", "line 6.*quote"),
        ("a.arff", f"{NUMERIC}@data\n{{4 1}}\n", "line 6.*index < 4"),
        ("a.tsf", TSF_HEADER.format("daily") + "a:soon:1,2\n", "line 7"),
    ],
)
def test_invalid_line_is_located(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, name, text)


@given(st.sampled_from(sorted(SEEDS)), st.data())
def test_mutated_file_gives_curves_or_typed_error(tmp_path, name, data):
    text = SEEDS[name]
    for _ in range(data.draw(st.integers(1, 3))):
        start, width = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 5))
        text = (
            text[:start]
            + data.draw(st.text("\n\t ,:?%{}'\"@\\09e-", max_size=3))
            + text[start + width :]
        )
    try:
        curves = read_text(tmp_path, name, text, unequal_lengths=True)
    except WavemedoidsError:
        return
    assert not np.isinf(curves.values).any()
