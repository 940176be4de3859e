# The state of a local search, and the swaps that change it.

SWAP_DTYPE = np.dtype([("delta", np.float64), ("position", np.int32), ("slot", np.int32)])
cdef object BYTE_DTYPE = np.dtype(np.uint8)
# Relative to the distortion. A smaller improvement may be rounding error.
cdef double FLOAT32_TOLERANCE = 1e-7, FLOAT64_TOLERANCE = 1e-11
cdef double MIN_SCALED_WEIGHT = 1e-30  # within the range of float32
cdef double POLL_SECONDS = 2e-3  # of estimated work between two calls of the callback

cdef enum:
    MAX_BUFFERS = 24
    # Distances are cached if the matrix fits in the L2 cache, or in the L3 cache if the rows are
    # wide or the slots are many: each swap compares a few rows with all medoids.
    MAX_CACHE_BYTES = 1 << 20
    MAX_L3_CACHE_BYTES = 1 << 24
    MIN_WIDE_ROW_BYTES = 48
    MAX_CACHED_ROWS_PER_SLOT = 5

# The limits of `distance_bounds`. They change the order of sums, which can decide between two
# swaps that are tied, and so change the medoids that a seed gives.
cdef enum:
    MAX_DISTANCE_BOUND_BYTES = 1 << 23
    # Such ties are frequent in the search for a small subsample's coreset. That shape gets no
    # bounds, so it keeps the order of sums of release 0.1.0.
    SMALL_SUBSAMPLE_ROWS = 800
    CORESET_ROWS_PER_SLOT = 10
    # The leaves of an input matrix are not compact, so its bounds only prune for small clusters.
    MIN_BOUNDED_SLOTS = 64
    MIN_BOUNDED_SLOTS_IF_STRIDED = 192


cdef swap_t *get_swap_buffer(swaps, Py_ssize_t size) except? NULL:
    return <swap_t *>get_output_buffer(swaps.view(BYTE_DTYPE), UINT8, size * sizeof(swap_t))


