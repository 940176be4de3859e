"""Thresholds that change results: editing one changes the medoids that a seed gives.

A cost is in nominal seconds, from `Metric.estimate_pair_cost`. It is never measured.
"""

# method="auto": the limits of a full search. An expensive metric is computed once, into a matrix.
MAX_FULL_SEARCH_COST, MAX_FULL_SEARCH_ROWS = 0.3, 30_000
MAX_EXPENSIVE_FULL_SEARCH_COST, MAX_EXPENSIVE_FULL_SEARCH_ROWS = 1.0, 8000
MIN_SUBSAMPLED_ROWS, MIN_SUBSAMPLED_ROWS_PER_CLUSTER = 1000, 20  # added together

# Full search. The schedule of FasterPAM has its own thresholds, in local_search.pxi.
MATRIX_ENTRY_COST = 1.5e-10  # of evaluating swaps against one entry of a distance matrix
MIN_CACHED_PAIR_COST = 6 * MATRIX_ENTRY_COST  # above this, a distance matrix is computed ...
MAX_CACHED_MATRIX_BYTES = 2**30  # ... unless it is larger than this
PERTURBATION_COST = 0.04  # the budget for all perturbations
BASE_PERTURBATIONS, PERTURBATIONS_PER_CLUSTER, MAX_PERTURBATIONS = 10, 0.6, 100

# The limits within which a full search computes its matrix in the product form
MIN_PRODUCT_FEATURES, MIN_RELABELED_ROWS_PER_CLUSTER = 256, 8
PRODUCT_SAMPLE_ROWS, MIN_PRODUCT_SPREAD = 8, 0.1  # their squared distances over their squared norms

# The sample of a streamed input
MAX_UNSAMPLED_ROWS = 2**20
SAMPLE_ROWS_PER_CLUSTER, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 5000, 100_000, 1_000_000
MAX_SAMPLE_VALUES = 2**24
EXPENSIVE_SAMPLE_ROWS_PER_CLUSTER = 4000
STREAMED_OUTLIER_FACTOR = 4  # times the size of the outlier sample, which is drawn from these
MIN_RELABELING_GAIN = 1.5e-3  # the relative gain that justifies another pass over the input

# Subsamples and their coresets
N_SUBSAMPLES = 8
SUBSAMPLE_COST = 0.1  # the budget for the pairs within all subsamples
MIN_SUBSAMPLE_SIZE, MAX_SUBSAMPLE_SIZE, SUBSAMPLE_ROWS_PER_CLUSTER = 300, 2500, 20
SMALL_SUBSAMPLE_SIZE, SMALL_SUBSAMPLE_ROWS_PER_CLUSTER = 40, 4  # added; the floor for few rows
REDRAW_FACTOR = 4
ROWS_PER_CORESET_ROW, MAX_CORESET_SIZE, MIN_CORESET_ROWS_PER_CLUSTER = 10, 200, 3

# Merge
DIRECT_MERGE_ROWS, DIRECT_MERGE_ROWS_PER_CLUSTER = 4000, 40  # added; above the default coreset
MERGE_EFFORT = 0.5  # scales PERTURBATION_COST
MAX_FULL_EFFORT_CLUSTERS = 32  # beyond this, a perturbation gains less, and the effort falls as 1/k
MATCHING_ROUNDS, WEISZFELD_STEPS = 3, 100
OUTLIER_DISTANCE_FACTOR = 4  # times the mean distance; such rows are sampled separately
MIN_OUTLIER_SAMPLE_SIZE, OUTLIER_SAMPLES_PER_CLUSTER = 1000, 5
RARE_CLUSTER_RATIO = 100  # the mean cluster weight over that of a rare cluster

# Refinement
PREREFINE_ROWS_PER_CLUSTER, MAX_PREREFINE_ROWS, MIN_PREREFINE_REDUCTION = 5000, 1_000_000, 5
EXPENSIVE_REFINE_ROWS_PER_CLUSTER, EXPENSIVE_REFINE_REDUCTION = 200, 1000
MAX_EXPENSIVE_REFINE_ROWS = 100_000
SHORTLIST_SIZE = 32  # one panel of the distance kernel, including the current medoid
MEMBERS_PER_CLUSTER, EXPENSIVE_MEMBERS_PER_CLUSTER = 256, 48  # sampled to score candidates
WEISZFELD_DISTANCE_FLOOR = 0.01  # times the mean distance; bounds the terms of the exact sums
OVERRELAXATION = 1.5  # a medoid that moves gains rows on that side, which move it farther
MIN_REALIZED_GAIN_FRACTION = 1 / 4  # of the predicted gain, to accept simultaneous swaps
REFINEMENT_TOLERANCE, MAX_REFINEMENT_ROUNDS = 1e-3, 12  # the tolerance is a relative gain
