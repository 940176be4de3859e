"""The metrics by name. To add one, define it in `metrics/` and list it in `METRICS`."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from wavemedoids.distances.base import Metric
from wavemedoids.distances.metrics import angular, elastic, minkowski, sbd, wer
from wavemedoids.distances.metrics.callable import CallableMetric, MetricFunction
from wavemedoids.distances.precomputed import PRECOMPUTED
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.utils.validation import check_choice

type MetricLike = str | MetricFunction | Metric
type MetricParams = Mapping[str, Any] | None

METRICS: dict[str, type[Metric]] = {
    "euclidean": minkowski.EuclideanMetric,
    "manhattan": minkowski.ManhattanMetric,
    "chebyshev": minkowski.ChebyshevMetric,
    "minkowski": minkowski.MinkowskiMetric,
    "cosine": angular.CosineMetric,
    "correlation": angular.CorrelationMetric,
    "dtw": elastic.DTWMetric,
    "adtw": elastic.ADTWMetric,
    "msm": elastic.MSMMetric,
    "sbd": sbd.SBDMetric,
    "wer": wer.WERMetric,
}
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def resolve_metric(
    metric: MetricLike, metric_params: MetricParams = None, **parameters: Any
) -> Metric:
    """Return the validated metric for a name or a function. Parameters that are None are unset.

    `metric_params` overrides `parameters`. A function receives it as keyword arguments.
    """
    if metric_params is not None and (overrides := check_metric_params(metric_params)):
        if callable(metric):
            return resolve_metric(partial(metric, **overrides), **parameters)
        return _resolve_with_overrides(metric, parameters, overrides)
    parameters = {key: value for key, value in parameters.items() if value is not None}
    is_numeric = not parameters or set(map(type, parameters.values())) <= {int, float}
    if is_numeric and isinstance(metric, str) and metric in METRICS:
        return _create_cached_metric(metric, METRICS[metric], **parameters)
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        check_parameters(CallableMetric.name, parameters)
        return CallableMetric(metric)
    name = ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    if isinstance(name, str) and name == PRECOMPUTED:
        raise OptionError(
            t"{Option('metric', name)} is only valid where the input is a distance matrix, "
            t"as in kmedoids, nearest_neighbors and silhouette."
        )
    check_choice("metric", name, METRICS)
    return _create_metric(name, METRICS[name], **parameters)


def resolve_metric_or_precomputed(
    metric: MetricLike, metric_params: MetricParams = None, **parameters: Any
) -> Metric | str:
    """Return the result of `resolve_metric`, or `PRECOMPUTED`."""
    if isinstance(metric, str) and metric == PRECOMPUTED:
        check_parameters(PRECOMPUTED, parameters | check_metric_params(metric_params))
        return PRECOMPUTED
    return resolve_metric(metric, metric_params, **parameters)


def check_metric_params(metric_params: MetricParams) -> dict[str, Any]:
    """Return the option `metric_params` as a dict."""
    if metric_params is None:
        return {}
    if not isinstance(metric_params, Mapping) or not all(isinstance(k, str) for k in metric_params):
        raise OptionError(
            t"{Option('metric_params')} must map parameter names to values, like "
            t"{{'c': 1.0}}; got {metric_params!r}."
        )
    return dict(metric_params)


def _resolve_with_overrides(
    metric: str | Metric, parameters: dict[str, Any], overrides: dict[str, Any]
) -> Metric:
    """Report an invalid entry of `overrides` as an error in the option `metric_params`."""
    if isinstance(metric, Metric):
        parameters = metric.get_parameters()
        metric = metric.name
    try:
        if isinstance(metric, str) and (name := ALIASES.get(metric, metric)) in METRICS:
            check_parameters(name, overrides)
        return resolve_metric(metric, **parameters | overrides)
    except OptionError as error:
        if error.parameter not in overrides:
            raise
        # A command has no flags for the keys, so they are plain text.
        message = t"Invalid {Option('metric_params')}: "
        for part in error.parts:
            is_key = isinstance(part, Option) and part.name in overrides
            message += t"{str(part) if is_key else part}"
        raise OptionError(message) from None


def check_parameters(metric_name: str, parameters: dict[str, Any]) -> None:
    """Reject parameters that are not None and that the metric, or `PRECOMPUTED`, does not take."""
    for key, value in parameters.items():
        if value is None or key in _get_parameter_names(metric_name):
            continue
        message = t"{Option(key, value)} is not valid with {Option('metric', metric_name)}."
        if names := [name for name in METRICS if key in _get_parameter_names(name)]:
            message += t" It applies to {Option('metric', names[0])}"
            message += t"{''.join(f', {name!r}' for name in names[1:])}."
        if valid_keys := _get_parameter_names(metric_name):
            message += t" The parameters of {metric_name} are: {', '.join(valid_keys)}."
        raise OptionError(message)


def _create_metric(name: str, metric_type: type[Metric], /, **parameters: Any) -> Metric:
    check_parameters(name, parameters)
    return metric_type(**parameters).simplify()


# Metrics are immutable, and validating one takes a tenth of a small call.
_create_cached_metric = lru_cache(typed=True)(_create_metric)


def _get_parameter_names(metric_name: str) -> list[str]:
    return METRICS.get(metric_name, Metric).get_parameter_names()
