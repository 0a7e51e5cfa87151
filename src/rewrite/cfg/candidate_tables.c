/* Finds where a function's indirect jumps might go: the entries of candidate jump tables, and the
 * address-taken blocks. Finding too much is harmless, because a copy that is never jumped to never
 * runs. Finding too little leaves a jump going to the original code. */
#include "base/sort.h"
#include "rewrite/cfg/builder.h"

enum { ANCHOR_LIMIT = 16, CONVINCING_TARGETS = 3 };

bool read_table_entry(const struct binary *binary, uint64_t table, uint64_t label,
                      struct table_format format, uint32_t index, uint64_t *target)
{
    uint64_t address = table + (uint64_t)index * format.entry_size, entry = 0;
    if (format.anchor == ANCHOR_NONE)
        return read_pointer(&binary->image, &binary->relocations, address, target, &entry);
    struct cursor in = image_bytes_at(&binary->image, address);
    const uint8_t *bytes = cursor_bytes(&in, format.entry_size);
    if (!bytes)
        return false;
    memcpy(&entry, bytes, format.entry_size);
    if (format.is_signed)
        entry = (uint64_t)sign_extend(entry, format.entry_size * 8U);
    *target = (format.anchor == ANCHOR_TABLE ? table : label) + (entry << format.shift);
    return true;
}

static uint64_t candidate_target(const struct builder *b, const struct candidate *candidate,
                                 uint32_t index)
{
    uint64_t target;
    return read_table_entry(b->binary, candidate->address, candidate->label, candidate->format,
                            index, &target)
               ? target
               : 0;
}

/* Counts the entries below `limit`. The entry of an impossible case points just past the code. */
static void measure_candidate(const struct builder *b, struct candidate *candidate, uint64_t limit,
                              unsigned targets_needed)
{
    uint64_t seen[CONVINCING_TARGETS] = {0};
    unsigned distinct = 0;
    uint64_t room =
        MINIMUM((limit - candidate->address) / candidate->format.entry_size, UINT32_MAX);
    for (candidate->count = 0; candidate->count < room; candidate->count++) {
        uint64_t target = candidate_target(b, candidate, candidate->count);
        if (!(marks_at(b, target) & MARK_SWEPT)) {
            if (offset_of(b, target) != NO_INDEX || offset_of(b, target - 1) == NO_INDEX)
                break;
        } else if (distinct < CONVINCING_TARGETS && target != seen[0] && target != seen[1]) {
            seen[distinct++] = target;
        }
    }
    if (distinct < targets_needed)
        candidate->count = 0;
}

/* Nearly any byte is a plausible entry, so the table is assumed to end at the next address in use.
 */
uint32_t measure_table(const struct builder *b, const struct jump_table *table)
{
    enum { LONGEST_TABLE = 1 << 16 };
    const struct bitmap *formed = &b->binary->materialized;
    if (!b->binary->arch->splits_addresses || !bitmap_test(formed, table->address))
        return 0;
    struct candidate candidate = {table->address, table->label, table->format, 0, false};
    measure_candidate(b, &candidate,
                      bitmap_find(formed, table->address + 1, table->address + LONGEST_TABLE, true),
                      1);
    return candidate.count;
}

static void find_candidate_table(struct builder *b, uint64_t address, uint64_t limit,
                                 const uint64_t *anchors, size_t anchor_count)
{
    struct candidate best = {0};
    for (const struct table_format *format = b->binary->arch->table_formats; format->entry_size;
         format++) {
        bool has_label = format->anchor == ANCHOR_LABEL;
        for (size_t i = 0; i < (has_label ? anchor_count : 1); i++) {
            struct candidate candidate = {address, has_label ? anchors[i] : 0, *format, 0, false};
            measure_candidate(b, &candidate, limit, has_label ? CONVINCING_TARGETS : 1);
            if (candidate.count > best.count)
                best = candidate;
        }
    }
    if (best.count > 0)
        VECTOR_PUSH(&b->candidates, best);
}

static void find_candidate_tables(struct builder *b)
{
    const u64_vector *taken = &b->addresses_taken;
    uint64_t anchors[ANCHOR_LIMIT];
    size_t anchor_count = 0;
    for (size_t i = 0; i < taken->count && anchor_count < ANCHOR_LIMIT; i++)
        if (marks_at(b, taken->items[i]) & MARK_SWEPT)
            anchors[anchor_count++] = taken->items[i];
    for (size_t i = 0; i < taken->count; i++)
        find_candidate_table(b, taken->items[i],
                             i + 1 < taken->count ? taken->items[i + 1] : b->binary->image.end,
                             anchors, anchor_count);
}

const struct candidate *candidate_at(const struct builder *b, uint64_t address)
{
    size_t index = COUNT_BELOW(b->candidates.items, b->candidates.count, address);
    return index < b->candidates.count && b->candidates.items[index].address == address
               ? &b->candidates.items[index]
               : NULL;
}

static void reach_if_swept(struct builder *b, uint64_t address, uint16_t marks)
{
    bitmap_set(&b->references->referenced, address);
    if (marks_at(b, address) & MARK_SWEPT)
        reach(b, address, marks);
}

/* The profile's jumps are known to have happened only if it is certainly of this binary. */
static void reach_observed_targets(struct builder *b, struct code part)
{
    const struct edge_profile *profile = b->cfgs->profile;
    if (!profile || !profile->is_complete)
        return;
    for (size_t i = COUNT_BELOW(profile->edges.items, profile->edges.count, part.address);
         i < profile->edges.count && profile->edges.items[i].from < part.address + part.size; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t insn = b->places.items[offset_of(b, edge->from)].insn_plus_one;
        if (insn && b->insns.items[insn - 1].kind == INSN_INDIRECT_JUMP &&
            edge->to != b->parts[0].address && !(marks_at(b, edge->to) & MARK_IN_TABLE))
            reach_if_swept(b, edge->to, MARK_ADDRESS_TAKEN);
    }
}

