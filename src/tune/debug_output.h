/* Names and writes the separate debug file of a binary that hone makes. */
#pragma once
#include "rewrite/rewrite.h"

/* Tells an open rewrite whether to make a debug file, and under which name. */
bool plan_debug_output(struct rewrite *rw, const char *output, struct error *err);

/* Writes the finished rewrite as write_binary does, with its debug file. */
bool write_rewrite(const struct rewrite *rw, const char *output, struct error *err);

/* Copies an output that had a `final_output` as copy_binary does, and any debug file to where its
 * link leads. */
bool copy_with_debug_file(const char *original, const char *output, const char *source,
                          const struct listener *listener, struct error *err);
