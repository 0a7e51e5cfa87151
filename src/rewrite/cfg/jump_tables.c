/* Jump-table recovery: decides which indirect jumps go through a table that can be copied.
 *
 * The original table never changes, so its length need not be known. A copy that is too long is
 * harmless, and an index beyond the copy goes back to the original code. What needs a proof is
 * which table a jump uses. Compilers hoist the table's address out of loops, so this propagates
 * constants through the graph, and along the edges of each table once that is known. */
#include "base/sort.h"
#include "rewrite/cfg/builder.h"

/* A register's value at a node. Any other value is a constant. */
enum { UNSEEN = 0, UNKNOWN = 1 };
enum { UNCHANGED = UNSEEN };

/* Instrumenting gives each jump a table of its own. */
enum { ENTRY_BUDGET = 4 << 20, BYTE_INDEX_BOUND = 256 };

struct site {
    struct table_jump jump;
    uint32_t block;
    uint32_t bound;
    uint32_t table; /* or NO_INDEX */
    uint64_t base;  /* as for a register */
    bool is_hoisted, needs_guard;
};

struct resolver {
    struct builder *b;
    VECTOR(struct site) sites;
    uint32_t *site_of_block, *only_predecessor;
    struct table tables_by_key;
    uint64_t entries_used;

    /* Nodes are the blocks, then one node that all unresolved jumps lead to, then the tables. */
    uint8_t registers[REGISTER_LIMIT];
    unsigned width;
    u64_vector values;
    uint64_t *effects;
    bool *has_effects;
    u32_vector work;
};

static struct code code_of(const struct resolver *r, uint32_t block)
{
    return block_code(&r->b->cfg, &r->b->blocks.items[block]);
}

/* A block with several or unknown predecessors gets its own index. */
static void find_only_predecessors(struct resolver *r)
{
    const struct builder *b = r->b;
    for (uint32_t i = 0; i < b->blocks.count; i++) {
        bool is_root = marks_at(b, b->blocks.items[i].address) &
                       (BLOCK_ROOTS | MARK_ADDRESS_TAKEN | MARK_IN_TABLE);
        r->only_predecessor[i] = is_root ? i : NO_BLOCK;
    }
    for (uint32_t i = 0; i < b->blocks.count; i++) {
        const uint32_t successors[] = {b->blocks.items[i].next, b->blocks.items[i].taken};
        for (unsigned k = 0; k < 2; k++)
            if (successors[k] != NO_BLOCK)
                r->only_predecessor[successors[k]] =
                    r->only_predecessor[successors[k]] == NO_BLOCK ? i : successors[k];
    }
}

static uint64_t effect_on(const struct register_values *values, uint8_t reg)
{
    if (values->known >> reg & 1)
        return MAXIMUM(values->values[reg], UNKNOWN);
    return values->written >> reg & 1 ? UNKNOWN : UNCHANGED;
}

static bool is_refused(const struct builder *b, uint64_t load)
{
    size_t index = COUNT_BELOW(b->refused_loads.items, b->refused_loads.count, load);
    return index < b->refused_loads.count && b->refused_loads.items[index] == load;
}

static void add_site(struct resolver *r, uint32_t block)
{
    const struct builder *b = r->b;
    const struct arch *arch = b->binary->arch;
    struct code code = code_of(r, block);
    struct site site = {.block = block, .table = NO_INDEX};
    if (!arch->match_table_jump(code, image_is_relocatable(&b->binary->image), &site.jump) ||
        is_refused(b, site.jump.load_address))
        return;
    uint32_t guard = r->only_predecessor[block];
    bool has_guard =
        guard != NO_BLOCK && guard != block && b->blocks.items[guard].exit == EXIT_BRANCH;
    site.bound =
        arch->table_bound(has_guard ? code_of(r, guard) : (struct code){0},
                          has_guard && b->blocks.items[guard].taken == block, code, &site.jump);
    if (site.jump.base != NO_REGISTER) {
        struct register_values values;
        arch->track_registers(code_before(code, site.jump.load_address - code.address), &values);
        site.base = effect_on(&values, site.jump.base);
        site.is_hoisted = site.base == UNCHANGED;
    }
    if (site.is_hoisted && !memchr(r->registers, site.jump.base, r->width))
        r->registers[r->width++] = site.jump.base;
    r->site_of_block[block] = (uint32_t)r->sites.count;
    VECTOR_PUSH(&r->sites, site);
}

