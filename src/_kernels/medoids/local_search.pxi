# BUILD, PAM and FasterPAM: three schedules for one swap kernel.
#
# The kernel evaluates a block of candidates at a time, usually a leaf. Threads only evaluate blocks
# while the solution is unchanged, so their number cannot change a result.

cdef enum:
    BUILD_BATCH_GROWTH = 4  # BUILD reevaluates 4 leaves, then 16, and so on
cdef double MAX_INLINE_SECONDS = 1e-4  # less work is evaluated without a call of `evaluate_swaps`

# The thresholds of FasterPAM. Like those of medoids/defaults.py, they change results.
cdef double MIN_ROUND_COST = 4e-4  # a larger round is evaluated on threads first
cdef double MAX_ROUND_FRACTION = 0.25  # of all blocks
cdef double MAX_IMPROVED_FRACTION = 0.25  # if more of a round's blocks improve, the next is smaller
cdef double MAX_TOP_CANDIDATE_FRACTION = 0.125  # of all rows

cdef enum:
    MIN_ROUND_BLOCKS = 8
    TOP_CANDIDATES_PER_CLUSTER = 64
    TOP_CANDIDATES_MIN_ROWS = 4000
    TOP_CANDIDATES_MIN_ROWS_PER_CLUSTER = 50

cdef struct round_result_t:
    Py_ssize_t n_improved_blocks
    Py_ssize_t n_blocks_since_swap


