#include "profile/edges/signatures.h"

#include "base/sort.h"

uint32_t signature_at(const struct signatures *signatures, uint64_t address)
{
    const struct function_signature *functions = signatures->functions.items;
    size_t count = signatures->functions.count, index = COUNT_BELOW(functions, count, address);
    return index < count && functions[index].address == address ? (uint32_t)index : NO_INDEX;
}

static struct function_details *copy_details(const struct function_details *from,
                                             const uint32_t *new_index, struct arena *arena)
{
    struct function_details *to = arena_copy(arena, from, 1, sizeof *from);
    to->anchors = arena_copy(arena, from->anchors, from->anchor_count, sizeof(uint32_t));
    to->references = arena_copy(arena, from->references, from->reference_count, sizeof(uint32_t));
    to->blocks = arena_copy(arena, from->blocks, from->block_count, sizeof *from->blocks);
    to->successors = arena_copy(arena, from->successors, from->successor_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < to->reference_count; i++)
        to->references[i] = new_index[to->references[i]];
    for (uint32_t i = 0; i < to->block_count; i++)
        if (to->blocks[i].callee != NO_INDEX)
            to->blocks[i].callee = new_index[to->blocks[i].callee];
    return to;
}

static void fill_from(struct signatures *sum, const struct signatures *part)
{
    uint32_t *new_index = ALLOCATE(uint32_t, part->functions.count);
    for (size_t i = 0; i < part->functions.count; i++)
        new_index[i] = signature_at(sum, part->functions.items[i].address);
    for (size_t i = 0; i < part->functions.count; i++) {
        const struct function_signature *from = &part->functions.items[i];
        struct function_signature *to = &sum->functions.items[new_index[i]];
        to->name = MAXIMUM(to->name, from->name);
        if (from->details && !to->details)
            to->details = copy_details(from->details, new_index, &sum->arena);
    }
    free(new_index);
}

/* Two lists of one binary differ if it was stripped in between, or if hone has learnt to find more
 * functions. */
void signatures_merge(struct signatures *into, const struct signatures *from)
{
    struct signatures sum = {.elf_machine = from->elf_machine};
    for (size_t i = 0; i < from->functions.count; i++)
        if (signature_at(into, from->functions.items[i].address) == NO_INDEX)
            VECTOR_PUSH(&sum.functions, from->functions.items[i]);
    if (sum.functions.count > 0) {
        VECTOR_APPEND(&sum.functions, into->functions.items, into->functions.count);
        VECTOR_SORT_BY_KEY(&sum.functions);
        for (size_t i = 0; i < sum.functions.count; i++)
            sum.functions.items[i].details = NULL;
        fill_from(&sum, into);
        signatures_free(into);
        *into = sum;
    }
    fill_from(into, from);
}

void signatures_free(struct signatures *signatures)
{
    VECTOR_FREE(&signatures->functions);
    arena_free(&signatures->arena);
    *signatures = (struct signatures){0};
}
