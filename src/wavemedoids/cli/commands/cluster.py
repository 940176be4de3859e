"""`wavemedoids cluster`."""

import re
from typing import Any

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line
from wavemedoids.cli.summary import print_summary
from wavemedoids.evaluation.k_selection import MAX_K_VALUES
from wavemedoids.medoids.options import MERGE_METHODS, METHODS, SWAP_METHODS
from wavemedoids.output.directory import check_result_space, validate_output_directory, write_result
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.clustering import run_clustering
from wavemedoids.pipeline.customers import open_customers
from wavemedoids.pipeline.options import ClusteringOptions
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.input_paths import list_input_paths

K_RANGE_PATTERN = re.compile(r"\s*([0-9]{1,12})(?:(?:\.\.|-)([0-9]{1,12}))?\s*")


def parse_k_values(ctx: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    """Parse comma-separated integers and inclusive ranges."""
    k_values: list[int] = []
    for part in text.split(","):
        match = K_RANGE_PATTERN.fullmatch(part)
        values = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not values:
            raise click.BadParameter(f"{text!r} is not an integer like 5, or a range like 2..12.")
        if len(k_values) + len(values) > MAX_K_VALUES:
            raise click.BadParameter(f"{text!r} has more than {MAX_K_VALUES} values.")
        k_values += values
    return k_values


@click.command()
@options.add_inputs_argument
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    metavar="K",
    required=True,
    callback=parse_k_values,
    help="The number of clusters, or several to select from: 2..12 or 5,10,20.",
)
@options.add_output_directory_option(required=True)
@options.add_format_option
@options.add_class_options
@options.add_metadata_option
@options.add_execution_context
@options.add_recipe_options(default=None)
@options.add_metric_options
@options.add_seed_option
@options.add_choice_option("--method", METHODS, "The k-medoids algorithm.  [default: auto]")
@options.add_integer_option("--n-init", help="The number of initializations.  [default: auto]")
@options.add_integer_option("--n-subsamples", help="The number of subsamples.")
@options.add_integer_option("--subsample-size", help="The number of curves in a subsample.")
@options.add_choice_option("--subsample-method", SWAP_METHODS, "The algorithm for a subsample.")
@options.add_choice_option("--merge", MERGE_METHODS, "How the subsamples' medoids are merged.")
@click.option("--refine/--no-refine", default=True, help="Refine the merged medoids on all curves.")
@options.add_exclude_suspect_option
@options.add_read_options
def cluster(
    inputs: tuple[str, ...],
    output: str,
    format: str,
    classes: str | None,
    column: str | None,
    metadata: str | None,
    context: ExecutionContext,
    read_options: ReadOptions,
    **keywords: Any,
) -> None:
    """Cluster the curves in INPUT, which is one or more files, a directory or a pattern.

    DIR receives a label for each curve, the clusters' curves, a model for `assign` and a report.
    """
    keywords = options.drop_unset_keywords(keywords) | read_options.explicit_keywords
    clustering_options = ClusteringOptions.from_keywords(**keywords)
    cluster_to_directory(
        list(inputs), output, clustering_options, context, classes, column, metadata, format
    )


def cluster_to_directory(
    inputs: Any,
    output: str,
    clustering_options: ClusteringOptions,
    context: ExecutionContext,
    classes: str | None = None,
    column: str | None = None,
    metadata: str | None = None,
    table_format: str = "csv",
) -> None:
    """Cluster `inputs`, write the result to `output` and print its summary. Collective."""
    input_paths = list_input_paths(inputs, classes, metadata)
    validate_output_directory(
        output, context.communicator, has_model=True, inputs=input_paths, table_format=table_format
    )
    known_classes = options.read_known_classes(classes, column)
    source = open_curves(inputs, clustering_options.read, context)
    print_line(f"Read {source.description}.")
    check_result_space(output, source.schema.n_curves, context.communicator)
    customers = open_customers(metadata, source, context.communicator)
    analysis = run_clustering(source, clustering_options, context, known_classes, customers)
    write_result(analysis, output, input_paths, table_format)
    print_summary(analysis.summary, output, table_format)
