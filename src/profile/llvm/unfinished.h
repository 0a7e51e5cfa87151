/* Counts the processes that did not finish. Each module of a process has a slot of its own, so the
 * slots' figures cannot simply be added. */
#pragma once
#include "base/table.h"
#include "base/vector.h"

/* What one slot says. */
struct llvm_unfinished {
    uint64_t count;
    uint64_t module;
    uint32_t last_process; /* its id, if the slot's last process did not finish; else 0 */
    bool is_program;
};

/* A zeroed counter is empty. */
struct llvm_unfinished_counter {
    struct table process_ids, modules;
    u64_vector module_counts;
    uint64_t in_programs, most_in_module;
};

/* Returns the count so far. It is exact if every executable is instrumented, and otherwise a lower
 * bound. */
uint64_t llvm_count_unfinished(struct llvm_unfinished_counter *counter,
                               struct llvm_unfinished slot);
void llvm_unfinished_counter_free(struct llvm_unfinished_counter *counter);
