/* A lower bound of DTW from a sweep in saturating 16-bit integers, which have twice the lanes of
 * float32 and a lower latency. Clamping, saturation and truncated squares only reduce a cost. */
#pragma once

#include "common/panel.h"
#include "medoids/kernels.h"

enum { CODE_LANES = VECTOR_BITS / 16, CODE_VECTORS = PANEL / CODE_LANES };

typedef int16_t code_vec __attribute__((vector_size(VECTOR_BITS / 8), may_alias));

/* One point, or one cell of the cost matrix, for all rows of a panel. */
union code_panel {
    code_vec vectors[CODE_VECTORS];
    int16_t lanes[PANEL];
};

/* square_codes returns the high 16 bits of the square. */
#if VECTOR_BITS == 512
#define X86_CODES(op, a, b) (code_vec) _mm512_##op##_epi16((__m512i)a, (__m512i)b)
#elif VECTOR_BITS == 256
#define X86_CODES(op, a, b) (code_vec) _mm256_##op##_epi16((__m256i)a, (__m256i)b)
#elif defined(X86)
#define X86_CODES(op, a, b) (code_vec) _mm_##op##_epi16((__m128i)a, (__m128i)b)
#endif
#if defined(X86)
INLINE code_vec add_codes(code_vec a, code_vec b) { return X86_CODES(adds, a, b); }
INLINE code_vec subtract_codes(code_vec a, code_vec b) { return X86_CODES(subs, a, b); }
INLINE code_vec min_codes(code_vec a, code_vec b) { return X86_CODES(min, a, b); }
INLINE code_vec square_codes(code_vec a) { return X86_CODES(mulhi, a, a); }
#else
#define NEON_CODES(op, a, b) (code_vec) v##op##q_s16((int16x8_t)a, (int16x8_t)b)
INLINE code_vec add_codes(code_vec a, code_vec b) { return NEON_CODES(qadd, a, b); }
INLINE code_vec subtract_codes(code_vec a, code_vec b) { return NEON_CODES(qsub, a, b); }
INLINE code_vec min_codes(code_vec a, code_vec b) { return NEON_CODES(min, a, b); }
INLINE code_vec square_codes(code_vec a) { return NEON_CODES(qdmulh, a, a) >> 1; }
#endif

INLINE code_vec splat_code(int16_t code) { return code - (code_vec){0}; }

static void quantize_values(struct quantizer quantizer, const real *restrict values,
                            ptrdiff_t n_values, int16_t *restrict codes)
{
    const real offset = quantizer.offset, scale = quantizer.scale;
    for (ptrdiff_t start = 0; start < n_values; start += PANEL) {
        real clamped[PANEL];
        UNROLLED for (int i = 0; i < PANEL; i += LANES) {
            vec scaled = (load(values + start + i) - offset) * scale;
            store(clamped + i, vmax(vmin(scaled, splat(INT16_MAX)), splat(-INT16_MAX)));
        }
        for (int i = 0; i < PANEL; i++)
            codes[start + i] = (int32_t)clamped[i];
    }
}

/* Returns the largest cost of sweep_codes that two curves at `distance` can have. */
INLINE real get_max_code_cost(struct quantizer quantizer, ptrdiff_t n_points, real distance)
{
    const real relative_error = 1e-3; /* exceeds that of a computed distance */
    const real point_error = 2.1;     /* both codes are truncated */
    real length = distance * (real)quantizer.scale * (1 + relative_error) +
                  point_error * (real)sqrt(2 * n_points);
    return MIN(length * length / 65536, INT16_MAX);
}

/* Advances `height` (1 or 2) rows of the cost matrix by one column. Entry 0 of `left` is the row
 * above them, and `cell` contains its value in this column and receives that of the last row. */
INLINE void update_code_column(int height, const code_vec *points, const union code_panel *column,
                               union code_panel *cell, code_vec left[][CODE_VECTORS])
{
    UNROLLED for (int v = 0; v < CODE_VECTORS; v++) {
        code_vec up = cell->vectors[v];
        UNROLLED for (int row = 0; row < height; row++) {
            code_vec cost = square_codes(subtract_codes(column->vectors[v], points[row]));
            code_vec previous = min_codes(left[row][v], left[row + 1][v]);
            left[row][v] = up;
            up = add_codes(min_codes(previous, up), cost);
        }
        cell->vectors[v] = left[height][v] = up;
    }
}

/* Returns the DTW costs from `curve` to the rows of a panel. `cells` has n_points entries. */
static union code_panel sweep_codes(const struct metric *metric, const int16_t *curve,
                                    const union code_panel *columns, union code_panel *cells)
{
    const ptrdiff_t n_points = metric->n_points, radius = metric->radius;
    union code_panel outside;
    UNROLLED for (int v = 0; v < CODE_VECTORS; v++) outside.vectors[v] = splat_code(INT16_MAX);
    for (ptrdiff_t j = 0; j < n_points; j++)
        cells[j] = outside;
    for (ptrdiff_t i = 0; i < n_points; i += 2) {
        code_vec left[3][CODE_VECTORS];
        code_vec points[2] = {splat_code(curve[i]), splat_code(curve[MIN(i + 1, n_points - 1)])};
        ptrdiff_t j = MAX(i - radius, 0), stop = MIN(i + radius + 1, n_points);
        UNROLLED for (int v = 0; v < CODE_VECTORS; v++) {
            left[0][v] = j ? cells[j - 1].vectors[v] : i ? outside.vectors[v] : splat_code(0);
            left[1][v] = left[2][v] = outside.vectors[v];
        }
        if (i + 1 == n_points) {
            for (; j < stop; j++)
                update_code_column(1, points, columns + j, cells + j, left);
            break;
        }
        if (i >= radius) { /* only the first row's band contains the first column */
            update_code_column(1, points, columns + j, cells + j, left);
            j++;
        }
        for (; j < stop; j++)
            update_code_column(2, points, columns + j, cells + j, left);
        if (j < n_points) /* and only the second row's band contains the last */
            update_code_column(1, points + 1, columns + j, cells + j, left + 1);
    }
    return cells[n_points - 1];
}
