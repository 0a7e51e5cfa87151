#include "rewrite/emit/fragment_tables.h"

#include "base/sort.h"
#include "elf/address_map.h"

#include <assert.h>

/* Fills `table` with the rows of both parts of the function, in the order of their addresses.
 * `initial` gets the row of the CIE of the fragment's own part. */
static void read_unwind_rows(const struct lowering *l, struct unwind_table *table,
                             struct unwind_row *initial)
{
    const struct cfg *cfg = l->cfg;
    unwind_table_clear(table);
    unsigned lower =
        part_count(cfg->function) == 2 && cfg->function->fragments[1] < cfg->function->fragments[0];
    for (unsigned i = 0; i < part_count(cfg->function); i++) {
        const struct fde *fde = fragment_fde(l->binary, cfg->parts[i ^ lower]);
        struct unwind_row other;
        if (fde)
            unwind_add_rows(table, &l->binary->frames.cies.items[fde->cie], fde,
                            (i ^ lower) == l->fragment->part ? initial : &other);
    }
}

static bool has_unwind_row(const struct cfg *cfg, uint64_t address)
{
    for (unsigned part = 0; part < part_count(cfg->function); part++)
        if (address - cfg->parts[part]->address < cfg->parts[part]->size)
            return cfg->parts[part]->fde != NO_INDEX;
    return false;
}

static struct bytes keep(struct table_writer *w, struct arena *arena)
{
    struct bytes kept = {arena_copy(arena, w->bytes.data, w->bytes.size, 1), w->bytes.size};
    w->bytes.size = 0;
    return kept;
}

static void write_stack_steps(struct unwind_writer *writer, const struct arch *arch,
                              const struct op *op)
{
    struct stack_step steps[STACK_STEP_LIMIT];
    unsigned count = arch->stack_steps(op, steps);
    struct unwind_row base = writer->current;
    if (count == 0 || base.cfa.kind != RULE_REGISTER || base.cfa.column != arch->stack_column)
        return;
    for (unsigned i = 0; i < count; i++) {
        struct unwind_row row = base;
        row.cfa.value += (int32_t)steps[i].depth;
        unwind_write_state(writer, op->offset + steps[i].offset, &row);
    }
    unwind_write_state(writer, op[1].offset, &base);
}

static void write_unwind_program(struct table_writer *w, const struct lowering *l,
                                 const struct fde *fde)
{
    const struct binary *binary = l->binary;
    struct unwind_writer writer = {&w->bytes, &w->unwind, &binary->frames.cies.items[fde->cie],
                                   .offset = 0};
    read_unwind_rows(l, &w->unwind, &writer.current);
    const struct unwind_row *row = w->unwind.rows.items, *last = &VECTOR_LAST(&w->unwind.rows),
                            *written = NULL;
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        uint64_t origin = op->return_to ? op->return_to - 1 : op->origin;
        /* Inserted code on the way out of the function has the state of the instruction before it.
         */
        if (op_is_inserted(op) && op->kind != OP_TABLE_GUARD && op->branch &&
            !has_unwind_row(l->cfg, origin))
            origin = op->branch;
        if (op_length(op) > 0 && (!op_is_inserted(op) || has_unwind_row(l->cfg, origin))) {
            if (origin < row->address || (row < last && origin >= row[1].address))
                row = unwind_row_at(&w->unwind, origin);
            assert(row);
            if (row != written)
                unwind_write_state(&writer, op->offset, row);
            while (op->kind == OP_COPY && !op->return_to && row < last &&
                   row[1].address < op->origin + op->size) {
                row++;
                unwind_write_state(&writer, op->offset + (uint32_t)(row->address - op->origin),
                                   row);
            }
            written = row;
        }
        if (op->kind >= OP_COUNT || op->kind == OP_RELOCATE || op->kind == OP_TABLE_LOAD)
            write_stack_steps(&writer, binary->arch, op);
    }
}

static void add_site(struct table_writer *w, const struct lowering *l,
                     const struct call_site *original, uint64_t start, uint64_t end)
{
    uint64_t base = fragment_address(l->e, l->fragment);
    struct call_site site = {base + start, base + end, 0, original->action};
    if (original->landing_pad)
        site.landing_pad =
            base + label_offset(l, table_find(&l->pad_labels, original->landing_pad));
    struct call_site *last = w->sites.count ? &VECTOR_LAST(&w->sites) : NULL;
    if (last && last->end == site.start && last->landing_pad == site.landing_pad &&
        last->action == site.action)
        last->end = site.end;
    else
        VECTOR_PUSH(&w->sites, site);
}

