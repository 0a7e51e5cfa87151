/* The profiles that `hone optimize` takes, as one edge profile of its binary. */
#pragma once
#include "cli/options.h"
#include "rewrite/program.h"

/* Each path is a file or a folder. Fills an empty profile, and settles it. */
bool read_training_data(struct program *program, const argument_vector *paths,
                        struct edge_profile *profile, struct error *err);
