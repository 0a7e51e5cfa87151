/* The interface between the rewriter and the injected runtime. The runtime is a flat piece of
 * position-independent code that starts with a descriptor. Zeroed memory follows it at fixed
 * distances. The last part of that memory becomes this process's slot in the profile. */
#pragma once

#define RUNTIME_STATE 0x10000
#define RUNTIME_BUS_HANDLER 0x18000
#define RUNTIME_FORK_FLAG 0x20000 /* a page that the kernel wipes in a forked child */
#define RUNTIME_SLOT 0x30000

/* Within the slot, after the store's part: a count of lost targets, an entry for each site of an
 * indirect transfer, the table of further targets, and the counters. */
#define SLOT_LOST_TARGETS 64
#define SLOT_SITES 128

#define DESCRIPTOR_IMAGE_START 40
#define DESCRIPTOR_IMAGE_SIZE 48

/* The number of imported functions that the runtime can wrap. */
#define IMPORT_LIMIT 8

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A site's own entry takes its first target, as that target's code. The table's keys have the
 * site's number plus one in their upper half. */
struct target_entry {
    uint64_t key, count;
};

/* A target's code is its distance from the start of the image, plus one. */
enum { TARGET_ELSEWHERE = 1 };

/* The table has levels, each four times the one before, so that a short run touches few pages. */
enum { FIRST_LEVEL_BITS = 12, LEVEL_GROWTH_BITS = 2, BUCKET_ENTRIES = 4 };

static inline uint64_t target_table_entries(uint32_t levels)
{
    uint64_t entries = 0;
    for (uint32_t level = 0; level < levels; level++)
        entries += 1ULL << (FIRST_LEVEL_BITS + level * LEVEL_GROWTH_BITS);
    return entries;
}

/* The functions of the C library that can install a seccomp filter or a signal handler. */
enum import_kind {
    IMPORT_NONE,
    IMPORT_SYSCALL,
    IMPORT_PRCTL,
    IMPORT_SIGACTION, /* and every other that takes a signal's number first and sets its action */
};

/* A GOT entry that only the PLT reads, so the program cannot see its value. */
struct import {
    int32_t entry;
    uint32_t kind;
};

/* Every place is a distance from the descriptor; 0 stands for none. */
struct descriptor {
    /* The runtime fills these in. */
    uint32_t on_entry, on_init, on_fini;
    uint32_t probe, atomic_probe;
    uint32_t check_fork, check_fork_after_call;
    uint32_t frames, frames_end; /* its own .eh_frame */
    uint32_t before_system_call;

    /* hone fills in the rest. */
    int64_t image_start;
    uint64_t image_size;
    int64_t entry, init, fini; /* the program's own, which the hooks go on to */
    int64_t head;              /* the constant part of the profile */
    uint64_t head_size, identity_size;
    int64_t pattern, build_id;
    uint64_t build_id_size;
    uint64_t signature;
    uint64_t table_offset, counters_offset, slot_size; /* within the slot */
    uint32_t levels;
    bool init_gets_arguments;  /* glibc passes them; musl passes nothing */
    bool starts_on_first_call; /* a library whose initializer the loader may never call */
    bool may_confine_unseen;   /* it can reach prctl or syscall past the entries of `imports` */
    int64_t relro_start, relro_end;
    struct import imports[IMPORT_LIMIT];
};

_Static_assert(offsetof(struct descriptor, image_start) == DESCRIPTOR_IMAGE_START &&
                   offsetof(struct descriptor, image_size) == DESCRIPTOR_IMAGE_SIZE,
               "the assembly reads these");
_Static_assert(sizeof(struct descriptor) <= 256, "link.ld reserves that much");
#endif
