#include "rewrite/arrivals.h"

#include "rewrite/shortcuts.h"

/* Measured: the jump costs as much as this many taken branches within a function, which shows only
 * in a function of few instructions. HEAT is a multiple of rw->least_saving. */
static const double PATCH_COST = 1.25, SHORT_FUNCTION = 60, HEAT = 2500;

/* Notes the arrivals that this function's copy makes without a patch, and returns its jumps to
 * labels. */
static uint64_t note_direct_arrivals(const struct program *program, const struct function *function,
                                     uint64_t *direct)
{
    uint64_t label_jumps = 0;
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        const struct block *block = &function->graph->blocks[i];
        const struct flow *flow = &function->flow[i];
        const struct function *callee =
            representative(program, function_of_fragment(program, block->target_fragment));
        if (callee)
            direct[callee - program->functions.items] +=
                block->exit == EXIT_BRANCH ? flow->taken : flow->count;
        for (unsigned k = 0;
             flow->shortcut && shortcut_guesses(flow->shortcut, block) && k < flow->shortcut->count;
             k++) {
            const struct shortcut_target *target = &flow->shortcut->targets[k];
            direct[representative(program, target->function) - program->functions.items] +=
                target->count;
        }
        if (flow->count > 0 && block->exit == EXIT_INDIRECT_JUMP)
            label_jumps += count_label_jumps(program, function, block);
    }
    return label_jumps;
}

/* For each function of the program: the arrivals that come neither straight from a copy nor through
 * a retargeted slot. The caller frees it. */
static uint64_t *count_indirect_arrivals(const struct program *program, const u32_vector *functions,
                                         uint64_t *label_jumps)
{
    uint64_t *counts = ALLOCATE(uint64_t, program->functions.count);
    for (size_t i = 0; i < functions->count; i++)
        if (program->functions.items[functions->items[i]].copy)
            *label_jumps += note_direct_arrivals(
                program, &program->functions.items[functions->items[i]], counts);
    for (size_t i = 0; i < functions->count; i++) {
        const struct function *function = &program->functions.items[functions->items[i]];
        uint64_t *count = &counts[functions->items[i]];
        *count = function->copy && !function->has_retargeted_slots
                     ? function->flow[0].arrivals - MINIMUM(function->flow[0].arrivals, *count)
                     : 0;
    }
    return counts;
}

void count_arrivals(struct rewrite *rw, const u32_vector *functions, struct statistics *sum)
{
    uint64_t jumps = 0, *arrivals = count_indirect_arrivals(&rw->program, functions, &jumps);
    for (size_t i = 0; i < rw->patches.count; i++)
        jumps += rw->patches.items[i].block == 0 ? arrivals[rw->patches.items[i].function] : 0;
    /* Any patch, at a label too, leads into the copy. */
    for (size_t i = 0; i < rw->patches.count; i++)
        arrivals[rw->patches.items[i].function] = 0;
    for (size_t i = 0; i < functions->count; i++) {
        struct function *function = &rw->program.functions.items[functions->items[i]];
        if (arrivals[functions->items[i]])
            function->bypassing_share =
                (float)arrivals[functions->items[i]] / (float)function->flow[0].arrivals;
    }
    free(arrivals);
    sum->counts[STAT_PATCH_JUMPS] += jumps;
    sum->counts[STAT_INSTRUCTIONS] += jumps;
    count_jump(sum, jumps);
}

static bool gains_little(const struct rewrite *rw, const struct function *function)
{
    struct statistics before = {0}, after = {0};
    count_original(&rw->program, function, &before);
    count_copy(rw, function, &after);
    double entries = (double)function->flow[0].arrivals;
    /* The original's direct calls go through patches themselves. */
    double gain = (double)(before.counts[STAT_TAKEN] + before.counts[STAT_PLT_CALLS] +
                           before.counts[STAT_CALLS]) -
                  (double)(after.counts[STAT_TAKEN] + after.counts[STAT_INDIRECT_CALLS]);
    return gain < PATCH_COST * entries &&
           (double)before.counts[STAT_INSTRUCTIONS] < SHORT_FUNCTION * entries;
}

void drop_costly_patches(struct rewrite *rw, const u32_vector *functions)
{
    uint64_t label_jumps = 0,
             *arrivals = count_indirect_arrivals(&rw->program, functions, &label_jumps);
    size_t kept = 0;
    for (size_t i = 0; i < rw->patches.count; i++) {
        const struct patch *patch = &rw->patches.items[i];
        if (patch->block != 0 || (double)arrivals[patch->function] <= rw->least_saving * HEAT ||
            !gains_little(rw, &rw->program.functions.items[patch->function]))
            rw->patches.items[kept++] = *patch;
    }
    rw->patches.count = kept;
    free(arrivals);
}
