/* A program that holds an address inside a function can compare it with a program counter or a
 * return address, and a copy's would differ. Fault tables, restartable sequences, speculative load
 * hardening and gccgo's recover all do that. So such an address pins the function, unless it is a
 * target of the function's own indirect jumps. */
#include "base/sort.h"
#include "rewrite/cfg/builder.h"

static bool is_in_table(uint64_t from, uint64_t table, uint32_t count, struct table_format format)
{
    return from - table < (uint64_t)count * format.entry_size;
}

/* Whether the word at `from` is an entry of a table that one of the function's jumps uses. */
static bool is_table_entry(const struct builder *b, uint64_t from)
{
    size_t below = COUNT_BELOW(b->candidates.items, b->candidates.count, from + 1);
    const struct candidate *candidate = below ? &b->candidates.items[below - 1] : NULL;
    if (candidate && is_in_table(from, candidate->address, candidate->count, candidate->format) &&
        (b->has_unresolved_jump || !candidate->is_unresolved))
        return true;
    for (size_t i = 0; i < b->tables.count; i++)
        if (is_in_table(from, b->tables.items[i].address, b->tables.items[i].count,
                        b->tables.items[i].format))
            return true;
    return false;
}

static bool is_table_anchor(const struct builder *b, uint64_t address)
{
    for (size_t i = 0; i < b->candidates.count; i++)
        if (b->candidates.items[i].label == address && b->has_unresolved_jump)
            return true;
    for (size_t i = 0; i < b->tables.count; i++)
        if (b->tables.items[i].label == address || b->tables.items[i].address == address)
            return true;
    return false;
}

/* For each block, whether a branch or the block before leads to it. The caller frees it. */
static bool *find_direct_successors(const struct builder *b)
{
    bool *is_successor = ALLOCATE(bool, b->blocks.count);
    for (size_t i = 0; i < b->blocks.count; i++) {
        const struct block *block = &b->blocks.items[i];
        if (block->next != NO_BLOCK)
            is_successor[block->next] = true;
        if (block_jumps(block) && block->taken != NO_BLOCK)
            is_successor[block->taken] = true;
    }
    return is_successor;
}

static bool is_harmless(const struct builder *b, const struct inner_reference *reference,
                        const bool *is_direct_successor)
{
    uint16_t marks = marks_at(b, reference->to);
    if (reference->referrer == REFERRER_EXPORT)
        return false;
    if (reference->referrer == REFERRER_CODE) {
        if (offset_of(b, reference->from) == NO_INDEX)
            return false;
        /* What control never reaches is the function's own data. */
        if (!(marks & (MARK_REACHED | MARK_STAYS)) || (marks & MARK_IN_TABLE) ||
            is_table_anchor(b, reference->to))
            return true;
    } else if (b->has_indirect_jump && is_table_entry(b, reference->from)) {
        return true;
    }
    /* Only an indirect jump can run this block. */
    uint32_t block = built_block_at(b, reference->to);
    return b->has_unresolved_jump && block != NO_BLOCK && !is_direct_successor[block];
}

bool has_observable_address(const struct builder *b)
{
    const reference_vector *all = &b->binary->inner_references;
    bool *is_direct_successor = NULL, found = false;
    for (unsigned part = 0; part < part_count(b->function); part++) {
        uint64_t start = b->parts[part].address, end = start + b->parts[part].size;
        for (size_t i = COUNT_BELOW(all->items, all->count, start + 1);
             !found && i < all->count && all->items[i].to <= end; i++) {
            const struct inner_reference *reference = &all->items[i];
            /* A number that only looks like an address rarely hits an instruction's start. */
            if (!reference->is_certain && reference->to < end &&
                !(marks_at(b, reference->to) & (MARK_SWEPT | MARK_REACHED)))
                continue;
            if (!is_direct_successor)
                is_direct_successor = find_direct_successors(b);
            found = !is_harmless(b, reference, is_direct_successor);
        }
    }
    free(is_direct_successor);
    return found;
}
