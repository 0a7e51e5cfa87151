/* The driver that copies every function and adds counters. */
#pragma once
#include "rewrite/reach.h"

struct instrument_report {
    uint64_t functions, instrumented; /* without PLT entries */
    uint64_t out_of_reach;            /* functions that have no copy for that reason */
    uint64_t blocks, counters, sites;
    struct code_coverage coverage;
    uint64_t instrumented_size; /* of the original functions */
    uint64_t input_size, output_size;
};

/* Leaves the new file in rw->output. `pattern` says where it writes its profile. */
bool instrument_binary(struct rewrite *rw, const char *pattern, struct instrument_report *report,
                       struct error *err);
