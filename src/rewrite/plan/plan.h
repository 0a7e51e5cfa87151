/* The plan is the IR of a rewrite: which blocks are copied, in which order and with what added, and
 * how control gets to the copies. It is the only thing that a pass writes. */
#pragma once
#include "rewrite/counts/counts.h"
#include "rewrite/plan/settings.h"

/* How much of a function is copied. Each extent includes those before it. */
enum extent {
    EXTENT_NONE,
    EXTENT_EXECUTED,
    EXTENT_REJOINING, /* blocks that did not run, but lead back to blocks that did */
    EXTENT_ALL,
    EXTENT_COUNT,
};

enum plan_mark {
    PLAN_COUNT_BLOCK = 1,
    PLAN_COUNT_NEXT = 2,
    PLAN_COUNT_TAKEN = 4,
    PLAN_CHECK_FORK = 8,       /* after its call */
    PLAN_ALIGN = 16,           /* the top of a hot loop */
    PLAN_PREFER_NEXT = 32,     /* if neither successor follows it, its branch goes to `next` */
    PLAN_THROUGH_GOT = 64,     /* its call or tail call bypasses the PLT */
    PLAN_ALIGN_BRANCHES = 128, /* none of them reaches the architecture's branch boundary */
};

enum { NOT_COPIED = 0xff };

/* A function's first plan blocks stand for the blocks of its graph, under the same indices.
 * Duplicates follow. */
struct plan_block {
    uint32_t origin;      /* the block of the graph whose instructions it has */
    uint32_t next, taken; /* plan blocks; NO_BLOCK if there is no such edge within the function */
    uint8_t marks;        /* enum plan_mark */
    uint8_t fragment;     /* which of the function's output fragments holds it, or NOT_COPIED */
    uint8_t extent;       /* the least enum extent that includes it */
};

enum tier { TIER_HOT, TIER_COLD, TIER_COUNT };

/* Contiguous new code, with one symbol and one unwind record. */
struct output_fragment {
    const struct planned_function *function;
    const uint32_t *blocks; /* plan blocks, in order */
    uint32_t block_count;
    uint32_t id;  /* from list_fragments; emit keeps its data under this index */
    uint8_t part; /* of the original function, whose CIE and exception table it takes */
    uint8_t tier; /* enum tier */
    uint16_t alignment;
};

struct planned_function {
    const struct cfg *cfg; /* NULL if the function is not in the plan */
    struct plan_block *blocks;
    uint32_t block_count;

    /* The rest of this group is unused when instrumenting. */
    struct block_counts *counts;        /* for each plan block */
    struct block_counts *origin_counts; /* for each block of the graph, with its duplicates' */
    uint64_t instructions;              /* executed, with those of the functions folded into it */
    const struct planned_call **calls;  /* for each block of the graph; NULL if none has one */
    const struct planned_switch **switches; /* likewise */
    const struct inline_body *inline_body;
    const uint32_t *hot_order; /* the blocks that ran; NULL for their original order */
    uint32_t hot_count;
    uint32_t folded_into; /* the index, plus one, of an identical function whose copy it shares */

    struct output_fragment *fragments; /* the first holds the entry; none without a copy */
    uint8_t fragment_count;
    uint8_t extent;     /* enum extent */
    uint8_t reason;     /* enum reason */
    bool is_in_vtables; /* its vtable entries point at its copy */
    bool checks_fork_on_entry;
};

/* A jump to a copy, written over original code. */
struct patch {
    uint64_t address;
    uint64_t relay; /* unless 0: the jump is a short one, to a longer one in the padding there */
    uint32_t function, block;
    uint8_t size;
    bool is_distant; /* the jump saves a register, and goes to a veneer that restores it */
};

/* A vtable entry that gets a copy's address. */
struct vtable_entry {
    uint64_t address;
    uint64_t value_offset; /* where the input file holds its value */
    uint64_t original;
};

struct plan {
    /* What passes read. */
    const struct binary *binary;
    const struct cfgs *cfgs;
    /* For the targets of indirect jumps and calls; see drop_counted_edges. NULL when instrumenting.
     */
    const struct edge_profile *profile;
    const struct rewrite_settings *settings;
    const struct placed *sizes; /* NULL until the fragments have been measured */
    bool is_estimate;           /* as in struct counts */

