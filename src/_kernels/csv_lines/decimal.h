/* Decimal formatting of a column of numbers into fixed-size cells, and the joining of cells.
 *
 * A processor may make each load wait for the addresses of all earlier stores. So rounding and the
 * conversion to characters are separate loops, and the join loads lengths ahead of its stores. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    WORD_DIGITS = 8, /* the digits in one 64-bit word */
    WORD_LIMIT = 100000000,
    CELL_BYTES = 48, /* a formatter may overwrite this many bytes */
    MAX_NUMBER_BYTES = 24,
    MAX_TILE_ROWS = 128,
    LOOKAHEAD_CELLS = 2, /* join_cells reads this many further cells */
    /* Significant digits to try first. With EXTRA_DIGITS more, every value round-trips. */
    FLOAT32_DIGITS = 7,
    FLOAT64_DIGITS = 15,
    EXTRA_DIGITS = 2,
    EXTRA_SCALE = 100,
    MIN_EXPONENT = -4, /* smaller magnitudes use scientific notation */
    MIN_SCIENTIFIC_EXPONENT = -27, /* its scale is the product of two exact powers of ten */
    MAX_SHORT_INTEGER = 1000000, /* has no exponent as a float */
};

/* `length` bytes of text: at `text` if that is not NULL, otherwise in `bytes`. */
struct cell {
    char bytes[CELL_BYTES];
    const char *text;
    ptrdiff_t length;
};

/* A column of a tile: `n_rows` cells that are `stride` apart, for values `value_stride` apart. */
struct cell_column {
    struct cell *cells;
    ptrdiff_t n_rows, stride, value_stride;
};

#define ASCII_ZEROS UINT64_C(0x3030303030303030)
#define ROUND_TRIP_FRACTION 0.4999 /* of the gap between floats: under half, despite rounding */

static const double POWERS_OF_TEN[] = {
    1e-4, 1e-3, 1e-2, 1e-1, 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};
/* Exact for exponents from 0 on. */
#define POWER_OF_TEN(exponent) POWERS_OF_TEN[(exponent) - MIN_EXPONENT]

/* Returns the 8 digits of a value below WORD_LIMIT as bytes, the most significant lowest.
 * The multiplications divide all halves of the word by 100, and then all quarters by 10. */
INLINE uint64_t split_digits(uint32_t value)
{
    uint64_t halves = ((uint64_t)value << 32) + value / 10000 * (1 - (UINT64_C(10000) << 32));
    uint64_t hundreds = (halves * 10486 >> 20) & UINT64_C(0x7f0000007f);
    uint64_t quarters = (halves << 16) + hundreds * (1 - (UINT64_C(100) << 16));
    uint64_t tens = (quarters * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return (quarters << 8) + tens * (1 - (UINT64_C(10) << 8));
}

INLINE void store_digits(char *out, uint64_t digits)
{
    digits |= ASCII_ZEROS;
    memcpy(out, &digits, sizeof digits);
}

/* Writes a value in [1, WORD_LIMIT) without leading zeros, and returns its length. */
INLINE int store_leading_word(char *out, uint32_t value)
{
    uint64_t digits = split_digits(value);
    int n_zeros = __builtin_ctzll(digits) / 8;
    store_digits(out, digits >> 8 * n_zeros);
    return WORD_DIGITS - n_zeros;
}

static void format_long_integer(struct cell *cell, int64_t value)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value, unit = 1;
    while (magnitude / WORD_LIMIT >= unit)
        unit *= WORD_LIMIT;
    char *out = cell->bytes;
    *out = '-';
    out += value < 0;
    out += store_leading_word(out, magnitude / unit);
    for (; unit > 1; unit /= WORD_LIMIT, out += WORD_DIGITS)
        store_digits(out, split_digits(magnitude % unit / (unit / WORD_LIMIT)));
    cell->length = out - cell->bytes;
}

