from wavemedoids.utils.types import Array

MAX_TAPS: int
MAX_FEATURES: int
MAX_LANES: int
MAX_DFT_POINTS: int
DFT_FREQUENCY_MULTIPLE: int
ROW_OK: int
ROW_CONSTANT: int
ROW_NEEDS_RESCALING: int

def compute_energies(
    rows: Array, filters: Array, is_decimated: bool, kind: str, features: Array, states: Array
) -> None: ...
def compute_spectral_energies(
    spectra: Array,
    scale_gains: Array,
    low_pass_gains: Array,
    kind: str,
    features: Array,
    states: Array,
) -> None: ...
def compute_dft_energies(
    rows: Array, basis: Array, gains: Array, kind: str, features: Array, states: Array
) -> None: ...
def compute_approximations(
    rows: Array,
    weights: Array,
    starts: Array,
    period: int,
    features: Array,
    states: Array,
    is_relative: bool = False,
) -> None: ...
def subtract_first_sample(rows: Array, out: Array) -> None: ...
def transpose_rows(rows: Array, out: Array) -> None: ...
