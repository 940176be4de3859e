"""Day-ahead errors on real panels, beside LightGBM's and MSTL's on the same days."""

import click
import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.forecast_peers import backtest_lightgbm, backtest_mstl
from bench.harness.case import import_peer

SWISS_GRID = {"grid_start": "2018-10-29", "grid_step": "15min"}
# name: path, the first test day, omitted meters, reading options
PANELS = {
    "Swiss": ("swiss/households.csv.gz", 35, ["2046645"], SWISS_GRID),
    "London": ("london/2013", 182, ["MAC000004", "MAC000016"], {}),
    "SimBench": ("simbench/2016.csv.gz", 182, [], {}),
    "Cambridge 2009": ("cambridge/2008-2009.csv.gz", 366, [], {}),
    "Cambridge 2015": ("cambridge/2014-2015.csv.gz", 365, [], {}),
    "Cambridge 2023": ("cambridge/2022-2023.csv.gz", 365, [], {}),
}
TEMPERATURE_PANELS = ("Cambridge 2009", "Cambridge 2015")


def load_panel(name):
    """Return the meters, with the gaps that `read_curves` fills, and the first test day."""
    path, first_day, omitted_ids, options = PANELS[name]
    curves = wm.read_curves(datasets.get_data_path(f"meters/{path}"), **options)
    return wm.Curves(curves.values[~np.isin(curves.ids, omitted_ids)], grid=curves.grid), first_day


def sum_days(curves):
    return curves.values.sum(axis=0).reshape(-1, curves.grid.points_per_day)


def compute_error_percent(forecasts, actual):
    return 100 * np.abs(forecasts - actual).mean() / actual.mean()


def measure_panel(name, with_mstl):
    curves, first_day = load_panel(name)
    loads, weekday = sum_days(curves), curves.grid.start.weekday()
    backtest = wm.forecast_curves(curves, backtest_days=len(loads) - first_day).summary()[
        "backtest"
    ]
    errors = {method: score["mae_percent"] for method, score in backtest["methods"].items()}
    peers = {"LightGBM": backtest_lightgbm(import_peer("lightgbm"), loads, weekday, first_day)}
    if with_mstl:
        peers["MSTL"] = backtest_mstl(loads, first_day)
    errors |= {peer: compute_error_percent(each, loads[first_day:]) for peer, each in peers.items()}
    return errors, backtest["coverage"]


def measure_calendar_gains(name):
    """Return the errors with holidays and temperature. The last day serves as the horizon."""
    curves, first_day = load_panel(name)
    curves = wm.Curves(curves.values[:, : -curves.grid.points_per_day], grid=curves.grid)
    holidays = {"holidays": "GB-ENG"}
    temperature = {"covariates": datasets.get_data_path("meters/cambridge/temperature.csv.gz")}
    n_days = len(sum_days(curves)) - first_day
    return [
        wm.forecast_curves(curves, backtest_days=n_days, **options).summary()["backtest"][
            "mae_percent"
        ]
        for options in ({}, holidays, temperature, holidays | temperature)
    ]


def print_row(*cells):
    print(
        "|", " | ".join(f"{c:.2f}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


@click.command()
@click.option("--mstl", is_flag=True, help="Include statsmodels' MSTL, which takes minutes.")
def main(mstl):
    """Print the mean absolute error of each panel's total, in percent of its mean load."""
    rows = []
    for name in PANELS:
        errors, coverage = measure_panel(name, mstl)
        if not rows:
            print_row("panel", *errors, "coverage")
            print_row(*["---"] * (len(errors) + 2))
        rows.append(list(errors.values()))
        print_row(name, *rows[-1], f"{coverage:.1%}")
    ratios = np.exp(np.log(np.array(rows)[:, :1] / rows).mean(axis=0))
    print_row("ours / this, geometric mean", *(f"{ratio:.3f}" for ratio in ratios), "")
    print()
    print_row("panel", "neither", "holidays", "temperature", "both")
    print_row(*["---"] * 5)
    for name in TEMPERATURE_PANELS:
        print_row(name, *measure_calendar_gains(name))


if __name__ == "__main__":
    main()
