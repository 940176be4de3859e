/* The stream of numpy.random.default_rng(seed): PCG64 (XSL-RR), seeded as by SeedSequence. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEED_POOL_WORDS = 4, SEED_STATE_WORDS = 8, SEED_HASH_SHIFT = 16 };

struct pcg64 {
    __uint128_t state, increment;
    uint32_t buffered_word; /* the upper half of the last output */
    bool has_buffered_word;
};

/* A hash whose key changes with each word. */
struct seed_hash {
    uint32_t key, multiplier;
};

static const __uint128_t PCG_MULTIPLIER = (__uint128_t)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645;
static const struct seed_hash INPUT_HASH = {0x43b0d7e5, 0x931e8875};
static const struct seed_hash OUTPUT_HASH = {0x8b51f9dd, 0x58f38ded};
static const uint32_t MIX_MULTIPLIERS[] = {0xca01f9dd, 0x4973f715};

static inline uint64_t draw_uint64(struct pcg64 *rng)
{
    rng->state = rng->state * PCG_MULTIPLIER + rng->increment;
    uint64_t value = (uint64_t)(rng->state >> 64) ^ (uint64_t)rng->state;
    unsigned rotation = rng->state >> 122;
    return value >> rotation | value << (-rotation & 63);
}

static inline double draw_double(struct pcg64 *rng)
{
    return (draw_uint64(rng) >> 11) * 0x1p-53;
}

/* Returns a uniform integer in [0, max_value], for max_value >= 1. */
static inline uint32_t draw_bounded(struct pcg64 *rng, uint32_t max_value)
{
    uint32_t mask = UINT32_MAX >> __builtin_clz(max_value), word;
    do {
        uint64_t words = rng->has_buffered_word ? rng->buffered_word : draw_uint64(rng);
        rng->has_buffered_word = !rng->has_buffered_word;
        rng->buffered_word = words >> 32;
        word = words & mask;
    } while (word > max_value);
    return word;
}

static inline uint32_t hash_seed_word(struct seed_hash *hash, uint32_t word)
{
    word ^= hash->key;
    word *= hash->key *= hash->multiplier;
    return word ^ word >> SEED_HASH_SHIFT;
}

/* `words` is the seed in little-endian order, padded with zeros to at least SEED_POOL_WORDS. */
static inline struct pcg64 create_pcg64(const uint32_t *words, ptrdiff_t n_words)
{
    struct seed_hash hash = INPUT_HASH;
    uint32_t pool[SEED_POOL_WORDS];
    for (int i = 0; i < SEED_POOL_WORDS; i++)
        pool[i] = hash_seed_word(&hash, words[i]);
    for (ptrdiff_t source = 0; source < n_words; source++)
        for (int target = 0; target < SEED_POOL_WORDS; target++) {
            if (source == target)
                continue;
            uint32_t word = source < SEED_POOL_WORDS ? pool[source] : words[source];
            word = MIX_MULTIPLIERS[0] * pool[target] -
                   MIX_MULTIPLIERS[1] * hash_seed_word(&hash, word);
            pool[target] = word ^ word >> SEED_HASH_SHIFT;
        }
    hash = OUTPUT_HASH;
    uint64_t halves[SEED_STATE_WORDS / 2] = {0};
    for (int i = 0; i < SEED_STATE_WORDS; i++)
        halves[i / 2] |= (uint64_t)hash_seed_word(&hash, pool[i % SEED_POOL_WORDS]) << i % 2 * 32;
    struct pcg64 rng = {.increment = ((__uint128_t)halves[2] << 64 | halves[3]) << 1 | 1};
    rng.state = rng.increment + ((__uint128_t)halves[0] << 64 | halves[1]);
    draw_uint64(&rng);
    return rng;
}
