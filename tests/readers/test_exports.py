"""The kinds of real exports: end timestamps, channels, units, zones, flags and shapes of time."""

import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.meter_exports import (
    assert_curves_equal,
    simulate_table,
    to_columns,
    to_days,
    to_long,
    to_wide,
    write_export,
)
from wavemedoids.data import TimeGrid
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.readers import read_curves

TABLE = simulate_table(["a1", "b2"])
ONE = TABLE[:1].set_axis(["export"])  # named after its file
LONG, SINGLE = to_long(TABLE), to_long(ONE).drop(columns="meter")
STEP = pd.Timedelta("30min")
GRID = TimeGrid(datetime(2021, 1, 12), timedelta(minutes=30))


@pytest.fixture
def read_export(tmp_path):
    def read(content, name="export.csv", csv=None, **options):
        return read_curves(write_export(tmp_path, content, name, **csv or {}), **options)

    return read


def get_decisions(curves):
    return "\n".join(decision.text for decision in curves.decisions)


def format_times(times, time_format="%d.%m.%Y %H:%M"):
    return times.dt.strftime(time_format)


def test_read_curves_matches_expected_exports(data_directory):
    directory = data_directory.parent / "exports"
    if not directory.exists():
        pytest.skip("The exports are not beside the data.")
    for case in json.loads((directory / "expected.json").read_text()):
        try:
            curves = read_curves(directory / case["file"], **case["options"])
        except InputError as error:
            assert all(word in str(error) for word in case["error_mentions"]), case
            continue
        grid = curves.grid
        assert list(curves.values.shape) == case["shape"], case
        assert (grid and f"{grid.start:%F %R}") == case["start"], case
        assert (grid and grid.step / timedelta(minutes=1)) == case["step_minutes"], case
        assert curves.values[0, 0] == pytest.approx(case["first_value"]), case
        assert curves.values.sum() == pytest.approx(case["total"]), case


