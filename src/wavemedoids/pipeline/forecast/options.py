"""The options of a forecast, validated before any input is read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

from wavemedoids.exceptions import Option, OptionError
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.options import FeatureOptions
from wavemedoids.readers import ReadOptions
from wavemedoids.utils.validation import check_integer

type HolidaysLike = str | os.PathLike[str] | Iterable[date | str]

DEFAULT_CLUSTER_COUNT, DEFAULT_RECIPE = 8, "rhythm"
MAX_CLUSTERS = 200
MAX_HORIZON_DAYS = 7
MIN_LEVEL, MAX_LEVEL = 0.5, 0.999
INVALID_READ_OPTIONS = ("per", "resample", "days", "months")  # They break the sequence of days.


@dataclass(frozen=True)
class ForecastOptions:
    """The options of `forecast_curves`, which documents them."""

    read: ReadOptions
    n_clusters: int = DEFAULT_CLUSTER_COUNT
    model: ModelData | None = None
    by: str | None = None
    horizon_days: int = 1
    backtest_days: int | None = None
    level: float = 0.9
    holidays: HolidaysLike | None = None
    covariates: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, maximum in ("n_clusters", MAX_CLUSTERS), ("horizon_days", MAX_HORIZON_DAYS):
            if check_integer(name, value := getattr(self, name)) > maximum:
                raise OptionError(t"{Option(name)} must be from 1 to {maximum}; got {value}.")
        if self.backtest_days is not None:
            check_integer("backtest_days", self.backtest_days, minimum=0)
        if not isinstance(self.level, Real) or not MIN_LEVEL <= self.coverage <= MAX_LEVEL:
            raise OptionError(
                t"{Option('level')} must be a percentage from 50 to 99.9, or the same as a "
                t"fraction; got {self.level!r}."
            )
        if self.model and self.by:
            raise OptionError(
                t"{Option('by')} conflicts with {Option('model')}, which has a recipe."
            )
        self.features.get_recipe()
        keywords = self.read.to_keywords()
        for name in INVALID_READ_OPTIONS:
            if keywords[name] is not None:
                raise OptionError(t"{Option(name)} is not valid: a forecast needs every day.")
            if self.model and (value := self.model.read_options.get(name)) is not None:
                raise OptionError(
                    t"{Option('model')} was fitted with {Option(name, value)}. A forecast needs a "
                    t"model of whole meters, fitted without it."
                )

    @property
    def coverage(self) -> float:
        """The nominal coverage of the intervals, as a fraction."""
        return round(float(self.level / 100 if self.level > 1 else self.level), 12)

    @property
    def features(self) -> FeatureOptions:
        """The recipe that clusters the meters if there is no model."""
        return FeatureOptions(by=self.by or DEFAULT_RECIPE)

    def list_calendar_files(self) -> list[Any]:
        """Return the holidays and covariates that are files, and so inputs of the forecast."""
        sources = self.holidays, self.covariates
        paths = (source for source in sources if isinstance(source, str | os.PathLike))
        return list(filter(os.path.exists, paths))