static uint32_t candidate_count(const struct builder *b, const struct jump_table *table)
{
    const struct candidate *candidate = candidate_at(b, table->address);
    return candidate && candidate->format.entry_size == table->format.entry_size &&
                   candidate->format.anchor == table->format.anchor &&
                   candidate->label == table->label
               ? candidate->count
               : measure_table(b, table);
}

static bool could_be_target(const struct builder *b, uint64_t address)
{
    if (offset_of(b, address) != NO_INDEX)
        return marks_at(b, address) & MARK_SWEPT;
    return address >= b->binary->image.code_start && address <= b->binary->image.code_end;
}

/* Stops at the first entry that cannot be copied. */
static void read_entries(struct builder *b, struct jump_table *table, uint32_t certain)
{
    uint32_t wanted = table->count;
    table->entries = ARENA_ARRAY(b->arena, struct jump_table_entry, wanted);
    table->blocks = ARENA_ARRAY(b->arena, uint32_t, wanted);
    struct table successors = {0};
    bool is_past_end = false; /* the words behind a table must not prevent patches */
    for (table->count = 0; table->count < wanted; table->count++) {
        struct jump_table_entry *entry = &table->entries[table->count];
        if (!image_is_constant(&b->binary->image, table->address,
                               (table->count + 1ULL) * table->format.entry_size) ||
            !read_table_entry(b->binary, table->address, table->label, table->format, table->count,
                              &entry->address))
            break;
        uint16_t marks = marks_at(b, entry->address);
        is_past_end |= table->count >= certain && !could_be_target(b, entry->address);
        if (!is_past_end || (marks & MARK_SWEPT))
            bitmap_set(&b->references->referenced, entry->address);
        if (table->count < certain && (marks & MARK_SWEPT) && !(marks & MARK_IN_TABLE))
            VECTOR_PUSH(&b->late_targets, entry->address);
        /* A block not yet marked as a table's target may have been assumed to have one predecessor.
         */
        uint32_t block = marks & MARK_IN_TABLE ? built_block_at(b, entry->address) : NO_BLOCK;
        entry->successor =
            block == NO_BLOCK ? NO_INDEX : table_intern(&successors, block, table->block_count);
        if (entry->successor == table->block_count)
            table->blocks[table->block_count++] = block;
    }
    table->escapes_at = ARENA_ARRAY(b->arena, bool, table->block_count);
    table_free(&successors);
}

static void find_table(struct resolver *r, struct site *site)
{
    struct builder *b = r->b;
    const struct table_jump *jump = &site->jump;
    struct jump_table table = {
        .address = jump->table + (jump->base == NO_REGISTER ? 0 : site->base),
        .label = jump->label,
        .format = jump->format,
        .new_format = jump->new_format,
        .changed_registers = jump->changed_registers,
    };
    uint32_t candidate_size = candidate_count(b, &table);
    table.count = site->bound ? site->bound : candidate_size;
    site->table = NO_INDEX;
    if (table.count == 0 || (r->entries_used += table.count) > ENTRY_BUDGET)
        return;
    const uint64_t key[] = {table.address,
                            table.label,
                            table.count,
                            table.changed_registers,
                            (uint64_t)table.format.entry_size << 8 | table.new_format.entry_size,
                            (uint64_t)table.format.shift << 16 |
                                (uint64_t)table.format.is_signed << 8 | table.new_format.anchor};
    uint32_t index =
        table_intern(&r->tables_by_key, hash_bytes(key, sizeof key), (uint32_t)b->tables.count);
    if (index == b->tables.count) {
        /* A byte allows 256 entries, but the table may well be shorter. */
        read_entries(b, &table,
                     site->bound == BYTE_INDEX_BOUND && candidate_size ? candidate_size
                                                                       : table.count);
        VECTOR_PUSH(&b->tables, table);
    }
    const struct jump_table *found = &b->tables.items[index];
    if (found->block_count > 0 && found->address == table.address) {
        site->table = index;
        site->needs_guard = found->count != site->bound;
    }
}