TIME_SHAPES = {
    "end by span": lambda t: {"aika": t + STEP},
    "end by header": lambda t: {"Intervallende": t + STEP},
    "24:00": lambda t: {
        "data": t.dt.date,
        "godz": format_times(t + STEP, "%H:%M").replace("00:00", "24:00"),
    },
    "end and start": lambda t: {"x": t + STEP, "y": t},
    "date, start and end": lambda t: {"d": t.dt.date, "x": t.dt.time, "y": (t + STEP).dt.time},
    "range": lambda t: {"x": format_times(t) + " - " + format_times(t + STEP)},
    "short range": lambda t: {"x": format_times(t, "%F %R") + format_times(t + STEP, "-%R")},
    "ISO interval": lambda t: {"x": format_times(t, "%FT%RZ/") + format_times(t + STEP, "%FT%RZ")},
    "range of times": lambda t: {
        "d": t.dt.date,
        "x": format_times(t, "%R") + format_times(t + STEP, "-%R"),
    },
    "period from 1": lambda t: {"d": t.dt.date, "x": t.dt.hour * 2 + t.dt.minute // 30 + 1},
    "period from 0": lambda t: {"d": t.dt.date, "x": t.dt.hour * 2 + t.dt.minute // 30},
    "floats": lambda t: {"y": t.dt.year * 1.0, "m": 1.0, "d": t.dt.day * 1.0, "t": t.dt.time},
    "clock number": lambda t: {"d": t.dt.date, "time": t.dt.hour * 100 + t.dt.minute},
    "five columns": lambda t: {
        n: getattr(t.dt, n) for n in ("year", "month", "day", "hour", "minute")
    },
    "day first": lambda t: {"pv": t.dt.day, "kk": t.dt.month, "v": t.dt.year, "klo": t.dt.time},
    "narrow space": lambda t: {"x": format_times(t, "%m/%d/%Y, %I:%M\u202f%p")},
    "French month": lambda t: {"x": format_times(t, "%d janv. %Y %Hh%M")},
    "dotted time": lambda t: {"x": format_times(t, "%d.%m.%Y %H.%M")},
}


@pytest.mark.parametrize("shape", TIME_SHAPES)
@pytest.mark.parametrize("table", [TABLE, ONE], ids=["meters", "one"])
def test_read_curves_parses_shape_of_time(read_export, shape, table):
    readings = to_long(table)
    frame = pd.DataFrame({"meter": readings.meter, **TIME_SHAPES[shape](readings.time)})
    frame = frame.assign(arvo=readings.kwh)
    curves = read_export(frame if table is TABLE else frame.drop(columns="meter"))
    assert_curves_equal(curves, table)
    assert curves.grid == GRID


def test_midnight_that_ends_its_date_is_found_among_meters(read_export):
    readings = LONG.sort_values("time", kind="stable")
    times = format_times(readings.time, "%F ") + format_times(readings.time + STEP, "%R")
    assert_curves_equal(read_export(readings.assign(time=times)), TABLE)


def test_span_rule_is_reported_and_can_be_overridden(tmp_path, read_export):
    shifted = LONG.assign(time=LONG.time + STEP)
    assert read_export(shifted).timestamps == "end"
    assert read_export(shifted, timestamps="start").grid.start == GRID.start + STEP
    assert read_export(LONG, timestamps="end").grid.start == GRID.start - STEP
    registers = shifted.assign(kwh=shifted.groupby("meter").kwh.cumsum())
    assert read_export(registers, registers="diff").grid.start == GRID.start + STEP
    output = run_command("convert", write_export(tmp_path, shifted), "-o", tmp_path / "a.npy")
    assert "to midnight (to change: --timestamps start)." in output


def test_assign_follows_stored_convention_unless_header_differs():
    table = simulate_table([f"m{i}" for i in range(4)], 144)
    readings = to_long(table)
    ends = readings.assign(time=readings.time + STEP)
    result = wm.cluster_curves(ends, 2, per="day", random_state=0)
    for frame in (ends[:-1], readings.rename(columns={"time": "start"})):
        assert result.model.assign(frame).labels.tolist() == result.labels.tolist()


def test_end_timestamps_keep_their_interval_across_clock_changes(read_export):
    starts = pd.date_range("2021-03-27", "2021-11-02", freq="30min", tz="Europe/Paris")[:-1]
    values = starts.hour * 2.0 + starts.minute // 30
    curves = read_export(pd.DataFrame({"fin": starts + STEP, "valeur": values}))
    np.testing.assert_allclose(curves.values[0], np.tile(np.arange(48.0), 220))


def test_hour_numbers_count_elapsed_time_on_long_and_short_days(read_export):
    starts = pd.date_range("2021-03-27", "2021-11-02", freq="h", tz="Europe/Madrid")[:-1]
    frame = pd.DataFrame({"Fecha": starts.date, "Hora": 0, "Consumo": starts.hour + 0.5})
    curves = read_export(frame.assign(Hora=frame.groupby("Fecha").cumcount() + 1))
    np.testing.assert_allclose(curves.values[0], np.tile(np.arange(24) + 0.5, 220))


def stack_channels(readings, names, column="rodzaj"):
    parts = (
        readings.assign(kwh=readings.kwh * n, **{column: name}) for n, name in enumerate(names, 1)
    )
    return pd.concat(parts)


@pytest.mark.parametrize(
    ("channel", "factor"),
    [
        ("A+", 1),
        ("a-", 2),
        ("off-peak", 3),
        ("use", 7),
        ("A+ + A-", 3),
        ("A- - A+", 1),
        ("off+A+", 4),
    ],
)
def test_channel_option_selects_and_sums_rows(read_export, channel, factor):
    frame = stack_channels(LONG, ["A+", "A-", "Off-peak use", "Main use"])
    np.testing.assert_allclose(read_export(frame, channel=channel).values, TABLE * factor)


def test_channels_in_rows_require_a_choice(read_export):
    frame = stack_channels(LONG, ["jeden", "dwa"])
    with pytest.raises(InputError, match=r"'rodzaj' has 'jeden', 'dwa'.*channel"):
        read_export(frame)
    with pytest.raises(OptionError, match=r"channel='trzy' matches no.*'jeden', 'dwa'"):
        read_export(frame, channel="trzy")
    with pytest.raises(InputError, match=r"'Import', 'Export'"):
        read_export(stack_channels(SINGLE, ["Import", "Export"]))
    with pytest.raises(InputError, match=r"'1.8.0', '2.8.0'"):
        read_export(stack_channels(SINGLE, ["1.8.0", "2.8.0"]))
    curves = read_export(frame, channel="dwa,jeden", channel_column="rodzaj")
    assert curves.channels == ("dwa", "jeden")
    np.testing.assert_allclose(curves.values, np.stack([TABLE * 2, TABLE], axis=1))
    phases = stack_channels(LONG, [1, 2, 3], "phase")
    np.testing.assert_allclose(read_export(phases, channel="1+3").values, TABLE * 4)
    wide = pd.concat([to_wide(TABLE).assign(kind="in"), to_wide(TABLE * 2).assign(kind="out")])
    np.testing.assert_allclose(read_export(wide, channel="out").values, TABLE * 2)


def test_channel_option_selects_columns(read_export):
    is_day = SINGLE.time.dt.hour.between(7, 22)
    frame = SINGLE[["time"]].assign(nappal=SINGLE.kwh.where(is_day), éjjel=SINGLE.kwh.mask(is_day))
    with pytest.raises(InputError, match=r"'nappal', 'éjjel'.*channel"):
        read_export(frame)
    assert_curves_equal(read_export(frame, channel="nappal+éjjel"), ONE)
    net = LONG.assign(export_wh=LONG.kwh * 250).rename(columns={"kwh": "import_kwh"})
    curves = read_export(net, channel="import-export")
    np.testing.assert_allclose(curves.values, TABLE * 0.75)
    assert curves.unit == "kWh"


@pytest.mark.parametrize(
    "extra",
    [
        {"jelleg": np.where(np.arange(96) % 40 == 30, "becsült", "mért")},
        {"jelleg": np.arange(96) % 40 // 30 + 1},
        {"jelleg": ["A"] * 90 + ["E"] * 6},
        {"Vanjska": np.linspace(-3.5, 7, 96)},
        {"Außentemperatur": np.linspace(-3.5, 7, 96)},
        {"Temp (°C)": np.linspace(-3.5, 7, 96), "Price (EUR/kWh)": 0.31, "Bemerkungen": ""},
    ],
    ids=["text flag", "integer flag", "letters", "no unit", "temperature", "several"],
)
def test_flags_and_weather_are_named_and_left_out(read_export, extra):
    curves = read_export(SINGLE.assign(**extra))
    assert_curves_equal(curves, ONE)
    assert all(f"Left out {name!r}" in get_decisions(curves) for name in extra)


def test_unnamed_text_column_holds_meters_if_they_share_times_or_follow_each_other(read_export):
    frame = LONG.rename(columns={"meter": "mérő"}).assign(jelleg=["x", "y", "x"] * 64)
    assert_curves_equal(read_export(frame), TABLE)
    frame.loc[96:, "time"] += pd.Timedelta("2D")
    assert read_export(frame, per="day").meters.tolist() == ["a1", "a1", "b2", "b2"]


def test_meter_names_with_metadata_words_are_kept(read_export):
    names = ["Acme Group", "Price and Sons", "Quality Foods", "Unit B", "Acme Power"]
    table = simulate_table([f"Shop {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXY"] + names)
    frame = to_columns(table)
    frame.insert(15, "Temperature", 3.5)
    curves = read_export(frame)
    assert_curves_equal(curves, table)
    assert "Left out 'Temperature'" in get_decisions(curves)


def test_units_are_converted_between_files(tmp_path):
    second = LONG[96:].assign(kwh=LONG.kwh * 1000).rename(columns={"kwh": "Energy (Wh)"})
    paths = [write_export(tmp_path, LONG[:96], "a.csv"), write_export(tmp_path, second, "b.csv")]
    curves = read_curves(paths)
    np.testing.assert_allclose(curves.values, TABLE)
    assert curves.unit == "kWh"
    write_export(tmp_path, second.rename(columns={"Energy (Wh)": "kW"}), "b.csv")
    with pytest.raises(InputError, match="'kW' to 'kWh'"):
        read_curves(paths)


@pytest.mark.parametrize("head", ["Einheit:,Wh\ntime,x", "time,x\n,Wh", "time,x [Wh]"])
def test_unit_is_read_from_header_or_preamble(read_export, head):
    assert read_export(f"{head}\n{SINGLE.to_csv(index=False, header=False)}").unit == "Wh"


def test_timezone_requires_the_zone_of_naive_timestamps(read_export):
    with pytest.raises(InputError, match=r"input_timezone='UTC'.*input_timezone='Asia/Tokyo'"):
        read_export(LONG, timezone="Asia/Tokyo")
    for name, zone, hour in (
        ("time", "Asia/Tokyo", 0),
        ("time", "Europe/Berlin", 8),
        ("time_utc", None, 9),
        ("Time (UTC+1)", None, 8),
    ):
        frame = LONG.rename(columns={"time": name})
        curves = read_export(frame, timezone="Asia/Tokyo", input_timezone=zone)
        assert curves.grid.start == datetime(2021, 1, 12, hour)


def test_mixed_offsets_require_a_timezone(read_export):
    times = [
        format_times(LONG.time[:96] + 4 * STEP, "%FT%R+0200"),
        format_times(LONG.time[96:], "%FT%RZ"),
    ]
    frame = LONG.assign(time=pd.concat(times))
    with pytest.raises(InputError, match=r"mix offsets.*timezone"):
        read_export(frame)
    assert_curves_equal(read_export(frame, timezone="UTC"), TABLE)


@pytest.mark.parametrize("options", [{}, {"timezone": "America/New_York"}])
def test_utc_repeats_no_hour(read_export, options):
    readings = to_long(simulate_table(["a"], start="2024-11-03"))
    frame = pd.concat([readings, readings.iloc[[2, 3, 10, 11]].assign(kwh=999)])
    with pytest.raises(InputError, match="conflicting"):
        read_export(frame, csv={"date_format": "%FT%RZ"}, **options)


@pytest.mark.parametrize(
    "zone",
    ["America/Havana", "America/Asuncion", "America/Nuuk", "Atlantic/Azores", "Africa/Cairo"],
)
def test_repeated_hour_of_any_zone_is_averaged(zone):
    times = pd.date_range("2024-03-01", "2024-11-10", freq="30min", tz=zone).tz_localize(None)
    curves = read_curves(pd.DataFrame({"time": times, "kwh": np.arange(len(times)) % 7.0}))
    assert curves.faults["repeated_hour"] == 2


@pytest.mark.parametrize("step", ["1250ms", "100ms", "1ms"])
@pytest.mark.parametrize("date_format", ["%F %T.%f", "%d.%m.%Y %T.%f"])
def test_steps_go_down_to_a_millisecond(read_export, step, date_format):
    table = simulate_table(["a"], step=step)
    curves = read_export(to_long(table), csv={"date_format": date_format})
    assert_curves_equal(curves, table)
    assert curves.grid.step == pd.Timedelta(step)


@pytest.mark.parametrize("header", [["id", "time", "value"], ["x", "y", "z"], False])
def test_integer_index_orders_readings(read_export, header):
    frame = LONG.assign(time=np.tile(np.arange(96), 2))
    curves = read_export(frame, csv={"header": header})
    assert_curves_equal(curves, TABLE)
    assert curves.grid is None


def test_numbers_that_may_be_times_are_rejected(read_export):
    days = 59_000 + np.arange(96) / 4
    with pytest.raises(InputError, match=r"ambiguous.*Modified Julian"):
        read_export(SINGLE.assign(time=days))
    frame = TABLE.T.set_axis(np.arange(96) / 3)
    with pytest.raises(InputError, match="layout='columns'"):
        read_curves(frame)
    assert_curves_equal(read_curves(frame, layout="columns"), TABLE)
    assert_curves_equal(read_export(TABLE.T, layout="columns"), TABLE)


def test_point_may_group_thousands_in_a_german_file(read_export):
    frame = SINGLE.assign(kwh=["1.206" if row == 90 else str(100 + row) for row in range(96)][::-1])
    csv = {"sep": ";", "date_format": "%d.%m.%Y %R"}
    with pytest.raises(InputError, match=r"'1.206'.*decimal"):
        read_export(frame, csv=csv)
    assert read_export(frame, csv=csv, decimal=",").values.max() == 1206


@pytest.mark.parametrize("label", ["Total", "Összesen", "Kokku"])
def test_last_row_of_totals_is_reported_and_left_out(read_export, label):
    curves = read_export(f"{SINGLE.to_csv(index=False)}{label},{SINGLE.kwh.sum():.2f}\n")
    assert_curves_equal(curves, ONE)
    assert "1 last row with totals" in get_decisions(curves)


def test_header_is_found_below_a_wider_preamble_that_pads_it(read_export):
    preamble = "PRM,Type,From,To,Unit\n99,Load,today,today,k Wh\n"
    table = SINGLE.set_axis(["a", "b"], axis=1).to_csv(index=False)
    curves = read_export(preamble + table.replace("\n", ",,,\n"))
    assert_curves_equal(curves, ONE)
    assert curves.unit == "kWh"


def test_one_error_names_all_missing_options(read_export):
    readings = to_long(simulate_table(["a"], 48, "2021-02-01"))
    frame = stack_channels(readings.assign(kwh=readings.kwh.cumsum()), ["Import", "Export"])
    with pytest.raises(
        InputError, match=r"4 options.*date_order.*channel.*input_timezone.*registers"
    ):
        read_export(frame, csv={"date_format": "%d/%m/%Y %R"}, timezone="Asia/Tokyo")


def test_window_that_drops_most_readings_is_rejected():
    table = simulate_table([f"m{i}" for i in range(5)], 960)
    table.iloc[1:, 48:] = np.nan
    with pytest.raises(InputError, match=r"would drop 912 of 1,152 readings.*start"):
        read_curves(to_long(table))
    curves = read_curves(to_long(table), end="2021-01-12")
    assert curves.faults["dropped"] == 0
    assert "912 readings outside the requested window" in get_decisions(curves)


def test_directory_names_every_skipped_file(tmp_path):
    table = simulate_table(["b", "licence_north", "Licensee42"])
    for meter, suffix in zip(table.index, (".csv.zst", ".csv", ".csv"), strict=True):
        to_long(table.loc[[meter]]).iloc[:, 1:].to_csv(tmp_path / f"{meter}.csv", index=False)
        if suffix.endswith("zst"):
            from compression import zstd

            (tmp_path / "b.csv.zst").write_bytes(zstd.compress((tmp_path / "b.csv").read_bytes()))
            (tmp_path / "b.csv").unlink()
    (tmp_path / "old").mkdir()
    for name in ("LICENSE.txt", "notes.pdf"):
        (tmp_path / name).touch()
    for source in (tmp_path, tmp_path / "*"):
        curves = read_curves(source)
        assert sorted(curves.ids) == sorted(table.index)
        assert "'LICENSE.txt', 'notes.pdf', 'old'" in get_decisions(curves)


@pytest.mark.parametrize(
    "names",
    [
        [f"{point / 20:g}" for point in range(48)],
        [f"{point // 2}:{point % 2 * 30:02}" for point in range(48)],
        [f"{time:%-I:%M %p}" for time in TABLE.columns[:48]],
    ],
)
def test_wide_columns_sorted_as_text_are_restored(read_export, names):
    table = TABLE.iloc[:, :48]
    curves = read_export(
        table.set_axis(names, axis=1).sort_index(axis=1).rename_axis("id").reset_index()
    )
    assert_curves_equal(curves, table)
    assert (curves.grid is not None) == (":" in names[0])


def test_wide_attribute_with_a_digit_is_no_point(read_export):
    frame = to_wide(TABLE)
    frame.insert(1, "area_m2", [80.5, 95])
    frame.insert(40, "region", ["north", "south"])
    curves = read_export(frame)
    assert_curves_equal(curves, TABLE)
    assert "'area_m2' left out, 'region' left out" in curves.description


def test_wide_columns_are_matched_by_name(tmp_path):
    frame = simulate_table("abcdefgh", 4).set_axis(["jan", "feb", "mar", "apr"], axis=1)
    original = write_export(tmp_path, frame.rename_axis("id").reset_index(), "a.csv")
    shuffled = frame.iloc[:, [3, 1, 0, 2]].rename(index=str.upper).rename_axis("id").reset_index()
    other = write_export(tmp_path, shuffled, "b.csv")
    np.testing.assert_array_equal(read_curves([original, other]).values, np.tile(frame, (2, 1)))
    result = wm.cluster_curves(original, 3, by="raw", random_state=0)
    result.save(tmp_path / "out")
    run_command("convert", other, "-o", tmp_path / "b.npy")
    for source in (other, tmp_path / "b.npy"):
        np.testing.assert_allclose(
            wm.load(tmp_path / "out").assign(source).distances, result.distances
        )


def test_workbook_time_2400_ends_a_day(tmp_path):
    from openpyxl import Workbook

    workbook = Workbook()
    workbook.active.append(["meter", "date", *((np.arange(48) + 1) / 48).tolist()])
    for cell in workbook.active[1][2:]:
        cell.number_format = "h:mm"
    for row in to_days(TABLE).to_numpy().tolist():
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    curves = read_curves(tmp_path / "a.xlsx")
    assert_curves_equal(curves, TABLE)
    assert curves.grid == GRID


def test_one_long_id_does_not_inflate_the_others(tmp_path):
    ids = ["x" * 250, *(f"m{row}" for row in range(5000))]
    path = write_export(tmp_path, to_wide(simulate_table(ids, 4)))
    run_command("convert", path, "-o", tmp_path / "a.npy")
    assert (tmp_path / "a.npy.ids").stat().st_size < 150_000
    for source in (path, tmp_path / "a.npy"):
        curves = read_curves(source)
        assert curves.ids.tolist() == ids and curves.ids.nbytes < 150_000
    run_command("cluster", tmp_path / "a.npy", "-k", 2, "-o", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/labels.csv")["id"].tolist() == ids
