/* Writes profiles in BOLT's formats, as perf2bolt does. */
#pragma once
#include "merge/bolt_output.h"
#include "tune/rewrite_file.h"

struct bolt_profile_request {
    const char *binary;   /* if it is hone's output, the profile is of its original */
    const char *original; /* NULL to search for that */
    const struct profile_request *profiles;
    struct bolt_outputs outputs;
};

bool write_bolt_profile(const struct bolt_profile_request *request,
                        struct bolt_profile_report *report, const struct listener *listener,
                        struct error *err);
