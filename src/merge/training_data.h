/* The profiles that `hone optimize` takes, as one edge profile of its binary. */
#pragma once
#include "base/listener.h"
#include "rewrite/program.h"

/* Each path is a file or a folder. Fills an empty profile, and settles it. */
bool read_training_data(struct program *program, const const_string_vector *paths,
                        struct edge_profile *profile, const struct listener *listener,
                        struct error *err);

/* Counts the profiles among the inputs that no output may replace, before they are read. */
void protect_profiles(const const_string_vector *paths);
