"""Forecasts per cluster: from meters to summed loads, their backtest and their forecast."""
