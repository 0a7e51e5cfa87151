/* What the runtime's C and assembly call in each other. */
#pragma once
#include "descriptor.h"

#include <stdbool.h>

extern const struct descriptor hone_descriptor __attribute__((visibility("hidden")));

static inline void *runtime_at(int64_t distance)
{
    return (void *)((uintptr_t)&hone_descriptor + (uintptr_t)distance);
}

/* Returns the program's own entry point. */
void *hone_start_program(long *initial_stack);
void hone_on_init(int argc, char **argv, char **environment);
void hone_on_fini(void);

/* Called when the fork flag is zero. */
void hone_notice_fork(void);

/* For a target that is not the one in the site's own entry. */
void hone_count_target(struct target_entry *site, uint64_t target, bool is_atomic);
