#include "rewrite/annotate.h"

#include "base/sort.h"
#include "elf/address_map.h"

#include <assert.h>

void read_unwind_rows(const struct program *program, const struct function *function, unsigned part,
                      struct unwind_table *table, struct unwind_row *initial)
{
    unwind_table_clear(table);
    unsigned lower = part_count(function) == 2 && function->fragments[1] < function->fragments[0];
    for (unsigned i = 0; i < part_count(function); i++) {
        const struct fde *fde = fragment_fde(program, function_part(program, function, i ^ lower));
        struct unwind_row other;
        if (fde)
            unwind_add_rows(table, &program->frames.cies.items[fde->cie], fde,
                            (i ^ lower) == part ? initial : &other);
    }
}

bool has_unwind_row(const struct program *program, const struct function *function,
                    uint64_t address)
{
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(program, function, part);
        if (address - fragment->address < fragment->size)
            return fragment->fde != NO_INDEX;
    }
    return false;
}

static struct bytes keep(struct annotator *a, struct arena *arena)
{
    struct bytes kept = {arena_copy(arena, a->bytes.data, a->bytes.size, 1), a->bytes.size};
    a->bytes.size = 0;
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

static void write_unwind_program(struct annotator *a, const struct lowering *l,
                                 const struct fde *fde)
{
    const struct program *program = &l->rw->program;
    struct unwind_writer writer = {&a->bytes, &a->unwind, &program->frames.cies.items[fde->cie],
                                   .offset = 0};
    read_unwind_rows(program, l->piece->function, l->piece->part, &a->unwind, &writer.current);
    const struct unwind_row *row = a->unwind.rows.items, *last = &VECTOR_LAST(&a->unwind.rows),
                            *written = NULL;
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        uint64_t origin = op->return_to ? op->return_to - 1 : op->origin;
        /* An added jump that leaves the function keeps the state before it. */
        if (op_length(op) > 0 &&
            (!op_is_added(op) || has_unwind_row(program, l->piece->function, origin))) {
            if (origin < row->address || (row < last && origin >= row[1].address))
                row = unwind_row_at(&a->unwind, origin);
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
            write_stack_steps(&writer, program->arch, op);
    }
}

static void add_site(struct annotator *a, const struct lowering *l,
                     const struct call_site *original, uint64_t start, uint64_t end)
{
    uint64_t base = l->piece->address;
    struct call_site site = {base + start, base + end, 0, original->action};
    if (original->landing_pad)
        site.landing_pad =
            base + label_offset(l, table_find(&l->pad_labels, original->landing_pad));
    struct call_site *last = a->sites.count ? &VECTOR_LAST(&a->sites) : NULL;
    if (last && last->end == site.start && last->landing_pad == site.landing_pad &&
        last->action == site.action)
        last->end = site.end;
    else
        VECTOR_PUSH(&a->sites, site);
}

static void add_sites_of_copy(struct annotator *a, const struct lowering *l, const struct op *op)
{
    const call_site_vector *sites = &l->exceptions.sites;
    size_t first = COUNT_BELOW(sites->items, sites->count, op->origin + 1);
    uint64_t end = op->origin + op->size;
    for (size_t i = first ? first - 1 : 0; i < sites->count && sites->items[i].start < end; i++)
        if (sites->items[i].end > op->origin)
            add_site(a, l, &sites->items[i],
                     op->offset + MAXIMUM(sites->items[i].start, op->origin) - op->origin,
                     op->offset + MINIMUM(sites->items[i].end, end) - op->origin);
}

static void write_exception_table(struct annotator *a, const struct lowering *l)
{
    a->sites.count = a->type_pointers.count = 0;
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        if (op->kind == OP_COPY && !op->return_to) {
            add_sites_of_copy(a, l, op);
        } else if (op->return_to || !op_is_added(op)) {
            /* An unwinder looks a call up by its last byte. */
            const struct call_site *site = call_site_at(
                &l->exceptions, (op->return_to ? op->return_to : op->origin + op->size) - 1);
            if (site)
                add_site(a, l, site, op->offset, op[1].offset);
        } else if (a->sites.count && VECTOR_LAST(&a->sites).end == l->piece->address + op->offset) {
            /* Nothing added throws, and covering it lets its neighbours share an entry. */
            VECTOR_LAST(&a->sites).end += op_length(op);
        }
    }
    exceptions_write(&a->bytes, &l->exceptions, &a->sites, l->piece->address, &a->type_pointers);
}

static bool continues(const struct map_range *run, const struct map_range *next)
{
    if (run->kind != next->kind || run->return_to != next->return_to ||
        next->origin != run->origin + run->original_size)
        return false;
    /* What stands for nothing is added code, or the guard before a table's load. */
    return run->original_size == 0 ||
           (run->kind == RANGE_COPIED && run->size == run->original_size);
}

static void write_runs(struct annotator *a, const struct lowering *l)
{
    struct map_range written = {0}, open = {0};
    for (size_t i = 0; i < l->ops.count; i++) {
        const struct op *op = &l->ops.items[i];
        struct map_range run = {.origin = op->origin,
                                .size = op_length(op),
                                .kind = RANGE_ADDED,
                                .return_to = op->return_to};
        if (!op_is_added(op)) {
            run.kind = op->kind == OP_TABLE_LOAD ? RANGE_TABLE_LOAD
                       : op->kind == OP_GUESS    ? RANGE_GUARD
                                                 : RANGE_COPIED;
            run.original_size = op->size;
        }
        if (op->kind == OP_TABLE_GUARD)
            run.kind = RANGE_TABLE_LOAD;
        if (run.size == 0)
            continue;
        if (open.size && continues(&open, &run)) {
            open.size += run.size;
            open.original_size += run.original_size;
            continue;
        }
        if (open.size) {
            pack_range(&a->bytes, &written, &open);
            written = open;
        }
        open = run;
    }
    pack_range(&a->bytes, &written, &open);
}

void annotate_piece(struct annotator *a, const struct lowering *l, struct piece *piece,
                    struct arena *arena)
{
    const struct program *program = &l->rw->program;
    const struct fde *fde =
        fragment_fde(program, function_part(program, piece->function, piece->part));
    if (fde) {
        write_unwind_program(a, l, fde);
        piece->unwind_program = keep(a, arena);
    }
    if (l->has_exceptions) {
        write_exception_table(a, l);
        piece->exception_table = keep(a, arena);
        piece->type_pointers = ARENA_COPY_VECTOR(arena, &a->type_pointers);
        piece->type_pointer_count = (uint32_t)a->type_pointers.count;
    }
    write_runs(a, l);
    piece->runs = keep(a, arena);
}

void annotator_free(struct annotator *a)
{
    buffer_free(&a->bytes);
    unwind_table_free(&a->unwind);
    VECTOR_FREE(&a->sites);
    VECTOR_FREE(&a->type_pointers);
}
