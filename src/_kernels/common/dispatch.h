/* Run-time selection of an extension's kernel table, and the error state of its kernels. */
#pragma once

/* Returns the name of a supported instruction set, fastest first, or NULL past the last. */
const char *get_instruction_set(int index);

/* Returns the kernel table for floats of `itemsize` bytes, on the instruction set that
 * WAVEMEDOIDS_ISA names or else the fastest. Returns NULL if that one is not supported. */
const void *find_kernel_table(int itemsize);

/* Set, like errno, by an inner kernel whose allocation failed. See check_allocation in
 * buffers.pxd. */
extern _Thread_local int allocation_failed;
