/* Turns BOLT's YAML profile into edges or samples of a binary. Its functions are found by name. */
#pragma once
#include "profile/fdata/yaml.h"
#include "rewrite/counts/stale/transfer.h"

/* Adds to `profile`, which is then incomplete. A function counts as exact if each of its blocks is
 * where the file says. The blocks of any other are matched if `matches_stale`, and otherwise it is
 * left out. Returns how many functions are not exact. */
size_t import_yaml_profile(const struct binary *binary, const struct yaml_profile *yaml,
                           bool matches_stale, struct edge_profile *profile,
                           struct match_report *report);
