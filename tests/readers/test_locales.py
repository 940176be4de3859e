"""One meter's hourly readings, as exports in many languages write them."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from wavemedoids.data import TimeGrid
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves
from wavemedoids.readers.timestamps import parse_month_name

MIDNIGHT, HOUR, SECOND = datetime(2024, 2, 12), timedelta(hours=1), timedelta(seconds=1)
VALUES = np.random.default_rng(0).uniform(0.2, 0.9, 72).round(2)


@pytest.fixture
def read_rows(tmp_path):
    """Read rows that are formatted from their start, their end and other fields."""

    def read(header, row, first=MIDNIGHT, step=HOUR, encoding="utf-8", footer=(), **options):
        lines = [header]
        for index, value in enumerate(VALUES):
            start = first + index * step
            end = start + step
            fields = {
                "hour_number": start.hour + 1,
                "hours": start.hour + start.minute / 60,
                "day_fraction": (start.hour + start.minute / 60) / 24,
                "minutes": start.hour * 60 + start.minute,
                "quarter": start.minute // 15 + 1,
                "last_second": end - SECOND,
                "end_2359": end if end.hour else end - SECOND,
                "unix_time": int((start - datetime(1970, 1, 1)).total_seconds()),
                "half_day": "上午" if start.hour < 12 else "下午",
                "import_value": value * (not 9 < start.hour < 16),
                "export_value": value * (8 < start.hour < 17),
                "total": 2 * value,
                "flag": int(value < 0.3),
                "other": index % 11 + 0.5,
            }
            lines.append(row.format(start=start, end=end, value=value, index=index, **fields))
        path = tmp_path / "export.csv"
        path.write_text("\n".join([*lines, *footer]), encoding)
        return read_curves(path, **options)

    return read


def assert_readings(curves, first=MIDNIGHT, step=HOUR):
    np.testing.assert_array_equal(curves.values, [VALUES])
    assert curves.grid == TimeGrid(first, step)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Datum;Zeit;kW", "{start:%d.%m.%Y};{end:%H:%M};{value}"),
        ("time,kW", "{start:%Y-%m-%d} {end:%H:%M:%S},{value}"),
        ("Date,Time,kW", "{start:%Y-%m-%d},{end_2359:%H:%M},{value}"),
        ("time,kW", "{last_second},{value}"),
        ("Data;Ora;kW", "{start:%Y%m%d};{hour_number};{value}"),
        ("Időpont;kW", "{start:%Y%m%d%H%M};{value}"),
        ("Időpont;kW", "{unix_time};{value}"),
        ("Datum;x;kW", "{start:%d.%m.%Y};{start:%H}-{hour_number};{value}"),
        ("Datum;x;kW", "{start:%d.%m.%Y};{start:%H}\xa0-\xa0{end:%H};{value}"),
        ("Date;Heure;kW", "{start:%Y-%m-%d};H{hour_number:02};{value}"),
        ("日付,時刻,kW", "{start:%Y/%m/%d}(月),{start.hour}時,{value}"),
        ("日付,時間帯,kW", "{start:%Y/%m/%d},{start:%H:%M}\N{FULLWIDTH TILDE}{end:%H:%M},{value}"),
        ("日時,kW", "{start:%Y}年{start:%m}月{start:%d}日{start.hour}時00分,{value}"),
        ("Datum;Period;kW", "{start:%Y-%m-%d};{start:%H:%M} till {end:%H:%M};{value}"),
        ("Zeit;kW", "Mo, {start:%d.%m.%Y %H:%M};{value}"),
        ("Aika;kW", "{start:%d.%m.%Y} klo {start.hour}.00;{value}"),
        ("Dato;x;kW", "{start:%d.%m.%Y};{start:%H.%M}-{end:%H.%M};{value}"),
        ("Data;Ora;kW", "{start:%Y-%m-%d};{start:%H.%M.%S};{value}"),
        ("Fecha;kW", "{start.day} de febrero de 2024 {start:%H:%M};{value}"),
        ("日期,kW", "{start:%Y/%m/%d} {half_day} {start:%I:%M:%S},{value}"),
        ("time,kW", "{start:%Y-%m-%d %H},{value}"),
        ("Data;kW", "{start.day} lutego 2024 {start:%H:%M};{value}"),
        ("Aika;kW", "{start.day}. helmikuuta 2024 {start:%H:%M};{value}"),
        ("Дата;kW", "{start.day} февраля 2024 {start:%H:%M};{value}"),
        ("Idő;kW", "2024. február {start.day}. {start:%H:%M};{value}"),
        ("Year,Month,Day,Hour,kW", "{start:%Y,%B,%d,%H},{value}"),
        ("Datum;x;Monat;Zeit;kW", "{start:%d.%m.%Y;%a};Februar;{start:%H:%M};{value}"),
        ("READ_TIME,KW", "{start:%d-%b-%y %I.%M.%S.000000000 %p},{value}"),
        ("time,kW", "{start:%FT%R}+01:00[Europe/Paris],{value}"),
        ("time,kW", "{start:%a %b %d %Y %T} GMT+0100 (Central European Standard Time),{value}"),
        ("Datum;Dauer;Zeit;kW", "{start:%d.%m.%Y};01:00;{start:%H:%M};{value}"),
    ],
)
def test_read_curves_parses_forms_of_time(read_rows, header, row):
    assert_readings(read_rows(header, row))


@pytest.mark.parametrize(
    ("name", "cells"), [("Interval", "{hour_number},{quarter}"), ("x", "{start:%H,%M}")]
)
def test_read_curves_subdivides_hours(read_rows, name, cells):
    row, step = f"{{start:%Y-%m-%d}},{cells},{{value}}", HOUR / 4
    assert_readings(read_rows(f"Date,Hour,{name},MW", row, step=step), step=step)


@pytest.mark.parametrize(
    "cell", ["{hours:.2f}", "{day_fraction:.5f}", "{minutes}", "{start.hour}.{start:%M}"]
)
@pytest.mark.parametrize("step", [HOUR / 2, HOUR / 4])
def test_read_curves_parses_time_of_day_as_decimal(read_rows, cell, step):
    curves = read_rows("Date,Time,kW", f"{{start:%F}},{cell},{{value}}", step=step)
    assert_readings(curves, step=step)


def test_parse_month_name_tells_similar_names_apart():
    names = "marraskuuta|maart|März|července|června|červenec|lipca|listopada|мая|марта|Mayis"
    assert list(map(parse_month_name, names.split("|"))) == [11, 3, 3, 7, 6, 7, 7, 11, 5, 3, 5]


@pytest.mark.parametrize("cell", ["{start.day} Φεβρουαρίου 2024 {start:%R}", "{start:%m/%d  %R}"])
def test_read_curves_rejects_unknown_form_of_date(read_rows, cell):
    with pytest.raises(InputError, match="'x' has dates in an unknown form"):
        read_rows("x;kWh", f"{cell};{{value}}")


@pytest.mark.parametrize("clock_shift", [0 * HOUR, HOUR], ids=["starts", "00:00 ends its date"])
def test_rows_in_descending_order_keep_their_times(tmp_path, clock_shift):
    starts = [MIDNIGHT + index * HOUR for index in range(len(VALUES))]
    rows = [f"{t:%F} {t + clock_shift:%R},{value}" for t, value in zip(starts, VALUES, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["time,kWh", *reversed(rows)]))
    assert_readings(read_curves(tmp_path / "a.csv"))


def test_two_digit_year_before_the_day_is_rejected(read_rows):
    with pytest.raises(InputError, match="year first"):
        read_rows("time,kWh", "{start:%y-%m-%d %R},{value}")
    assert_readings(read_rows("time,kWh", "{start:%d-%m-%y %R},{value}"))


@pytest.mark.parametrize("cell", ["{value} kWh", "{value}kWh", "{value}\xa0KWH"])
def test_unit_is_read_from_cells(read_rows, cell):
    curves = read_rows("time,x", f"{{start}},{cell}")
    assert_readings(curves)
    assert curves.unit == "kWh"


def test_cells_are_converted_to_one_unit(read_rows):
    curves = read_rows("time,kW", "{start},{value} W")
    np.testing.assert_allclose(curves.values, [VALUES / 1000])
    with pytest.raises(InputError, match=r"line 2.*'kWh' to 'kW'"):
        read_rows("time,kW", "{start},{value} kWh")


def test_read_curves_rejects_unknown_form_of_time(read_rows):
    with pytest.raises(InputError, match="'x' has times of day in an unknown form"):
        read_rows("Date;x;kWh", "{start:%Y-%m-%d};around {start:%H:%M};{value}")


def test_columns_that_take_turns_are_channels(read_rows):
    with pytest.raises(InputError, match="channel"):
        read_rows("time;x;y", "{start};{import_value};{export_value}")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("x", "{total}"),
        ("Average", "{value}"),
        ("epoch", "{unix_time}"),
        ("x", "{start:%a}"),
        ("Monat", "{start.month}"),
        ("m2 status", "{flag}"),
        ("m2 status", "OK"),
        ("latitude", "47.37"),
        ("is_weekend", "0"),
        ("reading_id", "{unix_time}"),
    ],
)
def test_column_beside_meters_is_no_meter(read_rows, name, cell):
    curves = read_rows(f"time;m1;m2;{name}", f"{{start}};{{value}};{{value}};{cell}")
    assert curves.ids.tolist() == ["m1", "m2"]


@pytest.mark.parametrize(
    ("name", "encoding", "field"),
    [
        ("Päättymisaika", "cp1252", "end"),
        ("Čas do", "cp1250", "end"),
        ("Время окончания", "cp1251", "end"),
        ("終了時刻", "cp932", "end"),
        ("结束时间", "gbk", "end"),
        ("Time converted to UTC", "utf-8", "start"),
    ],
)
def test_header_names_interval_end_in_its_code_page(read_rows, name, encoding, field):
    first = MIDNIGHT + 6 * HOUR
    curves = read_rows(f"{name};kWh", f"{{{field}}};{{value}}", first, encoding=encoding)
    assert_readings(curves, first)
    assert name in curves.description


def test_column_of_end_dates_makes_its_times_ends(read_rows):
    first = MIDNIGHT + 6 * HOUR
    curves = read_rows("Slutdatum;Klockslag;kWh", "{end:%Y-%m-%d;%H:%M};{value}", first)
    assert_readings(curves, first)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Venkovní teplota", "{other}"),
        ("外気温", "{other}"),
        ("Příznak", "{flag}"),
        ("Spannung [V]", "{other}"),
        ("Spotpris (öre/kWh)", "{other}"),
        ("hour", "{start.hour}"),
        ("energiaVertida_kWh", ""),
        ("Güte", "W"),
        ("Tutar", "{other}"),
    ],
)
def test_read_curves_names_column_that_is_no_meter(read_rows, name, cell):
    curves = read_rows(f"Čas;Hodnota (kW);{name}", f"{{start}};{{value}};{cell}")
    assert_readings(curves)
    assert curves.unit == "kW"
    assert any(f"Left out '{name}'" in decision.text for decision in curves.decisions)


def test_read_curves_skips_row_numbers(read_rows):
    assert_readings(read_rows("Nr;Zeit;Wert", "{index};{start};{value}"))


@pytest.mark.parametrize(
    "footer", ["Summe;33.5", "(72 rows)", "Mean;0.5", "No liability is accepted for these data"]
)
def test_read_curves_reports_narrow_footer(read_rows, footer):
    curves = read_rows("Datum;Zeit;kWh", "{start:%d.%m.%Y;%H:%M};{value}", footer=[footer])
    assert_readings(curves)
    assert any(footer[:4] in decision.text for decision in curves.decisions)


@pytest.mark.parametrize(
    "channels", [("1.8.0", "2.8.0"), ("A+", "A-"), ("Kulutus", "Tuotanto"), ("買電", "売電")]
)
def test_channels_without_meter_column_are_no_meters(read_rows, channels):
    first, second = channels
    for header, row in (
        (f"time;{first} kWh;{second} kWh", "{start};{value};{other}"),
        ("time;x;kWh", f"{{start}};{first};{{value}}\n{{start}};{second};{{other}}"),
    ):
        with pytest.raises(InputError, match="channel"):
            read_rows(header, row)
        assert_readings(read_rows(header, row, channel=first))


def test_span_rule_skips_kept_register(read_rows):
    curves = read_rows("time,kWh", "{end},{index}.5", registers="keep")
    assert curves.grid.start == MIDNIGHT + HOUR


def test_energy_per_hour_is_power(read_rows):
    assert read_rows("Tid;Effekt (kWh/h)", "{start};{value}").unit == "kW"
