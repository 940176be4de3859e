"""Each inference rule, on the smallest input that shows it."""

import io
from functools import partial

import numpy as np
import pytest

from wavemedoids.exceptions import InputError
from wavemedoids.readers import cell_types, header_words
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.formats.delimited import DelimitedTable
from wavemedoids.readers.inference import (
    channels,
    date_parts,
    dialect,
    index_column,
    interval_ends,
    layout,
    meter_columns,
    point_columns,
    series,
    time_columns,
    time_step,
    timed_layout,
    value_columns,
    wide_layout,
)
from wavemedoids.readers.inference.columns import ColumnProfiler
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions, ReadOptions
from wavemedoids.readers.timestamps import DAY, HOUR, MINUTE, SECOND, infer_day_first
from wavemedoids.readers.wall_clock import has_mixed_offsets

HOURS = np.arange(48) * HOUR
PROFILE = dialect.RowProfile([dialect.Row(9, ["m1", "2024-01-01 00:00", "1.5"])])


def profile_columns(header, format_row, n_rows=30, name="a.csv"):
    text = "\n".join([header, *map(format_row, range(n_rows))]).encode()
    table = DelimitedTable(InputFile(name, partial(io.BytesIO, text)), FormatOptions())
    return ColumnProfiler(table, DecisionLog())


def format_hour(row):
    return f"2024-01-{13 + row // 24} {row % 24:02}:00"


