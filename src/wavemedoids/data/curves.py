"""The public container of curves."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavemedoids.data.time_grid import TimeGrid, format_duration
from wavemedoids.data.views import Rows, RowView
from wavemedoids.exceptions import Option
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.display import render_html_view
from wavemedoids.utils.types import Array, DataFrame
from wavemedoids.utils.validation import convert_to_float

type TextArray = NDArray[np.str_]

TEXT_FIELDS = ("ids", "labels", "meters")  # the fields of Curves with one string per curve
ROW_FIELDS = (*TEXT_FIELDS, "lengths", "imputed_bits")  # all arrays with a row per curve


class Decision(NamedTuple):
    """A choice that a reader made, or something that it left out.

    `check` prints every decision; the other commands print those with `is_notice`.
    """

    text: str
    option: Option | None = None  # the option, with or without a value, that overrides it
    is_notice: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """Curves, one per row, with their metadata.

    `read_curves` returns one, and every function that takes a `source` accepts one. `len` gives
    the number of curves, and `numpy.asarray` gives `values`.

    Parameters
    ----------
    values : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
        The readings. In a result of `read_curves`, NaN occurs only in the rows in `set_aside`,
        and past a curve's length.
    ids : array of str or int, optional
        The id of each curve. The numeric ids of a frame keep their type.
        `read_curves` uses row indices if the input has no ids.
    labels : array of str, optional
        The class of each curve.
    meters : array of str, optional
        The meter of each curve, if meters were segmented per day or week.
    grid : TimeGrid, optional
        The times of the points: ``grid.start`` (a `datetime` with no time zone) is that of the
        first point, and ``grid.step`` (a `timedelta`) is the time between points.
    per : {"day", "week"}, optional
        The period into which meters were segmented.
    set_aside : dict of int to str, default={}
        The rows whose gaps could not be imputed, each with the reason.
    faults : dict of str to int, default={}
        The counts of imputed points, duplicates and dropped readings, by cause.
    description : str, default="an array"
        One line on how the input was read.
    unit : str, optional
        The unit of the values, such as ``"kWh"``.
    quantity : {"energy", "power"}, optional
        Whether the values are summed or averaged over time. By default it follows from `unit`.
    channels : tuple of str, optional
        The name of each channel of 3-D values.
    lengths : array of int, optional
        The number of points of each curve, if they differ.
    timestamps : {"start", "end"}, optional
        Which end of its interval each timestamp of the input marked. `grid` always holds starts.
    decisions : tuple of Decision, default=()
        What the reader inferred or left out: each has a `text`, and the `option` that overrides it.
    imputed_bits : array of uint8, optional
        Which points were imputed: `numpy.packbits` of the mask along its last axis.
    read_options : dict, default={}
        The options of `read_curves` that shaped the values. A model of the curves stores them.
    point_names : tuple of str, optional
        The names of a wide table's columns of values. A model matches new columns to them.
    timezone : str, optional
        A zone whose wall clock the times of `grid` follow, if the input or an option states one.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = wm.Curves(np.zeros((2, 48)), ids=np.array(["m1", "m2"]))
    >>> curves
    <Curves: 2 x 48 from an array>
    """

    values: Any
    ids: TextArray | None = None
    labels: TextArray | None = None
    meters: TextArray | None = None
    grid: TimeGrid | None = None
    per: str | None = None
    set_aside: dict[int, str] = field(default_factory=dict)
    faults: dict[str, int] = field(default_factory=dict)
    description: str = "an array"
    unit: str | None = None
    quantity: str | None = None
    channels: tuple[str, ...] | None = None
    lengths: Array | None = None
    timestamps: str | None = None
    decisions: tuple[Decision, ...] = ()
    imputed_bits: Array | None = None
    read_options: dict[str, Any] = field(default_factory=dict)
    point_names: tuple[str, ...] | None = None
    timezone: str | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        shape = " x ".join(f"{size:,}" for size in self.values.shape)
        return f"<Curves: {shape} from {self.description}>"

    def _repr_html_(self) -> str:
        fields = {
            "times": self.grid
            and self.grid.has_dates
            and self.grid.format_span(self.values.shape[-1]),
            "step": self.grid and format_duration(self.grid.step),
            "unit": self.unit,
            "channels": self.channels and ", ".join(self.channels),
            "set aside": len(self.set_aside),
        }
        fields = {name: value for name, value in fields.items() if value}
        columns = {"field": list(fields), "value": list(fields.values())}
        return render_html_view(self, columns, [decision.text for decision in self.decisions])

    def to_frame(self) -> DataFrame:
        """Return the values, with a row per curve and channel, and a column per point.

        Returns
        -------
        DataFrame
            Indexed by id and, for 3-D values, by channel. Dated points are named by their times.

        Examples
        --------
        >>> import numpy as np
        >>> import wavemedoids as wm
        >>> wm.Curves(np.eye(2), ids=np.array(["m1", "m2"])).to_frame().loc["m2"].tolist()
        [0.0, 1.0]
        """
        import pandas as pd

        values = np.asarray(self)
        index = pd.Index(get_ids(self), name="id")
        n_points = values.shape[-1]
        if values.ndim > 2:
            levels = [index, self.channels or range(values.shape[1])]
            index = pd.MultiIndex.from_product(levels, names=["id", "channel"])
        times = self.grid.get_times(n_points) if self.grid and self.grid.has_dates else None
        return pd.DataFrame(values.reshape(-1, n_points), index, times)


def unpack_imputed_mask(bits: Array, n_points: int) -> Array:
    """Return the mask that rows of `Curves.imputed_bits` encode."""
    return np.unpackbits(bits, axis=-1, count=n_points).view(bool)


def count_imputed_points(bits: Array) -> int:
    """Return the number of points that `Curves.imputed_bits` marks."""
    batches = iter_row_batches(0, len(bits), bits[0].size)
    return sum(int(np.bitwise_count(bits[rows]).sum(dtype=np.int64)) for rows in batches)


def restore_gaps(curves: Curves) -> Curves:
    """Return a view of `curves` with NaN at the imputed points, so that they are imputed anew."""
    if (bits := curves.imputed_bits) is None:
        return curves
    n_points = curves.values.shape[-1]

    def restore_batch(batch: Array, rows: Rows) -> Array:
        return np.where(unpack_imputed_mask(bits[rows], n_points), np.nan, convert_to_float(batch))

    n_imputed = count_imputed_points(bits)
    faults = curves.faults | {"filled": max(0, curves.faults.get("filled", 0) - n_imputed)}
    values = RowView(curves.values, curves.values.shape[1:], restore_batch)
    return replace(curves, values=values, imputed_bits=None, faults=faults)


def add_decision(
    curves: Curves, text: str, option: Option | None = None, *, is_notice: bool = False
) -> Curves:
    """Return `curves` with one more decision."""
    return replace(curves, decisions=(*curves.decisions, Decision(text, option, is_notice)))


def get_row_fields(curves: Curves) -> dict[str, Any]:
    """Return the `ROW_FIELDS` of `curves` that are not None, by name."""
    return {name: rows for name in ROW_FIELDS if (rows := getattr(curves, name)) is not None}


def get_text_fields(curves: Curves) -> dict[str, Any]:
    """Return the `TEXT_FIELDS` of `curves` that are not None, by name."""
    return {name: text for name in TEXT_FIELDS if (text := getattr(curves, name)) is not None}


def get_ids(curves: Curves) -> TextArray:
    """Return the ids of all curves, or their row indices as text if they have none."""
    if curves.ids is not None:
        return curves.ids
    return np.arange(len(curves)).astype(f"U{len(str(len(curves)))}")
