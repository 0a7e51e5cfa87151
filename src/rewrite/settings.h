/* What the user can choose. Zero is the default of every field. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum block_order { BLOCKS_EXT_TSP, BLOCKS_UNCHANGED };
enum function_order {
    FUNCTIONS_CDSORT,
    FUNCTIONS_HFSORT_PLUS,
    FUNCTIONS_HFSORT,
    FUNCTIONS_UNCHANGED
};
enum switch_setting { SWITCH_AUTO, SWITCH_ON, SWITCH_OFF };

/* Each is a comma-separated list of symbols, shell patterns or addresses. */
struct name_lists {
    const char *const *items;
    size_t count;
};

struct rewrite_settings {
    struct name_lists skip, only;
    bool has_function_limit;
    uint64_t function_limit;

    bool counts_atomically;

    enum block_order block_order;
    enum function_order function_order;
    bool keeps_cold_blocks_inline;
    enum switch_setting folding; /* by default, only where there is no DWARF to make wrong */
    bool keeps_slots;            /* leaves virtual tables and calls through the PLT as they are */
    bool counts_mix;             /* fills the report's `mix` */
    bool keeps_calls;            /* inlines none, and guesses no indirect one */
    bool has_growth_limit;
    uint64_t growth_percent; /* of the file */
    uint64_t shuffle_seed;   /* for testing: unless 0, every choice is made at random */
};
