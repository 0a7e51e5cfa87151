/* What instrumenting and optimizing share: from planned copies to a checked file. */
#pragma once
#include "elf/extension.h"
#include "rewrite/copy.h"
#include "rewrite/islands.h"
#include "rewrite/settings.h"

/* A jump written over original code. */
struct patch {
    uint64_t address;
    uint64_t relay; /* unless 0: the jump is a short one, to a longer one in the padding there */
    uint32_t function, block;
    uint8_t size;
    bool is_distant; /* the jump is a saving one, to a stub */
};

/* A word of data that gets a copy's address. */
struct retargeted_slot {
    uint64_t address;
    uint64_t value_offset; /* in the input */
    uint64_t original;
};

/* Where counting code finds things. */
struct counting {
    uint64_t runtime, counters;
    uint64_t probe, check_fork, check_fork_after_call, before_system_call;
    uint32_t sites; /* from the start of the runtime */
};

struct rewrite {
    struct program program;
    const struct rewrite_settings *settings;
    bool is_counting;
    struct counting counting;
    /* The taken branches that a byte of extra code has to save in the profiled runs. */
    double least_saving;
    bool keeps_lines; /* every line of source keeps an instruction that a debugger can stop at */

    VECTOR(struct piece *) pieces; /* in the order of their addresses, once they have them */
    VECTOR(struct patch) patches;  /* sorted */
    VECTOR(struct retargeted_slot) slots;
    VECTOR(struct island) islands;
    uint64_t code_start, code_end;
    struct frames added_frames; /* of code other than the pieces */
    struct extension output;
};

bool rewrite_open(struct rewrite *rw, const char *path, const void *data, size_t size,
                  const struct rewrite_settings *settings, struct error *err);
void rewrite_close(struct rewrite *rw);

/* Applies --skip and --only. */
bool exclude_functions(struct rewrite *rw, struct error *err);

/* Finds where jumps to the copies of `functions` can be written. A function that will patch its
 * labels must already say so in `patches_labels`, which is indexed like `functions`. */
void plan_patches(struct rewrite *rw, const u32_vector *functions, const bool *patches_labels);
uint8_t patch_form(const struct rewrite *rw, const struct patch *patch);
uint64_t patch_destination(const struct rewrite *rw, const struct patch *patch);

/* Lists the pieces of all copies by function, and works out their sizes. */
void measure_pieces(struct rewrite *rw);

/* Gives the pieces addresses, in the order listed, and adds the section for them. */
bool place_pieces(struct rewrite *rw, struct error *err);

/* Gives the jump tables addresses, and adds the section for them with `extra` bytes at its end.
 * Returns the address of those. */
uint64_t place_constants(struct rewrite *rw, size_t extra);

/* Writes the copies and all that describes them, and ends the loaded segments. */
bool emit_copies(struct rewrite *rw, struct error *err);

/* Completes the file in rw->output, and checks it. */
bool finish_output(struct rewrite *rw, struct error *err);

/* The steps of those two. */
bool emit_pieces(struct rewrite *rw, struct error *err);
bool emit_unwind_tables(struct rewrite *rw, struct error *err);
bool describe_copies(struct rewrite *rw, struct error *err);
