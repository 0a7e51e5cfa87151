/* Builds each sample's call stack, from whichever source the recording has: the kernel's call
 * chain, a deferred call chain, a copied stack, or branch records of calls. */
#pragma once
#include "profile/perf/unwinder.h"

/* PERF_RECORD_CALLCHAIN_DEFERRED, which headers before Linux 6.19 lack. */
enum { RECORD_DEFERRED_CHAIN = 22 };

/* Set `unwinder.places`, and zero the rest. */
struct stack_reader {
    struct unwinder unwinder;
    u32_vector stack;    /* the places of the last sample read, from the leaf on */
    struct table stacks; /* of the profile */
    VECTOR(struct cursor) deferred_chains;
    struct table deferred_by_cookie;
    struct arena arena;
    /* Counts of samples. */
    uint64_t read, truncated, without_rules, without_deferred_chain;
};

/* Keeps a RECORD_DEFERRED_CHAIN. All of them must be noted before the first sample is read. */
void stack_reader_note_deferred(struct stack_reader *reader, const struct record *record);

/* Sets `reader->stack`. `leaf` is the place of the sample's own address. */
void stack_reader_read(struct stack_reader *reader, const struct sample *sample,
                       struct moment moment, uint32_t leaf);

/* Adds `tally` to the profile's entry for the last stack read, with that thread and event. */
void stack_reader_count(struct stack_reader *reader, uint32_t thread, uint32_t event,
                        struct tally tally);

/* Adds a warning to the profile for each cause that cut many stacks short. */
void stack_reader_warn(const struct stack_reader *reader);

void stack_reader_free(struct stack_reader *reader);
