/* Jump threading: leads edges past blocks that hold nothing but a jump or padding. */
#include "rewrite/passes/passes.h"

static void thread_edge(struct planned_function *function, uint32_t *successor, uint64_t count)
{
    enum { HOP_LIMIT = 4 };
    for (unsigned hop = 0; hop < HOP_LIMIT && *successor != NO_BLOCK; hop++) {
        const struct block *origin = origin_of(function, *successor);
        const struct plan_block *block = &function->blocks[*successor];
        struct block_counts *counts = &function->counts[*successor];
        bool jumps = origin->exit == EXIT_JUMP && origin->insn_count == 1;
        bool is_padding = origin->exit == EXIT_FALL && origin->insn_count == 0;
        uint32_t onward = jumps ? block->taken : is_padding ? block->next : NO_BLOCK;
        if (onward == NO_BLOCK || onward == *successor)
            return;
        counts->count -= MINIMUM(counts->count, count);
        *(jumps ? &counts->taken : &counts->next) = counts->count;
        *successor = onward;
    }
}

static void thread_function(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    for (uint32_t i = 0; i < function->block_count; i++) {
        thread_edge(function, &function->blocks[i].next, function->counts[i].next);
        thread_edge(function, &function->blocks[i].taken, function->counts[i].taken);
    }
}

void thread_jumps(struct plan *plan)
{
    parallel_for(plan->copied.count, 256, thread_function, plan);
}
