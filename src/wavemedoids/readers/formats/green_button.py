"""Green Button (ESPI): an Atom feed whose entries hold reading types and blocks of readings.

Links tie an IntervalBlock to its MeterReading, and that to a ReadingType and a UsagePoint.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.readers.formats.interval_blocks import IntervalBlock, open_block_table
from wavemedoids.readers.formats.typed import BatchTable
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.timestamps import SECOND
from wavemedoids.utils.types import Array

UNITS_BY_CODE = {
    "72": "Wh",
    "38": "W",
    "71": "VAh",
    "61": "VA",
    "73": "varh",
    "63": "var",
    "42": "m³",
}
FLOW_DIRECTIONS = {"1": "import", "4": "net", "19": "export"}
MAX_POWER_OF_TEN = 12


class _ReadingType(NamedTuple):
    direction: str
    unit: str
    power_of_ten: int


class _Readings(NamedTuple):
    link: str
    preceding_type: _ReadingType | None
    starts: Array
    values: Array


def open_green_button(file: InputFile, options: FormatOptions) -> BatchTable:
    """Open a Green Button file as a table of readings in UTC."""
    try:
        blocks = list(_resolve_links(file.stem, *_parse_feed(file)))
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"damaged, or not Green Button XML ({error}).", path=file.name) from None
    if not blocks:
        raise InputError("the XML has no Green Button IntervalReading.", path=file.name)
    table = open_block_table(file, "Green Button", lambda: iter(blocks), "UTC", options)
    table.default_channel = FLOW_DIRECTIONS["1"]
    return table


def _parse_feed(
    file: InputFile,
) -> tuple[list[_Readings], dict[str, _ReadingType], dict[str, list[str]]]:
    """Return the readings, the reading types by link, and the links of each MeterReading."""
    readings, related_links, reading_type = [], {}, None
    types: dict[str, _ReadingType] = {}
    with file.open() as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] not in ("entry", "feed"):
                continue
            links = {(e.get("rel"), e.get("href", "")) for e in element.iterfind("{*}link")}
            self_link = next((href for rel, href in links if rel == "self"), "")
            for node in element.iterfind(".//{*}ReadingType"):
                reading_type = _parse_reading_type(node)
                types[self_link or str(len(types))] = reading_type
            if element.find(".//{*}MeterReading") is not None:
                related_links[self_link] = sorted(href for rel, href in links if rel == "related")
            if nodes := element.findall(".//{*}IntervalReading"):
                starts = [int(float(n.findtext("{*}timePeriod/{*}start", ""))) for n in nodes]
                values = [float(node.findtext("{*}value") or "nan") for node in nodes]
                arrays = np.array(starts, np.int64) * SECOND, np.array(values)
                link = next((href for rel, href in links if rel == "up"), self_link)
                readings.append(_Readings(link, reading_type, *arrays))
            element.clear()
    return readings, types, related_links


def _parse_reading_type(node: ElementTree.Element) -> _ReadingType:
    direction, code = node.findtext("{*}flowDirection", "1"), node.findtext("{*}uom", "")
    power_of_ten = int(node.findtext("{*}powerOfTenMultiplier") or 0)
    if abs(power_of_ten) > MAX_POWER_OF_TEN:
        raise ValueError(f"powerOfTenMultiplier is {power_of_ten}")
    name = FLOW_DIRECTIONS.get(direction.strip(), f"direction {direction}")
    return _ReadingType(
        name, UNITS_BY_CODE.get(code.strip(), code and f"unit {code}"), power_of_ten
    )


def _resolve_links(
    stem: str,
    readings: list[_Readings],
    types: dict[str, _ReadingType],
    related_links: dict[str, list[str]],
) -> Iterator[IntervalBlock]:
    """Name each block's meter and channel. A direction in several units is several channels."""
    default_type = next(iter(types.values()), _ReadingType(FLOW_DIRECTIONS["1"], "", 0))
    resolved = []
    for block in readings:
        links = related_links.get(block.link.partition("/IntervalBlock")[0], [])
        linked_types = (types[link] for link in links if link in types)
        usage_point = re.search(r"UsagePoint/([^/]+)", block.link)
        meter = usage_point[1] if usage_point else stem
        resolved.append((meter, next(linked_types, block.preceding_type or default_type), block))
    variants = {(each.direction, each.unit) for _, each, _ in resolved}
    n_variants = Counter(direction for direction, _ in variants)
    has_one_meter = len({meter for meter, _, _ in resolved}) == 1
    for meter, (direction, unit, power_of_ten), block in resolved:
        channel = direction if n_variants[direction] == 1 else f"{direction} ({unit})"
        values = block.values * 10.0 ** max(power_of_ten, 0) / 10.0 ** max(-power_of_ten, 0)
        yield IntervalBlock(stem if has_one_meter else meter, channel, unit, block.starts, values)
