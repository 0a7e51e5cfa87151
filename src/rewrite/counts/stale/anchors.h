/* An anchor is what an address stands for in any build: a string, or the name of a dynamic symbol.
 */
#pragma once
#include "rewrite/load/binary.h"

struct anchor_index {
    const struct binary *binary;
    struct table symbols; /* the addresses of exported data and of GOT entries, to .dynsym */
};

/* What an address leads to. */
struct referent {
    uint32_t anchor; /* a hash, or 0 */
    uint32_t
        function; /* that starts there, or that the binary defines for a GOT entry; or NO_INDEX */
};

void anchor_index_make(struct anchor_index *index, const struct binary *binary);
void anchor_index_free(struct anchor_index *index);

/* `may_be_string` is false for an address that code loads from. */
struct referent find_referent(const struct anchor_index *index, uint64_t address,
                              bool may_be_string);

/* Never 0. It leaves out the parts of a name that compilers choose anew for each build. */
uint32_t hash_name(const char *name);
