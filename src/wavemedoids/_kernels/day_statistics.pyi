from typing import Any

from numpy.typing import NDArray

def summarize_days(values: NDArray[Any], day_length: int, offset: int) -> NDArray[Any]: ...
