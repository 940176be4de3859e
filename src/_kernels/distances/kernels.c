#include "distances/kernels.h"

#include "distances/normalize.h"
#include "distances/panel_distances.h"
#include "distances/product_form.h"
#include "distances/unpacked_pairs.h"
#include "spatial/kd_leaves.h"

enum {
    RANGE_CHECK_VECTORS = 8,     /* per branch */
    STREAMED_PANEL_BYTES = 8192, /* packed at once for a block of few rows */
    MIN_UNPACKED_FEATURES = 2 * LANES,
};

static ptrdiff_t find_first_out_of_range(const void *input, ptrdiff_t n_values, double low,
                                         double high)
{
    const real *values = input;
    ptrdiff_t i = 0;
    for (; i + RANGE_CHECK_VECTORS * LANES <= n_values; i += RANGE_CHECK_VECTORS * LANES) {
        vec minimum = splat(low), maximum = splat(high), nan_accumulator = {0};
        UNROLLED for (int v = 0; v < RANGE_CHECK_VECTORS; v++) {
            vec vector = load(values + i + v * LANES);
            minimum = vmin(minimum, vector), maximum = vmax(maximum, vector);
            nan_accumulator += vector * 0;
        }
        if (less_than_mask(minimum, splat(low)) | less_than_mask(splat(high), maximum) |
            (less_than_mask(nan_accumulator, splat(1)) ^ ALL_LANES))
            break;
    }
    while (i < n_values && values[i] >= (real)low && values[i] <= (real)high)
        i++;
    return i;
}

static void pack_panels(const void *input, ptrdiff_t n_rows, ptrdiff_t n_features, void *panels)
{
    const real *rows = input;
    for (ptrdiff_t first = 0; first < n_rows; first += PANEL)
        pack_panel(rows + first * n_features, rows + n_rows * n_features, n_features, NULL,
                   MIN(PANEL, n_rows - first), (real *)panels + first * n_features);
}

/* The distances from up to PANEL rows to one panel. */
typedef real subblock[PANEL][PANEL];

static void transpose_subblock(subblock source, ptrdiff_t height, subblock target)
{
    for (int i = 0; i < height; i += LANES)
        for (int j = 0; j < PANEL; j += LANES) {
            vec square[LANES];
            UNROLLED for (int v = 0; v < LANES; v++) square[v] = load(source[i + v] + j);
            transpose(square);
            UNROLLED for (int v = 0; v < LANES; v++) store(target[j + v] + i, square[v]);
        }
}

static void store_subblock(subblock source, int height, int width, const struct output_matrix *out,
                           ptrdiff_t top, ptrdiff_t left)
{
    for (int i = 0; i < height; i++) {
        ptrdiff_t offset = (top + i) * out->stride + left;
        if (out->itemsize < (int)sizeof(real))
            for (int j = 0; j < width; j++)
                ((float *)out->values)[offset + j] = source[i][j];
        else if (width == PANEL)
            memcpy((real *)out->values + offset, source[i], sizeof source[i]);
        else /* a plain loop would be compiled to a memcpy call */
            UNROLLED for (int j = 0; j < PANEL && j < width; j++)
                ((real *)out->values)[offset + j] = source[i][j];
    }
}

/* The packed columns of a block, and the partial sums of its sub-blocks. */
struct workspace {
    real *panels, *column_norms;
    subblock *sums;
};

/* Computes one sub-block in the product form; see compute_product_distances. */
static bool compute_product_subblock(const struct metric *metric,
                                     const struct block_operands *operands, struct block block,
                                     const real *panel, const real *column_norms,
                                     bool expects_all_cancel, real *out, ptrdiff_t out_stride)
{
    struct product_subblock product = {
        .kind = metric->kind,
        .n_features = metric->n_features,
        .threshold = get_cancellation_threshold(metric),
        .height = block.bottom - block.top,
        .width = block.right - block.left,
        .rows = get_row(operands->rows, metric->n_features, NULL, block.top),
        .columns = get_row(operands->columns, metric->n_features, NULL, block.left),
        .panel = panel,
        .row_norms = (const real *)operands->row_norms + block.top,
        .column_norms = column_norms,
        .out = out,
        .out_stride = out_stride,
    };
    return compute_product_distances(&product, expects_all_cancel);
}

