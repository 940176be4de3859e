"""report.html: one file without scripts or links. The templates escape all text."""

import functools
import os
import sys
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
import numpy as np

from wavemedoids.data.quality import QUALITY_COUNT_LABELS
from wavemedoids.output.report import charts, overview, typical_days
from wavemedoids.output.report.day_type_charts import build_day_type_charts
from wavemedoids.output.report.quality_charts import build_suspect_chart
from wavemedoids.output.report.scatter import compute_scatter_positions, format_dots
from wavemedoids.pipeline.results import ReportData
from wavemedoids.utils.formatting import format_count, format_number, format_percent, format_score
from wavemedoids.utils.types import Array

TEMPLATE_DIRECTORY = Path(__file__).parent
# In CSS pixels. A row of at most MAX_WIDE_COLUMNS charts has the taller plot area.
PLOT_HEIGHT, WIDE_PLOT_HEIGHT, MAX_WIDE_COLUMNS = 150, 190, 2
TOP_MARGIN, RIGHT_MARGIN, LEFT_PADDING = 10, 12, 8
BOTTOM_MARGIN, ROTATED_BOTTOM_MARGIN = 22, 62
CHARACTER_WIDTH, MIN_LABEL_CHARACTERS = 7, 3


class Viewport:
    """A chart's height and margins, and the transform from data to percentages of its plot area."""

    def __init__(self, chart: charts.Chart, n_columns: int) -> None:
        self._x_range, self._y_range = chart.x_range, chart.y_range
        self.height = WIDE_PLOT_HEIGHT if n_columns <= MAX_WIDE_COLUMNS else PLOT_HEIGHT
        n_characters = max([MIN_LABEL_CHARACTERS, *(len(label) for _, label in chart.y_ticks)])
        left = LEFT_PADDING + CHARACTER_WIDTH * n_characters
        bottom = ROTATED_BOTTOM_MARGIN if chart.has_rotated_labels else BOTTOM_MARGIN
        self.height -= bottom - BOTTOM_MARGIN
        self.padding = f"{TOP_MARGIN}px {RIGHT_MARGIN}px {bottom}px {left}px"

    def transform_x(self, x: float | Array) -> float | Array:
        """Return the percentages of the width, from the left."""
        return np.interp(x, self._x_range, (0, 100)).round(2)

    def transform_y(self, y: float | Array) -> float | Array:
        """Return the percentages of the height, from the top."""
        return np.interp(y, self._y_range, (100, 0)).round(1)

    def format_points(self, mark: charts.Mark) -> str:
        """Return the `points` attribute of a polyline or polygon."""
        points = np.column_stack([self.transform_x(mark.x), self.transform_y(mark.y)])
        return ("%.2f,%.1f " * len(points)) % tuple(points.ravel().tolist())


def render_report(data: ReportData) -> str:
    """Return the content of report.html."""
    sections = sorted(path.name for path in TEMPLATE_DIRECTORY.glob("sections/*.html"))
    return render_template("template.html", data=data, summary=data.summary, sections=sections)


def render_template(name: str, **variables: object) -> str:
    """Render the template `name` of this package."""
    return _create_environment(TEMPLATE_DIRECTORY).get_template(name).render(variables)


def find_largest_columns(matrix: list[list[int]], max_count: int) -> list[int]:
    """Return, in ascending order, the indices of the `max_count` columns with the largest sums."""
    return sorted(np.argsort(-np.sum(matrix, axis=0), kind="stable")[:max_count].tolist())


def _create_bytecode_cache() -> jinja2.BytecodeCache | None:
    """Keep the compiled templates beside this module's bytecode, if Python may write there."""
    directory = Path(cache_from_source(__file__)).parent
    if sys.dont_write_bytecode or not os.access(directory, os.W_OK):
        return None
    return jinja2.FileSystemBytecodeCache(str(directory), "template-%s.pyc")


@functools.cache
def _create_environment(directory: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(directory),
        bytecode_cache=_create_bytecode_cache(),
        autoescape=True,
        optimized=False,  # Constant folding takes longer than rendering a report.
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        charts=charts,
        Viewport=Viewport,
        compute_scatter_positions=compute_scatter_positions,
        format_dots=format_dots,
        build_day_type_charts=build_day_type_charts,
        build_suspect_chart=build_suspect_chart,
        overview=overview,
        typical_days=typical_days,
        find_largest_columns=find_largest_columns,
        QUALITY_COUNT_LABELS=QUALITY_COUNT_LABELS,
    )
    environment.filters.update(
        format_integer="{:,}".format,
        format_count=format_count,
        format_number=format_number,
        format_percent=format_percent,
        format_score=format_score,
    )
    return environment
