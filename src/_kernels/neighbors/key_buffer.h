/* Selection of many neighbors. Appending to a buffer, with a quickselect whenever it is full, is
 * several times faster than a heap, whose branches are unpredictable. */
#pragma once

#include "common/simd.h"

/* The bits of a non-negative distance above a row index. Keys are distinct, and order as neighbors
 * do: by distance, then by row. */
typedef BY_DTYPE(uint64_t, unsigned __int128) neighbor_key;

enum { MAX_INSERTION_SORT_KEYS = 12 };

struct key_buffer {
    ptrdiff_t count;
    neighbor_key keys[];
};

INLINE ptrdiff_t get_buffer_capacity(ptrdiff_t k) { return k + k / 2; }

INLINE neighbor_key create_key(real distance, integer row)
{
    integer bits;
    memcpy(&bits, &distance, sizeof bits);
    return (neighbor_key)bits << REAL_BITS | row;
}

INLINE real get_key_distance(neighbor_key key)
{
    integer bits = key >> REAL_BITS;
    real distance;
    memcpy(&distance, &bits, sizeof distance);
    return distance;
}

INLINE integer get_key_row(neighbor_key key) { return key & INT32_MAX; }

/* Partitions keys around the median of three, without branches. Returns its new index. */
INLINE ptrdiff_t partition_neighbors(neighbor_key *keys, ptrdiff_t count)
{
    const uint32_t GOLDEN_RATIO = 2654435769u; /* of multiplicative hashing */
    uint32_t hash = (uint32_t)(keys[0] + count) * GOLDEN_RATIO;
    ptrdiff_t a = (uint64_t)hash * count >> 32, b = count / 2, c = count - 1 - a;
    ptrdiff_t median = (keys[a] < keys[b]) == (keys[b] < keys[c])   ? b
                       : (keys[a] < keys[b]) == (keys[a] < keys[c]) ? c
                                                                    : a;
    neighbor_key pivot = keys[median];
    keys[median] = keys[count - 1];
    ptrdiff_t boundary = 0;
    for (ptrdiff_t i = 0; i < count - 1; i++) {
        neighbor_key key = keys[i];
        keys[i] = keys[boundary], keys[boundary] = key;
        boundary += key < pivot;
    }
    keys[count - 1] = keys[boundary], keys[boundary] = pivot;
    return boundary;
}

/* Drops all but the k smallest of at least k keys, and returns the largest that remains. */
static neighbor_key select_keys(struct key_buffer *buffer, ptrdiff_t k)
{
    for (ptrdiff_t start = 0, stop = buffer->count; stop - start > 1;) {
        ptrdiff_t pivot = start + partition_neighbors(buffer->keys + start, stop - start);
        if (pivot == k - 1)
            break;
        if (pivot < k)
            start = pivot + 1;
        else
            stop = pivot;
    }
    buffer->count = k;
    return buffer->keys[k - 1];
}

static void sort_keys(neighbor_key *keys, ptrdiff_t count)
{
    while (count > MAX_INSERTION_SORT_KEYS) {
        ptrdiff_t n_left = partition_neighbors(keys, count), n_right = count - 1 - n_left;
        /* Recursing into the smaller part bounds the depth. */
        if (n_left < n_right)
            sort_keys(keys, n_left), keys += n_left + 1, count = n_right;
        else
            sort_keys(keys + n_left + 1, n_right), count = n_left;
    }
    for (ptrdiff_t i = 1; i < count; i++) {
        neighbor_key key = keys[i];
        for (ptrdiff_t j = 0; j < i; j++) {
            neighbor_key other = keys[j];
            keys[j] = MIN(key, other), key = MAX(key, other);
        }
        keys[i] = key;
    }
}
