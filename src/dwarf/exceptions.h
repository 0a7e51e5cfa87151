/* The language-specific data area that C++, C, Rust and Ada share: where an exception that passes
 * through a call lands, and which types are caught there. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

struct call_site {
    uint64_t start, end;
    uint64_t landing_pad; /* 0 without one */
    uint64_t action;
};

typedef VECTOR(struct call_site) call_site_vector;

struct exception_table {
    call_site_vector sites; /* sorted and disjoint */
    struct cursor actions, specifications;
    u64_vector types; /* type 1 first */
    uint8_t type_encoding;
};

/* `in` starts at `address`. Replaces what the table held. False if it is malformed. */
bool exceptions_read(struct exception_table *table, struct cursor in, uint64_t address,
                     uint64_t function_start);
void exceptions_free(struct exception_table *table);

const struct call_site *call_site_at(const struct exception_table *table, uint64_t address);

/* Adds a table with `model`'s actions and types and with `sites`, in code that starts at
 * `function_start`. The place of each type pointer goes to `pointers`; exceptions_relocate fills
 * them in once the buffer has an address. */
void exceptions_write(struct buffer *out, const struct exception_table *model,
                      const call_site_vector *sites, uint64_t function_start, u32_vector *pointers);
void exceptions_relocate(uint8_t *data, uint64_t address, const uint32_t *pointers, size_t count);

bool exceptions_have_same_actions(const struct exception_table *a, const struct exception_table *b);
