#include "profile/llvm/unfinished.h"

#include "base/bytes.h"

uint64_t llvm_count_unfinished(struct llvm_unfinished_counter *counter, struct llvm_unfinished slot)
{
    if (slot.count) {
        uint32_t next = (uint32_t)counter->module_counts.count;
        uint32_t index = table_intern(&counter->modules, slot.module, next);
        if (index == next)
            VECTOR_PUSH(&counter->module_counts, 0);
        uint64_t *count = &counter->module_counts.items[index];
        *count = add_saturating(*count, slot.count);
        counter->most_in_module = MAXIMUM(counter->most_in_module, *count);
        if (slot.is_program)
            counter->in_programs = add_saturating(counter->in_programs, slot.count);
        if (slot.last_process)
            table_intern(&counter->process_ids, slot.last_process, 0);
    }
    return MAXIMUM(MAXIMUM(counter->in_programs, counter->most_in_module),
                   counter->process_ids.count);
}

void llvm_unfinished_counter_free(struct llvm_unfinished_counter *counter)
{
    table_free(&counter->process_ids);
    table_free(&counter->modules);
    VECTOR_FREE(&counter->module_counts);
}
