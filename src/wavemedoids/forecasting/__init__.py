"""Day-ahead forecasts of summed load, on arrays of shape (n_days, points_per_day).

Every function is causal: a forecast made at the end of day `origin` depends on no later day. One
pass over the days is therefore both the fit and the backtest.
"""
