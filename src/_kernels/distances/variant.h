/* An extension links one compilation of each C file per instruction set and dtype, so a function
 * with external linkage needs a different symbol in each. */
#pragma once

#define JOIN_TOKENS(name, suffix) name##_##suffix
#define ADD_SUFFIX(name, suffix) JOIN_TOKENS(name, suffix)
#define VARIANT_SYMBOL(name) ADD_SUFFIX(name, KERNEL_TABLE)
