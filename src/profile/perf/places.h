/* Turns a process's addresses into indices in the profile's `places`. */
#pragma once
#include "profile/perf/processes.h"

struct place_index {
    struct processes *processes;
    struct table table;
};

/* When an address was seen, and in which address space. */
struct moment {
    uint32_t space;
    uint64_t time;
};

/* Adds the place if it is new. */
uint32_t intern_place(struct place_index *index, struct moment moment, uint64_t address,
                      bool in_kernel);

/* For branch records, which do not say whether an address is the kernel's. */
static inline uint32_t intern_branch_place(struct place_index *index, struct moment moment,
                                           uint64_t address)
{
    return intern_place(index, moment, address, address >> 63);
}