static void add_sites_of_copy(struct table_writer *w, const struct lowering *l, const struct op *op)
{
    const call_site_vector *sites = &l->exceptions.sites;
    size_t first = COUNT_BELOW(sites->items, sites->count, op->origin + 1);
    uint64_t end = op->origin + op->size;
    for (size_t i = first ? first - 1 : 0; i < sites->count && sites->items[i].start < end; i++)
        if (sites->items[i].end > op->origin)
            add_site(w, l, &sites->items[i],
                     op->offset + MAXIMUM(sites->items[i].start, op->origin) - op->origin,
                     op->offset + MINIMUM(sites->items[i].end, end) - op->origin);
}

static void write_exception_table(struct table_writer *w, const struct lowering *l)
{
    w->sites.count = w->type_pointers.count = 0;
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        if (op->kind == OP_COPY && !op->return_to) {
            add_sites_of_copy(w, l, op);
        } else if (op->return_to || !op_is_inserted(op)) {
            /* An unwinder looks a call up by its last byte. */
            const struct call_site *site = call_site_at(
                &l->exceptions, (op->return_to ? op->return_to : op->origin + op->size) - 1);
            if (site)
                add_site(w, l, site, op->offset, op[1].offset);
        } else if (w->sites.count &&
                   VECTOR_LAST(&w->sites).end == fragment_address(l->e, l->fragment) + op->offset) {
            /* Inserted code does not throw, and covering it lets its neighbours share an entry. */
            VECTOR_LAST(&w->sites).end += op_length(op);
        }
    }
    exceptions_write(&w->bytes, &l->exceptions, &w->sites, fragment_address(l->e, l->fragment),
                     &w->type_pointers);
}

static bool continues(const struct map_range *run, const struct map_range *next)
{
    if (run->kind != next->kind || run->return_to != next->return_to ||
        next->origin != run->origin + run->original_size)
        return false;
    /* A range without original bytes is inserted code, or the guard before a table's load. */
    return run->original_size == 0 ||
           (run->kind == RANGE_COPIED && run->size == run->original_size);
}

static void write_runs(struct table_writer *w, const struct lowering *l)
{
    struct map_range written = {0}, open = {0};
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        struct map_range run = {.origin = op->origin,
                                .size = op_length(op),
                                .kind = RANGE_ADDED,
                                .return_to = op->return_to};
        if (!op_is_inserted(op)) {
            run.kind = op->kind == OP_TABLE_LOAD ? RANGE_TABLE_LOAD
                       : op_is_guard(op)         ? RANGE_GUARD
                                                 : RANGE_COPIED;
            run.original_size = op->size;
        }
        if (op->kind == OP_TABLE_GUARD)
            run.kind = RANGE_TABLE_LOAD;
        if (run.size == 0)
            continue;
        /* A cold part may follow its function directly, and has an unwind record of its own. */
        bool starts_part = l->cfg->parts[1] && (run.origin == l->cfg->parts[0]->address ||
                                                run.origin == l->cfg->parts[1]->address);
        if (open.size && !(starts_part && open.original_size) && continues(&open, &run)) {
            open.size += run.size;
            open.original_size += run.original_size;
            continue;
        }
        if (open.size) {
            pack_range(&w->bytes, &written, &open);
            written = open;
        }
        open = run;
    }
    pack_range(&w->bytes, &written, &open);
}

void write_fragment_tables(struct table_writer *w, const struct lowering *l,
                           struct fragment_state *state, struct arena *arena)
{
    const struct fde *fde = original_fde(l->e, l->fragment);
    if (fde) {
        write_unwind_program(w, l, fde);
        state->unwind_program = keep(w, arena);
    }
    if (l->has_exceptions) {
        write_exception_table(w, l);
        state->exception_table = keep(w, arena);
        state->type_pointers = ARENA_COPY_VECTOR(arena, &w->type_pointers);
        state->type_pointer_count = (uint32_t)w->type_pointers.count;
    }
    write_runs(w, l);
    state->map_ranges = keep(w, arena);
}

void table_writer_free(struct table_writer *w)
{
    buffer_free(&w->bytes);
    unwind_table_free(&w->unwind);
    VECTOR_FREE(&w->sites);
    VECTOR_FREE(&w->type_pointers);
}
