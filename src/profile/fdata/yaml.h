/* BOLT's YAML profile. It lists functions by name, their basic blocks by BOLT's numbers, and the
 * counts of each block's calls and successors. Hashes tell BOLT whether a function has changed. */
#pragma once
#include "profile/fdata/fdata.h"

struct yaml_call {
    uint64_t offset; /* in its block */
    uint64_t callee; /* a function's `id`, which the file need not list; 0 if it is unknown */
    uint64_t entry;  /* which of the callee's entry points; 0 is its start */
    uint64_t count, mispredicted;
};

struct yaml_successor {
    uint64_t block, count, mispredicted;
};

struct yaml_block {
    uint64_t number, insn_count;
    uint64_t
        hash; /* its offset, then a loose and a strict hash, 16 bits each; then its neighbours' */
    uint64_t count; /* of entries */
    uint64_t samples;
    uint32_t first_call, call_count, first_successor, successor_count;
    bool has_hash;
};

struct yaml_function {
    const char *name;
    uint64_t id, hash;
    uint64_t count, outside_count; /* of calls: all, and those from outside the binary */
    uint64_t all_blocks;           /* it lists only those with counts */
    uint32_t first_block, block_count;
};

/* A zeroed one is empty. */
struct yaml_profile {
    const char *binary_name, *build_id, *event; /* may be NULL */
    bool has_samples;
    bool is_depth_first; /* blocks are numbered so, and not by address */
    bool has_old_hashes; /* from std::hash, before LLVM 18 */
    VECTOR(struct yaml_function) functions;
    VECTOR(struct yaml_block) blocks;
    VECTOR(struct yaml_call) calls;
    VECTOR(struct yaml_successor) successors;
    struct arena strings;
};

bool looks_like_yaml_profile(const uint8_t *data, size_t size);

/* Fills an empty profile. Free it even if this fails. */
bool yaml_profile_read(struct yaml_profile *profile, const struct file *file, struct error *err);
void yaml_profile_write(const struct yaml_profile *profile, struct buffer *text);

/* Adds `weight` times `part`, which was read from `path`. Functions of one name must have the same
 * hash. If it fails it has added nothing. */
bool yaml_profile_add(struct yaml_profile *sum, const struct yaml_profile *part, uint64_t weight,
                      const char *path, struct error *err);

/* For viewing: without the binary, an edge is said to leave the start of its block. */
void yaml_profile_to_fdata(const struct yaml_profile *profile, const char *path, struct fdata *sum);

/* The index among the function's listed blocks, which are in the order of their numbers; or
 * NO_INDEX. */
uint32_t find_yaml_block(const struct yaml_profile *profile, const struct yaml_function *function,
                         uint64_t number);

/* From each function's `id` to its index. */
struct table index_yaml_functions(const struct yaml_profile *profile);

void yaml_profile_free(struct yaml_profile *profile);

static inline uint16_t yaml_block_offset(const struct yaml_block *block)
{
    return (uint16_t)block->hash;
}

static inline uint16_t yaml_loose_hash(uint64_t block_hash)
{
    return (uint16_t)(block_hash >> 16);
}
