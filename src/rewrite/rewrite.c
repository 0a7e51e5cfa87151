#include "rewrite/rewrite.h"

#include "base/clock.h"
#include "base/output.h"
#include "rewrite/dump.h"
#include "rewrite/stages.h"

#include <malloc.h>

bool rewrite_open(struct rewrite *rw, const char *path, const void *data, size_t size,
                  const struct rewrite_settings *settings, const struct listener *listener,
                  struct error *err)
{
    /* Loading is not in the drivers' tables, because reading a profile needs the binary. */
    static const struct stage LOAD = {"load", .dump = dump_functions};
    double start = monotonic_seconds();
    *rw = (struct rewrite){.settings = settings, .listener = listener};
    if (!binary_open_with_debug_file(&rw->binary, path, data, size, settings->debug_file, err) ||
        !exclude_functions(&rw->selection, &rw->binary, settings->only, settings->skip,
                           settings->ignores_unmatched_names, err))
        return false;
    report_stage(rw, &LOAD, start);
    return true;
}

void rewrite_open_spills(struct rewrite *rw, const char *output)
{
    enum { LEAST_SPILLED_CODE = 8 << 20 };
    if (rw->binary.image.code_end - rw->binary.image.code_start < LEAST_SPILLED_CODE)
        return;
    /* Otherwise glibc keeps large freed arrays in its heap, where few later ones fit. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    rw->output_spill = spill_for_output(output);
    rw->block_spill = spill_for_output(output);
}

void rewrite_close(struct rewrite *rw)
{
    extension_free(&rw->output);
    free(rw->debug_destination);
    emitter_free(&rw->emitter);
    plan_free(&rw->plan);
    counts_free(&rw->counts);
    cfgs_free(&rw->cfgs);
    VECTOR_FREE(&rw->profiled.functions);
    VECTOR_FREE(&rw->profiled.entries);
    selection_free(&rw->selection);
    binary_close(&rw->binary);
    spill_close(rw->output_spill);
    spill_close(rw->block_spill);
}