static void pack_columns(const struct metric *metric, const struct block_operands *operands,
                         struct block block, bool is_symmetric, const struct workspace *workspace)
{
    const real *columns = get_row(operands->columns, metric->n_features, NULL, block.left);
    ptrdiff_t width = block.right - block.left;
    if (operands->row_norms) {
        if (is_symmetric)
            memcpy(workspace->column_norms, (const real *)operands->row_norms + block.left,
                   width * sizeof(real));
        else
            compute_squared_norms(columns, width, metric->n_features, workspace->column_norms);
        for (ptrdiff_t j = width; j % PANEL; j++) /* a partial panel repeats its last row */
            workspace->column_norms[j] = workspace->column_norms[width - 1];
    }
    pack_panels(columns, width, metric->n_features, workspace->panels);
}

/* The product form finishes each sub-block at once, since its pairs may have to be recomputed. */
INLINE ptrdiff_t count_passes(const struct metric *metric, const struct block_operands *operands)
{
    return operands->row_norms ? 1 : count_feature_blocks(metric);
}

/* Returns the first column of the block that row `top` computes; SYMMETRIC mirrors the others. */
INLINE ptrdiff_t get_first_column(const struct output_matrix *out, struct block block,
                                  ptrdiff_t top)
{
    return MAX(block.left, out->store_mode == SYMMETRIC ? top - top % PANEL : 0);
}

INLINE bool should_store_transposed(const struct output_matrix *out, ptrdiff_t top, ptrdiff_t left)
{
    return out->store_mode == TRANSPOSED || (out->store_mode == SYMMETRIC && left > top);
}

/* The outer loop is over feature blocks, so only one of them has to stay in the cache. */
static void compute_packed_block(const struct metric *metric, const struct block_operands *operands,
                                 struct block block, const struct output_matrix *out,
                                 const struct workspace *workspace)
{
    _Alignas(vec) subblock transposed;
    ptrdiff_t n_features = metric->n_features, n_passes = count_passes(metric, operands);
    bool can_store_directly = out->store_mode == DIRECT && out->itemsize == sizeof(real) &&
                              count_feature_blocks(metric) == 1;
    bool all_cancel = false;
    for (ptrdiff_t pass = 0; pass < n_passes; pass++) {
        subblock *sums = workspace->sums;
        for (ptrdiff_t top = block.top, height; top < block.bottom; top += height) {
            height = MIN(PANEL - top % PANEL, block.bottom - top);
            const real *rows = get_row(operands->rows, n_features, NULL, top);
            ptrdiff_t left = get_first_column(out, block, top);
            for (; left < block.right; left += PANEL, sums += n_passes > 1 ? 1 : 0) {
                const real *panel = get_row(workspace->panels, n_features, NULL, left - block.left);
                const real *column_norms = workspace->column_norms + (left - block.left);
                ptrdiff_t width = MIN(PANEL, block.right - left);
                bool is_direct = can_store_directly && width == PANEL;
                real *target = is_direct ? (real *)out->values + top * out->stride + left : **sums;
                ptrdiff_t stride = is_direct ? out->stride : PANEL;
                struct block part = {top, top + height, left, left + width};
                if (operands->row_norms)
                    all_cancel = compute_product_subblock(metric, operands, part, panel,
                                                          column_norms, all_cancel, target, stride);
                else
                    accumulate_feature_block(metric, pass, rows, NULL, height, panel, target,
                                             stride);
                if (is_direct || pass + 1 < n_passes)
                    continue;
                if (out->store_mode & DIRECT)
                    store_subblock(*sums, height, width, out, top, left);
                if (should_store_transposed(out, top, left)) {
                    transpose_subblock(*sums, height, transposed);
                    store_subblock(transposed, width, height, out, left, top);
                }
            }
        }
    }
}

