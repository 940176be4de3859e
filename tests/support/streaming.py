"""Thresholds under which small inputs are clustered on a sample."""

STREAMING_DEFAULTS = {
    "MAX_UNSAMPLED_ROWS": 1000,
    "MIN_SAMPLE_ROWS": 4000,
    "SAMPLE_ROWS_PER_CLUSTER": 100,
    "EXPENSIVE_SAMPLE_ROWS_PER_CLUSTER": 100,
    "MAX_SUBSAMPLE_SIZE": 300,
}
