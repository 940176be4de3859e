from wavemedoids.utils.types import Array

def parse_numeric_rows(
    text: bytes,
    separator: int,
    decimal_mark: int,
    targets: Array,
    numbers: Array,
    key_bytes: Array,
    key_offsets: Array,
) -> bool: ...
