"""Units of measurement: detection in header text, and conversion."""

import re
from datetime import timedelta
from typing import NamedTuple

from wavemedoids.data.time_grid import format_duration
from wavemedoids.exceptions import InputError, Option

MAGNITUDE_UNITS = ("mag", "magnitude")  # of stars: logarithms, whose sum has no meaning
QUANTITIES = ("energy", "power")


class Unit(NamedTuple):
    """A multiple of `base`. An "energy" is summed over time, and a "power" is averaged."""

    symbol: str
    base: str
    factor: float
    quantity: str


_PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_BASE_QUANTITIES = dict.fromkeys(("Wh", "varh", "VAh"), "energy")
_BASE_QUANTITIES |= dict.fromkeys(("W", "var", "VA"), "power")
UNITS = {
    unit.symbol: unit
    for unit in (
        *(
            Unit(prefix + base, base, factor, quantity)
            for base, quantity in _BASE_QUANTITIES.items()
            for prefix, factor in _PREFIXES.items()
        ),
        *(Unit(f"{p}J", "Wh", factor / 3600, "energy") for p, factor in _PREFIXES.items() if p),
        Unit("mW", "W", 1e-3, "power"),
        Unit("mWh", "Wh", 1e-3, "energy"),
        Unit("m³", "m³", 1.0, "energy"),
        Unit("L", "m³", 1e-3, "energy"),
        Unit("A", "A", 1.0, "power"),
        Unit("V", "V", 1.0, "power"),
        Unit("°C", "°C", 1.0, "power"),
    )
}
# In lower case "mw" is a megawatt, so the entries for milliwatts are not in this table.
_SYMBOLS = {symbol.lower(): symbol for symbol in UNITS if not symbol.startswith("mW")}
_SYMBOLS |= {"m3": "m³", "вт": "W", "квт": "kW", "мвт": "MW"}
_SYMBOLS |= {"втч": "Wh", "квтч": "kWh", "мвтч": "MWh"}
_SYMBOLS |= {"watt": "W", "kilowatt": "kW", "megawatt": "MW"}
_SYMBOLS |= {"watth": "Wh", "kilowatth": "kWh", "megawatth": "MWh"}
# These are also words, initials or abbreviations, and count only in brackets or after "in".
_AMBIGUOUS_WORDS = frozenset({"a", "v", "l", "w", "va", "var", "m3", "mj", "gj", "kj"})
_HOUR_SUFFIX = re.compile(r"(?:(?<=w)|(?<=вт)|(?<=watt))s?[-·⋅*. _]?(?:hours?|h|ч)(?![^\W_])", re.I)
_ENERGY_PER_HOUR = re.compile(r"(?<=w)h/h(?![^\W_])", re.IGNORECASE)  # kWh/h is kW
_WORD = re.compile(r"°c|m[3³](?!\d)|[^\W\d_]+", re.IGNORECASE)
_DETACHED_PREFIX = re.compile(r"(?<![^\W_])([kmg])[ _](?=wh?(?![^\W_]))", re.IGNORECASE)
_CAMEL_CASE_UNIT = re.compile(r"(?<=[a-z]{3})(?<![kK])(?=(?:[kKMG]W[hH]?|Kwh?|Wh)(?![a-z]))")


def normalize_unit(text: str) -> str:
    """Return the standard symbol of the unit `text`, or `text` if the unit is not known."""
    text = text.strip()
    if text in UNITS:
        return text
    return _SYMBOLS.get(_join_hour_suffix(text).lower().replace("watts", "watt"), text)


def parse_unit(text: str) -> str | None:
    """Return the symbol of the one unit that a header or a preamble cell names, or None.

    Examples
    --------
    >>> [parse_unit(text) for text in ("KWH/hh (per half hour)", "P [W]", "W Smith", "EUR/kWh")]
    ['kWh', 'W', None, None]
    """
    text = _ENERGY_PER_HOUR.sub("", _DETACHED_PREFIX.sub(r"\1", text))
    text, symbols = _join_hour_suffix(_CAMEL_CASE_UNIT.sub(" ", text.strip())), set()
    for match in _WORD.finditer(text):
        word, before, after = match[0], text[: match.start()].rstrip(), text[match.end() :].lstrip()
        if (symbol := normalize_unit(word)) not in UNITS or before.endswith("/"):
            continue
        is_bracketed = before.endswith(("(", "[")) and after.startswith((")", "]"))
        is_suffix = not after and re.search(r"(\b(in|en)|[:,_])$", before) is not None
        is_watt = symbol == "W" and not after and (is_suffix or not before)
        if (
            word.lower() not in _AMBIGUOUS_WORDS
            or is_bracketed
            or is_watt
            or (is_suffix and len(word) > 1)
        ):
            symbols.add(symbol)
    return symbols.pop() if len(symbols) == 1 else None


def get_quantity(unit: str | None) -> str | None:
    """Return "energy" or "power", or None if the unit is not known."""
    return UNITS[unit].quantity if unit in UNITS else None


def get_conversion_factor(unit: str, target_unit: str, step: timedelta | None = None) -> float:
    """Return the factor from `unit` to `target_unit`. With `step`, power and energy convert too."""
    if unit == target_unit:
        return 1.0
    source, target = UNITS.get(unit), UNITS.get(target_unit)
    if source and target and step:
        hours = step / timedelta(hours=1)
        if f"{source.base}h" == target.base:
            return source.factor / target.factor * hours
        if source.base == f"{target.base}h":
            return source.factor / target.factor / hours
    if source is None or target is None or source.base != target.base:
        raise InputError(
            t"Cannot convert {unit!r} to {target_unit!r}. If a unit is wrong, pass "
            t"{Option('unit')}."
        )
    return source.factor / target.factor


def _join_hour_suffix(text: str) -> str:
    """Rewrite "kW·h" and "kilowatt-hours" as one word that ends in "h"."""
    return _HOUR_SUFFIX.sub(lambda match: "ч" if match[0][-1] in "чЧ" else "h", text)


def format_point_unit(unit: str | None, is_energy: bool, step: timedelta | None) -> str:
    """Return the unit of one point, such as "kWh per 30 minutes", or "" if it is unknown."""
    if unit and step and is_energy:
        return f"{unit} per {format_duration(step).removeprefix('1 ')}"
    return unit or ""