cdef class SwapState:
    """The medoids of a local search, and each row's two nearest.

    `values` has the rows that `spec` compares, or if `spec` is None, a square matrix of any layout.
    `weights` is float64, or None for ones. `order` maps positions to row indices. Long loops call
    `callback(n_visited_candidates)`, which may raise an exception, at intervals that follow from
    `block_seconds`, the estimated time to evaluate a block.
    """

    cdef const kernels_t *kernels
    cdef state_t state
    cdef dtype_t dtype
    cdef void *buffers[MAX_BUFFERS]
    cdef int n_buffers
    cdef void *workspace
    cdef object values, spec, weights, callback, swap_deltas
    cdef double tolerance, unreported_seconds
    cdef Py_ssize_t n_unreported_candidates
    cdef double block_seconds
    cdef readonly object order

    def __cinit__(self, values, spec, weights, int n_slots, double block_seconds, callback):
        cdef state_t *state = &self.state
        cdef Py_ssize_t row, n_rows = len(values), itemsize = values.itemsize
        cdef Py_ssize_t n_leaves = count_panels(n_rows), n_padded = n_leaves * PANEL
        if not 1 <= n_slots <= n_rows <= INT32_MAX - PANEL:
            raise ValueError(f"n_slots={n_slots} or n_rows={n_rows} is out of range.")
        self.values, self.spec, self.weights = values, spec, weights
        self.block_seconds, self.callback = block_seconds, callback
        self.dtype = get_float_dtype(values)
        self.kernels = <const kernels_t *>get_kernel_table(self.dtype)
        self.tolerance = FLOAT32_TOLERANCE if self.dtype == FLOAT32 else FLOAT64_TOLERANCE
        self.order, self.swap_deltas = np.empty(n_rows, np.int32), np.empty(n_rows)
        state.n_slots, state.leaves.n_rows, state.leaves.n_leaves = n_slots, n_rows, n_leaves
        state.leaves.order = <int32_t *>get_output_buffer(self.order, INT32, n_rows)
        state.swap_deltas = <double *>get_output_buffer(self.swap_deltas, FLOAT64, n_rows)
        for row in range(n_rows):
            state.leaves.order[row], state.swap_deltas[row] = row, INFINITY
        if spec is None:
            self.set_matrix(itemsize)
        else:
            self.build_leaves(itemsize)
            self.cache_distances(itemsize)
        self.set_weights(itemsize)

        cdef Py_ssize_t bound_bytes = n_leaves * n_padded * itemsize
        if bound_bytes <= MAX_DISTANCE_BOUND_BYTES and self.should_store_bounds():
            state.distance_bounds = self.allocate_zeros(bound_bytes)
        state.medoids = <int32_t *>self.allocate_zeros(n_slots * sizeof(int32_t))
        state.cluster_sizes = <int32_t *>self.allocate_zeros(n_slots * sizeof(int32_t))
        state.removal_costs = <double *>self.allocate_zeros(n_slots * sizeof(double))
        state.candidate_masks = <uint32_t *>self.allocate_zeros(n_leaves * sizeof(uint32_t))
        state.leaf_radii = self.allocate_zeros((n_leaves + PANEL) * itemsize)
        state.leaf_costs = self.allocate_zeros(n_leaves * itemsize)
        state.nearest_slots = <int32_t *>self.allocate_zeros(n_padded * sizeof(int32_t))
        state.second_slots = <int32_t *>self.allocate_zeros(n_padded * sizeof(int32_t))
        state.nearest_distances = self.allocate_zeros(n_padded * itemsize)
        state.second_distances = self.allocate_zeros(n_padded * itemsize)
        self.workspace = self.allocate(self.count_workspace_bytes())
        self.kernels.clear_slots(state)

    def __dealloc__(self):
        for index in range(self.n_buffers):
            PyMem_Free(self.buffers[index])

    cdef void *allocate(self, Py_ssize_t n_bytes) except NULL:
        """Return memory that is aligned to a cache line and lives as long as `self`."""
        cdef char *start = NULL
        if self.n_buffers < MAX_BUFFERS:
            start = <char *>PyMem_Malloc(n_bytes + CACHE_LINE_BYTES)
        if not start:
            raise MemoryError(f"Cannot allocate {n_bytes} bytes for the k-medoids search.")
        self.buffers[self.n_buffers] = start
        self.n_buffers += 1
        return start + -<size_t>start % <size_t>CACHE_LINE_BYTES

    cdef void *allocate_zeros(self, Py_ssize_t n_bytes) except NULL:
        return memset(self.allocate(n_bytes), 0, n_bytes)

    cdef int set_matrix(self, Py_ssize_t itemsize) except -1:
        cdef Py_ssize_t row_bytes, column_bytes, n_rows = self.state.leaves.n_rows
        matrix = self.values
        if matrix.shape != (n_rows, n_rows) or not matrix.flags.aligned:
            raise ValueError(f"matrix must be square and aligned; got shape {matrix.shape}.")
        row_bytes, column_bytes = matrix.strides
        self.state.matrix = get_input_buffer(matrix[:1, :1], self.dtype, 1)
        self.state.row_stride = row_bytes // itemsize
        self.state.column_stride = column_bytes // itemsize
        self.state.n_columns = n_rows
        return 0

    cdef int build_leaves(self, Py_ssize_t itemsize) except -1:
        self.state.metric = parse_kernel_spec(self.spec)
        cdef kd_leaves_t *leaves = &self.state.leaves
        cdef Py_ssize_t n_features = self.state.metric.n_features, n_leaves = leaves.n_leaves
        cdef Py_ssize_t row_bytes = n_features * itemsize, panel_bytes = PANEL * row_bytes
        cdef const void *rows = get_input_buffer(
            self.values, self.dtype, leaves.n_rows * n_features
        )
        leaves.rows = self.allocate(leaves.n_rows * row_bytes)
        leaves.panels = self.allocate(n_leaves * panel_bytes)
        leaves.low = self.allocate(n_leaves * row_bytes)
        leaves.high = self.allocate(n_leaves * row_bytes)
        leaves.low_panels = self.allocate(count_panels(n_leaves) * panel_bytes)
        leaves.high_panels = self.allocate(count_panels(n_leaves) * panel_bytes)
        leaves.split_features = <int32_t *>self.allocate(n_leaves * sizeof(int32_t))
        leaves.split_values = self.allocate(n_leaves * itemsize)
        self.state.panel_workspace = self.allocate(panel_bytes)
        with nogil:
            self.kernels.build_state_leaves(&self.state, rows)
        return check_distance_status()

    cdef int cache_distances(self, Py_ssize_t itemsize) except -1:
        """Compute the distances into `matrix`, if reading them is faster than recomputing them."""
        cdef state_t *state = &self.state
        cdef Py_ssize_t stride = (state.leaves.n_leaves | 1) * PANEL  # odd, against cache aliasing
        cdef bint is_wide = state.metric.n_features * itemsize >= MIN_WIDE_ROW_BYTES
        cdef Py_ssize_t max_bytes = MAX_CACHE_BYTES
        if is_wide or state.leaves.n_rows // state.n_slots <= MAX_CACHED_ROWS_PER_SLOT:
            max_bytes = MAX_L3_CACHE_BYTES
        if state.leaves.n_rows > max_bytes // (stride * itemsize):
            return 0
        cdef void *matrix = self.allocate(state.leaves.n_rows * stride * itemsize)
        state.matrix = matrix
        state.row_stride, state.column_stride, state.n_columns = stride, 1, stride
        with nogil:
            self.kernels.cache_distances(state, matrix)
        return check_distance_status()

    cdef bint should_store_bounds(self) noexcept:
        cdef const state_t *state = &self.state
        cdef Py_ssize_t rows_per_slot = state.leaves.n_rows // state.n_slots
        if state.leaves.n_rows < SMALL_SUBSAMPLE_ROWS and rows_per_slot == CORESET_ROWS_PER_SLOT:
            return False
        if state.leaves.rows:
            return state.n_slots > 1  # Otherwise no row has a second medoid, so none is pruned.
        if state.column_stride == 1:
            return state.n_slots >= MIN_BOUNDED_SLOTS
        return state.n_slots >= MIN_BOUNDED_SLOTS_IF_STRIDED

    cdef int set_weights(self, Py_ssize_t itemsize) except -1:
        """Store the weights by position, scaled exactly into the range of float32."""
        cdef Py_ssize_t row, n_rows = self.state.leaves.n_rows
        cdef const double *weights = <const double *>get_optional_buffer(
            self.weights, FLOAT64, n_rows
        )
        cdef void *scaled = self.allocate_zeros(self.state.leaves.n_leaves * PANEL * itemsize)
        cdef double weight = 1
        cdef int exponent = 0
        if weights:
            frexp(self.weights.max(), &exponent)
        for row in range(n_rows):
            if weights:
                weight = weights[self.state.leaves.order[row]]
                weight = max(ldexp(weight, -exponent), MIN_SCALED_WEIGHT) if weight > 0 else 0
            if self.dtype == FLOAT32:
                (<float *>scaled)[row] = weight
            else:
                (<double *>scaled)[row] = weight
        self.state.weights = scaled
        return 0

    cdef Py_ssize_t count_workspace_bytes(self) noexcept:
        cdef Py_ssize_t slot_bytes = self.state.n_slots * <Py_ssize_t>WORKSPACE_BYTES_PER_SLOT
        return slot_bytes + (PANEL + 2) * self.state.metric.n_features * sizeof(double)

    cdef int poll_callback(self) except -1 nogil:
        """Count the work of one block. If a call is due, handle signals and call `callback`."""
        self.unreported_seconds += self.block_seconds
        if self.unreported_seconds >= POLL_SECONDS:
            with gil:
                check_distance_status()
                PyErr_CheckSignals()
                self.callback(self.n_unreported_candidates)
            self.unreported_seconds = self.n_unreported_candidates = 0
        return 0

    cdef inline int check_position(self, int32_t position) except -1:
        if not 0 <= position < self.state.leaves.n_rows:
            raise IndexError(f"position={position} is not in [0, {self.state.leaves.n_rows}).")
        return 0

    cdef int check_slots(self, int32_t first_slot, int32_t stop_slot) except -1:
        """Reject a range that extends beyond the first empty slot."""
        if first_slot < 0 or stop_slot > min(self.state.n_medoids + 1, self.state.n_slots):
            raise IndexError(f"The slots [{first_slot}, {stop_slot}) are out of range.")
        return 0

    cdef const int32_t *get_block_buffer(self, blocks) except? NULL:
        cdef Py_ssize_t i, size = len(blocks) * PANEL
        cdef const int32_t *positions = <const int32_t *>get_input_buffer(blocks, INT32, size)
        for i in range(size):
            self.check_position(positions[i])
        return positions

    cpdef create_leaf_blocks(self):
        """Return the blocks of consecutive positions. The last is padded with the last position."""
        cdef Py_ssize_t i, size = self.state.leaves.n_leaves * PANEL
        blocks = np.empty((self.state.leaves.n_leaves, PANEL), np.int32)
        cdef int32_t *positions = <int32_t *>get_output_buffer(blocks, INT32, size)
        for i in range(size):
            positions[i] = min(i, self.state.leaves.n_rows - 1)
        return blocks

    @property
    def n_leaves(self):
        return self.state.leaves.n_leaves

    @property
    def n_slots(self):
        return self.state.n_slots

    @property
    def positions(self):
        """The medoids of the occupied slots."""
        return [self.state.medoids[slot] for slot in range(self.state.n_medoids)]

    cdef inline double get_min_improvement(self) noexcept nogil:
        """Return the decrease in distortion that a swap must exceed."""
        return self.tolerance * self.state.approximate_distortion

    def get_assignment(self):
        """Return, by position, the position of each row's medoid and the row's weighted cost."""
        cdef Py_ssize_t row, n_rows = self.state.leaves.n_rows
        medoids, costs = np.empty(n_rows, np.int32), np.empty(n_rows)
        cdef int32_t *medoid_data = <int32_t *>get_output_buffer(medoids, INT32, n_rows)
        cdef double *cost_data = <double *>get_output_buffer(costs, FLOAT64, n_rows)
        for row in range(n_rows):
            medoid_data[row] = self.state.medoids[self.state.nearest_slots[row]]
        self.kernels.compute_distortion(&self.state, cost_data)
        return medoids, costs

    def label_rows(self, positions):
        """Return the medoids, labels, distances and distortion of a solution, by row index.

        The medoids ascend. A tie goes to the lower label, but a medoid is in its own cluster.
        """
        cdef Py_ssize_t i, n_rows = self.state.leaves.n_rows, n_slots = self.state.n_slots
        cdef int32_t *sorted_positions = <int32_t *>self.workspace
        positions = sorted(positions, key=self.order.item)
        medoids, labels = np.empty(n_slots, np.int64), np.empty(n_rows, np.int64)
        distances = np.empty(n_rows, self.values.dtype)
        cdef int64_t *medoid_data = <int64_t *>get_output_buffer(medoids, INT64, n_slots)
        cdef int64_t *label_data = <int64_t *>get_output_buffer(labels, INT64, n_rows)
        cdef void *distance_data = get_output_buffer(distances, self.dtype, n_rows)
        cdef const double *weights = <const double *>get_optional_buffer(
            self.weights, FLOAT64, n_rows
        )
        for i in range(n_slots):
            sorted_positions[i] = positions[i]
            self.check_position(sorted_positions[i])
            medoid_data[i] = self.state.leaves.order[sorted_positions[i]]
        with nogil:
            for i in range(self.state.leaves.n_leaves):
                self.poll_callback()
                self.kernels.label_leaf(&self.state, i, sorted_positions, label_data, distance_data)
        check_distance_status()
        for i in range(n_slots):
            label_data[medoid_data[i]] = i
        cdef double distance, distortion = 0
        for i in range(n_rows):
            if self.dtype == FLOAT32:
                distance = (<float *>distance_data)[i]
            else:
                distance = (<double *>distance_data)[i]
            distortion += distance * weights[i] if weights else distance
        return medoids, labels, distances, distortion

    def compute_distortion(self):
        """Return the weighted sum of the distances, accumulated in float64."""
        return self.kernels.compute_distortion(&self.state, NULL)

    def clear(self):
        """Empty all slots."""
        self.kernels.clear_slots(&self.state)

    def draw_medoids(self, slots, uniforms, bint by_cost):
        """Store a random candidate in each of `slots` in turn, from `uniforms` in [0, 1)."""
        cdef int32_t position
        for slot, uniform in zip(slots, uniforms):
            position = self.draw_candidate(uniform, by_cost)
            if position >= 0:
                self.apply_swap(slot, position)

    cdef int32_t draw_candidate(self, double uniform, bint by_cost) noexcept:
        """Map `uniform` in [0, 1) to a position that may become a medoid; -1 if there is none."""
        cdef Py_ssize_t n_rows = self.state.leaves.n_rows, start = <Py_ssize_t>(uniform * n_rows)
        cdef Py_ssize_t offset, position = -1
        if by_cost:
            position = self.kernels.draw_by_cost(&self.state, uniform)
        if position >= 0:
            return position
        for offset in range(n_rows):
            position = (start + offset) % n_rows
            if self.state.candidate_masks[position // PANEL] >> position % PANEL & 1:
                return position
        return -1

    cpdef apply_swap(self, int32_t slot, int32_t position):
        """Store a row in an occupied slot, or in the first empty one."""
        self.check_slots(slot, slot + 1)
        self.check_position(position)
        with nogil:
            self.poll_callback()
            self.kernels.apply_swap(&self.state, slot, position)
        check_distance_status()

    cdef bint try_swap(self, swap_t swap) noexcept nogil:
        """Apply a result of `find_best_swap` if it reduces the distortion. Return True if so."""
        if not swap.delta < -self.get_min_improvement():
            return False
        cdef int32_t old_position = self.state.medoids[swap.slot]
        # The applied delta is exact, so the distortion strictly decreases and no search cycles.
        if self.kernels.apply_swap(&self.state, swap.slot, swap.position) < 0:
            return True
        self.kernels.apply_swap(&self.state, swap.slot, old_position)
        return False

    cdef swap_t find_best_swap(
        self, const int32_t *block, int32_t first_slot, int32_t stop_slot
    ) noexcept nogil:
        """Return one block's best swap. It uses `workspace`, so it is not thread-safe."""
        return self.kernels.find_best_swap(
            &self.state, block, first_slot, stop_slot, self.workspace
        )

    def find_best_swaps(self, blocks, int32_t first_slot, int32_t stop_slot):
        """Return each block's best swap into `range(first_slot, stop_slot)`, as `SWAP_DTYPE`.

        The medoids do not change, so threads may call this concurrently for different blocks.
        """
        self.check_slots(first_slot, stop_slot)
        cdef Py_ssize_t i, n_blocks = len(blocks)
        swaps = np.empty(n_blocks, SWAP_DTYPE)
        workspace = allocate_aligned((self.count_workspace_bytes(),), BYTE_DTYPE)
        cdef swap_t *swap_data = get_swap_buffer(swaps, n_blocks)
        cdef const int32_t *positions = self.get_block_buffer(blocks)
        cdef void *workspace_data = get_output_buffer(workspace, UINT8, len(workspace))
        with nogil:
            for i in range(n_blocks):
                swap_data[i] = self.kernels.find_best_swap(
                    &self.state, positions + i * PANEL, first_slot, stop_slot, workspace_data
                )
        check_distance_status()
        return swaps
