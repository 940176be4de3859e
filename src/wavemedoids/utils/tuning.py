"""Batch and task sizes that several packages use. None of them changes a result."""

BATCH_VALUES = 2**20  # in one batch of curves
ROW_BATCH_SIZE = 2**18  # rows per temporary array with a few values per row
MIN_PARALLEL_SECONDS = 150e-6  # below this much work, waking a thread costs more than it saves
MAX_TASK_SECONDS = 0.02  # SIGINT is handled between tasks
TASKS_PER_THREAD = 8  # for load balancing
