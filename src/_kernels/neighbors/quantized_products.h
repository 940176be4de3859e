/* Half the squared distances between codes, from their dot products. They only select candidates,
 * and exist only in the float32 build, where a lane holds one word.
 *
 * By the Cauchy-Schwarz inequality, the words after a stage add at most the product of the two tail
 * norms to a dot product. A query abandons a leaf once this puts all its rows beyond the radius. */
#pragma once

#include "neighbors/quantization.h"

enum {
    PANEL_VECTORS = PANEL / LANES,
    CODE_TILE_ROWS = MIN(8, REGISTERS * 3 / 4 / PANEL_VECTORS),
    QUERIES_PER_MASK = 48, /* a multiple of every tile height */
    /* The test after an early stage is skipped for a while if it costs more than it saves. */
    N_OPTIONAL_TESTS = 4,
    TEST_COST_WORDS = 6,
    SKIPS_PER_FAILED_TEST = 6,
};

/* The queries that a leaf's code panel has not pruned, and their dot products so far. */
struct code_filter {
    ivec dots[QUERY_BATCH_SIZE][PANEL_VECTORS]; /* by slot */
    int32_t slots[QUERY_BATCH_SIZE];
    ptrdiff_t n_skips[N_OPTIONAL_TESTS]; /* in queries */
};

/* The words [start, stop) of a panel of codes, and the tail norms that follow them. */
struct code_range {
    const real *panel;
    ptrdiff_t start, stop, tail_norm;
};

INLINE const int32_t *get_query_code(const struct candidate_lists *lists, ptrdiff_t slot)
{
    return lists->query_codes + slot * lists->code_length;
}

INLINE real get_code_float(const int32_t *code, int index)
{
    real value;
    memcpy(&value, code + index, sizeof value);
    return value;
}

