/* Applies --skip, --only and --max-functions. */
#pragma once
#include "rewrite/load/binary.h"

/* Each item is a comma-separated list of symbols, shell patterns or addresses. */
struct name_lists {
    const char *const *items;
    size_t count;
};

struct selection {
    uint8_t *reasons;     /* enum reason, for each function of the binary */
    u32_vector functions; /* those to rewrite, in rising order */
};

/* Gives a reason to the functions that `only` does not name and to those that `skip` names. Fails
 * if a name matches nothing, unless `may_be_unmatched`. Free the selection even then. */
bool exclude_functions(struct selection *selection, const struct binary *binary,
                       struct name_lists only, struct name_lists skip, bool may_be_unmatched,
                       struct error *err);

/* Adds the function unless it has a reason, or `limit` functions are selected already. */
void select_function(struct selection *selection, const struct binary *binary, uint32_t function,
                     uint64_t limit);

void selection_free(struct selection *selection);
