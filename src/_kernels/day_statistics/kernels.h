/* The kernel table of day_statistics.pyx. */
#pragma once

#include <stddef.h>

enum day_statistic { MINIMUM, MAXIMUM, SUM, READING_COUNT, FALL_COUNT, N_STATISTICS };

struct day_statistics_kernels {
    /* Sets statistics[statistic][day][row]. The first day lacks its first `offset` points. NaN is
     * a missing reading. A fall is a reading below its predecessor. Both arrays have the table's
     * dtype. */
    void (*summarize_days)(const void *values, ptrdiff_t n_rows, ptrdiff_t n_points,
                           ptrdiff_t day_length, ptrdiff_t offset, ptrdiff_t n_days,
                           void *statistics);
};
