/* An edge profile: how often control went from one address of a binary to another. It names the
 * input's own addresses, so it means the same whatever a release's analysis makes of them. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"
#include "base/vector.h"
#include "elf/image.h"
#include "profile/edges/signatures.h"

/* Stored in files: never renumber. `from` is the address of the instruction that control left. */
enum edge_kind {
    EDGE_BRANCH = 0, /* a jump of any kind, or falling through into the next block */
    EDGE_CALL = 1,
    EDGE_RETURN = 2, /* from a call or system call to the instruction after it */
    EDGE_ENTRY = 3,  /* every arrival from outside the function's own flow; `from` is 0 */
    EDGE_SAMPLE = 4, /* a sample at `to`; `from` is 0 */
    EDGE_KIND_COUNT,
};

/* For `from` and `to`: somewhere outside the binary. */
#define ELSEWHERE UINT64_C(0)

struct edge {
    uint64_t from, to;
    /* A process that is killed between two counters can leave a derived count below zero. It is
     * kept, so that the order of merging does not matter, until edge_profile_settle. */
    int64_t count;
    enum edge_kind kind;
};

/* A function, or a separate cold part of one. */
struct profiled_function {
    uint64_t address;
    uint64_t size;
    const char *name;     /* "" without a symbol */
    uint32_t local_rank;  /* 0 if it is global, else its place from 1 among locals of that name */
    int64_t instructions; /* executed */
};

/* A zeroed profile is empty. */
struct edge_profile {
    uint8_t identity[IMAGE_IDENTITY_SIZE]; /* zeros if the format does not say */
    const char *binary_name;
    const char *event; /* that perf sampled; may be NULL, and is not stored */
    uint64_t processes, unfinished;
    uint64_t sharers;      /* forked children without a slot of their own; only raw files say */
    uint64_t lost_targets; /* indirect transfers whose destination found no room */
    /* Every edge that ran is there, returns too. Otherwise the missing ones are inferred. */
    bool is_complete;
    /* It lists its edges as a complete one does, but some come from another build. They are hints,
     * and prove nothing about this one. */
    bool is_transferred;
    bool is_symbolic; /* it came from names and offsets, and its addresses are made up */
    VECTOR(struct edge) edges;
    VECTOR(struct profiled_function) functions;
    struct signatures signatures; /* may be empty */

    /* For writing fdata, whose blocks start only where jumps go. Reading a raw file then lists the
     * targets of the jumps that never ran, and makes plain falling through an EDGE_RETURN. */
    bool is_for_fdata;
    u64_vector idle_targets;

    struct table edge_index, function_index;
    struct arena strings;
};

static inline bool edge_profile_lists_every_edge(const struct edge_profile *profile)
{
    return profile->is_complete || profile->is_transferred;
}

/* Sums saturate. */
void edge_profile_add(struct edge_profile *profile, struct edge edge);
void edge_profile_add_function(struct edge_profile *profile, struct profiled_function function);

bool edge_profile_is_of_another(const struct edge_profile *profile,
                                const uint8_t identity[IMAGE_IDENTITY_SIZE]);

/* Names the binary that the profile is of. Fails if it is already that of another. */
bool edge_profile_claim(struct edge_profile *profile, const uint8_t identity[IMAGE_IDENTITY_SIZE],
                        const char *binary_name, const char *path, struct error *err);

/* Adds `weight` times `from`, which was read from `path`. */
bool edge_profile_merge(struct edge_profile *into, const struct edge_profile *from, uint64_t weight,
                        const char *path, struct error *err);

/* Sorts edges by source and functions by address. Nothing may be added afterwards. */
void edge_profile_sort(struct edge_profile *profile);
/* For edges that were pushed directly, before any function was added: sorts them and sums those
 * that repeat. More may be added afterwards. */
void edge_profile_combine_edges(struct edge_profile *profile);
/* Sorts, and keeps only the counts above zero. */
void edge_profile_settle(struct edge_profile *profile);

/* Makes a settled profile incomplete: an entry edge keeps only the arrivals that no call or jump
 * from another function accounts for. */
void edge_profile_drop_implied(struct edge_profile *profile);

bool edge_profile_has_samples(const struct edge_profile *profile);

/* In a sorted profile; NULL if there is none. */
const struct profiled_function *edge_profile_function_at(const struct edge_profile *profile,
                                                         uint64_t address);

void edge_profile_free(struct edge_profile *profile);

/* The merged format. Reading fills an empty profile; writing takes a sorted one. */
bool is_merged_edge_profile(const uint8_t *data, size_t size);
bool edge_profile_read_merged(struct edge_profile *profile, const uint8_t *data, size_t size,
                              const char *path, struct error *err);
void edge_profile_write_merged(const struct edge_profile *profile, struct buffer *out);