static void flow_into(struct resolver *r, uint32_t node, const uint64_t *values)
{
    while (r->values.count < ((size_t)node + 1) * r->width)
        VECTOR_PUSH(&r->values, UNSEEN);
    uint64_t *held = r->values.items + (size_t)node * r->width;
    bool changed = false;
    for (unsigned k = 0; k < r->width; k++) {
        uint64_t met = held[k] == UNSEEN || held[k] == values[k] ? values[k] : UNKNOWN;
        changed |= met != held[k];
        held[k] = met;
    }
    if (changed)
        VECTOR_PUSH(&r->work, node);
}

/* Calls are assumed to preserve every register, because code does not read one that they destroy.
 */
static void apply_block(struct resolver *r, uint32_t block, uint64_t *values)
{
    uint64_t *effects = r->effects + (size_t)block * r->width;
    if (!r->has_effects[block]) {
        struct register_values tracked;
        r->b->binary->arch->track_registers(code_of(r, block), &tracked);
        for (unsigned k = 0; k < r->width; k++)
            effects[k] = effect_on(&tracked, r->registers[k]);
        r->has_effects[block] = true;
    }
    bool has_result = block_calls(&r->b->blocks.items[block]);
    for (unsigned k = 0; k < r->width; k++) {
        values[k] = effects[k] == UNCHANGED ? values[k] : effects[k];
        if (has_result && (r->b->binary->arch->result_registers >> r->registers[k] & 1))
            values[k] = UNKNOWN;
    }
}

static void visit_block(struct resolver *r, uint32_t index, uint64_t *values)
{
    const struct block *block = &r->b->blocks.items[index];
    uint32_t hub = (uint32_t)r->b->blocks.count;
    struct site *site =
        r->site_of_block[index] == NO_INDEX ? NULL : &r->sites.items[r->site_of_block[index]];
    for (unsigned k = 0; site && site->is_hoisted && k < r->width; k++) {
        if (r->registers[k] != site->jump.base || site->base == values[k])
            continue;
        site->base = values[k];
        site->table = NO_INDEX;
        if (site->base != UNKNOWN)
            find_table(r, site);
    }
    apply_block(r, index, values);
    if (block->next != NO_BLOCK)
        flow_into(r, block->next, values);
    if (block->taken != NO_BLOCK)
        flow_into(r, block->taken, values);
    if (block->exit == EXIT_INDIRECT_JUMP)
        flow_into(r, site && site->table != NO_INDEX ? hub + 1 + site->table : hub, values);
}

static void propagate(struct resolver *r)
{
    const struct builder *b = r->b;
    uint32_t hub = (uint32_t)b->blocks.count;
    while (r->work.count > 0) {
        uint32_t node = r->work.items[--r->work.count];
        uint64_t values[REGISTER_LIMIT];
        memcpy(values, r->values.items + (size_t)node * r->width, r->width * sizeof *values);
        if (node < hub)
            visit_block(r, node, values);
        for (uint32_t i = 0; node == hub && i < hub; i++)
            if (b->blocks.items[i].traits & BLOCK_ADDRESS_TAKEN)
                flow_into(r, i, values);
        for (uint32_t i = 0; node > hub && i < b->tables.items[node - hub - 1].block_count; i++)
            flow_into(r, b->tables.items[node - hub - 1].blocks[i], values);
    }
}

/* A candidate table is unresolved if no jump is known to use it, or if some jump's table is
 * unknown. Returns whether any became unresolved. */
