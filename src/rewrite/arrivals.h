/* Control that reaches a copy by way of the original code pays for a jump there. */
#pragma once
#include "rewrite/statistics.h"

/* Adds those jumps to `sum`, and sets the bypassing share of `functions`, which are all that ran.
 */
void count_arrivals(struct rewrite *rw, const u32_vector *functions, struct statistics *sum);

/* Unpatches short functions that are often called through pointers, if their copies gain less than
 * that jump costs. Calls from other copies still go to those. */
void drop_costly_patches(struct rewrite *rw, const u32_vector *functions);