static void reach_pointed_places(struct builder *b, struct code part, uint16_t marks)
{
    uint64_t end = part.address + part.size;
    for (uint64_t at = part.address;
         (at = bitmap_find(&b->binary->pointed_to, at, end, true)) < end; at++)
        if (at != b->parts[0].address)
            reach_if_swept(b, at, marks);
}

/* Inferred bounds may take in data that the program points to, whatever that decodes as. A table of
 * distances is different: its entries lead to instructions only where it was linked to. */
static uint8_t doubt_about(const struct builder *b, bool is_by_pointer)
{
    bool is_inferred = b->cfg.parts[0]->traits & FRAGMENT_INFERRED;
    return b->is_clean && !(is_inferred && is_by_pointer) ? 0 : BLOCK_UNCERTAIN;
}

/* Whether a label is certainly code, or runs on to such code or to a call of a function. */
static bool leads_to_known_code(const struct builder *b, uint64_t address)
{
    enum { INSNS_EXAMINED = 32, LONG_JUMP = 4 };
    for (unsigned i = 0; i < INSNS_EXAMINED && (marks_at(b, address) & MARK_SWEPT); i++) {
        if ((marks_at(b, address) & (MARK_REACHED | BLOCK_UNCERTAIN)) == MARK_REACHED)
            return true;
        struct insn insn;
        b->binary->arch->decode(code_at_offset(b, offset_of(b, address)), &insn);
        const struct function *callee = function_at(b->binary, insn.target);
        if (insn.kind == INSN_CALL)
            return (callee && function_address(b->binary, callee) == insn.target) ||
                   plt_got_entry_at(b->binary, insn.target);
        if (insn.kind > INSN_BRANCH || (insn.kind == INSN_JUMP && insn.size < LONG_JUMP))
            break;
        address = insn.kind == INSN_JUMP ? insn.target : address + insn.size;
    }
    return false;
}

/* An array that holds one label of a function, and nothing but addresses of its instructions, is a
 * table of labels. */
static uint8_t doubt_about_entries(const struct builder *b, const struct candidate *candidate)
{
    uint8_t doubt = doubt_about(b, candidate->format.anchor == ANCHOR_NONE);
    for (uint32_t i = 0; doubt && b->is_clean && i < candidate->count; i++) {
        uint64_t target = candidate_target(b, candidate, i);
        if (target != b->parts[0].address && leads_to_known_code(b, target))
            return 0;
    }
    return doubt;
}

void reach_indirect_targets(struct builder *b)
{
    b->candidates.count = 0;
    if (!b->has_indirect_jump)
        return;
    find_candidate_tables(b);
    for (size_t i = 0; i < b->late_targets.count; i++)
        reach_if_swept(b, b->late_targets.items[i], MARK_IN_TABLE | doubt_about(b, false));
    for (size_t i = 0; i < b->candidates.count; i++) {
        const struct candidate *candidate = &b->candidates.items[i];
        uint16_t marks = MARK_IN_TABLE | doubt_about_entries(b, candidate);
        for (uint32_t k = 0; k < candidate->count; k++)
            reach_if_swept(b, candidate_target(b, candidate, k), marks);
    }
    for (unsigned part = 0; part < part_count(b->function); part++)
        reach_pointed_places(b, b->parts[part], MARK_ADDRESS_TAKEN | doubt_about(b, true));
    /* An address that the function takes inside itself may also be that of a constant. */
    for (size_t i = 0; i < b->addresses_taken.count; i++) {
        uint64_t address = b->addresses_taken.items[i];
        if (offset_of(b, address) != NO_INDEX && address != b->parts[0].address &&
            !candidate_at(b, address))
            reach_if_swept(b, address, MARK_ADDRESS_TAKEN | BLOCK_UNCERTAIN);
    }
    for (unsigned part = 0; part < part_count(b->function); part++)
        reach_observed_targets(b, b->parts[part]);
}

void mark_address_taken_blocks(struct builder *b)
{
    uint8_t label = BLOCK_ADDRESS_TAKEN | doubt_about(b, false);
    for (size_t i = 0; i < b->blocks.count; i++)
        if (marks_at(b, b->blocks.items[i].address) & MARK_ADDRESS_TAKEN)
            b->blocks.items[i].traits |= label;
    for (size_t i = 0; i < b->candidates.count; i++) {
        const struct candidate *candidate = &b->candidates.items[i];
        for (uint32_t k = 0; candidate->is_unresolved && k < candidate->count; k++) {
            uint32_t block = built_block_at(b, candidate_target(b, candidate, k));
            if (block != NO_BLOCK)
                b->blocks.items[block].traits |= label;
        }
    }
}

bool is_opaque(const struct builder *b)
{
    if (!b->has_indirect_jump)
        return false;
    if (has_unreached_code(b))
        return b->has_unresolved_jump || b->table_sites.count == 0;
    /* Code that takes its own address and has no table of addresses may add any offset to it. */
    bool takes_own_address = false;
    for (size_t i = 0; i < b->addresses_taken.count; i++) {
        uint64_t address = b->addresses_taken.items[i];
        takes_own_address |= offset_of(b, address) != NO_INDEX && !candidate_at(b, address);
    }
    bool has_labels = false;
    for (size_t i = 0; i < b->candidates.count; i++)
        has_labels |= b->candidates.items[i].format.anchor != ANCHOR_TABLE;
    return b->has_unresolved_jump && takes_own_address && !has_labels;
}
