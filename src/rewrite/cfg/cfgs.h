/* The control-flow graphs of the selected functions, and what decoding them showed. */
#pragma once
#include "base/arena.h"
#include "base/spill.h"
#include "profile/edges/edges.h"
#include "rewrite/cfg/cfg.h"

/* Bitmaps over the code. */
struct decoded_references {
    struct bitmap decoded;    /* the bytes of the instructions that were examined */
    struct bitmap referenced; /* the bytes that those refer to */
};

struct cfgs {
    const struct binary *binary;
    const struct edge_profile *profile; /* for the targets of indirect jumps; may be NULL */
    u32_vector functions;               /* those that have a graph, in rising order */

    /* For each function of the binary. */
    struct cfg **of_function; /* NULL without a graph */
    uint8_t *reasons;         /* enum reason: why building one failed */

    /* For each fragment. */
    _Atomic uint8_t *flags_at_entry; /* the condition flags that are live */
    _Atomic uint8_t *call_verdicts;  /* a cache: whether calls to it can move */

    secondary_entry_vector secondary_entries; /* those of the binary, and jumps between functions */
    struct decoded_references references;
    struct arena arenas[WORKER_LIMIT];

    /* Holds the blocks, and what later stages keep for each block. May be NULL. */
    struct spill *spill;
    struct arena block_arenas[WORKER_LIMIT];
};

/* Where one function jumps into the middle of another, that address becomes a block. */
void build_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                const struct edge_profile *profile);
void build_spilled_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                        const struct edge_profile *profile, struct spill *spill);
/* For matching profiles. It leaves out the flags that pass between functions, so never rewrite with
 * it. */
void build_bare_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                     const struct edge_profile *profile);
void cfgs_free(struct cfgs *cfgs);

/* Decodes more functions only to add their references to `into`. */
void collect_references(const struct cfgs *cfgs, const u32_vector *functions,
                        const struct decoded_references *into);
struct decoded_references decoded_references_make(const struct image *image);
void decoded_references_free(struct decoded_references *references);

/* NULL if the function is NULL or has no graph. */
static inline const struct cfg *cfg_of(const struct cfgs *cfgs, const struct function *function)
{
    return function ? cfgs->of_function[function_index(cfgs->binary, function)] : NULL;
}

/* A loop over all functions calls this for each whose blocks it uses, so that only a batch of them
 * is in memory. */
static inline void visit_blocks(const struct cfgs *cfgs, const struct cfg *cfg)
{
    spill_visit(cfgs->spill, cfg->block_count * sizeof *cfg->blocks);
}

/* Makes each worker's arena one for data that is kept for each block. */
static inline void use_block_spill(const struct cfgs *cfgs, struct arena arenas[WORKER_LIMIT])
{
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        arenas[i].spill = cfgs->spill;
}

/* The condition flags that are live on one of the two edges out of a block. */
uint8_t flags_live_after(const struct cfgs *cfgs, const struct cfg *cfg, const struct block *block,
                         bool is_taken);
