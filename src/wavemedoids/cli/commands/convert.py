"""`wavemedoids convert`."""

from pathlib import Path

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line
from wavemedoids.data import CurveSource
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.formats.npy import write_converted_curves

WHOLE_SPAN = {"start": "0001-01-01", "end": "9999-01-01"}


@click.command()
@options.add_inputs_argument
@options.add_output_file_option("A .npy file. Ids, classes and times go to sidecar files.")
@options.add_read_options
def convert(inputs: tuple[str, ...], output: Path, read_options: ReadOptions) -> None:
    """Write the preprocessed curves in INPUT as .npy, which every command opens without parsing."""
    options.validate_output_file(output, [".npy"], inputs)
    context = ExecutionContext()
    source = open_curves(inputs, read_options, context)
    print_line(f"Read {source.description}.")
    n_excluded = write_converted_curves(source, output, _open_uncut(inputs, read_options, source))
    counts = source.get_quality_counts(context.communicator)
    print_line(
        f"Wrote {output}. Points filled: {counts['filled']:,}. Readings dropped: "
        f"{counts['dropped']:,}. Curves set aside, which keep their gaps: {n_excluded:,}."
    )


def _open_uncut(
    inputs: tuple[str, ...], read_options: ReadOptions, source: CurveSource
) -> CurveSource | None:
    """Return the curves over their whole span, if the reader chose a shorter window for them.

    A later --per, --from or --to then sees the same readings as in the original.
    """
    grid = source.schema.grid
    is_cut = source.raw_curves.faults.get("outside_window")
    if not (is_cut and grid and grid.has_dates) or any(read_options.preprocessing.window):
        return None
    try:
        uncut = open_curves(inputs, read_options.apply_defaults(WHOLE_SPAN), ExecutionContext())
    except InputError:  # The original would refuse those options too.
        return None
    has_same_curves = uncut.schema.n_curves == source.schema.n_curves
    return uncut if has_same_curves and uncut.schema.n_points > source.schema.n_points else None
