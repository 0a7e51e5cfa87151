/* The state of the stages that turn a plan into a file. They only read the plan. */
#pragma once
#include "elf/extension.h"
#include "rewrite/plan/placed.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* What emit keeps of an output fragment between its stages. */
struct fragment_state {
    uint32_t first_counter, first_site;

    /* From measuring. */
    uint8_t *forms; /* of its ops */
    uint16_t alignment;
    uint32_t sensitive_count;
    uint32_t *sensitive_offsets; /* of the ops that must avoid the end of a page */

    /* From encoding. */
    struct bytes unwind_program, exception_table, map_ranges;
    const uint32_t *type_pointers; /* offsets in the exception table */
    uint32_t type_pointer_count;
};

/* A jump that leads on to a target which a branch cannot reach. */
struct veneer {
    uint64_t key; /* a hash of the members up to `has_marker` */
    uint64_t target;
    uint8_t form, reg; /* of its jump */
    bool has_marker;   /* for a distant patch */
    bool is_hot;
    uint32_t island, offset;
};

/* Room for veneers, in front of the output fragments that share them. */
struct island {
    uint64_t address;
    uint64_t capacity, size;
    size_t first_fragment;
    VECTOR(struct veneer) veneers;
    struct table by_key;
};

/* The addresses that counting code uses. */
struct counting {
    uint64_t runtime, counters;
    uint64_t profile_target, check_fork, check_fork_after_call, before_system_call;
};

struct emitter {
    const struct plan *plan;
    const struct binary *binary;
    struct placed placed;
    struct fragment_state *states; /* by output_fragment.id */
    VECTOR(struct island) islands;
    uint64_t code_start, code_end;

    struct counting counting;
    struct buffer profile_head;   /* a struct raw_head and the counter map */
    struct frames runtime_frames; /* the unwind records of the injected runtime */

    struct extension *output;
    struct arena arenas[WORKER_LIMIT]; /* in the spill of the blocks */
};

/* The plan must have its fragments. */
void emitter_start(struct emitter *e, const struct plan *plan, struct extension *output);
void emitter_free(struct emitter *e);
void free_islands(struct emitter *e);

static inline struct fragment_state *state_of(const struct emitter *e,
                                              const struct output_fragment *fragment)
{
    return &e->states[fragment->id];
}

static inline uint64_t fragment_address(const struct emitter *e,
                                        const struct output_fragment *fragment)
{
    return placed_fragment(&e->placed, fragment)->address;
}

static inline uint32_t fragment_size(const struct emitter *e,
                                     const struct output_fragment *fragment)
{
    return placed_fragment(&e->placed, fragment)->size;
}

/* For a loop over all patches. */
static inline void visit_patch(const struct emitter *e, const struct patch *patch)
{
    if (patch == e->plan->patches.items || patch[-1].function != patch->function)
        visit_blocks(e->plan->cfgs, e->plan->functions[patch->function].cfg);
}

/* The unwind record of the original code that the fragment takes its CIE from; NULL without one. */
static inline const struct fde *original_fde(const struct emitter *e,
                                             const struct output_fragment *fragment)
{
    return fragment_fde(e->binary, fragment->function->cfg->parts[fragment->part]);
}
