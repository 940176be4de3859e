"""Type aliases that all layers use."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas

# An alias is evaluated lazily, so signatures can be inspected without these slow imports.
type DataFrame = pandas.DataFrame
type Figure = matplotlib.figure.Figure
type Array = NDArray[Any]
type Seed = int | np.random.Generator | np.random.RandomState | None
