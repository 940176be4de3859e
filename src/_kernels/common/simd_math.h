/* A vectorized power function, for Minkowski distances. */
#pragma once

#include "common/simd.h"

#define MANTISSA_BITS BY_DTYPE(23, 52)

enum {
    LOG_SERIES_DEGREE = BY_DTYPE(7, 17),
    EXP_SERIES_DEGREE = BY_DTYPE(6, 12),
    MIN_EXPONENT = -100,    /* 2^-100 is negligible in a sum that contains 1 */
    ROUNDING_OFFSET = 128,  /* makes an exponent positive, so that truncation rounds down */
    MAX_INTEGER_POWER = 16, /* up to this, an integer power is a repeated product */
};

/* Returns log2(x) for x > 0, and a large negative number for 0. */
INLINE vec vlog2(vec x)
{
    /* x = 2^exponent * m, with m within a factor sqrt(2) of 1, where the atanh series is short. */
    ivec exponent = ((ivec)x - (ivec)splat(M_SQRT1_2)) >> MANTISSA_BITS;
    vec m = (vec)((ivec)x - exponent * ((integer)1 << MANTISSA_BITS));
    vec s = (m - 1) / (m + 1), series = {0};
    UNROLLED for (int term = LOG_SERIES_DEGREE; term > 0; term -= 2)
        series = series * (s * s) + (real)(2 * M_LOG2E / term);
    return __builtin_convertvector(exponent, vec) + s * series;
}

/* Returns 2^max(y, MIN_EXPONENT). */
INLINE vec vexp2(vec y)
{
    y = vmax(y, splat(MIN_EXPONENT));
    ivec rounded = __builtin_convertvector(y + (real)(ROUNDING_OFFSET + 0.5), ivec);
    rounded -= (integer)ROUNDING_OFFSET;
    vec remainder = (y - __builtin_convertvector(rounded, vec)) * (real)M_LN2, series = splat(1);
    UNROLLED for (int term = EXP_SERIES_DEGREE; term > 0; term--)
        series = 1 + series * (remainder * (real)(1.0 / term));
    return (vec)((ivec)series + rounded * ((integer)1 << MANTISSA_BITS));
}

INLINE vec vpow(vec x, double p)
{
    if (p > MAX_INTEGER_POWER || p != (int)p)
        return vexp2(vlog2(x) * (real)p);
    vec product = x;
    for (int n_factors = 1; n_factors < (int)p; n_factors++)
        product *= x;
    return product;
}
