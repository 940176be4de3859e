"""The types of a customer table's columns."""

from wavemedoids.readers.customer_table import read_customer_table
from wavemedoids.readers.options import FormatOptions


def test_decimal_commas_of_one_column_make_points_of_another_group_thousands(tmp_path):
    (tmp_path / "a.csv").write_text("id;area;income\na;60,5;21.000\nb;67,5;950\nc;80;1.200\n")
    _, area, income = read_customer_table(tmp_path / "a.csv", FormatOptions()).columns
    assert area.numbers.tolist() == [60.5, 67.5, 80]
    assert income.numbers.tolist() == [21_000, 950, 1200]


def test_missing_value_markers_are_kept_in_column_of_ids(tmp_path):
    (tmp_path / "a.csv").write_text("id,tariff\nNA,day\nNL,NA\nnull,night\n")
    ids, tariff = read_customer_table(tmp_path / "a.csv", FormatOptions()).columns
    assert ids.cells == ["NA", "NL", "null"]
    assert tariff.cells == ["day", "", "night"]