cdef class LocalSearch:
    """The schedules, which modify `state` in place. Its first `n_fixed` slots never change.

    `block_cost` is the nominal cost of evaluating a block. `evaluate_swaps` is equivalent to
    `state.find_best_swaps`, but may use threads.
    """

    cdef readonly SwapState state
    cdef readonly int32_t n_fixed
    cdef readonly double block_cost
    cdef object evaluate_swaps
    cdef swap_t *swaps  # the result of `evaluate_blocks`; `state` owns the memory

    def __cinit__(self, SwapState state not None, int n_fixed, double block_cost, evaluate_swaps):
        if not 0 <= n_fixed <= state.state.n_slots or not block_cost > 0:
            raise ValueError(f"n_fixed={n_fixed} or block_cost={block_cost} is out of range.")
        self.state, self.n_fixed, self.block_cost = state, n_fixed, block_cost
        self.evaluate_swaps = evaluate_swaps
        self.swaps = <swap_t *>state.allocate(state.state.leaves.n_leaves * sizeof(swap_t))

    def run_build(self):
        """Fill each empty slot with the row that reduces the distortion most.

        A row's gain can only decrease as medoids are added, so its previous delta is a lower
        bound, and a leaf is reevaluated only while that bound can beat the best swap.
        """
        cdef Py_ssize_t i, slot, size, count, n_evaluated, n_competing
        cdef Py_ssize_t n_leaves = self.state.state.leaves.n_leaves
        cdef const int64_t *leaf_data
        cdef swap_t best
        blocks, bounds = self.state.create_leaf_blocks(), np.full(n_leaves, -INFINITY)
        cdef double *bound_data = <double *>get_output_buffer(bounds, FLOAT64, n_leaves)
        for slot in range(self.state.state.n_medoids, self.state.state.n_slots):
            leaves, best = bounds.argsort(kind="stable"), swap_t(INFINITY, -1, -1)
            leaf_data = <const int64_t *>get_input_buffer(leaves, INT64, n_leaves)
            size, n_evaluated, n_competing = BUILD_BATCH_GROWTH, 0, n_leaves
            while n_evaluated < n_competing:
                count = min(size, n_competing - n_evaluated)
                self.evaluate_blocks(
                    blocks.take(leaves[n_evaluated:n_evaluated + count], 0), slot, slot + 1
                )
                if slot:  # The delta of the first medoid is a total cost, which bounds nothing.
                    for i in range(count):
                        bound_data[leaf_data[n_evaluated + i]] = self.swaps[i].delta
                best = self.select_best_swap(count, best)
                n_evaluated += count
                size *= BUILD_BATCH_GROWTH
                while n_competing > n_evaluated and bound_data[leaf_data[n_competing - 1]] > (
                    best.delta + self.state.get_min_improvement()
                ):
                    n_competing -= 1
            self.state.apply_swap(slot, best.position)

    def run_pam(self, max_iter):
        """Apply the best swap until none improves. Return the swap count and convergence."""
        cdef Py_ssize_t n_swaps = 0
        cdef swap_t best
        cdef bint is_applied
        blocks = self.state.create_leaf_blocks()
        while True:
            self.evaluate_blocks(blocks, self.n_fixed, self.state.state.n_slots)
            best = self.select_best_swap(len(blocks), swap_t(INFINITY, -1, -1))
            if n_swaps == max_iter:
                return n_swaps, not best.delta < -self.state.get_min_improvement()
            with nogil:
                is_applied = self.state.try_swap(best)
            check_distance_status()
            if not is_applied:
                return n_swaps, True
            n_swaps += 1

    cdef int evaluate_blocks(self, blocks, int32_t first_slot, int32_t stop_slot) except -1:
        """Store the best swap of each of at most `n_leaves` blocks in `swaps`."""
        cdef Py_ssize_t i, n_blocks = len(blocks)
        if n_blocks * self.state.block_seconds > MAX_INLINE_SECONDS:
            swaps = self.evaluate_swaps(blocks, first_slot, stop_slot)
            memcpy(self.swaps, get_swap_buffer(swaps, n_blocks), n_blocks * sizeof(swap_t))
            return 0
        self.state.check_slots(first_slot, stop_slot)
        cdef const int32_t *positions = self.state.get_block_buffer(blocks)
        with nogil:
            for i in range(n_blocks):
                self.state.n_unreported_candidates += PANEL
                self.state.poll_callback()
                self.swaps[i] = self.state.find_best_swap(
                    positions + i * PANEL, first_slot, stop_slot
                )
        return check_distance_status()

    cdef swap_t select_best_swap(self, Py_ssize_t n_swaps, swap_t best) noexcept:
        """Return the swap of `swaps` and `best` with the lowest delta; on ties, the lowest row."""
        cdef const int32_t *order = self.state.state.leaves.order
        cdef swap_t swap
        for swap in self.swaps[:n_swaps]:
            if swap.position < 0 or swap.delta > best.delta:
                continue
            if swap.delta < best.delta or order[swap.position] < order[best.position]:
                best = swap
        return best

    def run_fasterpam(self, RandomGenerator rng not None, max_iter=None):
        """Swap eagerly over the shuffled leaves. Return the pass count and convergence."""
        self.state.check_slots(self.n_fixed, self.state.state.n_slots)
        blocks = self.state.create_leaf_blocks()
        rng.shuffle_blocks(blocks)
        cdef Py_ssize_t n_blocks = len(blocks), n_passes = 0, n_blocks_since_swap = 0
        while n_blocks_since_swap < n_blocks and n_passes != max_iter:
            if n_passes and self.search_top_candidates(rng):
                n_blocks_since_swap = 0
            n_blocks_since_swap = self.run_pass(blocks, n_blocks_since_swap)
            n_passes += 1
        return n_passes, n_blocks_since_swap >= n_blocks

    cdef bint search_top_candidates(self, RandomGenerator rng) except -1:
        """Run passes over the candidates with the lowest `swap_deltas` until none improves.

        They account for most later swaps. Return True if a medoid changed.
        """
        cdef const state_t *state = &self.state.state
        cdef Py_ssize_t n_rows = state.leaves.n_rows, n_clusters = state.n_slots
        cdef Py_ssize_t min_rows = TOP_CANDIDATES_MIN_ROWS_PER_CLUSTER * n_clusters
        if state.matrix or n_rows < max(TOP_CANDIDATES_MIN_ROWS, min_rows):
            return False
        cdef Py_ssize_t count = <Py_ssize_t>(n_rows * MAX_TOP_CANDIDATE_FRACTION)
        count = min(count, TOP_CANDIDATES_PER_CLUSTER * n_clusters)
        deltas, old_positions = self.state.swap_deltas, self.state.positions
        candidates = np.flatnonzero(deltas <= np.partition(deltas, count)[count])[:count]
        n_padding = count_panels(count) * PANEL - count
        padded = np.pad(candidates.astype(np.int32), (0, n_padding), "edge")
        blocks = padded.reshape(-1, PANEL)
        rng.shuffle_blocks(blocks)
        cdef Py_ssize_t n_blocks_since_swap = 0
        while n_blocks_since_swap < len(blocks):
            n_blocks_since_swap = self.run_pass(blocks, n_blocks_since_swap)
        return self.state.positions != old_positions

    cdef Py_ssize_t run_pass(self, blocks, Py_ssize_t n_blocks_since_swap) except -1:
        """Visit each block once, in rounds that grow as swaps become rare.

        Return the updated `n_blocks_since_swap`, and stop early if it reaches `len(blocks)`.
        """
        cdef const int32_t *positions = self.state.get_block_buffer(blocks)
        cdef Py_ssize_t n_blocks = len(blocks), start = 0, count, n_unchecked
        cdef Py_ssize_t min_size = <Py_ssize_t>(MIN_ROUND_COST / self.block_cost)
        min_size = max(min_size, MIN_ROUND_BLOCKS)
        cdef Py_ssize_t max_size = <Py_ssize_t>(n_blocks * MAX_ROUND_FRACTION)
        cdef Py_ssize_t size = max(min_size, <Py_ssize_t>(n_blocks_since_swap * MAX_ROUND_FRACTION))
        cdef round_result_t result
        while start < n_blocks and n_blocks_since_swap < n_blocks:
            n_unchecked = n_blocks - n_blocks_since_swap
            count = min(size, max(min_size, n_unchecked), n_blocks - start)
            if size > min_size:
                result = self.swap_after_evaluation(blocks[start:start + count])
            else:
                result = self.swap_eagerly(positions + start * PANEL, count, n_unchecked)
            start += count
            if result.n_improved_blocks:
                n_blocks_since_swap = 0
            n_blocks_since_swap += result.n_blocks_since_swap
            if result.n_improved_blocks > count * MAX_IMPROVED_FRACTION:
                size = max(min_size, size // 2)
            else:
                size = max(min_size, min(2 * size, max_size))
        return n_blocks_since_swap

    cdef round_result_t swap_after_evaluation(self, blocks) except *:
        """Find the blocks with an improving swap on threads, and pass them to `swap_eagerly`."""
        deltas = self.evaluate_swaps(blocks, self.n_fixed, self.state.state.n_slots)["delta"]
        cdef Py_ssize_t count = np.count_nonzero(deltas < -self.state.get_min_improvement())
        improving = blocks[np.argsort(deltas, kind="stable")[:count]]
        cdef round_result_t result = self.swap_eagerly(
            self.state.get_block_buffer(improving), count, count
        )
        result.n_blocks_since_swap = 0 if result.n_improved_blocks else len(blocks)
        return result

    cdef round_result_t swap_eagerly(
        self, const int32_t *positions, Py_ssize_t n_blocks, Py_ssize_t max_unimproved
    ) except *:
        """Swap within each block in turn. Stop if the first `max_unimproved` have no swap."""
        cdef round_result_t result = round_result_t(0, 0)
        cdef Py_ssize_t i
        with nogil:
            for i in range(n_blocks):
                if self.swap_within_block(positions + i * PANEL):
                    result.n_improved_blocks += 1
                    result.n_blocks_since_swap = 0
                result.n_blocks_since_swap += 1
                if not result.n_improved_blocks and result.n_blocks_since_swap == max_unimproved:
                    break
        check_distance_status()
        return result

    cdef bint swap_within_block(self, const int32_t *block) except -1 nogil:
        """Apply the block's best swap for as long as it improves. Return True if one did."""
        cdef bint has_improved = False
        cdef swap_t swap
        self.state.n_unreported_candidates += PANEL
        while True:
            self.state.poll_callback()
            swap = self.state.find_best_swap(block, self.n_fixed, self.state.state.n_slots)
            if not self.state.try_swap(swap):
                return has_improved
            has_improved = True
