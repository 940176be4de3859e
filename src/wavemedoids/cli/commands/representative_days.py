"""`wavemedoids representative-days`."""

from pathlib import Path

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line, print_table
from wavemedoids.output.table_formats import write_table_file
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.representative_days import run_day_selection
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.utils.formatting import format_count, format_number
from wavemedoids.utils.validation import resolve_seed


@click.command("representative-days")
@options.add_inputs_argument
@options.add_integer_option(
    "-n", "-k", "--n-days", "n_days", required=True, help="The number of days, with the peak day."
)
@options.add_output_file_option("A .csv file with a row per selected day.")
@options.add_points_per_day_option
@options.add_seed_option
@options.add_execution_context
@options.add_read_options
def representative_days(
    inputs: tuple[str, ...],
    n_days: int,
    output: Path,
    points_per_day: int | None,
    random_state: int,
    context: ExecutionContext,
    read_options: ReadOptions,
) -> None:
    """Select real days that represent the summed load of the meters in INPUT.

    Their weights reproduce the total energy, and the day of the peak is always among them.
    """
    options.validate_output_file(output, [".csv"], inputs)
    seed = resolve_seed(random_state)
    source = open_curves(inputs, read_options, context)
    print_line(f"Read {source.description}.")
    days = run_day_selection(source, n_days, points_per_day, seed, context)
    header = [days.index_name, "weight", "is_peak"]
    dates = days.dates.astype(str)
    columns = [dates, days.weights, days.is_peak, days.curves]
    write_table_file(output, [*header, *map(str, days.times)], [columns])
    weights = map(format_number, days.weights)
    print_table(header, list(zip(dates, weights, days.is_peak, strict=True)), output.name)
    print_line(
        f"\nWrote {output}: {len(days):,} of {format_count(len(days.labels), 'day')}, RMSE "
        f"{format_number(days.rmse)}. Meters excluded from the sum: {days.n_excluded:,}."
    )
