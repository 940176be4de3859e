# The random numbers of a full search.

cdef extern from "medoids/pcg64.h":
    enum:
        SEED_POOL_WORDS

    struct pcg64_t "pcg64":
        pass

    pcg64_t create_pcg64(const uint32_t *, Py_ssize_t)
    double draw_double(pcg64_t *)
    uint32_t draw_bounded(pcg64_t *, uint32_t)


cdef class RandomGenerator:
    """`random` and `shuffle` of `numpy.random.default_rng(seed)`.

    Creating and calling that generator would take a fifth of a search on 100 rows.
    """

    cdef pcg64_t rng

    def __cinit__(self, seed):
        seed = int(seed)
        cdef Py_ssize_t n_words = max(<Py_ssize_t>SEED_POOL_WORDS, (seed.bit_length() + 31) // 32)
        cdef bytes words = seed.to_bytes(n_words * sizeof(uint32_t), "little")
        self.rng = create_pcg64(<const uint32_t *><const char *>words, n_words)

    def draw_uniforms(self, Py_ssize_t count):
        """Return a list of `count` uniform numbers in [0, 1)."""
        return [draw_double(&self.rng) for _ in range(count)]

    cpdef shuffle_blocks(self, blocks):
        """Shuffle `blocks` in place."""
        cdef Py_ssize_t i, j, lane, n_blocks = len(blocks)
        cdef int32_t *data = <int32_t *>get_output_buffer(blocks, INT32, n_blocks * PANEL)
        for i in range(n_blocks - 1, 0, -1):
            j = draw_bounded(&self.rng, i)
            for lane in range(PANEL):
                data[i * PANEL + lane], data[j * PANEL + lane] = (
                    data[j * PANEL + lane], data[i * PANEL + lane]
                )
