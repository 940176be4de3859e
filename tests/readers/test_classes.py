"""Tables of known classes."""

import pytest

from tests.support.meter_exports import write_export
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_classes


@pytest.mark.parametrize(
    "content",
    [
        "id,class\n007,none\nNA,gas\nx,\ny,gas\n",
        "Survey\n\nHeating;Meter ID\r\nnone;007\r\ngas;NA\r\nn/a;x\r\ngas;y\r\n",
        "007\tnone\nNA\tgas\ny\tgas\n",
        "y,gas\nNA,gas\n007,none\n",
    ],
)
def test_read_classes_detects_columns_and_skips_unknown_labels(tmp_path, content):
    assert read_classes(write_export(tmp_path, content)) == {"007": "none", "NA": "gas", "y": "gas"}


def test_read_classes_requires_column_if_ambiguous(data_directory):
    with pytest.raises(InputError, match=r"with column.*heating_type"):
        read_classes(data_directory / "meters/swiss/heating.csv")
    assert len(read_classes(data_directory / "meters/swiss/heating.csv", "heating_type")) == 152
