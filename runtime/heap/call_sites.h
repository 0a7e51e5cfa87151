/* What is known of each return address: its frame in the profile, and how to unwind from it. */
#pragma once
#include "frame_rule.h"
#include "process.h"

struct known_call {
    uint64_t return_address;
    struct frame_rule rule;
    uint32_t frame;
    uint16_t loaded; /* the index of its library, plus 1; 0 if it has none */
    bool is_ours;
    bool is_stale; /* the library was unloaded */
};

/* Once, at start-up. */
void calls_start(void);

/* Takes the process's lock. */
const struct known_call *learn_call(uintptr_t return_address);

static inline const struct known_call *find_call(uintptr_t return_address)
{
    struct hash_table *rules = __atomic_load_n(&process->rules, __ATOMIC_ACQUIRE);
    bool found = false;
    const struct known_call *call =
        rules ? hash_table_find(rules, sizeof *call, return_address, &found) : NULL;
    bool is_good = found && !__atomic_load_n(&call->is_stale, __ATOMIC_ACQUIRE);
    return __builtin_expect(is_good, 1) ? call : learn_call(return_address);
}

/* The loader is freeing this block. If it described a library, another may take its addresses. */
void calls_forget_library(const void *block);
