"""The arguments and flags that several commands share.

Each parameter has the name of its Python keyword, by which errors are mapped to flags.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from wavemedoids.cli.console import print_notices
from wavemedoids.distances import METRICS
from wavemedoids.exceptions import OutputError
from wavemedoids.features import KINDS, RECIPES, TRANSFORMS
from wavemedoids.features.steps.approximation import PERIOD_DAYS
from wavemedoids.output.table_formats import TABLE_FORMATS
from wavemedoids.parallel.context import open_context
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers import ReadOptions, read_classes
from wavemedoids.readers.decisions import LOGGER
from wavemedoids.readers.input_paths import list_input_paths
from wavemedoids.readers.options import CHOICES, KEYWORDS
from wavemedoids.utils.atomic import check_output

type Callback = Callable[..., Any]
type Decorator = Callable[[Callback], Callback]


def compose_decorators(*decorators: Decorator) -> Decorator:
    """Return a decorator that is equivalent to `decorators`, written from top to bottom."""
    return lambda callback: functools.reduce(lambda f, add: add(f), reversed(decorators), callback)


def add_choice_option(flag: str, choices: Iterable[str], help: str, **settings: Any) -> Decorator:
    """Add a flag that takes one of `choices`."""
    return click.option(flag, type=click.Choice(list(choices)), help=help, **settings)


def add_integer_option(*names: str, help: str, metavar: str = "N", **settings: Any) -> Decorator:
    """Add a flag that takes an integer, whose range the library validates."""
    return click.option(*names, type=int, metavar=metavar, help=help, **settings)


def add_output_directory_option(**settings: Any) -> Decorator:
    """Add -o for a command that writes a result directory."""
    return click.option("-o", "--output", metavar="DIR", help="The output directory.", **settings)


def add_output_file_option(help: str, required: bool = True) -> Decorator:
    """Add -o for a command that writes one file."""
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", metavar="FILE", type=path, required=required, help=help)


def add_recipe_options(default: str | None) -> Decorator:
    """Add the flags for the keywords of `resolve_recipe`."""
    descriptions = "; ".join(f"{name}: {recipe.description}" for name, recipe in RECIPES.items())
    return compose_decorators(
        add_choice_option(
            "--by",
            RECIPES,
            f"What to compare curves by. {descriptions}.",
            default=default,
            show_default=True if default else "energy; timing with --per or --period",
        ),
        click.option("--wavelet", metavar="NAME", help="Override the wavelet: haar, db4, sym8..."),
        add_choice_option("--transform", TRANSFORMS, "Override the recipe's transform."),
        add_choice_option("--kind", KINDS, "Override the recipe's kind of energy."),
        add_choice_option(
            "--period",
            PERIOD_DAYS,
            "Compare the mean day or week, with --by profile, timing or shape.  "
            "[default: day; week with --per week]",
        ),
        add_points_per_day_option,
    )


def add_metric_options(callback: Callback) -> Callback:
    """Add the flags for the keywords of `resolve_metric`."""
    summaries = {name: str(inspect.getdoc(each)).splitlines()[0] for name, each in METRICS.items()}
    descriptions = " ".join(f"{name}: {summary}" for name, summary in summaries.items())
    return compose_decorators(
        click.option(
            "--metric",
            type=click.Choice(list(METRICS), case_sensitive=False),
            help=f"The distance between features. {descriptions}  [default: set by --by]",
        ),
        click.option(
            "--scale-channels/--no-scale-channels",
            default=None,
            help="Give all channels equal weight.  [default: if their units differ]",
        ),
        click.option("--p", type=float, help="The exponent of --metric minkowski."),
        click.option("--window", type=float, help="Maximum time shift, as a fraction of a curve."),
        click.option(
            "--metric-param",
            "metric_params",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_parse_metric_params,
            help="A parameter of the metric: c (msm), penalty (adtw), or radius, the maximum time "
            "shift in points. May be repeated.",
        ),
    )(callback)


def _parse_metric_params(
    context: click.Context, parameter: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, float] | None:
    values: dict[str, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name in values:
            raise click.BadParameter(f"{name!r} is set twice.")
        try:
            values[name] = int(text) if text.isdecimal() else float(text)
        except ValueError:
            raise click.BadParameter(
                f"expected NAME=NUMBER, like c=1; got {assignment!r}."
            ) from None
    return values or None


def add_read_options(callback: Callback) -> Callback:
    """Add the flags of `read_curves`. The callback receives them as `read_options`."""

    @functools.wraps(callback)
    def invoke_callback(**keywords: Any) -> Any:
        values = {name: keywords.pop(name, None) for name in KEYWORDS}
        read_options = ReadOptions.from_keywords(**drop_unset_keywords(values))
        with print_notices(LOGGER):
            return callback(read_options=read_options, **keywords)

    return _add_read_flags(invoke_callback)


def add_execution_context(callback: Callback) -> Callback:
    """Add --threads. The callback runs within an ExecutionContext, and receives it as `context`."""

    @add_integer_option("--threads", "n_threads", help="Threads per process.  [default: its cores]")
    @functools.wraps(callback)
    def invoke_callback(n_threads: int | None, **keywords: Any) -> Any:
        with open_context(click.get_current_context().obj, n_threads) as context:
            return callback(context=context, **keywords)

    return invoke_callback


def drop_unset_keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the flags that were not passed, so that the library's defaults apply."""
    return {name: value for name, value in keywords.items() if value is not None}