INLINE void format_integer(struct cell *cell, int64_t value)
{
    if ((uint64_t)value < 10)
        cell->bytes[0] = '0' + value, cell->length = 1;
    else if ((uint64_t)value < WORD_LIMIT)
        cell->length = store_leading_word(cell->bytes, value);
    else
        format_long_integer(cell, value);
}

static void format_integers(struct cell_column column, const void *values, bool is_int32)
{
    for (ptrdiff_t i = 0, index = 0; i < column.n_rows; i++, index += column.value_stride) {
        int64_t value =
            is_int32 ? ((const int32_t *)values)[index] : ((const int64_t *)values)[index];
        format_integer(&column.cells[i * column.stride], value);
    }
}

static void format_booleans(struct cell_column column, const uint8_t *values)
{
    static const char names[2][WORD_DIGITS] = {"False", "True"};
    for (ptrdiff_t i = 0; i < column.n_rows; i++) {
        bool value = values[i * column.value_stride];
        memcpy(column.cells[i * column.stride].bytes, names[value], sizeof *names);
        column.cells[i * column.stride].length = sizeof "False" - 1 - value;
    }
}

/* Returns the integer nearest to a value in [0, 2^52), without a call to the C library. */
INLINE double round_to_integer(double value)
{
    return (value + 0x1p52) - 0x1p52;
}

/* Returns floor(log10(magnitude)), or one less. */
INLINE int estimate_exponent(double magnitude)
{
    int64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return ((int)(bits >> 52) - 1023) * 1233 >> 12;
}

/* Returns the decimal exponent of a magnitude that has a fixed point. */
INLINE int find_exponent(double magnitude, bool is_float32)
{
    int exponent = estimate_exponent(magnitude);
    double limit = POWER_OF_TEN(exponent + 1);
    return exponent + (magnitude >= (is_float32 ? (float)limit : limit));
}

/* Returns 9 digits that parse back to `magnitude`, to which `scale` gives 7 before the point.
 * The last two are 0 if that suffices. Both products are exact. */
INLINE int32_t round_float32(double magnitude, double scale)
{
    double rounded = round_to_integer(magnitude * scale);
    int32_t short_digits = rounded * EXTRA_SCALE;
    int32_t long_digits = round_to_integer(magnitude * scale * EXTRA_SCALE);
    int32_t is_exact = (float)(rounded / scale) == (float)magnitude;
    return long_digits + ((short_digits - long_digits) & -is_exact);
}

/* Does the same with 17 and 15 digits. */
INLINE int64_t round_float64(double magnitude, double scale)
{
    double rounded = round_to_integer(magnitude * scale), long_scale = scale * EXTRA_SCALE;
    int64_t short_digits = (int64_t)rounded * EXTRA_SCALE, long_digits = magnitude * long_scale;
    /* 17 digits exceed a double's precision, so add the product's error. */
    long_digits += llrint(fma(magnitude, long_scale, -(double)long_digits));
    int64_t is_exact = rounded / scale == magnitude;
    return long_digits + ((short_digits - long_digits) & -is_exact);
}

/* Returns magnitude * 10^power, rounded to a multiple of EXTRA_SCALE if that parses back, and else
 * to an integer. The power may exceed those that are exact in a double, by up to a factor of 2. */
static int64_t round_small_magnitude(double magnitude, int power, bool is_float32)
{
    double left = POWER_OF_TEN(power / 2), right = POWER_OF_TEN(power - power / 2);
    double scale = left * right, scale_error = fma(left, right, -scale);
    int64_t digits = magnitude * scale;
    double remainder = fma(magnitude, scale, -(double)digits) + magnitude * scale_error;
    int64_t long_digits = digits + llrint(remainder);
    int64_t short_digits = (long_digits + EXTRA_SCALE / 2) / EXTRA_SCALE * EXTRA_SCALE;
    double gap = magnitude - (is_float32 ? nextafterf(magnitude, 0) : nextafter(magnitude, 0));
    bool is_exact = fabs(short_digits - digits - remainder) < ROUND_TRIP_FRACTION * gap * scale;
    return is_exact ? short_digits : long_digits;
}

