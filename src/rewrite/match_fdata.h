/* Lays fdata over a binary. Nothing in the file says which binary it is of, so each entry is held
 * against the instruction that it names. */
#pragma once
#include "profile/fdata/fdata.h"
#include "rewrite/program.h"

/* Entries that lie outside the binary's functions, as in the PLT, are in none of these. */
struct fdata_match {
    uint64_t matched, without_function, without_instruction;
    /* Of that entry: the symbol that is missing, else that of its source. */
    const struct fdata_symbol *hottest_unmatched;
};

/* Adds the edges or samples of the entries that match to `profile`, which is then incomplete. */
struct fdata_match match_fdata(const struct program *program, const struct fdata *fdata,
                               struct edge_profile *profile);
