/* Matches fdata to a binary. The format does not identify its binary, so each entry is checked
 * against the instruction that it names. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/fdata/fdata.h"
#include "rewrite/load/binary.h"

/* Entries that lie outside the binary's functions, as in the PLT, are in none of these. */
struct fdata_match {
    uint64_t matched, without_function, without_instruction;
    /* For the hottest entry that did not match: the missing symbol, or else its source. */
    const struct fdata_symbol *hottest_unmatched;
};

/* Adds the edges or samples of the entries that match to `profile`, which is then incomplete. */
struct fdata_match match_fdata(const struct binary *binary, const struct fdata *fdata,
                               struct edge_profile *profile);
