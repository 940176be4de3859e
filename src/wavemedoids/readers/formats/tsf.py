"""The .tsf files of the Monash forecasting archive: a row has attributes, then a series."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.curves import add_decision
from wavemedoids.data.time_grid import parse_duration
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.preprocessing.imputation import GapImputer
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers.formats.declared_text import (
    convert_texts,
    parse_lines,
    parse_numbers,
    split_sections,
    stack_curves,
)
from wavemedoids.readers.inference.time_step import find_common_window
from wavemedoids.readers.input_file import InputFile
from wavemedoids.utils.formatting import format_name_list
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array

DATE_FORMAT = "%Y-%m-%d %H-%M-%S"
# Other frequencies are durations, such as 4_seconds and 10_minutes, or no regular step.
FREQUENCIES = {"minutely": "1min", "half_hourly": "30min", "hourly": "1h", "daily": "1d"}
FREQUENCIES |= {"weekly": "1w"}


def read_tsf_file(file: InputFile, options: PreprocessingOptions) -> Curves:
    """Read a file whole. The first string attribute is the id, and the date the first time."""
    declarations, lines = split_sections(file)
    words = [line.lower().split() for _, line in declarations]
    attributes = [each[1:] for each in words if each[0] == "@attribute" and len(each) == 3]
    frequency = next((each[-1] for each in words if each[0] == "@frequency"), "")
    kinds = [kind for _, kind in attributes]
    id_column, date_column = (kinds.index(k) if k in kinds else None for k in ("string", "date"))

    def parse_line(line: str) -> tuple[Array, str, datetime | None]:
        *cells, series = line.split(":")
        if len(cells) != len(attributes):
            raise InputError(f"{len(cells)} attributes where {len(attributes)} are declared.")
        start = None if date_column is None else datetime.strptime(cells[date_column], DATE_FORMAT)
        name = "" if id_column is None else cells[id_column]
        return parse_numbers(series.split(","))[None], name, start

    series, names, starts = zip(*parse_lines(file, lines, parse_line), strict=True)
    values, lengths = stack_curves(series)
    ids = None if id_column is None else convert_texts(names, file)
    curves = Curves(values, ids, lengths=lengths)
    if omitted := [
        name for i, (name, _) in enumerate(attributes) if i not in (id_column, date_column)
    ]:
        text = f"Attributes left out: {format_name_list(omitted)}."
        curves = add_decision(curves, text, is_notice=True)
    if date_column is None:
        return curves
    with suppress(OptionError):
        step = parse_duration(FREQUENCIES.get(frequency, frequency.replace("_", " ")))
        if dated_curves := _align_series(curves, starts, step, options):
            return dated_curves
    text = "The series share no regular time grid, so each is read from its own first point."
    return add_decision(curves, text, is_notice=True)


def _align_series(
    curves: Curves, starts: Sequence[datetime], step: timedelta, options: PreprocessingOptions
) -> Curves | None:
    """Put the series on one grid, cut to the window that most cover unless `options` choose."""
    assert curves.lengths is not None
    grid = TimeGrid(min(starts), step)
    firsts = np.array([grid.get_point_index(start) for start in starts])
    if any((start - grid.start) % step for start in starts) or (options.resample and firsts.any()):
        return None
    stops = firsts + curves.lengths
    first, last = 0, int(stops.max()) - 1
    if not (options.per or options.start or options.end or options.resample):
        try:
            max_gap = GapImputer.from_options(options, grid).max_gap
            first, last = find_common_window(firsts, stops - 1, max_gap)
        except InputError:
            return None
    values = allocate_output((len(curves), last + 1 - first), np.float64, "the curves")
    for row, series, offset in zip(values, curves.values, firsts - first, strict=True):
        inside = series[max(0, -offset) : max(0, len(row) - offset)]
        row[:] = np.nan
        row[max(0, offset) :][: len(inside)] = inside
    n_outside = np.count_nonzero(~np.isnan(curves.values)) - np.count_nonzero(~np.isnan(values))
    faults = dict.fromkeys(("dropped", "outside_window"), int(n_outside))
    return replace(curves, values=values, grid=grid.shift_start(first), lengths=None, faults=faults)