static bool mark_unresolved_candidates(struct resolver *r)
{
    struct builder *b = r->b;
    bool *is_claimed = ALLOCATE(bool, b->candidates.count);
    bool has_unknown_base = false, changed = false;
    for (size_t i = 0; i < r->sites.count; i++) {
        const struct site *site = &r->sites.items[i];
        has_unknown_base |= site->base == UNKNOWN;
        const struct candidate *candidate =
            site->table == NO_INDEX ? NULL : candidate_at(b, b->tables.items[site->table].address);
        if (candidate)
            is_claimed[candidate - b->candidates.items] = true;
    }
    for (size_t i = 0; i < b->candidates.count; i++) {
        bool is_unresolved = has_unknown_base || !is_claimed[i];
        changed |= is_unresolved && !b->candidates.items[i].is_unresolved;
        b->candidates.items[i].is_unresolved |= is_unresolved;
    }
    free(is_claimed);
    return changed;
}

static void find_hoisted_tables(struct resolver *r)
{
    struct builder *b = r->b;
    uint32_t hub = (uint32_t)b->blocks.count;
    r->effects = ALLOCATE(uint64_t, (size_t)hub * r->width);
    r->has_effects = ALLOCATE(bool, hub);
    VECTOR_RESET(&r->values, (hub + 1ULL) * r->width);
    uint64_t unknown[REGISTER_LIMIT];
    for (unsigned k = 0; k < r->width; k++)
        unknown[k] = UNKNOWN;
    for (uint32_t i = 0; i < hub; i++)
        if (b->blocks.items[i].traits & BLOCK_ROOTS)
            flow_into(r, i, unknown);
    do {
        mark_address_taken_blocks(b);
        if (r->values.items[(size_t)hub * r->width] != UNSEEN)
            VECTOR_PUSH(&r->work, hub);
        propagate(r);
    } while (mark_unresolved_candidates(r));
    for (uint32_t i = 0; i < hub; i++)
        b->blocks.items[i].traits &= (uint8_t)~BLOCK_ADDRESS_TAKEN;
}

static void record_table_sites(struct resolver *r)
{
    struct builder *b = r->b;
    for (size_t i = 0; i < r->sites.count; i++) {
        struct site *site = &r->sites.items[i];
        if (site->table == NO_INDEX)
            continue;
        site->jump.table = b->tables.items[site->table].address;
        b->blocks.items[site->block].exit = EXIT_TABLE;
        b->blocks.items[site->block].taken = (uint32_t)b->table_sites.count;
        VECTOR_PUSH(&b->table_sites,
                    (struct table_site){site->jump, site->block, site->table, site->needs_guard});
    }
}

static void follow_jumps(struct resolver *r)
{
    struct builder *b = r->b;
    r->site_of_block =
        memset(ALLOCATE(uint32_t, b->blocks.count), 0xff, b->blocks.count * sizeof(uint32_t));
    r->only_predecessor = ALLOCATE(uint32_t, b->blocks.count);
    find_only_predecessors(r);
    for (uint32_t i = 0; i < b->blocks.count; i++)
        if (b->blocks.items[i].exit == EXIT_INDIRECT_JUMP)
            add_site(r, i);
    for (size_t i = 0; i < r->sites.count; i++)
        if (!r->sites.items[i].is_hoisted && r->sites.items[i].base != UNKNOWN)
            find_table(r, &r->sites.items[i]);
    if (r->width > 0)
        find_hoisted_tables(r);
    mark_unresolved_candidates(r);
    record_table_sites(r);
}

void resolve_jump_tables(struct builder *b)
{
    b->tables.count = b->table_sites.count = 0;
    b->has_unresolved_jump = false;
    if (!b->has_indirect_jump)
        return;
    /* A table needs an address, and most functions with a tail call take none. */
    if (b->addresses_taken.count > 0) {
        struct resolver r = {.b = b};
        follow_jumps(&r);
        VECTOR_FREE(&r.sites);
        VECTOR_FREE(&r.values);
        VECTOR_FREE(&r.work);
        table_free(&r.tables_by_key);
        free(r.site_of_block);
        free(r.only_predecessor);
        free(r.effects);
        free(r.has_effects);
    }
    for (size_t i = 0; i < b->blocks.count; i++)
        b->has_unresolved_jump |= b->blocks.items[i].exit == EXIT_INDIRECT_JUMP;
    if (b->has_unresolved_jump)
        mark_address_taken_blocks(b);
}
