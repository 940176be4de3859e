"""Day-ahead backtests."""

from functools import partial

import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.forecast import compute_error_percent, load_panel, sum_days
from bench.forecast_peers import backtest_lightgbm, backtest_mstl
from bench.harness.case import Benchmark, bind_modules, register_case


@register_case(peer="LightGBM", target=20, quick=True)
@register_case(peer="MSTL", target=100)
def benchmark_backtest_of_total(peer):
    curves, first_day = load_panel("Cambridge 2015")
    loads, weekday = sum_days(curves), curves.grid.start.weekday()
    total = wm.Curves(loads.reshape(1, -1), grid=curves.grid)

    def run_backtest():
        result = wm.forecast_curves(total, backtest_days=len(loads) - first_day)
        return result.backtest["forecast"].to_numpy().reshape(-1, loads.shape[1])

    peers = {
        "LightGBM": bind_modules(
            ["lightgbm"],
            lambda m: backtest_lightgbm(m, loads, weekday, first_day),
            needs_warm_up=False,
        ),
        "MSTL": bind_modules(
            ["statsmodels.tsa.api"], lambda _: backtest_mstl(loads, first_day), needs_warm_up=False
        ),
    }
    quality = partial(compute_error_percent, actual=loads[first_day:])
    return Benchmark(run_backtest, {peer: peers[peer]}, quality=quality, quality_name="error in %")


@register_case(grown="days", within=11)
@register_case(grown="meters", within=11)
def benchmark_ten_times_the_input(grown):
    n_meters, n_days = (100, 140) if grown == "days" else (4000, 70)
    factors = (1, 10) if grown == "days" else (10, 1)
    large = datasets.simulate_loads(n_meters * factors[0], 48 * n_days * factors[1])
    small = np.ascontiguousarray(large[:n_meters, : 48 * n_days])
    forecast = partial(wm.forecast_curves, grid_start="2024-01-01", grid_step="30min")
    return Benchmark(partial(forecast, large), references={"a tenth": partial(forecast, small)})