INLINE ptrdiff_t count_panels(ptrdiff_t n_rows)
{
    return (n_rows + PANEL - 1) / PANEL;
}

/* Few rows use each panel only once, so it is packed just before that, and stays in the cache. */
static ptrdiff_t count_packed_panels(const struct metric *metric, struct block block)
{
    ptrdiff_t n_panels = count_panels(block.right - block.left);
    ptrdiff_t n_streamed = 1 + STREAMED_PANEL_BYTES / (PANEL * metric->n_features * sizeof(real));
    return block.bottom - block.top <= PANEL ? MIN(n_panels, n_streamed) : n_panels;
}

static ptrdiff_t get_workspace_size(const struct metric *metric,
                                    const struct block_operands *operands, struct block block)
{
    ptrdiff_t n_panels = count_packed_panels(metric, block), n_subblocks = 1;
    if (count_passes(metric, operands) > 1)
        n_subblocks += (count_panels(block.bottom) - block.top / PANEL) * n_panels;
    return n_panels * PANEL * (1 + metric->n_features) + n_subblocks * PANEL * PANEL;
}

/* An unpacked pair costs about as much as packing a column, and every panel has PANEL columns. */
static bool should_skip_packing(const struct metric *metric, const struct block_operands *operands,
                                struct block block)
{
    ptrdiff_t n_pairs = (block.bottom - block.top) * MIN(PANEL, block.right - block.left);
    return n_pairs <= PANEL && metric->n_features >= MIN_UNPACKED_FEATURES && !operands->row_norms;
}

/* Returns false if the block must be computed from panels instead. */
static bool compute_unpacked_block(const struct metric *metric,
                                   const struct block_operands *operands, struct block block,
                                   const struct output_matrix *out)
{
    subblock distances, transposed;
    struct unpacked_pairs pairs = {.n_features = metric->n_features};
    for (ptrdiff_t top = block.top; top < block.bottom; top++)
        for (ptrdiff_t left = get_first_column(out, block, top); left < block.right;
             left += PANEL) {
            pairs.row = get_row(operands->rows, pairs.n_features, NULL, top);
            pairs.columns = get_row(operands->columns, pairs.n_features, NULL, left);
            pairs.n_columns = MIN(PANEL, block.right - left);
            if (!compute_unpacked_distances(metric->kind, &pairs, distances[0]))
                return false;
            if (out->store_mode & DIRECT)
                store_subblock(distances, 1, pairs.n_columns, out, top, left);
            if (should_store_transposed(out, top, left)) {
                for (int j = 0; j < pairs.n_columns; j++)
                    transposed[j][0] = distances[0][j];
                store_subblock(transposed, pairs.n_columns, 1, out, left, top);
            }
        }
    return true;
}

static void compute_block(const struct metric *metric, const struct block_operands *operands,
                          struct block block, const struct output_matrix *out, void *memory)
{
    ptrdiff_t n_columns = count_packed_panels(metric, block) * PANEL;
    struct workspace workspace = {.column_norms = memory};
    workspace.panels = workspace.column_norms + n_columns;
    workspace.sums = (subblock *)(workspace.panels + n_columns * metric->n_features);
    for (struct block part = block; part.left < block.right; part.left = part.right) {
        part.right = MIN(part.left + n_columns, block.right);
        if (should_skip_packing(metric, operands, part) &&
            compute_unpacked_block(metric, operands, part, out))
            continue;
        pack_columns(metric, operands, part, out->store_mode == SYMMETRIC, &workspace);
        compute_packed_block(metric, operands, part, out, &workspace);
    }
}

const struct distances_kernels KERNEL_TABLE = {
    find_first_out_of_range, normalize_rows, compute_squared_norms, pack_panels, split_leaves,
    build_leaves, get_workspace_size, compute_block,
};
