/* Decides which indirect jumps go through a table that can be copied. The original table is never
 * changed, so its length need not be known: a copy too long is harmless, and an index beyond a
 * guessed length goes back to the original code. What must be proved is which table a jump uses.
 * Compilers hoist its address out of loops, so constants are propagated through the graph, along
 * the edges of each table as it becomes known. */
#include "base/sort.h"
#include "rewrite/builder.h"

/* A register's value at a node. Any other is a constant. */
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

    /* Nodes are the blocks, then a hub for all loose jumps, then the tables. */
    uint8_t registers[REGISTER_LIMIT];
    unsigned width;
    u64_vector values;
    uint64_t *effects;
    bool *has_effects;
    u32_vector work;
};

static struct code code_of(const struct resolver *r, uint32_t block)
{
    return block_code(r->b->program, r->b->function, &r->b->blocks.items[block]);
}

/* The block itself stands for "several, or unknown". */
static void find_only_predecessors(struct resolver *r)
{
    const struct builder *b = r->b;
    for (uint32_t i = 0; i < b->blocks.count; i++) {
        bool is_root =
            marks_at(b, b->blocks.items[i].address) & (BLOCK_ROOTS | MARK_POINTED | MARK_LISTED);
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
    const struct arch *arch = b->program->arch;
    struct code code = code_of(r, block);
    struct site site = {.block = block, .table = NO_INDEX};
    if (!arch->match_table_jump(code, image_is_relocatable(&b->program->image), &site.jump) ||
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

static uint32_t guessed_count(const struct builder *b, const struct jump_table *table)
{
    const struct guess *guess = guess_at(b, table->address);
    return guess && guess->format.entry_size == table->format.entry_size &&
                   guess->format.anchor == table->format.anchor && guess->label == table->label
               ? guess->count
               : measure_table(b, table);
}

static bool could_be_target(const struct builder *b, uint64_t address)
{
    if (offset_of(b, address) != NO_INDEX)
        return marks_at(b, address) & MARK_SWEPT;
    return address >= b->program->image.code_start && address <= b->program->image.code_end;
}

/* Stops at the first entry that cannot be copied. */
static void read_entries(struct builder *b, struct jump_table *table, uint32_t certain)
{
    uint32_t wanted = table->count;
    table->entries = ARENA_ARRAY(b->arena, struct jump_table_entry, wanted);
    table->blocks = ARENA_ARRAY(b->arena, uint32_t, wanted);
    struct table successors = {0};
    bool is_past_end = false; /* what follows a table must not stand in the way of patches */
    for (table->count = 0; table->count < wanted; table->count++) {
        struct jump_table_entry *entry = &table->entries[table->count];
        if (!image_is_constant(&b->program->image, table->address,
                               (table->count + 1ULL) * table->format.entry_size) ||
            !read_table_entry(b->program, table->address, table->label, table->format, table->count,
                              &entry->address))
            break;
        uint16_t marks = marks_at(b, entry->address);
        is_past_end |= table->count >= certain && !could_be_target(b, entry->address);
        if (!is_past_end || (marks & MARK_SWEPT))
            bitmap_set(&b->program->referenced, entry->address);
        if (table->count < certain && (marks & MARK_SWEPT) && !(marks & MARK_LISTED))
            VECTOR_PUSH(&b->late_targets, entry->address);
        /* A block that was not known to be listed may have been taken to have one predecessor. */
        uint32_t block = marks & MARK_LISTED ? built_block_at(b, entry->address) : NO_BLOCK;
        entry->successor =
            block == NO_BLOCK ? NO_INDEX : table_intern(&successors, block, table->block_count);
        if (entry->successor == table->block_count)
            table->blocks[table->block_count++] = block;
    }
    table->is_exposed = ARENA_ARRAY(b->arena, bool, table->block_count);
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
    uint32_t guessed = guessed_count(b, &table);
    table.count = site->bound ? site->bound : guessed;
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
        read_entries(b, &table, site->bound == BYTE_INDEX_BOUND && guessed ? guessed : table.count);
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

/* Calls are taken to preserve every register: one that they destroy is not used afterwards. */
static void apply_block(struct resolver *r, uint32_t block, uint64_t *values)
{
    uint64_t *effects = r->effects + (size_t)block * r->width;
    if (!r->has_effects[block]) {
        struct register_values tracked;
        r->b->program->arch->track_registers(code_of(r, block), &tracked);
        for (unsigned k = 0; k < r->width; k++)
            effects[k] = effect_on(&tracked, r->registers[k]);
        r->has_effects[block] = true;
    }
    bool has_result = block_calls(&r->b->blocks.items[block]);
    for (unsigned k = 0; k < r->width; k++) {
        values[k] = effects[k] == UNCHANGED ? values[k] : effects[k];
        if (has_result && (r->b->program->arch->result_registers >> r->registers[k] & 1))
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
            if (b->blocks.items[i].traits & BLOCK_LABEL)
                flow_into(r, i, values);
        for (uint32_t i = 0; node > hub && i < b->tables.items[node - hub - 1].block_count; i++)
            flow_into(r, b->tables.items[node - hub - 1].blocks[i], values);
    }
}

/* A table is loose if no jump is known to use it, or a jump that might is not understood. Returns
 * whether more of them are than before. */
static bool loosen_guesses(struct resolver *r)
{
    struct builder *b = r->b;
    bool *is_claimed = ALLOCATE(bool, b->guesses.count);
    bool has_unknown_base = false, changed = false;
    for (size_t i = 0; i < r->sites.count; i++) {
        const struct site *site = &r->sites.items[i];
        has_unknown_base |= site->base == UNKNOWN;
        const struct guess *guess =
            site->table == NO_INDEX ? NULL : guess_at(b, b->tables.items[site->table].address);
        if (guess)
            is_claimed[guess - b->guesses.items] = true;
    }
    for (size_t i = 0; i < b->guesses.count; i++) {
        bool is_loose = has_unknown_base || !is_claimed[i];
        changed |= is_loose && !b->guesses.items[i].is_loose;
        b->guesses.items[i].is_loose |= is_loose;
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
        mark_loose_labels(b);
        if (r->values.items[(size_t)hub * r->width] != UNSEEN)
            VECTOR_PUSH(&r->work, hub);
        propagate(r);
    } while (loosen_guesses(r));
    for (uint32_t i = 0; i < hub; i++)
        b->blocks.items[i].traits &= (uint8_t)~BLOCK_LABEL;
}

static void record_dispatches(struct resolver *r)
{
    struct builder *b = r->b;
    for (size_t i = 0; i < r->sites.count; i++) {
        struct site *site = &r->sites.items[i];
        if (site->table == NO_INDEX)
            continue;
        site->jump.table = b->tables.items[site->table].address;
        b->blocks.items[site->block].exit = EXIT_TABLE;
        b->blocks.items[site->block].taken = (uint32_t)b->dispatches.count;
        VECTOR_PUSH(&b->dispatches,
                    (struct dispatch){site->jump, site->block, site->table, site->needs_guard});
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
    loosen_guesses(r);
    record_dispatches(r);
}

void resolve_dispatches(struct builder *b)
{
    b->tables.count = b->dispatches.count = 0;
    b->has_loose_jump = false;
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
        b->has_loose_jump |= b->blocks.items[i].exit == EXIT_INDIRECT_JUMP;
    if (b->has_loose_jump)
        mark_loose_labels(b);
}
