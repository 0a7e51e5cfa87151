/* Loops over whole arrays of counters, with the widest vectors that the processor has. `from` is
 * in a file, at any alignment. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Every bit that is set in any of the counters. */
uint64_t counters_union(const uint8_t *from, size_t count);

/* The caller knows that no sum can wrap. */
void counters_add(uint64_t *restrict sums, const uint8_t *restrict from, size_t count);

/* Adds 1 for each byte that is 0. */
void counters_add_reached(uint64_t *restrict sums, const uint8_t *restrict from, size_t count);
