/* An LLVM instrumentation profile in memory, whichever of the three formats it came from: raw, as
 * a process writes it; indexed, as clang reads it; or text. */
#pragma once
#include "base/arena.h"
#include "base/file.h"
#include "base/table.h"
#include "profile/encoding/name_hash.h"
#include "profile/heap/profile.h"

/* The flags in the version word of raw and indexed files. */
#define LLVM_LOOP_ENTRIES (1ULL << 55)
#define LLVM_IR (1ULL << 56)
#define LLVM_CONTEXT_SENSITIVE (1ULL << 57)
#define LLVM_ENTRY_FIRST (1ULL << 58)
#define LLVM_DEBUG_CORRELATED (1ULL << 59)
#define LLVM_BYTE_COUNTERS (1ULL << 60)
#define LLVM_ENTRY_ONLY (1ULL << 61)
#define LLVM_MEMPROF (1ULL << 62)
#define LLVM_TEMPORAL (1ULL << 63)
#define LLVM_FLAGS (~0ULL << 55)

/* In a function's hash: its counters are those of the second, context-sensitive pass. */
#define LLVM_HASH_CONTEXT_SENSITIVE (1ULL << 60)

/* A first counter with one of these values marks the function as hot or warm, and is not a count.
 * Sums stop below them. */
#define LLVM_PSEUDO_HOT UINT64_MAX
#define LLVM_PSEUDO_WARM (UINT64_MAX - 1)
#define LLVM_LARGEST_COUNT (UINT64_MAX - 2)

enum llvm_format { LLVM_NO_FORMAT, LLVM_RAW, LLVM_INDEXED, LLVM_TEXT };

enum llvm_value_kind { LLVM_CALL_TARGET, LLVM_MEMORY_SIZE, LLVM_VTABLE, LLVM_VALUE_KINDS };

enum { LLVM_SITE_VALUE_LIMIT = 255 };

/* A call target or a virtual table is the hash of its name, or 0 if it has none. */
struct llvm_value {
    uint64_t value, count;
};
typedef VECTOR(struct llvm_value) llvm_value_vector;

struct llvm_site {
    struct llvm_value *values;
    uint32_t count, capacity;
};

struct llvm_function {
    const char *name;
    uint64_t name_hash;
    uint64_t hash; /* of its control flow */
    uint64_t *counters;
    uint8_t *bitmap;         /* MC/DC test vectors */
    struct llvm_site *sites; /* of every kind, in the kinds' order */
    uint32_t counter_count;  /* at least 1 */
    uint32_t bitmap_size;
    uint32_t site_counts[LLVM_VALUE_KINDS];
    uint8_t summed_kinds; /* a bit for each kind whose sites come from several records */
};
typedef VECTOR(struct llvm_function) llvm_function_vector;

/* Name hashes, in the order of the functions' first calls. */
struct llvm_trace {
    uint64_t weight;
    u64_vector functions;
};

struct llvm_binary_id {
    const uint8_t *bytes;
    size_t size;
};

struct llvm_symbol {
    uint64_t hash;
    const char *name;
};
typedef VECTOR(struct llvm_symbol) llvm_symbol_vector;

/* A zeroed profile is empty. It borrows nothing from its file. */
struct llvm_profile {
    enum llvm_format format;
    uint32_t version; /* 0 for text */
    uint64_t flags;
    bool declares_front_end; /* a text file says ":fe" */
    size_t unfinished_count; /* of the raw profiles, those whose process did not end normally */

    llvm_function_vector functions; /* in the file's order; one may appear twice */
    VECTOR(struct llvm_binary_id) binary_ids;
    llvm_symbol_vector vtables;
    llvm_symbol_vector callees; /* names that a text file gives only as call targets */
    VECTOR(struct llvm_trace) traces;
    uint64_t traces_seen;     /* of which `traces` are a sample */
    struct heap_profile heap; /* the MemProf section of an indexed file */
    struct arena arena;
};

void llvm_profile_free(struct llvm_profile *profile);

void llvm_add_binary_id(struct llvm_profile *profile, const uint8_t *bytes, size_t size);

static inline size_t llvm_sites_before(const uint32_t *site_counts, unsigned kind)
{
    size_t count = 0;
    for (unsigned earlier = 0; earlier < kind; earlier++)
        count += site_counts[earlier];
    return count;
}

static inline size_t llvm_site_total(const uint32_t *site_counts)
{
    return llvm_sites_before(site_counts, LLVM_VALUE_KINDS);
}

static inline struct llvm_site *llvm_site_at(const struct llvm_function *function, unsigned kind,
                                             size_t index)
{
    return &function->sites[llvm_sites_before(function->site_counts, kind) + index];
}

static inline bool llvm_is_pseudo(const struct llvm_function *function)
{
    return function->counters[0] > LLVM_LARGEST_COUNT;
}

/* Whether the record is from the second pass of context-sensitive PGO. A front-end hash may have
 * that bit by chance. */
static inline bool llvm_is_context_sensitive(const struct llvm_profile *profile,
                                             const struct llvm_function *function)
{
    return profile->flags & LLVM_CONTEXT_SENSITIVE && function->hash & LLVM_HASH_CONTEXT_SENSITIVE;
}

size_t llvm_count_context_sensitive(const struct llvm_profile *profile);

/* Whether it has the records of both passes, whose counts must not be added up. */
static inline bool llvm_has_both_passes(const struct llvm_profile *profile)
{
    size_t count = llvm_count_context_sensitive(profile);
    return count > 0 && count < profile->functions.count;
}

static inline bool llvm_same_name(const struct llvm_function *a, const struct llvm_function *b)
{
    return a->name_hash == b->name_hash && strcmp(a->name, b->name) == 0;
}

uint64_t llvm_largest_counter(const struct llvm_function *function);
/* The sum may wrap around. */
uint64_t llvm_counter_sum(const struct llvm_function *function);

/* In a finished sum: the first function that does not sort before this name and hash. */
size_t llvm_find_function(const struct llvm_profile *profile, const char *name, uint64_t hash);

/* Every name in a profile, by its hash. It borrows the names. */
struct llvm_symbols {
    VECTOR(const char *) names;
    struct table index;
};

void llvm_symbols_build(struct llvm_symbols *symbols, const struct llvm_profile *profile);
/* NULL if there is none. */
const char *llvm_symbols_find(const struct llvm_symbols *symbols, uint64_t hash);
void llvm_symbols_free(struct llvm_symbols *symbols);
