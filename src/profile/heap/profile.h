/* A heap profile in terms of the source, which is how MemProf gives it to the compiler. Functions,
 * frames and stacks are each stored once, and referred to by index. */
#pragma once
#include "base/table.h"
#include "profile/heap/capture.h"

/* An indexed file knows only the GUID, unless hone wrote it. */
struct heap_function {
    uint64_t guid;    /* the hash of its name */
    const char *name; /* may be NULL, and so may `file` */
    const char *file;
    uint32_t line; /* where it starts; 0 if unknown */
};

struct heap_frame {
    uint32_t function;
    uint32_t line_offset; /* from the function's first line */
    uint32_t column;
    uint32_t is_inline; /* into the next frame */
};

/* A stack is its innermost frame and the stack of its caller, so stacks share their outer ends.
 * A caller's index is below those of its callees. */
struct heap_stack {
    uint32_t frame;
    uint32_t caller; /* NO_INDEX at the outer end */
    uint32_t depth;
};

/* A calling context is listed under each function that its allocation was inlined into. Two
 * contexts may have one stack, as when a loop was unrolled; the compiler judges each by itself. */
struct heap_site {
    uint32_t function, stack;
    uint32_t thread; /* in the history, if there is one; may be NO_INDEX */
    struct heap_stats stats;
};

/* The inline chain of a call on the way to an allocation, under one of its functions. */
struct heap_call {
    uint32_t function, stack;
    uint32_t callee_count;
    const uint64_t *callees; /* GUIDs */
};

/* A zeroed profile is empty. */
struct heap_profile {
    VECTOR(struct heap_function) functions;
    VECTOR(struct heap_frame) frames;
    VECTOR(struct heap_stack) stacks;
    VECTOR(struct heap_site) sites;
    VECTOR(struct heap_call) calls;
    u32_vector record_order; /* functions, as an indexed file lists their records */

    uint64_t fields;     /* a bit for each heap_field that every input had; 0 without inputs */
    bool lacks_accesses; /* some input had no access counts */
    uint64_t peak_size, process_count, unfinished_count;
    struct heap_losses losses;

    /* A full profile is for people. It has every frame, with or without debug information, lists
     * each context once, and has no calls. Only it may have a history. */
    bool is_full;
    struct heap_history history;
    struct heap_profile *full; /* the same allocations as a full profile; may be NULL */

    struct table function_index, frame_index, stack_index, site_index, call_index;
    struct arena arena;
};

/* All that clang reads. */
#define HEAP_COMPILER_FIELDS                                                                  \
    (HEAP_BIT(HEAP_ALLOC_COUNT) | HEAP_BIT(HEAP_TOTAL_SIZE) | HEAP_BIT(HEAP_TOTAL_LIFETIME) | \
     HEAP_BIT(HEAP_TOTAL_LIFETIME_DENSITY))
/* What a file of hone's keeps beside them. */
#define HEAP_TRAILER_FIELDS          \
    (HEAP_BIT(HEAP_TOTAL_ACCESSES) | \
     (HEAP_FIELDS_UP_TO(HEAP_UNFREED_SIZE) & ~HEAP_FIELDS_UP_TO(HEAP_HISTOGRAM)))

void heap_profile_free(struct heap_profile *profile);

/* Each returns the index of what is equal to its argument, adding it if it is new. A function is
 * told by its GUID, and takes a name and a place if it had none. */
uint32_t heap_intern_function(struct heap_profile *profile, struct heap_function function);
uint32_t heap_intern_frame(struct heap_profile *profile, struct heap_frame frame);
uint32_t heap_intern_stack(struct heap_profile *profile, uint32_t frame, uint32_t caller);

static inline const struct heap_frame *heap_top_frame(const struct heap_profile *profile,
                                                      uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

/* Sums the sites that have the same function and stack, pairing them in order where there are
 * several. `sum` must have been filled by this function alone. It gets no history. */
void heap_profile_add(struct heap_profile *sum, const struct heap_profile *other, uint64_t weight);

/* Replaces the profile with its full one, if it has that. */
void heap_profile_prefer_full(struct heap_profile *profile);

/* A context once, however many functions list it: indices in `sites`. */
u32_vector heap_list_contexts(const struct heap_profile *profile);

/* For each stack of `other`, its index in `profile`, where it is added if it is new. Free it. */
uint32_t *heap_intern_stacks_of(struct heap_profile *profile, const struct heap_profile *other);

/* The sites and calls of one function: a record of the MemProf section. */
struct heap_record {
    uint32_t function;
    u32_vector sites, calls;
};
typedef VECTOR(struct heap_record) heap_record_vector;

/* In the file's order, or else as the sites and then the calls first name their functions. */
heap_record_vector heap_list_records(const struct heap_profile *profile);
void heap_records_free(heap_record_vector *records);

/* MemProf's own summary, in which a stack counts once and hot contexts pass for warm. */
struct heap_summary {
    uint64_t context_count, cold_count, hot_count, largest_cold, largest_warm, largest_hot;
};
struct heap_summary heap_summarize(const struct heap_profile *profile);
