"""`wavemedoids forecast`."""

from typing import Any

import click

from wavemedoids.api import load
from wavemedoids.cli import options
from wavemedoids.cli.console import print_line, print_table
from wavemedoids.features import RECIPES
from wavemedoids.output.directory import validate_output_directory
from wavemedoids.output.forecast import FORECAST_FILES, write_forecast
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.forecast.results import METHOD_NAMES, Backtest, ForecastData
from wavemedoids.pipeline.forecast.run import run_forecast
from wavemedoids.readers import ReadOptions
from wavemedoids.readers.input_paths import list_input_paths
from wavemedoids.utils.formatting import format_count, format_number, format_percent, format_score
from wavemedoids.utils.validation import resolve_seed


@click.command()
@options.add_inputs_argument
@options.add_integer_option(
    "-k", "--clusters", "n_clusters", metavar="K", help="The number of clusters.  [default: 8]"
)
@options.add_choice_option("--by", RECIPES, "What to cluster the meters by.  [default: rhythm]")
@click.option("--model", metavar="DIR", help="Use the clusters that `cluster` wrote to DIR.")
@options.add_integer_option("--horizon-days", help="The days to forecast, 1 to 7.  [default: 1]")
@options.add_integer_option(
    "--backtest-days", help="The last days to backtest on.  [default: a quarter of the span]"
)
@click.option("--level", type=float, help="The intervals' coverage, in percent.  [default: 90]")
@click.option(
    "--holidays", metavar="CODE|FILE", help="A country such as CH or GB-ENG, or a file of dates."
)
@click.option(
    "--covariates", metavar="FILE", help="Series such as temperature, which cover the horizon."
)
@options.add_output_directory_option(required=True)
@options.add_seed_option
@options.add_execution_context
@options.add_read_options
def forecast(
    inputs: tuple[str, ...],
    output: str,
    model: str | None,
    random_state: int,
    context: ExecutionContext,
    read_options: ReadOptions,
    **keywords: Any,
) -> None:
    """Cluster the meters in INPUT, and forecast each cluster's load and the total.

    DIR receives the forecast with its prediction intervals, a day-ahead backtest and a report.
    """
    communicator = context.communicator
    if model and keywords["n_clusters"] is not None:
        raise click.UsageError("-k conflicts with --model, which has its own clusters.")
    keywords["model"] = model and communicator.run_on_root(lambda: load(model))
    forecast_options = ForecastOptions(
        read_options, seed=resolve_seed(random_state), **options.drop_unset_keywords(keywords)
    )
    input_paths = list_input_paths(inputs, *forecast_options.list_calendar_files())
    validate_output_directory(
        output, communicator, has_model=False, inputs=input_paths, names=FORECAST_FILES
    )
    data = run_forecast(list(inputs), forecast_options, context)
    write_forecast(data, output, context, input_paths)
    _print_forecast(data)
    print_line(f"\nWrote {output}; open {output}/report.html")


def _print_forecast(data: ForecastData) -> None:
    unit = f" {data.value_unit}" if data.unit else ""
    total = data.forecast[-1].ravel()
    print_line(f"Read {data.input_description}.")
    print_line(
        f"\nForecast {format_count(data.span.n_days, 'day')} from {data.span.grid.start:%Y-%m-%d}, "
        f"in {format_count(len(data.sizes), 'cluster')}. The total has a mean of "
        f"{format_number(total.mean())}{unit}, and a peak of {format_number(total.max())}{unit} on "
        f"{data.span.grid.get_time(int(total.argmax())):%A at %H:%M}."
    )
    if data.backtest:
        _print_backtest(data.backtest, data.options["level"])
    print_line()
    for note in data.notes:
        print_line(note)


def _print_backtest(backtest: Backtest, level: float) -> None:
    print_line(
        f"Backtest on the last {format_count(backtest.span.n_days, 'day')}, one day ahead: the "
        f"{100 * level:g}% interval covers {format_percent(backtest.coverage)} of the readings."
    )
    rows = []
    for score in backtest.scores:
        row = [
            METHOD_NAMES[score.method],
            format_number(score.mae),
            format_score(score.mae_percent),
        ]
        interval = " to ".join(filter(None, map(format_score, score.ratio_interval)))
        is_reported = score is backtest.scores[0]
        rows.append([*row, "", ""] if is_reported else [*row, format_score(score.ratio), interval])
    print_table(["method", "mean error", "% of load", "ours / this", "95% interval"], rows)
