#include "distances/panel_distances.h"

#include "distances/elastic.h"
#include "distances/lp_norms.h"
#include "distances/sbd.h"

void accumulate_feature_block(const struct metric *metric, ptrdiff_t block, const real *rows,
                              const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                              real *out, ptrdiff_t out_stride)
{
    ptrdiff_t n_features = metric->n_features, first_feature = block * FEATURE_BLOCK;
    switch (metric->kind) {
#define SEPARABLE_METRIC(kind, name)                                                               \
    case kind:                                                                                     \
        accumulate_distances(kind, rows, n_features, first_feature, row_indices, n_rows, panel,    \
                             out, out_stride);                                                     \
        break;
#define METRIC(kind, name, is_banded, function)                                                    \
    case kind:                                                                                     \
        function(metric, rows, row_indices, n_rows, panel, out, out_stride);                       \
        break;
#include "distances/metrics.def"
    }
}
