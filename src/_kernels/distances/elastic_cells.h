/* The cell updates of the elastic metrics, in which alone they differ. Each gives bitwise the same
 * result if the two curves are exchanged.
 *
 * MSM. Let M(i, j) = |x[i] - y[j]|. A split at x[i] costs c plus its distance to the interval from
 * x[i - 1] to y[j], which is (|x[i] - x[i - 1]| + M(i, j) - M(i - 1, j)) / 2. If a cell stores its
 * cumulative cost minus M(i, j) / 2, the terms in M cancel: a split costs c + |x[i] - x[i - 1]| / 2
 * in every column, and a move (M(i - 1, j - 1) + M(i, j)) / 2. No term is negative, so this form
 * has no cancellation error, and it takes 8 operations instead of 13. */
#pragma once

#include "common/panel.h"

/* A point of a curve. Only MSM reads the last two fields. */
struct point {
    vec value, previous_value, split_cost;
};

/* The cumulative costs from which a cell is reached. */
struct predecessors {
    vec left, diagonal, up;
    vec diagonal_gap; /* for MSM: M(i - 1, j - 1) */
};

/* The value before the first point must be 0 in both curves. */
INLINE struct point create_point(vec value, vec previous_value, vec penalty)
{
    vec split_cost = penalty + vabs(value - previous_value) * (real)0.5;
    return (struct point){value, previous_value, split_cost};
}

/* Returns the cost of reaching a cell under DTW, or under ADTW, which penalizes warping steps. */
INLINE vec get_warping_cost(enum metric_kind kind, struct predecessors costs, vec penalty)
{
    if (kind == DTW)
        return vmin(vmin(costs.left, costs.diagonal), costs.up);
    return vmin(vmin(costs.left, costs.up) + penalty, costs.diagonal);
}

/* Returns the value of a cell whose points have one channel. */
INLINE vec update_cell(enum metric_kind kind, struct predecessors costs, struct point row,
                       struct point column, vec penalty)
{
    vec difference = column.value - row.value;
    if (kind != MSM)
        return get_warping_cost(kind, costs, penalty) + difference * difference;
    vec move = costs.diagonal + costs.diagonal_gap * (real)0.5 + vabs(difference) * (real)0.5;
    return vmin(vmin(move, costs.left + column.split_cost), costs.up + row.split_cost);
}
