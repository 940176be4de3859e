"""The roles of a table's columns, which its layout gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

from wavemedoids.readers.inference.time_columns import TimeColumns

LAYOUT_DESCRIPTIONS = {
    "wide": "a curve per row",
    "long": "a reading per row",
    "days": "a row per meter and day",
    "columns": "a meter per column",
    "issda": "ISSDA's layout",
}


@dataclass(frozen=True)
class Layout:
    """The role of each column, by its index."""

    kind: str  # a key of LAYOUT_DESCRIPTIONS
    values: list[int]
    meter: int | None = None  # names the meter or the curve
    label: int | None = None
    time: TimeColumns | None = None
    qualifiers: Sequence[int] = ()  # may tell series apart; in a wide table, continue the id
    headed_by: str | None = None  # "timestamp" or "time_of_day", if such times name the values
    holds_readings: bool = True  # whether the values have to be put on a grid
    unit: str | None = None  # of the values whose own names state none
    description: str = ""
    is_reusable: bool = False  # for other files with the same header

    @property
    def has_day_columns(self) -> bool:
        """Whether it is the transpose of the layout "days": a time of day per row."""
        return self.kind == "days" and self.headed_by == "timestamp"

    @property
    def summary(self) -> str:
        """What a row or a column stands for."""
        return "a day per column" if self.has_day_columns else LAYOUT_DESCRIPTIONS[self.kind]

    @property
    def key_columns(self) -> list[int]:
        """The columns that are read as text or as times."""
        keys = *(self.time.columns if self.time else ()), self.meter, *self.qualifiers, self.label
        return [column for column in keys if column is not None]
