#include "day_statistics/kernels.h"

#include "common/simd.h"

/* Summarizes curve[start:stop] into every `stride`-th element of `output`. */
INLINE void summarize_day(const real *curve, ptrdiff_t start, ptrdiff_t stop, real *output,
                          ptrdiff_t stride)
{
    vec minima = splat(INFINITY), maxima = splat(-INFINITY), sums = {0};
    ivec readings = {0}, falls = {0};
    ptrdiff_t i = start;
    for (; i + LANES <= stop; i += LANES) {
        vec values = load(curve + i);
#define PREVIOUS_LANE(lane) (lane ? lane - 1 : 0)
        vec previous = i ? load(curve + i - 1) : SHUFFLE(values, values, EACH_LANE(PREVIOUS_LANE));
        ivec is_present = values == values;
        minima = blend(values < minima, values, minima);
        maxima = blend(values > maxima, values, maxima);
        sums += (vec)(is_present & (ivec)values);
        readings -= is_present;
        falls -= values < previous;
    }
    real minimum = reduce_min(minima), maximum = reduce_max(maxima), sum = reduce_sum(sums);
    integer n_readings = 0, n_falls = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        n_readings += readings[lane];
        n_falls += falls[lane];
    }
    for (; i < stop; i++) {
        real value = curve[i];
        if (isnan(value)) continue;
        minimum = MIN(value, minimum);
        maximum = MAX(value, maximum);
        sum += value;
        n_readings++;
        n_falls += i && value < curve[i - 1];
    }
    output[MINIMUM * stride] = minimum;
    output[MAXIMUM * stride] = maximum;
    output[SUM * stride] = sum;
    output[READING_COUNT * stride] = n_readings;
    output[FALL_COUNT * stride] = n_falls;
}

static void summarize_days(const void *values, ptrdiff_t n_rows, ptrdiff_t n_points,
                           ptrdiff_t day_length, ptrdiff_t offset, ptrdiff_t n_days,
                           void *statistics)
{
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        for (ptrdiff_t day = 0; day < n_days; day++) {
            ptrdiff_t start = day * day_length - offset;
            summarize_day((const real *)values + row * n_points, MAX(start, 0),
                          MIN(start + day_length, n_points),
                          (real *)statistics + day * n_rows + row, n_days * n_rows);
        }
    }
}

const struct day_statistics_kernels KERNEL_TABLE = {summarize_days};
