#pragma once
#include "rewrite/load/binary.h"

/* Gives a reason to each function that the file's own tables tie to its address. */
void pin_listed_functions(struct binary *binary);

/* Adds the bytes inside code that mapping symbols mark as data. */
void mark_mapped_data(const struct binary *binary, const struct bitmap *data);
