"""Units of measurement."""

from datetime import timedelta

import pytest

from wavemedoids.data.units import get_conversion_factor, get_quantity, normalize_unit, parse_unit
from wavemedoids.exceptions import InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("KWH/hh (per half hour) ", "kWh"),
        ("energy_kwh", "kWh"),
        ("consumptionKWh", "kWh"),
        ("Verbrauch [Wh]", "Wh"),
        ("Leistung in kW", "kW"),
        ("Puissance (W)", "W"),
        ("power_w", "W"),
        ("W", "W"),
        ("Load MW", "MW"),
        ("kW·h", "kWh"),
        ("kilowatt-hours", "kWh"),
        ("Потребление, кВт·ч", "kWh"),
        ("Reactive (kVArh)", "kvarh"),
        ("Gas m3", None),
        ("Gas (m3)", "m³"),
        ("W Smith", None),
        ("A", None),
        ("Unit A", None),
        ("var", None),
        ("Price EUR/kWh", None),
        ("kWh or kW", None),
        ("Whale", None),
    ],
)
def test_parse_unit(text, expected):
    assert parse_unit(text) == expected


def test_normalize_unit_keeps_unknown_text():
    assert list(map(normalize_unit, ["kwh", " mw", "mW", "mag"])) == ["kWh", "MW", "mW", "mag"]
    assert list(map(get_quantity, ["kWh", "MW", "mag", None])) == ["energy", "power", None, None]


def test_conversion_between_power_and_energy_needs_step():
    assert get_conversion_factor("Wh", "kWh") == 0.001
    assert get_conversion_factor("MJ", "kWh") == pytest.approx(1 / 3.6)
    assert get_conversion_factor("kW", "Wh", timedelta(minutes=30)) == 500
    assert get_conversion_factor("Wh", "kW", timedelta(minutes=30)) == 0.002
    with pytest.raises(InputError, match="'kW' to 'kWh'"):
        get_conversion_factor("kW", "kWh")