def read_known_classes(path: str | None, column: str | None) -> dict[str, str] | None:
    """Read the file that --labels names, if any."""
    if column and not path:
        raise click.UsageError("--label-column requires --labels.")
    return read_classes(path, column) if path else None


def validate_output_file(path: Path, suffixes: Sequence[str], inputs: Iterable[str]) -> None:
    """Reject an output file that has none of `suffixes`, is one of `inputs` or is not writable."""
    if path.suffix.lower() not in suffixes:
        patterns = " or ".join(f"*{suffix}" for suffix in suffixes)
        raise OutputError(f"The output file must be named {patterns}; got {path}.")
    check_output(path.parent, [path.name], list_input_paths(*inputs))


add_format_option = add_choice_option(
    "--format",
    TABLE_FORMATS,
    "The format of the tables with a row per curve.",
    default="csv",
    show_default=True,
)
add_inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
add_seed_option = add_integer_option(
    "--seed", "random_state", default=0, help="Random seed.  [default: 0]"
)
add_points_per_day_option = add_integer_option(
    "--points-per-day", help="Points in a day, without timestamps."
)
add_exclude_suspect_option = click.option(
    "--exclude-suspect/--no-exclude-suspect",
    default=None,
    help="Exclude the meters that `check` flags.",
)
add_class_options = compose_decorators(
    click.option("--labels", "classes", metavar="FILE", help="A table of ids and known classes."),
    click.option("--label-column", "column", metavar="NAME", help="Its column of classes."),
)
add_metadata_option = click.option(
    "--metadata",
    metavar="FILE",
    help="A customer table with ids, whose columns are related to the clusters.",
)
_add_read_flags = compose_decorators(
    add_choice_option("--per", CHOICES["per"], "Segment each meter into daily or weekly curves."),
    click.option("--from", "start", metavar="TIME", help="First date or time to include."),
    click.option("--to", "end", metavar="TIME", help="Last date, or first time to exclude."),
    add_choice_option("--days", CHOICES["days"], "Keep only these days."),
    click.option("--months", metavar="LIST", help="Keep only these months, such as 12,1,2."),
    click.option("--step", metavar="DURATION", help="Aggregate to a coarser step, such as 1h."),
    click.option("--unit", metavar="UNIT", help="The unit of the readings, such as kWh."),
    add_choice_option("--quantity", CHOICES["quantity"], "--step sums energy and averages power."),
    click.option("--grid-start", metavar="TIME", help="The first point's time, if it has none."),
    click.option("--grid-step", metavar="DURATION", help="The time between undated points."),
    click.option("--channel-axis", type=int, metavar="1|-1", help="The channels of a 3-D array."),
    click.option("--periods", metavar="FILE", help="Fold light curves on these ids' periods."),
    click.option("--bin", metavar="STEP", help="Average irregular readings in bins, such as 2d."),
    click.option("--timezone", metavar="ZONE", help="Convert to, for example, Europe/London."),
    click.option("--input-timezone", metavar="ZONE", help="The zone of timestamps with no offset."),
    add_choice_option(
        "--hemisphere", CHOICES["hemisphere"], "For the seasons.  [default: the zone's, or north]"
    ),
    add_choice_option("--timestamps", CHOICES["timestamps"], "Which end of an interval they mark."),
    click.option("--channel", metavar="NAME", help="A meter's channel: a, a+b, a-b, or a,b."),
    click.option("--channel-column", metavar="NAME", help="The column of channels."),
    add_choice_option("--registers", CHOICES["registers"], "How to treat cumulative readings."),
    add_integer_option("--resample", metavar="POINTS", help="Resample curves to this length."),
    add_integer_option(
        "--max-gap", metavar="POINTS", help="Longest gap to interpolate.  [default: 2 hours, or 8]"
    ),
    click.option(
        "--max-missing",
        type=float,
        metavar="FRACTION",
        help=f"Maximum fraction of missing points.  [default: {PreprocessingOptions.max_missing}]",
    ),
    add_choice_option(
        "--layout",
        CHOICES["layout"],
        "A row is a curve, a reading, a meter's day, a time, or an ISSDA record.",
    ),
    click.option("--header/--no-header", default=None, help="Whether columns have names."),
    add_choice_option("--first-column", CHOICES["first_column"], "Its content in a wide table."),
    click.option("--meter-column", metavar="NAME", help="The column of meter ids."),
    click.option("--time-column", metavar="NAME", help="The column of timestamps."),
    click.option("--value-column", metavar="NAME", help="The column of readings."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    add_choice_option("--date-order", CHOICES["date_order"], "The order of fields in 01/02/2024."),
    add_choice_option("--decimal", CHOICES["decimal"], "The decimal mark."),
    add_choice_option("--dtype", CHOICES["dtype"], "The precision.  [default: float64 for text]"),
)
