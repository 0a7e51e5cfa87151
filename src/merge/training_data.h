/* The profiles that `hone optimize` takes, as one edge profile of its binary. */
#pragma once
#include "base/listener.h"
#include "profile/edges/edges.h"
#include "rewrite/load/binary.h"

/* Each path is a file or a folder. Fills an empty profile, and settles it. */
bool read_training_data(struct binary *binary, const const_string_vector *paths,
                        struct edge_profile *profile, const struct listener *listener,
                        struct error *err);

/* Counts the profiles among the inputs that no output may replace, before they are read. */
void protect_profiles(const const_string_vector *paths);
