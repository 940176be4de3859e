"""Day-ahead backtests by other libraries, on loads of shape (n_days, points_per_day)."""

import warnings

import numpy as np

from bench.harness.case import import_peer

LAG_DAYS = (1, 2, 3, 7, 8, 14)
LONG_WINDOW_DAYS = 28
REFIT_INTERVAL_DAYS = 14
MSTL_WINDOW_DAYS = 56


def backtest_lightgbm(lightgbm, loads, first_weekday, first_day):
    """Return the forecasts of `loads[first_day:]` by 200 trees, refitted every 14 days."""
    n_days, n_slots = loads.shape
    days = np.arange(max(LAG_DAYS), n_days)
    base = np.array([loads[day - 7 : day].mean(axis=0) for day in days])
    long_means = [loads[max(0, day - LONG_WINDOW_DAYS) : day].mean(axis=0) for day in days]
    columns = [loads[days - lag] - base for lag in LAG_DAYS]
    yesterday = columns[0]
    columns += [
        long_means - base,
        yesterday.mean(axis=1, keepdims=True),
        yesterday[:, -1:],
        np.arange(n_slots),
        (days[:, None] + first_weekday) % 7,
    ]
    X, targets = np.stack(np.broadcast_arrays(*columns), axis=2), loads[days] - base
    forecasts = []
    for start in range(first_day - days[0], len(days), REFIT_INTERVAL_DAYS):
        training = lightgbm.Dataset(X[:start].reshape(-1, X.shape[2]), targets[:start].ravel())
        model = lightgbm.train({"learning_rate": 0.05, "verbose": -1}, training, 200)
        rows = slice(start, start + REFIT_INTERVAL_DAYS)
        changes = model.predict(X[rows].reshape(-1, X.shape[2]))
        forecasts.append(base[rows] + changes.reshape(-1, n_slots))
    return np.concatenate(forecasts)


def backtest_mstl(loads, first_day):
    """Return the forecasts of `loads[first_day:]` by MSTL on 56 days, with ETS on the remainder."""
    mstl = import_peer("statsmodels.tsa.seasonal").MSTL
    ets = import_peer("statsmodels.tsa.api").ETSModel
    n_slots, forecasts = loads.shape[1], []
    for day in range(first_day, len(loads)):
        history = loads[max(0, day - MSTL_WINDOW_DAYS) : day].ravel()
        seasonal = mstl(history, periods=(n_slots, 7 * n_slots)).fit().seasonal
        with warnings.catch_warnings(action="ignore"):
            model = ets(history - seasonal.sum(axis=1)).fit(disp=False)
        next_seasonal = seasonal[-n_slots:, 0] + seasonal[-7 * n_slots : -6 * n_slots, 1]
        forecasts.append(model.forecast(n_slots) + next_seasonal)
    return np.array(forecasts)
