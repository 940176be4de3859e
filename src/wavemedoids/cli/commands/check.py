"""`wavemedoids check`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from wavemedoids.cli import options
from wavemedoids.cli.console import MAX_EXAMPLES, format_decision, format_examples, print_line
from wavemedoids.data import CurveBatch, CurveSource
from wavemedoids.data.quality import QUALITY_COUNT_LABELS
from wavemedoids.data.source import fill_padding
from wavemedoids.data.time_grid import format_duration
from wavemedoids.output.table_formats import write_table_file
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.quality.report import QUALITY_COLUMNS, QualityCollector, QualityReport
from wavemedoids.pipeline.quality.rules import DayStatistics
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.decisions import suppress_notices
from wavemedoids.utils.formatting import format_count, quote_text
from wavemedoids.utils.types import Array

type Line = tuple[str, str]  # title, text

TITLE_WIDTH = 11
EXCLUDED = "Set aside"  # the title of the excluded curves
QUALITY_COUNT_TITLES = {"filled": "Gaps", "duplicates": "Duplicates", "repeated_hour": "Averaged"}


class BatchScan(NamedTuple):
    """The number and the first rows of the flagged curves, by title and reason, and the values."""

    counts: dict[Line, int]
    examples: dict[Line, Array]
    minimum: float
    maximum: float
    total: float


@click.command()
@options.add_inputs_argument
@options.add_output_file_option("A .csv file for the quality rules of each meter.", required=False)
@options.add_points_per_day_option
@options.add_execution_context
@options.add_read_options
def check(
    inputs: tuple[str, ...],
    output: Path | None,
    points_per_day: int | None,
    context: ExecutionContext,
    read_options: ReadOptions,
) -> None:
    """Print the inferred format, the data quality and the suspect meters of INPUT."""
    if output:
        options.validate_output_file(output, [".csv"], inputs)
    with suppress_notices():  # They are among the decisions.
        source = open_curves(inputs, read_options, context)
    source = ScreenedSource(source, context, points_per_day)
    curves = DistributedCurves(source, context)
    collector = QualityCollector(source.checker, curves)
    is_checked = bool(output) or source.checker.is_applicable
    # First, since this pass counts the imputed points.
    curve_lines = list(_scan_curves(curves, collector if is_checked else None))
    if is_checked:
        report = collector.build_report()
        curve_lines += _describe_suspects(report)
        if output:
            write_table_file(output, QUALITY_COLUMNS, report.iter_columns())
            curve_lines.append(("Wrote", str(output)))
    curve_lines += [
        ("Decision", format_decision(text, option)) for text, option, _ in source.metadata.decisions
    ]
    quality_lines = _describe_quality_counts(source.get_quality_counts(context.communicator))
    for title, text in (*_describe_schema(source), *quality_lines, *curve_lines):
        print_line(f"{title:<{TITLE_WIDTH}}{text}")


def _describe_schema(source: CurveSource) -> Iterator[Line]:
    schema, grid = source.schema, source.schema.grid
    yield "Layout", source.metadata.description
    yield "Curves", f"{schema.n_curves:,} of {schema.format_shape()}, {schema.dtype}"
    yield "Step", format_duration(grid.step) if grid else "unknown (no timestamps)"
    if schema.unit:
        yield "Unit", schema.unit
    if grid and grid.has_dates:
        yield "Span", grid.format_span(schema.n_points)
    if source.metadata.labels is not None:
        yield "Classes", f"{len(np.unique(source.metadata.labels)):,}"


def _describe_quality_counts(counts: dict[str, int]) -> Iterator[Line]:
    texts = {
        name: f"{label}: {counts[name]:,}" if counts[name] else "none"
        for name, label in QUALITY_COUNT_LABELS.items()
        if name in counts and name != "dropped"
    }
    for name, title in QUALITY_COUNT_TITLES.items():
        if name in texts:
            yield title, texts.pop(name)
    yield "Dropped", "; ".join(texts.values()) or "none"


def _describe_suspects(report: QualityReport) -> Iterator[Line]:
    text = f"{report.n_suspect:,} of {format_count(report.n_meters, 'meter')}"
    text = f"{text} ({report.describe_rules()})" if report.n_suspect else "none"
    if not report.is_day_known:
        text += f"; a day is taken as {report.day_length} points, see --points-per-day"
    yield "Suspect", text
    for meter in report.worst:
        yield "", f"{quote_text(meter.id)}: {meter.flags}"
    if report.n_suspect > len(report.worst):
        yield "", f"and {report.n_suspect - len(report.worst):,} more; -o FILE lists all"


def _scan_batch(batch: CurveBatch) -> BatchScan:
    values = batch.values
    with np.errstate(over="ignore", invalid="ignore"):
        total = values.sum(dtype=np.float64)
    if batch.lengths is not None:
        values = fill_padding(values, batch.lengths, np.nan)
    statistics = DayStatistics.from_readings(values.reshape(len(values), -1), values[0].size, 0)
    (minima,), (maxima,) = statistics.minima, statistics.maxima
    excluded = list(batch.exclusions)
    minima[excluded], maxima[excluded] = np.inf, -np.inf
    rows = defaultdict[Line, list[int]](list)
    for row, reason in batch.exclusions.items():
        rows[EXCLUDED, f" ({reason})"].append(row)
    masks = {("Flat", ""): minima == maxima, ("Negative", ""): minima < 0}
    flagged_rows = {key: np.array(indices) for key, indices in rows.items()}
    flagged_rows |= {key: np.flatnonzero(mask) for key, mask in masks.items()}
    counts = {key: len(indices) for key, indices in flagged_rows.items()}
    examples = {key: batch.start + indices[:MAX_EXAMPLES] for key, indices in flagged_rows.items()}
    return BatchScan(counts, examples, minima.min(), maxima.max(), total)


def _scan_curves(curves: DistributedCurves, collector: QualityCollector | None) -> Iterator[Line]:
    """Read all curves, and describe the excluded, constant and negative ones, and the values."""

    def process_batch(batch: CurveBatch) -> BatchScan:
        batch = curves.source.impute_missing(batch)
        if collector:
            collector.add_batch(batch)
        return _scan_batch(batch)

    counts = Counter[Line]()
    examples = defaultdict[Line, list[str]](list)
    minimum, maximum, total, ids = np.inf, -np.inf, 0.0, curves.source.metadata.ids
    for scan in curves.map_batches("Checking", process_batch):
        minimum, maximum = min(minimum, scan.minimum), max(maximum, scan.maximum)
        total += float(scan.total)
        counts.update(scan.counts)
        for key, rows in scan.examples.items():
            for row in rows[: MAX_EXAMPLES - len(examples[key])]:
                examples[key].append(f"row {row}" if ids is None else quote_text(ids[row]))

    if all(title != EXCLUDED for title, _ in counts):
        yield EXCLUDED, "none"
    for (title, reason), count in sorted(counts.items(), key=lambda item: item[0][0] != EXCLUDED):
        names = format_examples(examples[title, reason], count)
        yield title, f"{format_count(count, 'curve')}{reason}: {names}" if count else "none"
    if minimum <= maximum:
        yield "Values", f"{minimum:g} to {maximum:g}, in sum {total:.10g}"
