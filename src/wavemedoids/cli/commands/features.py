"""`wavemedoids features`."""

from pathlib import Path
from typing import Any

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line
from wavemedoids.output.tables import write_features
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.feature_table import FeatureTable
from wavemedoids.pipeline.options import FeatureOptions
from wavemedoids.readers import ReadOptions, open_curves


@click.command()
@options.add_inputs_argument
@options.add_output_file_option("A .csv or .parquet table with ids and names, or a .npy array.")
@options.add_recipe_options(default="energy")
@options.add_execution_context
@options.add_read_options
def features(
    inputs: tuple[str, ...],
    output: Path,
    context: ExecutionContext,
    read_options: ReadOptions,
    **keywords: Any,
) -> None:
    """Write a row of features for each curve in INPUT, in input order.

    A curve whose gaps cannot be filled, or a cumulative register among interval meters, gets NaN.
    """
    options.validate_output_file(output, [".csv", ".npy", ".parquet"], inputs)
    feature_options = FeatureOptions(**keywords)
    source = open_curves(inputs, read_options, context)
    print_line(f"Read {source.description}.")
    table = FeatureTable(source, feature_options, context)
    write_features(output, table)
    print_line(
        f"Wrote {output}: {len(table.names):,} features per curve. "
        f"Flat curves: {table.exclusions.n_constant:,}. Curves with gaps that cannot be filled, "
        f"written as NaN: {table.exclusions.n_with_gaps:,}."
    )
    if n_registers := table.exclusions.n_suspect:
        print_line(
            f"Cumulative registers, written as NaN unless --registers keep: {n_registers:,}."
        )
