/* The description of a metric, and the memory layouts that the distance kernels read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A panel stores 32 rows feature by feature, so that vector lanes run across its rows. A partial
 * panel repeats its last row. The size is the same on every instruction set. */
enum { PANEL_BITS = 5, PANEL = 1 << PANEL_BITS };

/* Separable metrics sum this many features per pass, which bounds rounding error and cache use. */
enum { FEATURE_BLOCK = 512 };

enum metric_kind {
#define SEPARABLE_METRIC(kind, name) kind,
#define METRIC(kind, name, is_banded, function) kind,
#include "distances/metrics.def"
};

static const struct metric_properties {
    const char *name;
    bool is_separable, is_banded;
} METRIC_PROPERTIES[] = {
#define SEPARABLE_METRIC(kind, name) {name, true, false},
#define METRIC(kind, name, is_banded, function) {name, false, is_banded},
#include "distances/metrics.def"
};

enum { N_METRIC_KINDS = sizeof METRIC_PROPERTIES / sizeof *METRIC_PROPERTIES };

struct metric {
    enum metric_kind kind;
    ptrdiff_t n_features;
    ptrdiff_t n_points, n_channels; /* the values per channel, and the channels of a row */
    double p;                       /* of MINKOWSKI */
    const double *twiddles;         /* of SBD: the n_points - 2 complex roots of unity */

    /* The rest is for banded metrics, in whose rows the channels of a point are adjacent. With
     * has_lengths, a row starts with the curve's length, and the points past that are 0. */
    bool has_lengths;
    ptrdiff_t radius; /* 1 to n_points - 1; with has_lengths, it may be 0 */
    double window;    /* with has_lengths, the fraction of the longer curve that adds to radius */
    double penalty;   /* for a step off the diagonal */
    /* A long sweep calls this regularly, and ends if the result is not 0. */
    int (*check_interrupted)(void *context);
    void *interrupt_context;
};

static inline ptrdiff_t count_feature_blocks(const struct metric *metric)
{
    if (metric->n_features <= FEATURE_BLOCK || !METRIC_PROPERTIES[metric->kind].is_separable)
        return 1;
    return (metric->n_features - 1) / FEATURE_BLOCK + 1;
}

/* Returns the size of the left subtree of n_leaves >= 2 leaves. It makes each aligned range of
 * PANEL, PANEL^2, ... leaves a subtree. */
static inline ptrdiff_t count_left_leaves(ptrdiff_t n_leaves)
{
    int bits = (63 - __builtin_clzll(n_leaves - 1)) / PANEL_BITS * PANEL_BITS;
    return (((n_leaves - 1) >> bits) + 2) / 2 << bits;
}

/* Rows in k-d order, split into leaves of one panel each. */
struct kd_leaves {
    ptrdiff_t n_rows, n_leaves;
    int32_t *order;                 /* each row's index in the input */
    void *rows, *panels;            /* [n_rows][n_features] and [n_leaves][n_features][PANEL] */
    void *low, *high;               /* each leaf's bounding box, [n_leaves][n_features] */
    void *low_panels, *high_panels; /* the same corners, packed in panels */
    int32_t *split_features;        /* entry i >= 1 is the split between leaves i - 1 and i */
    void *split_values;
};