@pytest.mark.parametrize(
    ("rule", "accepted", "rejected"),
    [
        (
            header_words.is_metadata_name,
            ["Quality flag", "Temp (°C)", "Preis"],
            ["Unit B", "Acme Group"],
        ),
        (header_words.is_total_name, ["Total:", "Summe kWh"], ["Total Foods", "total_1"]),
        (cell_types.is_fraction, ["1.5", "1,5", "1e-3"], ["1.0", "a.5"]),
        (cell_types.is_integer, ["-12"], ["1.0"]),
        (dialect.is_unit_row, [["", "[x]", "kWh"]], [["meter", "time", "kWh"]]),
        (partial(dialect.is_data_row, profile=PROFILE), [["a", "2/9/2022", "1"]], [["a", "", "1"]]),
        (partial(dialect.is_name_row, profile=PROFILE), [["a", "b", "c"]], [["Title", "", ""]]),
        (
            partial(dialect.is_title_row, profile=PROFILE),
            [["My export", "", ""]],
            [PROFILE.rows[0]],
        ),
        (partial(dialect.is_subheader_row, profile=PROFILE), [["", "", "kWh"]], [["a", "", "1"]]),
        (partial(dialect.is_numeric_header, profile=PROFILE), [["", "0", "1"]], [["a", "3", "1"]]),
        (partial(interval_ends.has_end_span, step=HOUR), [HOURS + HOUR], [HOURS, HOURS[2:25]]),
        (time_step.is_monthly, [np.array([31, 29]) * DAY], [np.array([28, 28]) * DAY]),
        (
            partial(time_step.is_jittered, step=SECOND),
            [np.tile([SECOND, HOUR], 9)],
            [np.full(9, SECOND)],
        ),
        (partial(series.is_channel_qualifier, "x"), [["Bezug", "Einspeisung"]], [["a", "b"]]),
        (
            partial(series.may_name_meters, "x"),
            [["a", "b"]],
            [["kWh"], ["estimated"], ["L1", "L2"]],
        ),
        (
            partial(date_parts.counts_periods, [("d",)] * 24),
            [range(1, 25)],
            [range(7, 31), [1] * 24],
        ),
        (
            lambda offsets: has_mixed_offsets(HOURS + offsets, offsets),
            [HOURS // HOUR % 2 * HOUR],
            [HOURS // DAY * HOUR],
        ),
    ],
)
def test_predicate_separates_examples(rule, accepted, rejected):
    assert all(map(rule, accepted)) and not any(map(rule, rejected))


@pytest.mark.parametrize(
    ("rule", "arguments", "expected"),
    [
        (header_words.infer_interval_end, ["Read Date and End Time"], "end"),
        (header_words.infer_interval_end, ["Date de début"], "start"),
        (header_words.infer_interval_end, ["calendar"], None),
        (header_words.infer_header_zone, ["Time (GMT-5)"], "-05:00"),
        (header_words.infer_header_zone, ["timestampUTC"], "+00:00"),
        (header_words.infer_header_zone, ["dutch time"], None),
        (cell_types.get_cell_kind, ["31 déc. 2024"], "timestamp"),
        (cell_types.get_cell_kind, ["6:30 - 7:00"], "time_of_day"),
        (cell_types.get_majority_kind, [["1", "NA", "NA", "2", "x"]], "number"),
        (cell_types.infer_decimal_mark, [["1,5", "1.234,5"], ";"], ","),
        (cell_types.infer_decimal_mark, [["1.206", "0.5"], ";"], "."),
        (cell_types.infer_decimal_mark, [["1", "2"], ";"], None),
        (dialect.infer_separator, [["a b;1,5;2,5"]], ";"),
        (dialect.align_header, [["#a", "b", "c", ""], PROFILE], ["a", "b", "c"]),
        (infer_day_first, [["01/13/2024"], None, DecisionLog()], False),
        (interval_ends.infer_column_convention, [HOURS[1:25]], "end"),
        (interval_ends.infer_column_convention, [HOURS[7:19]], None),
        (interval_ends.get_initial_step, [np.array([2, 4, 6, 8, 9]), 1], 2),
        (time_step.find_finest_step, [HOURS, np.ones(48)], HOUR),
        (time_step.find_common_window, [np.array([0, 5, 5]), np.array([20, 20, 30]), 0], (5, 20)),
        (
            point_columns.sort_numbered_columns,
            [["0", "0.05", "0.1", "10", "2"], [0, 1, 2, 3, 4]],
            [0, 1, 2, 4, 3],
        ),
        (channels.match_channels, ["a-b", ["a", "b", "a-b"]], {"a-b": {"a-b": 1}}),
        (
            channels.match_channels,
            ["levering", ["teruglevering", "levering_laag"]],
            {"levering": {"levering_laag": 1}},
        ),
        (channels.match_channels, ["a,c", ["a", "b"]], {}),
    ],
)
def test_rule_returns_expected_value(rule, arguments, expected):
    assert rule(*arguments) == expected


@pytest.mark.parametrize("first_date", ["2/9/2022", ""])
def test_find_header_row_takes_the_row_above_the_data(first_date):
    lines = [
        "a:,b,c:,d",
        "id,x,area,since",
        f"1,gas,6.8,{first_date}",
        *["2,oil,8.5,8/16/2022"] * 6,
    ]
    rows = [dialect.Row(number, line.split(",")) for number, line in enumerate(lines)]
    assert dialect.split_head(rows, None).header == ["id", "x", "area", "since"]


def test_find_timestamp_inliers_drops_far_times():
    assert time_step.find_timestamp_inliers(np.append(HOURS, 999 * DAY)).tolist() == [True] * 48 + [
        False
    ]


def test_infer_time_grid_rounds_jitter_and_rejects_irregular_times(rng):
    start, step, points = time_step.infer_time_grid(
        HOURS + rng.integers(0, 9 * SECOND, 48), np.ones(48)
    )
    assert (start, step, points.tolist()) == (0, HOUR, list(range(48)))
    with pytest.raises(time_step.IrregularTimesError):
        time_step.infer_time_grid(HOURS + rng.integers(0, 50 * MINUTE, 48), np.ones(48))


@pytest.mark.parametrize(
    ("header", "has_2400", "stored", "keywords", "expected"),
    [
        (None, False, {}, {}, "end"),
        ("start", True, {}, {}, "start"),
        (None, True, {"timestamps": "start"}, {}, "start"),
        ("end", False, {"timestamps": "start"}, {}, "end"),
        ("end", True, {}, {"timestamps": "start"}, "start"),
        ("end", True, {}, {"registers": "diff"}, "start"),
    ],
)
def test_resolve_convention_ranks_the_evidence(header, has_2400, stored, keywords, expected):
    options = ReadOptions.from_keywords(**keywords).apply_defaults(stored)
    assert (
        interval_ends.resolve_convention(header, has_2400, True, options, DecisionLog()) == expected
    )


def test_sum_channels_tells_gaps_from_alternating_registers():
    nan = np.nan
    values = np.array(
        [[[1, 1, nan], [2, 2, 2]], [[1, nan, nan], [nan, 2, nan]], [[1, 1, 1], [nan] * 3]]
    )
    sums = channels.sum_channels(values, np.array([1, -1]))
    np.testing.assert_array_equal(sums, [[-1, -1, nan], [1, -2, nan], [1, 1, 1]])


@pytest.mark.parametrize(
    ("firsts", "lasts", "counts", "shares", "interleaves"),
    [
        ([0, 0], [9, 9], [10, 10], True, True),
        ([0, 4], [9, 5], [8, 2], False, True),
        ([0, 5], [4, 9], [5, 5], False, False),
    ],
    ids=["same times", "flag", "consecutive"],
)
def test_series_rules_follow_the_timestamps(firsts, lasts, counts, shares, interleaves):
    files, values, groups = np.array(["f", "f"]), np.array(["a", "b"]), np.zeros(2, int)
    spans = map(np.array, (firsts, lasts, counts))
    table = series.SeriesTable(files, groups == 0, {"x": values}, files, *spans, lambda: 1)
    assert series.shares_timestamps(table, groups, values) == shares
    assert series.interleaves(table, groups, values) == interleaves
    assert (series.find_channel_qualifier(table, groups, None) == "x") == shares
    assert (series.infer_meter_qualifier(table, None) == "x") == (shares or not interleaves)


def test_find_interval_columns_requires_one_step():
    for offset, expected in ((1, [1, 0]), (3, [])):
        columns = profile_columns(
            "a,b,v", lambda r, o=offset: f"{format_hour(r + o)},{format_hour(r)},1.5"
        )
        assert time_columns.find_interval_columns(columns, [0, 1]) == expected


def test_find_timestamp_columns_skips_a_constant_date():
    columns = profile_columns("a,b,v", lambda row: f"2020-01-01,{format_hour(row)},1.5")
    assert time_columns.find_timestamp_columns(columns, False) == [1]
    assert [time_columns.has_times_of_day(columns, column) for column in (0, 1)] == [False, True]


def test_has_numeric_times_rejects_possible_julian_dates():
    assert time_columns.has_numeric_times(
        profile_columns("time,v", lambda r: f"4530{r % 9},1"), 0, False
    )
    columns = profile_columns("time,v", lambda row: f"5900{row % 9},1")
    assert not time_columns.has_numeric_times(columns, 0, takes_days=True)
    with pytest.raises(InputError, match="MJD"):
        time_columns.has_numeric_times(columns, 0, takes_days=False)


def test_find_split_date_and_period_columns_need_no_names():
    columns = profile_columns(
        "a,b,c,e,v", lambda row: f"{13 + row // 24},1,2024,{row % 24 + 1},1.5"
    )
    assert date_parts.find_split_date(columns) == (2, 1, 0)
    assert date_parts.find_period_columns(columns, (2, 1, 0)) == (3,)


def test_find_index_column_requires_an_increase_within_ids():
    columns = profile_columns("a,b,v", lambda row: f"m{row // 15},{row % 15},{row % 7}.5")
    assert index_column.increases_within_groups(columns, 1, 0)
    assert not index_column.is_increasing(columns, 1)
    assert index_column.find_index_column(columns, ReadOptions()) == 1


def test_find_preamble_zone_reads_a_stated_zone():
    columns = profile_columns("Time zone: UTC+1\n\ntime,v", lambda row: f"{format_hour(row)},1.5")
    assert time_columns.find_preamble_zone(columns) == "+01:00"


def test_column_rules_tell_ids_flags_and_readings_apart():
    header = "time,meter_id,serial,meter_type,kwh,q,empty"
    columns = profile_columns(header, lambda r: f"{format_hour(r)},7,9{r // 9},x,{r}.5,{r % 2},")
    time = time_columns.TimeColumns((0,))
    assert [column for column in range(7) if columns.is_id_column(column)] == [1, 2]
    assert meter_columns.select_id_column(columns, [1, 2]) == 1
    assert meter_columns.find_meter_column(columns, time, [4]) == 1
    assert meter_columns.find_qualifier_columns(columns, {0, 1}, True) == [2, 3]
    assert value_columns.is_flag_beside(columns, 5, 4) and value_columns.is_empty_column(columns, 6)
    assert value_columns.find_measured_columns(columns, [4, 5, 6], True) == [4]


def test_is_integer_meter_rejects_an_interleaved_flag():
    for format_id, expected in (
        (lambda row: 7 + row // 15, True),
        (lambda row: 1 + row % 2, False),
    ):
        columns = profile_columns("t,v,x", lambda r, f=format_id: f"{format_hour(r)},1.5,{f(r)}")
        time = time_columns.TimeColumns((0,))
        assert meter_columns.is_integer_meter(columns, 2, [1, 2], time, [1, 2]) == expected


@pytest.mark.parametrize(
    ("names", "format_cells", "expected"),
    [
        ("a,b", lambda row: "1.5,2.5", False),
        ("L1,L2", lambda row: "1.5,2.5", True),
        ("a,b", lambda row: "1.5," if row % 20 < 8 else "0,2.5", True),
    ],
)
def test_are_channel_columns_by_words_or_alternation(names, format_cells, expected):
    columns = profile_columns(f"t,{names}", lambda row: f"{format_hour(row)},{format_cells(row)}")
    assert value_columns.are_channel_columns(columns, [1, 2]) == expected


def test_wide_rules_find_the_points_and_the_first_column():
    columns = profile_columns("nr,area_m2,0:00,0:30,1:00", lambda row: f"{row * 3},8.5,1.5,2,3")
    assert point_columns.find_point_columns(columns, list(range(5))) == [2, 3, 4]
    assert point_columns.find_time_headed_columns(columns, list(range(5))) == (
        "time_of_day",
        [2, 3, 4],
    )
    assert point_columns.infer_first_column_role(columns, is_point=False) == "id"


def test_layout_rules_recognize_archives_units_and_ambiguous_days():
    assert layout.is_issda_table(profile_columns("", lambda row: f"1392 195{row + 1:02} 0.5"))
    assert wide_layout.is_ucr_table(
        profile_columns("", lambda row: "1,0.5,2", name="a_TRAIN.tsv").table
    )
    names = ",".join(f"v{hour}" for hour in range(24))
    columns = profile_columns(
        f"Unit: MWh\n\nday,{names}", lambda r: f"2024-01-{r + 1:02}" + ",1.5" * 24
    )
    assert timed_layout.may_be_times_of_day(
        columns, time_columns.TimeColumns((0,)), list(range(1, 25))
    )
    assert layout.infer_table_unit(columns, Layout("days", [1])) == "MWh"
