/* A pool: one file, laid out as in layout.h, in which each live process has a slot of its own. Its
 * size follows the number of processes alive at once, and joining it costs a few system calls
 * whatever its size. Any failure costs one warning, and leaves the caller's memory usable.
 *
 *     store_set_pattern(&pool->store, &pattern) && pool_open(pool);   at start-up
 *     pool_fork_child(pool);                                          in each forked child
 *     pool_finish(pool);                                              at exit */
#pragma once
#include "store.h"

enum { POOL_PIECE_LIMIT = 4 };

struct pool_piece {
    const void *data; /* must last as long as the pool: a child may have to make a file */
    uint64_t size;
};

/* Starts zeroed. The caller sets the first four fields. */
struct pool {
    struct pool_piece head[POOL_PIECE_LIMIT]; /* joined; unused ones are empty */
    uint64_t identity_size; /* this much of head[0] must match in a file that exists */
    /* Page-aligned memory that the slot replaces, up to a multiple of POOL_ALIGNMENT: emulators of
     * larger pages cannot share part of one. Counts follow the struct; any made before pool_open
     * are dropped. */
    struct pool_slot *slot;
    uint64_t slot_size; /* with the struct */

    /* Optional. The binary's name follows the identity in head[0], and binaries of other names may
     * be given the same file. One program keeps it, and each other binary gets PATH.NAME. */
    bool is_named, is_library;

    bool opened, owns_slot;
    struct store store;
};

bool pool_open(struct pool *pool);

/* Gives the child another slot, or with %p another file, at the same address. If that fails it goes
 * on counting in its parent's slot, where increments that race may be lost. */
void pool_fork_child(struct pool *pool);

/* For a forked child that must make no system call: it goes on counting in its parent's slot. */
void pool_share_with_parent(struct pool *pool);

/* Marks the process as finished, without a system call. Later counts are still kept. A forked child
 * must have called one of the two functions above. */
void pool_finish(struct pool *pool);
