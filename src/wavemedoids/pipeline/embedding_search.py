"""The defaults of the k-medoids search in an embedding, whose compact clusters are easy to find."""

from dataclasses import replace

from wavemedoids.medoids import KMedoidsOptions, defaults

N_SUBSAMPLES = 4
MIN_SUBSAMPLE_SIZE, SUBSAMPLE_ROWS_PER_CLUSTER, ROWS_PER_SUBSAMPLED_ROW = 200, 20, 20
MIN_REDUCTION = 2  # the ratio of all rows to the subsamples' rows from which subsampling is faster


def select_embedding_search(options: KMedoidsOptions, n_rows: int, k: int) -> KMedoidsOptions:
    """Resolve the options that are "auto" to a cheaper search, of nearly equal distortion."""
    if options.n_init == "auto":
        options = replace(options, n_init=1)
    size = min(n_rows // ROWS_PER_SUBSAMPLED_ROW, defaults.MAX_SUBSAMPLE_SIZE)
    size = max(size, MIN_SUBSAMPLE_SIZE, SUBSAMPLE_ROWS_PER_CLUSTER * k)
    is_automatic = options.method == "auto" and not (options.n_subsamples or options.subsample_size)
    if is_automatic and n_rows >= MIN_REDUCTION * N_SUBSAMPLES * size:
        return replace(options, method="subsample", n_subsamples=N_SUBSAMPLES, subsample_size=size)
    return options
