/* Profiles in the formats of other viewers. */
#pragma once
#include "base/buffer.h"
#include "base/output.h"
#include "profile/call_tree.h"

/* pprof's profile.proto, with gzip. It has every metric, and opens at `main_metric`. */
void export_pprof(const struct call_tree *tree, size_t main_metric, struct output *out);

/* One line for each stack: "caller;callee VALUE". */
void export_folded(const struct call_tree *tree, size_t metric, struct output *out);
