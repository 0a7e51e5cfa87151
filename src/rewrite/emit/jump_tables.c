#include "rewrite/emit/jump_tables.h"

#include "elf/sections.h"

/* Gets each copied table site, and where the address of its table's copy is kept. */
typedef void table_visitor(struct emitter *e, const struct planned_function *function,
                           uint32_t site, uint64_t *address, void *context);

static void for_each_table(struct emitter *e, table_visitor *visit, void *context)
{
    for (size_t i = 0; i < e->plan->fragments.count; i++) {
        const struct output_fragment *fragment = e->plan->fragments.items[i];
        const struct cfg *cfg = fragment->function->cfg;
        visit_blocks(e->plan->cfgs, cfg);
        uint64_t *addresses = placed_function(&e->placed, fragment->function)->table_addresses;
        for (uint32_t k = 0; k < cfg->table_site_count; k++) {
            const struct table_site *site = &cfg->table_sites[k];
            if (is_in_fragment(fragment, site->block) &&
                !(is_instrumenting(e->plan) &&
                  block_profiles_target(cfg, &cfg->blocks[site->block])))
                visit(e, fragment->function, k,
                      &addresses[is_instrumenting(e->plan) ? k : site->table], context);
        }
    }
}

static void place_table(struct emitter *e, const struct planned_function *function, uint32_t site,
                        uint64_t *address, void *context)
{
    (void)e;
    uint64_t *next = context;
    const struct jump_table *table = &function->cfg->tables[function->cfg->table_sites[site].table];
    if (*address)
        return;
    *address = align_up(*next, table->new_format.entry_size);
    *next = *address + (uint64_t)table->count * table->new_format.entry_size;
}

uint64_t place_jump_tables(struct emitter *e, size_t extra)
{
    uint64_t start = extension_next_address(e->output, 0, 8), next = start;
    for_each_table(e, place_table, &next);
    next = align_up(next, 8);
    extension_add(e->output, SECTION_CONSTANTS, 0, 8, MAXIMUM(next + extra - start, 8));
    return next;
}

static uint64_t entry_destination_in_copy(const struct emitter *e,
                                          const struct planned_function *function, uint32_t site,
                                          const struct jump_table *table, uint32_t index)
{
    const struct jump_table_entry *entry = &table->entries[index];
    if (entry->successor == NO_INDEX || table->escapes_at[entry->successor])
        return entry->address;
    if (is_instrumenting(e->plan))
        return fragment_address(
                   e, &function->fragments[function->blocks[function->cfg->table_sites[site].block]
                                               .fragment]) +
               placed_function(&e->placed, function)->edge_offsets[site][entry->successor];
    uint32_t block = table->blocks[entry->successor];
    return is_copied(function, block) ? copy_address(&e->placed, function, block) : entry->address;
}

static void write_table(struct emitter *e, const struct planned_function *function, uint32_t site,
                        uint64_t *address, void *context)
{
    uint64_t *written_up_to = context;
    if (*address < *written_up_to)
        return;
    const struct jump_table *table = &function->cfg->tables[function->cfg->table_sites[site].table];
    struct table_format format = table->new_format;
    uint64_t anchor = format.anchor == ANCHOR_TABLE   ? table->address
                      : format.anchor == ANCHOR_LABEL ? table->label
                      : format.anchor == ANCHOR_COPY  ? *address
                                                      : 0;
    uint8_t *out = extension_bytes(e->output, *address);
    for (uint32_t i = 0; i < table->count; i++) {
        int64_t entry =
            (int64_t)(entry_destination_in_copy(e, function, site, table, i) - anchor) >>
            format.shift;
        memcpy(out + (size_t)i * format.entry_size, &entry, format.entry_size);
    }
    *written_up_to = *address + 1;
}

void write_jump_tables(struct emitter *e)
{
    for_each_table(e, write_table, &(uint64_t){0});
}
