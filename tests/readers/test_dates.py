from datetime import date

import pytest

from wavemedoids import InputError
from wavemedoids.readers.dates import read_dates


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-01\n2024-12-25\n",
        "date\n01.01.2024\n\n25.12.2024\n",
        "name;day\nNew Year;1/1/2024\nChristmas;12/25/2024\n",
        "Jan 1, 2024\nDec 25, 2024\n",
        "1 January 2024\n25 December 2024\n",
    ],
)
def test_read_dates_accepts_common_formats(text, tmp_path):
    (tmp_path / "dates.txt").write_text(text)
    assert read_dates(tmp_path / "dates.txt") == [date(2024, 1, 1), date(2024, 12, 25)]


def test_read_dates_names_invalid_date(tmp_path):
    (tmp_path / "dates.txt").write_text("2024-01-01\n2024-02-30\n")
    with pytest.raises(InputError, match=r"dates\.txt: '2024-02-30' is not a date"):
        read_dates(tmp_path / "dates.txt")


@pytest.mark.parametrize("cells", [("44197", "44555"), ("20210101", "20211225")])
def test_read_dates_parses_numbers(tmp_path, cells):
    (tmp_path / "a.csv").write_text("date,name\n{},New Year\n{},Christmas\n".format(*cells))
    assert list(map(str, read_dates(tmp_path / "a.csv"))) == ["2021-01-01", "2021-12-25"]