/* Sets `words` to the `split_digits` of each value, in loops that the compiler vectorizes. */
INLINE void split_all_digits(const uint32_t *values, ptrdiff_t n, uint64_t *words)
{
    uint16_t halves[2 * MAX_TILE_ROWS], quarters[4 * MAX_TILE_ROWS];
    for (ptrdiff_t i = 0; i < n; i++)
        halves[2 * i] = values[i] / 10000, halves[2 * i + 1] = values[i] % 10000;
    for (ptrdiff_t i = 0; i < 2 * n; i++)
        quarters[2 * i] = halves[i] / 100, quarters[2 * i + 1] = halves[i] % 100;
    for (ptrdiff_t i = 0; i < 4 * n; i++)
        quarters[i] = quarters[i] / 10 | quarters[i] % 10 << 8;
    memcpy(words, quarters, n * sizeof *words);
}

/* Writes a first digit and two words of digits with a point, and without trailing zeros. */
INLINE void format_fixed_point(struct cell *cell, bool is_negative, int exponent, int first_digit,
                               uint64_t word, uint64_t last_word, bool is_float32)
{
    int n_following = last_word ? 2 * WORD_DIGITS - __builtin_clzll(last_word) / 8
                      : word    ? WORD_DIGITS - __builtin_clzll(word) / 8
                                : 0;
    /* `n_before` of the following digits precede the point. A fraction starts with zeros. */
    int is_fraction = exponent < 0, n_before = exponent & (is_fraction - 1);
    int start = (1 - exponent) & -is_fraction, decimals_start = 2 + abs(exponent);
    char *out = cell->bytes + is_negative;
    cell->bytes[0] = '-';
    store_digits(out, 0);
    out[start] = '0' + first_digit;
    store_digits(out + start + 1, word);
    if (is_float32) {
        store_digits(out + decimals_start, word >> 8 * n_before);
    } else {
        unsigned __int128 decimals = ((unsigned __int128)last_word << 64 | word) >> 8 * n_before;
        store_digits(out + start + 1 + WORD_DIGITS, last_word);
        store_digits(out + decimals_start, decimals);
        store_digits(out + decimals_start + WORD_DIGITS, decimals >> 64);
    }
    out[n_before + 1] = '.';
    int length = n_following > exponent ? decimals_start + n_following - n_before : exponent + 1;
    cell->length = is_negative + length;
}

/* Writes a value below 1 in scientific notation. Returns false if it is too small. */
static bool format_scientific(struct cell *cell, double value, bool is_float32)
{
    const int n_digits = (is_float32 ? FLOAT32_DIGITS : FLOAT64_DIGITS) + EXTRA_DIGITS;
    int exponent = estimate_exponent(fabs(value));
    if (exponent < MIN_SCIENTIFIC_EXPONENT)
        return false;
    int64_t digits = round_small_magnitude(fabs(value), n_digits - 1 - exponent, is_float32);
    if (digits >= (int64_t)POWER_OF_TEN(n_digits))
        digits = round_small_magnitude(fabs(value), n_digits - 1 - ++exponent, is_float32);
    uint32_t leading = is_float32 ? digits : digits / WORD_LIMIT;
    uint64_t last_word = is_float32 ? 0 : split_digits(digits % WORD_LIMIT);
    format_fixed_point(cell, value < 0, 0, leading / WORD_LIMIT, split_digits(leading % WORD_LIMIT),
                       last_word, is_float32);
    const char suffix[] = {'e', '-', '0' + -exponent / 10, '0' + -exponent % 10};
    memcpy(cell->bytes + cell->length, suffix, sizeof suffix);
    cell->length += sizeof suffix;
    return true;
}

INLINE double load_float(const void *values, ptrdiff_t index, bool is_float32)
{
    return is_float32 ? ((const float *)values)[index] : ((const double *)values)[index];
}

