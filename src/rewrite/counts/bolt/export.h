/* Puts an edge profile on the graphs that BOLT would build, in both of BOLT's formats. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/fdata/yaml.h"
#include "rewrite/load/binary.h"

/* `profile` is settled, and is made incomplete. `yaml` and `fdata` are empty, and get no header. */
void export_for_bolt(const struct binary *binary, struct edge_profile *profile,
                     struct yaml_profile *yaml, struct fdata *fdata);
