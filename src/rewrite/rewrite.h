/* One rewrite of one binary: the data of each stage, in the order in which the stages make it. */
#pragma once
#include "base/listener.h"
#include "rewrite/emit/emitter.h"

struct rewrite {
    const struct rewrite_settings *settings;
    const struct listener *listener; /* gets the timers and dumps that the settings ask for */
    struct binary binary;
    struct selection selection;
    struct cfgs cfgs;
    struct counts counts;
    struct plan plan;
    struct emitter emitter;
    struct extension output; /* the new file */
    /* NULL for a small binary. The second holds what a counting copy needs for each block. */
    struct spill *output_spill, *block_spill;

    /* The caller may set these after rewrite_open. The first needs `binary.debug`. */
    bool makes_debug_file;
    char *debug_destination; /* where the output's DWARF will lie, or NULL; closing frees it */

    /* What only one of the drivers uses. */
    const char *pattern;
    struct instrument_report *instrument_report;
    struct edge_profile *profile;
    struct profiled_functions profiled;
    struct optimize_report *optimize_report;
};

/* Loads the binary. `data` must outlive the rewrite. Close it even if this fails. */
bool rewrite_open(struct rewrite *rw, const char *path, const void *data, size_t size,
                  const struct rewrite_settings *settings, const struct listener *listener,
                  struct error *err);
/* Lets the rewrite of a large binary work in batches, with files beside the output that it is for.
 */
void rewrite_open_spills(struct rewrite *rw, const char *output);
void rewrite_close(struct rewrite *rw);