INLINE bool format_floats_of_dtype(struct cell_column column, const void *values, bool is_float32)
{
    const int n_digits = is_float32 ? FLOAT32_DIGITS : FLOAT64_DIGITS;
    ptrdiff_t n = column.n_rows, n_integers = 0;
    for (; n_integers < n; n_integers++) { /* Labels are floats if some can be NaN. */
        double value = load_float(values, n_integers * column.value_stride, is_float32);
        if (!(value >= 0 && value < MAX_SHORT_INTEGER && value == (int32_t)value))
            break;
        format_integer(&column.cells[n_integers * column.stride], value);
    }
    if (n_integers == n)
        return true;

    double magnitudes[MAX_TILE_ROWS], scales[MAX_TILE_ROWS];
    int exponents[MAX_TILE_ROWS];
    for (ptrdiff_t i = 0; i < n; i++) {
        double magnitude = fabs(load_float(values, i * column.value_stride, is_float32));
        if (magnitude >= POWER_OF_TEN(MIN_EXPONENT) && magnitude < POWER_OF_TEN(n_digits)) {
            magnitudes[i] = magnitude, exponents[i] = find_exponent(magnitude, is_float32);
            scales[i] = POWER_OF_TEN(n_digits - 1 - exponents[i]);
        } else {
            magnitudes[i] = exponents[i] = 0, scales[i] = 1;
        }
    }
    uint32_t first_digits[MAX_TILE_ROWS], middles[MAX_TILE_ROWS], lasts[MAX_TILE_ROWS];
    for (ptrdiff_t i = 0; i < n; i++) {
        uint32_t leading;
        if (is_float32) {
            leading = round_float32(magnitudes[i], scales[i]);
        } else {
            uint64_t digits = round_float64(magnitudes[i], scales[i]);
            leading = digits / WORD_LIMIT, lasts[i] = digits % WORD_LIMIT;
        }
        first_digits[i] = leading / WORD_LIMIT, middles[i] = leading % WORD_LIMIT;
    }
    uint64_t words[MAX_TILE_ROWS], last_words[MAX_TILE_ROWS];
    split_all_digits(middles, n, words);
    if (!is_float32)
        split_all_digits(lasts, n, last_words);

    bool is_complete = true;
    for (ptrdiff_t i = 0; i < n; i++) {
        double value = load_float(values, i * column.value_stride, is_float32);
        struct cell *cell = &column.cells[i * column.stride];
        if (first_digits[i]) {
            format_fixed_point(cell, value < 0, exponents[i], first_digits[i], words[i],
                               is_float32 ? 0 : last_words[i], is_float32);
        } else if (!(value != 0 && fabs(value) < 1 && format_scientific(cell, value, is_float32))) {
            cell->bytes[0] = '0';
            cell->length = isnan(value) ? 0 : value == 0 ? 1 : -1;
            is_complete &= cell->length >= 0;
        }
    }
    return is_complete;
}

/* Formats text that parses back to each value, or no text for NaN. Returns false if a value is
 * infinite, very large or very small: its cell then has a negative length. */
static bool format_floats(struct cell_column column, const void *values, bool is_float32)
{
    return is_float32 ? format_floats_of_dtype(column, values, true)
                      : format_floats_of_dtype(column, values, false);
}

/* Writes `n_rows` lines of `n_columns` cells, and returns their end. It overwrites up to
 * MAX_NUMBER_BYTES further bytes. */
static char *join_cells(char *out, const struct cell *cell, ptrdiff_t n_rows, ptrdiff_t n_columns)
{
    ptrdiff_t length = cell[0].length, next_length = cell[1].length;
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        for (const struct cell *stop = cell + n_columns; cell < stop; cell++) {
            ptrdiff_t later_length = cell[LOOKAHEAD_CELLS].length;
            if (cell->text)
                memcpy(out, cell->text, length);
            else
                memcpy(out, cell->bytes, MAX_NUMBER_BYTES);
            out += length;
            *out++ = ',';
            length = next_length, next_length = later_length;
        }
        out[-1] = '\n';
    }
    return out;
}
