/* What the user can choose. Zero is the default of every field. */
#pragma once
#include "base/listener.h"
#include "rewrite/load/selection.h"

enum block_order { BLOCKS_EXT_TSP, BLOCKS_UNCHANGED };
enum function_order {
    FUNCTIONS_CDSORT,
    FUNCTIONS_HFSORT_PLUS,
    FUNCTIONS_HFSORT,
    FUNCTIONS_UNCHANGED
};
enum switch_setting { SWITCH_AUTO, SWITCH_ON, SWITCH_OFF };

/* What the output gets if the input has a separate debug file. */
enum debug_output {
    DEBUG_NAMED_BY_OUTPUT,
    DEBUG_NAMED_BY_BUILD_ID,
    DEBUG_NOT_WRITTEN,
};

struct rewrite_settings {
    struct name_lists skip, only;
    bool ignores_unmatched_names; /* in those two lists, as they are shared by several binaries */
    bool has_function_limit;
    uint64_t function_limit;

    const char *debug_file; /* as separate_debug_open takes it */
    enum debug_output debug_output;
    const char *final_output; /* where the output will be moved to; NULL if it stays */
    /* Hears of missing debug information in place of the rewrite's own listener; may be NULL. */
    const struct listener *debug_listener;

    /* For looking into the stages. Each list holds names of stages, with commas. */
    struct name_lists disabled_passes, dumped_stages;
    bool times_stages;

    bool counts_atomically;

    enum block_order block_order;
    enum function_order function_order;
    bool keeps_cold_blocks_inline;
    enum switch_setting folding;          /* on by default */
    bool keeps_vtables_and_plt;           /* leaves vtables and calls through the PLT as they are */
    bool counts_mix;                      /* fills the report's `mix` */
    bool keeps_calls;                     /* inlines no call, and promotes no indirect one */
    enum switch_setting branch_alignment; /* off by default */
    bool has_growth_limit;
    uint64_t growth_percent;    /* of the bytes that the input loads */
    const char *allocator_path; /* folders in which a program looks for an allocator; may be NULL */
    uint64_t shuffle_seed;      /* for testing: unless 0, every choice is made at random */
};

static inline uint64_t function_limit(const struct rewrite_settings *settings)
{
    return settings->has_function_limit ? settings->function_limit : UINT64_MAX;
}
