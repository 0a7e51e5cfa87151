/* Finds the code addresses that the program can hold as values: those that its data stores, those
 * that its instructions materialize, and those that it exports. Branch targets are not among them.
 */
#pragma once
#include "rewrite/load/binary.h"

typedef void stored_address_visitor(void *context, uint64_t from, uint64_t to, unsigned worker);

/* Visits, on all workers, each word of data that may be a pointer into the image. */
void for_each_stored_address(const struct binary *binary, stored_address_visitor *visit,
                             void *context);

/* Needs the fragments. Fills `materialized`, `address_taken` and `inner_references`, and adds to
 * `pointed_to` and `referenced`. */
void find_address_references(struct binary *binary);
