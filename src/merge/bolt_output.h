/* Writes an edge profile in BOLT's formats. */
#pragma once
#include "profile/edges/edges.h"
#include "rewrite/load/binary.h"

/* Any path may be NULL. */
struct bolt_outputs {
    const char *fdata_path, *yaml_paths[2];
};

struct bolt_profile_report {
    uint64_t functions;
    bool has_samples;
};

/* `profile` is settled, and is made incomplete. */
bool write_for_bolt(const struct bolt_outputs *outputs, const struct binary *binary,
                    struct edge_profile *profile, struct bolt_profile_report *report,
                    struct error *err);