    /* What passes write. */
    struct planned_function *functions;         /* for each function of the binary */
    u32_vector members;                         /* those that are in the plan, in rising order */
    u32_vector copied;                          /* those of them that get a copy of their own */
    VECTOR(struct output_fragment *) fragments; /* in the order of the output */
    VECTOR(struct patch) patches;               /* sorted */
    VECTOR(struct vtable_entry) vtable_entries; /* sorted */
    bool starts_on_huge_page;
    /* The taken branches that a byte of extra code has to save in the profiled runs. */
    double least_saving;
    struct arena arenas[WORKER_LIMIT], block_arenas[WORKER_LIMIT];
};

/* Starts with every block of every function to be copied. `counts` is NULL when instrumenting.
 * The plan takes its memory over, so it can be read only until the first pass. */
void plan_create(struct plan *plan, const struct cfgs *cfgs, struct counts *counts,
                 const struct rewrite_settings *settings);
void plan_free(struct plan *plan);

/* The function must have room in `fragments`. */
void add_fragment(struct planned_function *function, const uint32_t *blocks, uint32_t count,
                  unsigned part, enum tier tier);

/* Fills plan->fragments in the order of the functions. */
void list_fragments(struct plan *plan);

/* Takes out of `copied` the functions that are folded or whose extent is EXTENT_NONE. */
void prune_copied(struct plan *plan);

/* Removes the copies of these functions, and all that leads to them. */
void drop_copies(struct plan *plan, const u32_vector *functions, enum reason reason);

static inline bool is_instrumenting(const struct plan *plan)
{
    return !plan->profile;
}

static inline uint32_t planned_index(const struct plan *plan,
                                     const struct planned_function *function)
{
    return (uint32_t)(function - plan->functions);
}

/* NULL if the function is NULL or not in the plan. */
static inline const struct planned_function *planned(const struct plan *plan,
                                                     const struct function *function)
{
    const struct planned_function *found =
        function ? &plan->functions[function_index(plan->binary, function)] : NULL;
    return found && found->cfg ? found : NULL;
}

/* The function whose copy stands for this one. NULL for NULL. */
static inline const struct planned_function *representative(const struct plan *plan,
                                                            const struct planned_function *function)
{
    return function && function->folded_into ? &plan->functions[function->folded_into - 1]
                                             : function;
}

/* The representative if it has a copy, else NULL. */
static inline const struct planned_function *copy_of(const struct plan *plan,
                                                     const struct function *function)
{
    const struct planned_function *copied = representative(plan, planned(plan, function));
    return copied && copied->fragment_count ? copied : NULL;
}

static inline uint64_t planned_address(const struct planned_function *function)
{
    return function->cfg->parts[0]->address;
}

static inline const struct block *origin_of(const struct planned_function *function, uint32_t block)
{
    return &function->cfg->blocks[function->blocks[block].origin];
}

static inline bool is_copied(const struct planned_function *function, uint32_t block)
{
    return block != NO_BLOCK && function->fragment_count &&
           function->blocks[block].fragment != NOT_COPIED;
}

static inline bool is_in_fragment(const struct output_fragment *fragment, uint32_t block)
{
    return block != NO_BLOCK &&
           fragment->function->blocks[block].fragment == fragment - fragment->function->fragments;
}

/* The entry block counts as run in any case. */
static inline bool has_run(const struct planned_function *function, uint32_t block)
{
    return block != NO_BLOCK && (function->counts[block].count > 0 || block == 0);
}

/* How the copy of a block gets to its successors, given the block that is placed after it. */
struct exit_plan {
    bool is_inverted; /* its branch goes to `next` */
    bool needs_jump;  /* along the edge that the branch, if any, does not take */
    bool jump_is_taken_edge;
};
struct exit_plan plan_exit(const struct plan *plan, const struct output_fragment *fragment,
                           uint32_t position);

/* Whether the addresses of the original and of its copies fit a 32-bit immediate. */
static inline bool has_low_fixed_addresses(const struct binary *binary)
{
    return !image_is_relocatable(&binary->image) && binary->image.end <= 1U << 30;
}

/* Whether a direct jump from `address` may not reach the copies. */
bool is_too_distant_to_patch(const struct binary *binary, uint64_t address);
uint8_t patch_form(const struct arch *arch, const struct patch *patch);
