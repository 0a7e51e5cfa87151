/* Leads addresses of a rewritten file back to the original's. */
#pragma once
#include "arch/arch.h"
#include "base/table.h"
#include "elf/address_map.h"

struct origins {
    const struct image *image;
    const struct arch *arch;
    map_range_vector ranges;
    struct table guards; /* from the end of a promoted call to the range of a guard for it */
};

/* Free them even if this fails. */
bool origins_read(struct origins *origins, const struct image *image, struct error *err);
void origins_free(struct origins *origins);

struct origin {
    bool is_known; /* false for padding between copies, and for hone's data */
    uint64_t address;
    uint64_t inlined_at; /* the call that hone put this code in place of, or 0 */
};

/* The original's own addresses stand for themselves. */
struct origin origin_of_address(const struct origins *origins, uint64_t address);
struct origin origin_of_return_address(const struct origins *origins, uint64_t address);

bool is_code_address(const struct origins *origins, uint64_t address);
/* False only where the map shows that no instruction starts. */
bool may_start_instruction(const struct origins *origins, uint64_t address);
/* Whether the bytes before the address read as a call. */
bool follows_call(const struct origins *origins, uint64_t address);
