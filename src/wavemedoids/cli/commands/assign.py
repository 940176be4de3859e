"""`wavemedoids assign`."""

from pathlib import Path

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line
from wavemedoids.cli.summary import print_summary
from wavemedoids.output.directory import check_result_space, validate_output_directory, write_result
from wavemedoids.output.previous_labels import create_label_reader
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.assignment import run_assignment
from wavemedoids.pipeline.customers import open_customers
from wavemedoids.pipeline.serialization import read_model
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.input_paths import list_input_paths


@click.command()
@click.argument("model_path", metavar="MODEL")
@options.add_inputs_argument
@options.add_output_directory_option(required=True)
@options.add_format_option
@click.option(
    "--previous", metavar="DIR", help="An earlier result to compare with.  [default: MODEL]"
)
@options.add_exclude_suspect_option
@options.add_class_options
@options.add_metadata_option
@options.add_execution_context
@options.add_read_options
def assign(
    model_path: str,
    inputs: tuple[str, ...],
    output: str,
    format: str,
    previous: str | None,
    exclude_suspect: bool | None,
    classes: str | None,
    column: str | None,
    metadata: str | None,
    context: ExecutionContext,
    read_options: ReadOptions,
) -> None:
    """Assign the curves in INPUT to the clusters of MODEL, a directory that `cluster` wrote.

    The result says which curves moved, and has a report. If MODEL is a model.json, it has only the
    labels. A recipe that compares the mean day or week takes any number of whole days or weeks.
    For the others, timestamped input is cut to the model's length, from the same weekday and time
    of day. The model stores its preprocessing options, such as --per, --step and --timezone.
    """
    input_paths = list_input_paths(inputs, classes, metadata)
    validate_output_directory(
        output, context.communicator, has_model=False, inputs=input_paths, table_format=format
    )
    known_classes = options.read_known_classes(classes, column)
    model = context.communicator.run_on_root(lambda: read_model(Path(model_path), None))
    source = open_curves(list(inputs), read_options, context, defaults=model.read_options)
    check_result_space(output, source.schema.n_curves, context.communicator)
    customers = open_customers(metadata, source, context.communicator)
    read_previous = create_label_reader(model, previous)
    analysis = run_assignment(
        model,
        source,
        context,
        known_classes,
        customers,
        read_previous,
        exclude_suspect,
        compute_sums=read_previous is not None,
    )
    write_result(analysis, output, input_paths, format)
    print_line(f"Read {analysis.summary.input_description}.")
    print_summary(analysis.summary, output, format)
