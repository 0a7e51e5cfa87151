/* Finds functions in the gaps: the code that neither an unwind record nor a symbol bounds.
 * docs/architecture.md says what counts as proof that such bytes are code. */
#pragma once
#include "rewrite/load/binary.h"

/* The addresses of a function and of the cold part that belongs to it. */
struct cold_part {
    uint64_t parent, part;
};
typedef VECTOR(struct cold_part) cold_part_vector;

/* Needs the fragments of unwind records and symbols, with their index. Adds fragments, and indexes
 * them again. `symbols` has the addresses of all function symbols. */
void infer_functions(struct binary *binary, const u64_vector *symbols,
                     cold_part_vector *cold_parts);
