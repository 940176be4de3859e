"""DTW search with the LB_Keogh lower bound and early abandoning; see dtw_search.h."""

from wavemedoids._kernels.distances import PANEL_ROWS, pack_panels
from wavemedoids._kernels.neighbors import DTW_QUERY_BATCH_SIZE, search_dtw
from wavemedoids.distances import KernelSpec
from wavemedoids.neighbors.query import MAX_BATCH_SECONDS, NeighborQuery
from wavemedoids.parallel.threads import check_interrupted
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array


class LBKeoghSearch:
    """The rows, and a copy in panels from which the lower bounds are computed."""

    def __init__(self, rows: Array, spec: KernelSpec, pair_seconds: float) -> None:
        self.rows, self.spec, self.pair_seconds = rows, spec, pair_seconds
        self.panels = pack_panels(rows)

    def search(self, query: NeighborQuery) -> None:
        """Fill the results. One query can take seconds, so check for SIGINT between row batches."""
        n_panels = max(1, int(MAX_BATCH_SECONDS / self.pair_seconds / PANEL_ROWS))

        def search_batch(query_indices: Array) -> None:
            for batch in iter_slices(0, len(self.rows), n_panels * PANEL_ROWS):
                check_interrupted()
                bounds = batch.start, batch.stop
                search_dtw(self.spec, self.rows, self.panels, *bounds, query.arrays, query_indices)

        seconds = len(self.rows) * self.pair_seconds
        query.map_batches(search_batch, seconds, max_batch_size=DTW_QUERY_BATCH_SIZE)
