from wavemedoids.utils.types import Array

def encode_ticks(ticks: Array, codes: Array, max_keys: int) -> tuple[int, int, int] | None: ...
def summarize_readings(
    series_codes: Array,
    time_codes: Array,
    values: Array,
    rows: Array,
    points: Array,
    off_grid: int,
    spans: Array,
    time_counts: Array,
) -> None: ...
def scatter_readings(
    series_codes: Array,
    time_codes: Array,
    values: Array,
    rows: Array,
    points: Array,
    scales: Array,
    grid: Array,
) -> None: ...
def stack_columns(columns: list[Array], out: Array) -> bool: ...