/* Adds to each lane the products of its two pairs of int16: one instruction with `use_vnni`. */
INLINE ivec add_products(int use_vnni, ivec sum, ivec a, ivec b)
{
#if VECTOR_BITS == 512
    if (use_vnni) {
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
    sum += (ivec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
    __asm__("" : "+v"(sum)); /* otherwise GCC keeps two copies of every sum */
#elif VECTOR_BITS == 256
    sum += (ivec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    __asm__("" : "+x"(sum));
#elif defined(X86)
    sum += (ivec)_mm_madd_epi16((__m128i)a, (__m128i)b);
    __asm__("" : "+x"(sum));
#else
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    sum += (ivec)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#endif
    (void)use_vnni;
    return sum;
}

INLINE int supports_vnni(void)
{
#if VECTOR_BITS == 512
    return __builtin_cpu_supports("avx512vnni");
#else
    return 0;
#endif
}

/* Returns half the squared distances to vector `v` of a panel, less the query's term. */
INLINE vec get_partial_distances(const real *panel, int v, real query_step, ivec dots)
{
    vec products = __builtin_convertvector(dots, vec) * load(panel + CODE_STEP * PANEL + v * LANES);
    return load(panel + CODE_HALF_SQUARED_NORM * PANEL + v * LANES) - products * query_step;
}

/* Adds a range to the dot products of `height` queries. Returns a mask of those that may still have
 * a row within their radius. */
INLINE uint64_t filter_code_tile(int use_vnni, int height, const struct candidate_lists *lists,
                                 struct code_range range, const real *radii, const int32_t *slots,
                                 struct code_filter *filter)
{
    const int32_t *code[CODE_TILE_ROWS];
    ivec dots[CODE_TILE_ROWS][PANEL_VECTORS];
    UNROLLED for (int i = 0; i < height; i++) {
        code[i] = get_query_code(lists, slots[i]);
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
            dots[i][v] = range.start == CODE_WORDS ? (ivec){0} : filter->dots[slots[i]][v];
    }
    ptrdiff_t j = range.start;
    do {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            ivec words = (ivec)load(range.panel + j * PANEL + v * LANES);
            UNROLLED for (int i = 0; i < height; i++)
                dots[i][v] = add_products(use_vnni, dots[i][v], words, code[i][j] + (ivec){0});
        }
    } while (++j < range.stop);
    uint64_t mask = 0;
    UNROLLED for (int i = 0; i < height; i++) {
        ptrdiff_t slot = slots[i];
        ivec tail_norm = code[i][range.tail_norm] + (ivec){0};
        real step = get_code_float(code[i], CODE_STEP);
        vec minimum;
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            filter->dots[slot][v] = dots[i][v];
            ivec tail_norms = (ivec)load(range.panel + range.tail_norm * PANEL + v * LANES);
            ivec max_dots = add_products(use_vnni, dots[i][v], tail_norms, tail_norm);
            vec bounds = get_partial_distances(range.panel, v, step, max_dots);
            minimum = v ? vmin(minimum, bounds) : bounds;
        }
        minimum += get_code_float(code[i], CODE_HALF_SQUARED_NORM);
        mask |= (uint64_t)(less_than_mask(splat(radii[slot]), minimum) != ALL_LANES) << i;
    }
    return mask;
}

/* Applies filter_code_tile to `count` queries, and lists the remaining ones in `filter`. */
INLINE int filter_code_tiles(int use_vnni, const struct candidate_lists *lists,
                             struct code_range range, const real *radii, const int32_t *slots,
                             int count, struct code_filter *filter)
{
    int n_kept = 0;
    for (; count > 0; count -= QUERIES_PER_MASK, slots += QUERIES_PER_MASK) {
        /* A store whose address depended on a tile's result would stall the next tile's loads. */
        uint64_t mask = 0;
        int i = 0, stop = MIN(count, QUERIES_PER_MASK);
#define FILTER_TILES(height)                                                                       \
    for (; i + height <= stop; i += height)                                                        \
    mask |= filter_code_tile(use_vnni, height, lists, range, radii, slots + i, filter) << i
        FILTER_TILES(CODE_TILE_ROWS);
#if VECTOR_BITS == 512
        FILTER_TILES(CODE_TILE_ROWS / 2);
#endif
        FILTER_TILES(1);
#undef FILTER_TILES
        for (; mask; mask &= mask - 1)
            filter->slots[n_kept++] = slots[__builtin_ctzll(mask)];
    }
    return n_kept;
}

/* Lists in `filter` those of the queries `slots` that may have a row of the panel within their
 * radius, with their complete dot products. Returns their number. */
static int filter_queries(const struct candidate_lists *lists, const real *panel, const real *radii,
                          const int32_t *slots, int count, struct code_filter *filter)
{
    const struct candidate_lists local_lists = *lists; /* the stores could alias the original */
    ptrdiff_t n_words = get_word_count(lists->n_features);
    for (ptrdiff_t stage = 0, start = 0, stop = 0; count && stop < n_words; stage++) {
        stop = get_stage_stop(stop, n_words);
        int is_optional = stage < N_OPTIONAL_TESTS && stop < n_words;
        if (is_optional && filter->n_skips[stage] > 0) {
            filter->n_skips[stage] -= count;
            continue;
        }
        struct code_range range = {panel, CODE_WORDS + start, CODE_WORDS + stop,
                                   CODE_WORDS + n_words + stage};
        int n_kept = supports_vnni()
                         ? filter_code_tiles(1, &local_lists, range, radii, slots, count, filter)
                         : filter_code_tiles(0, &local_lists, range, radii, slots, count, filter);
        if (is_optional && (count - n_kept) * (n_words - stop) < count * TEST_COST_WORDS)
            filter->n_skips[stage] += count * SKIPS_PER_FAILED_TEST;
        start = stop, slots = filter->slots, count = n_kept;
    }
    return count;
}

/* Computes the distances to the panel from a query that filter_queries has listed. */
INLINE void compute_code_distances(const struct candidate_lists *lists, const real *panel,
                                   const struct code_filter *filter, int slot, real *distances)
{
    const int32_t *code = get_query_code(lists, slot);
    real step = get_code_float(code, CODE_STEP);
    real half_squared_norm = get_code_float(code, CODE_HALF_SQUARED_NORM);
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
        vec partial_distances = get_partial_distances(panel, v, step, filter->dots[slot][v]);
        store(distances + v * LANES, vmax(partial_distances + half_squared_norm, splat(0)));
    }
}

/* Given a query's k-th smallest code distance, returns the largest code or projection distance
 * that one of its exact k nearest rows can have.
 *
 * A row at distance d has a norm of at most the query's plus d, so a pair's error is at most
 * error * (2 * norm + d). It applies twice: to the k rows found and to the row being tested. */
INLINE real get_code_radius(const struct candidate_lists *lists, ptrdiff_t slot, real kth_distance)
{
    real error = get_relative_error(lists->n_features);
    const int32_t *code = get_query_code(lists, slot);
    real norm = get_code_float(code, CODE_STEP) * CODE_NORM;
    real cancellation_error = 16 * REAL_EPSILON * get_code_float(code, CODE_HALF_SQUARED_NORM);
    real radius =
        (sqrtf(2 * (kth_distance + cancellation_error)) + 4 * error * norm) * (1.0002f + 3 * error);
    return radius * radius / 2 + cancellation_error;
}
