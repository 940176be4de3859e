/* The memory layouts of the signals that the wavelet kernels transform, and their workspace.
 *
 * Consecutive points of a signal are `point_stride` reals apart. With SINGLE_CURVE, the lanes of a
 * vector hold consecutive points of one curve. With CURVE_PER_LANE, a point is a whole vector, and
 * each lane holds a different curve. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#include "common/simd.h"
#include "wavelets/kernels.h"
#include "wavelets/transpose.h"

enum { SINGLE_CURVE = 1, CURVE_PER_LANE = LANES };
enum store_mode { CONTIGUOUS, DEINTERLEAVED };
enum {
    BLOCK_VECTORS = 4,
    BLOCK_SIZE = BLOCK_VECTORS * LANES,  /* reals per iteration of the filter loop */
    PARTIAL_SUM_SIZE = 32 * BLOCK_SIZE,  /* reals per partial sum, to bound the rounding error */
    MAX_TRANSPOSED_POINTS = 2048,        /* the workspace holds this many CURVE_PER_LANE points */
    CACHE_LINE_BYTES = 64,
    MAX_PREFETCH_BYTES = 1 << 17,        /* more would be evicted before it is used */
};

#define EVEN_LANE(i) (2 * i)
#define ODD_LANE(i) (2 * i + 1)

/* A CONTIGUOUS signal starts at `even`, and may extend through `odd`. A DEINTERLEAVED signal is
 * split into its even and odd points, for a decimating filter. */
struct signal_buffer {
    real *even, *odd;
};

/* The addresses of the next input, which is prefetched while the filters are compute-bound. */
struct prefetch_range {
    uintptr_t next, end;
};

/* Each level of a transform reads `signal`, writes `scratch`, and swaps the two. */
struct workspace {
    struct signal_buffer signal, scratch;
    struct prefetch_range prefetch;
    void *allocation;
};

/* Requests huge pages for a large allocation: page faults cost more than the DWT of one curve. */
static void request_huge_pages(void *allocation, size_t n_bytes)
{
#ifdef MADV_HUGEPAGE
    enum { HUGE_PAGE_BYTES = 1 << 21 };
    size_t offset = -(uintptr_t)allocation % HUGE_PAGE_BYTES;
    if (n_bytes >= 2 * HUGE_PAGE_BYTES)
        madvise((char *)allocation + offset, n_bytes - offset, MADV_HUGEPAGE);
#else
    (void)allocation, (void)n_bytes;
#endif
}

/* Allocates buffers with `half_length` points in each of `even` and `odd`. The caller frees
 * `allocation`. Returns nonzero on failure. */
static int allocate_workspace(ptrdiff_t half_length, struct workspace *workspace)
{
    /* In vectors. The margins hold the periodic extension and a last, partial block. */
    ptrdiff_t margin = MAX_TAPS / 2 + BLOCK_VECTORS + 1;
    ptrdiff_t n_vectors =
        MAX(half_length / LANES, MIN(half_length, MAX_TRANSPOSED_POINTS / 2)) + 2 * margin;
    vec *allocation = aligned_alloc(sizeof(vec), 4 * n_vectors * sizeof(vec));
    if (!allocation)
        return -1;
    request_huge_pages(allocation, 4 * n_vectors * sizeof(vec));
    real *start = (real *)(allocation + margin);
    ptrdiff_t size = n_vectors * LANES;
    *workspace = (struct workspace){
        .signal = {start, start + size},
        .scratch = {start + 2 * size, start + 3 * size},
        .allocation = allocation,
    };
    return 0;
}

INLINE void swap_buffers(struct workspace *workspace)
{
    struct signal_buffer output = workspace->scratch;
    workspace->scratch = workspace->signal, workspace->signal = output;
}

INLINE const real *get_batch_row(struct row_batch rows, ptrdiff_t index)
{
    return (const real *)rows.values + index * rows.stride;
}

/* Returns the rows from `first_row` on, at most one per lane. */
INLINE struct row_batch get_lane_batch(struct row_batch rows, ptrdiff_t first_row)
{
    return (struct row_batch){get_batch_row(rows, first_row), MIN(LANES, rows.n_rows - first_row),
                              rows.n_points, rows.stride};
}

/* The range may extend past the end of the array: prefetching an invalid address is harmless. */
INLINE struct prefetch_range get_prefetch_range(struct row_batch rows, int first_row, int n_rows)
{
    uintptr_t start = (uintptr_t)rows.values + first_row * rows.stride * sizeof(real);
    size_t n_bytes = MIN(n_rows * rows.n_points * sizeof(real), MAX_PREFETCH_BYTES);
    return (struct prefetch_range){start, start + n_bytes};
}

INLINE void prefetch_block(struct prefetch_range *range)
{
    if (range->next >= range->end)
        return;
    UNROLLED for (size_t offset = 0; offset < BLOCK_SIZE * sizeof(real); offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(range->next + offset));
    range->next += BLOCK_SIZE * sizeof(real);
}

INLINE vec load_point(int point_stride, const real *point)
{
    return point_stride == SINGLE_CURVE ? splat(*point) : load(point);
}

/* Stores two consecutive vectors of a signal, `offset` reals from its start. */
INLINE void store_vector_pair(int point_stride, enum store_mode mode, struct signal_buffer out,
                              ptrdiff_t offset, vec a, vec b)
{
    if (mode == CONTIGUOUS) {
        store(out.even + offset, a);
        store(out.even + offset + LANES, b);
    } else if (point_stride == CURVE_PER_LANE) {
        store(out.even + offset / 2, a);
        store(out.odd + offset / 2, b);
    } else {
        store(out.even + offset / 2, SHUFFLE(a, b, EACH_LANE(EVEN_LANE)));
        store(out.odd + offset / 2, SHUFFLE(a, b, EACH_LANE(ODD_LANE)));
    }
}

/* Converts up to LANES rows to the CURVE_PER_LANE layout. Unused lanes are set to 0. */
INLINE void pack_lanes(struct row_batch rows, real *out)
{
    if (rows.n_rows < LANES)
        memset(out, 0, rows.n_points * sizeof(vec));
    transpose_matrix(rows.values, rows.stride, rows.n_rows, rows.n_points, out, LANES);
}
