#include "base/sort.h"
#include "dwarf/pointer.h"
#include "rewrite/builder.h"

enum { ROUND_LIMIT = 8 };

struct job {
    struct program *program;
    const u32_vector *functions;
    bool keeps_graphs;
    struct builder builders[WORKER_LIMIT];
    struct arena scratch[WORKER_LIMIT];
    VECTOR(struct root) found[WORKER_LIMIT];
};

uint32_t block_holding(const struct graph *graph, uint64_t address)
{
    const uint32_t starts[] = {0, graph->first_cold_block, graph->block_count};
    for (unsigned part = 0; part < 2; part++) {
        const struct block *first = graph->blocks + starts[part];
        size_t count = COUNT_BELOW(first, starts[part + 1] - starts[part], address + 1);
        if (count > 0 && address < block_end(&first[count - 1]))
            return starts[part] + (uint32_t)count - 1;
    }
    return NO_BLOCK;
}

static bool can_move_unwind_rules(struct builder *b, const struct fde *fde)
{
    const struct program *program = b->program;
    struct unwind_row initial;
    unwind_table_clear(&b->unwind);
    return unwind_add_rows(&b->unwind, &program->frames.cies.items[fde->cie], fde, &initial) &&
           !unwind_reads_register(&b->unwind, program->arch->pc_column);
}

static bool reach_landing_pads(struct builder *b, const struct fde *fde)
{
    const struct image *image = &b->program->image;
    struct exception_table *table = &b->exceptions;
    if ((b->program->frames.cies.items[fde->cie].lsda_encoding & DW_EH_PE_indirect) ||
        !exceptions_read(table, image_bytes_at(image, fde->lsda), fde->lsda, fde->start))
        return false;
    for (size_t i = 0; i < table->sites.count; i++) {
        bitmap_set(&b->program->referenced, table->sites.items[i].landing_pad);
        reach(b, table->sites.items[i].landing_pad, BLOCK_LANDING_PAD);
    }
    /* Absolute pointers to types would need their relocations. */
    return table->types.count == 0 || !image_is_relocatable(image) ||
           (table->type_encoding & 0x70) == DW_EH_PE_pcrel;
}

static void reach_outside_roots(struct builder *b, struct code part)
{
    const struct program *program = b->program;
    for (size_t i = COUNT_BELOW(program->roots.items, program->roots.count, part.address);
         i < program->roots.count && program->roots.items[i].address < part.address + part.size;
         i++) {
        const struct root *root = &program->roots.items[i];
        if (root->is_certain || (marks_at(b, root->address) & MARK_SWEPT))
            reach(b, root->address,
                  (root->is_called ? BLOCK_ENTRY : BLOCK_JOINED) |
                      (root->is_certain ? 0 : BLOCK_UNCERTAIN));
    }
}

static enum reason reach_roots(struct builder *b)
{
    enum reason reason = REASON_NONE;
    reach(b, b->parts[0].address, BLOCK_ENTRY);
    for (unsigned part = 0; part < part_count(b->function); part++) {
        const struct fde *fde =
            fragment_fde(b->program, function_part(b->program, b->function, part));
        if (fde && !can_move_unwind_rules(b, fde))
            reason = REASON_UNWIND_RULES;
        if (fde && fde->lsda && !reach_landing_pads(b, fde))
            reason = REASON_EXCEPTION_TABLE;
    }
    for (unsigned part = 0; part < part_count(b->function); part++)
        reach_outside_roots(b, b->parts[part]);
    return b->places.items[0].marks & MARK_STAYS ? REASON_UNMOVABLE_ENTRY : reason;
}

/* C libraries cancel a thread only if its program counter is at or before such a system call. */
static bool is_cancellation_point(const struct builder *b)
{
    for (size_t i = 1; i < b->blocks.count; i++) {
        const struct block *block = &b->blocks.items[i];
        if (block->exit == EXIT_SYSTEM_CALL && block[-1].exit == EXIT_BRANCH &&
            block->next != NO_BLOCK && b->blocks.items[block->next].exit == EXIT_RETURN &&
            b->blocks.items[block->next].insn_count == 1)
            return true;
    }
    return false;
}

static struct graph view_of(struct builder *b)
{
    VECTOR_RESERVE(&b->blocks, b->blocks.count + 1);
    b->blocks.items[b->blocks.count] = (struct block){.first_fixup = (uint32_t)b->fixups.count};
    uint32_t first_cold = (uint32_t)b->blocks.count;
    while (first_cold > 0 && block_part(&b->blocks.items[first_cold - 1]))
        first_cold--;
    return (struct graph){
        .blocks = b->blocks.items,
        .fixups = b->fixups.items,
        .tables = b->tables.items,
        .dispatches = b->dispatches.items,
        .block_count = (uint32_t)b->blocks.count,
        .first_cold_block = first_cold,
        .table_count = (uint32_t)b->tables.count,
        .dispatch_count = (uint32_t)b->dispatches.count,
        .is_opaque = is_opaque(b),
    };
}

/* An exposed target is entered in the original, and may read more than the address: a table's copy
 * in another format would leave other values in the registers. */
static void refuse_exposed_formats(struct builder *b, const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->dispatch_count; i++) {
        const struct table_jump *jump = &graph->dispatches[i].jump;
        if (graph->tables[graph->dispatches[i].table].has_exposed &&
            jump->format.anchor != ANCHOR_NONE && jump->new_format.anchor != jump->format.anchor)
            VECTOR_PUSH(&b->refused_loads, jump->load_address);
    }
}

static void refuse_unsafe_guards(struct builder *b, const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->dispatch_count; i++) {
        const struct dispatch *dispatch = &graph->dispatches[i];
        if (!dispatch->needs_guard || dispatch->jump.sets_flags)
            continue;
        const struct jump_table *table = &graph->tables[dispatch->table];
        uint8_t live = 0;
        for (uint32_t k = 0; k < table->block_count; k++)
            live |= graph->blocks[table->blocks[k]].flags_live;
        struct code rest = block_code(b->program, b->function, &graph->blocks[dispatch->block]);
        rest = code_from(rest, dispatch->jump.load_address - rest.address);
        for (struct insn insn; rest.size > 0; rest = code_from(rest, insn.size)) {
            b->program->arch->decode(rest, &insn);
            live |= insn.flags_read;
        }
        if (live)
            VECTOR_PUSH(&b->refused_loads, dispatch->jump.load_address);
    }
    sort_unique(&b->refused_loads);
}

static struct graph *keep_graph(struct builder *b, const struct graph *view)
{
    struct graph *graph = arena_copy(b->arena, view, 1, sizeof *view);
    graph->blocks = arena_copy(b->arena, view->blocks, view->block_count + 1, sizeof *view->blocks);
    graph->fixups = ARENA_COPY_VECTOR(b->arena, &b->fixups);
    graph->tables = ARENA_COPY_VECTOR(b->arena, &b->tables);
    graph->dispatches = ARENA_COPY_VECTOR(b->arena, &b->dispatches);
    /* A failed guard goes to the original load, which no patch may cover or start at. */
    for (uint32_t i = 0; i < graph->dispatch_count; i++)
        if (graph->dispatches[i].needs_guard)
            bitmap_set_range(&b->program->referenced, graph->dispatches[i].jump.load_address,
                             graph->dispatches[i].jump.load_address + 2);
    return graph;
}

static struct graph *build(struct builder *b, enum reason *reason)
{
    b->late_targets.count = b->refused_loads.count = 0;
    for (unsigned round = 1;; round++) {
        size_t late_before = b->late_targets.count, refused_before = b->refused_loads.count;
        sweep(b);
        *reason = reach_roots(b);
        reach_labels(b);
        form_blocks(b);
        resolve_dispatches(b);
        if (b->blocks.count == 0)
            return NULL;
        struct graph view = view_of(b);
        mark_exposed_entries(b, &view);
        find_live_flags(b->program, b->function, &view);
        /* Until all targets are known, a jump may only seem loose, and flags only seem live. */
        if (b->late_targets.count != late_before && round < ROUND_LIMIT)
            continue;
        if (!*reason && (is_cancellation_point(b) || has_observable_address(b)))
            *reason = REASON_LOOKS_AT_ADDRESSES;
        if (*reason) {
            publish_references(b);
            return NULL;
        }
        refuse_exposed_formats(b, &view);
        refuse_unsafe_guards(b, &view);
        if (b->refused_loads.count == refused_before) {
            publish_references(b);
            return keep_graph(b, &view);
        }
    }
}

static void build_one(void *context, size_t index, unsigned worker)
{
    struct job *job = context;
    struct program *program = job->program;
    struct function *function = &program->functions.items[job->functions->items[index]];
    struct builder *b = &job->builders[worker];
    b->program = program;
    b->function = function;
    b->arena = job->keeps_graphs ? &program->arenas[worker] : &job->scratch[worker];
    b->parts[1] = (struct code){0};
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(program, function, part);
        b->parts[part] = (struct code){fragment->bytes, fragment->address, fragment->size};
    }
    /* The bounds of these cannot be trusted, so their bytes are left to the scan. */
    if (function_part(program, function, 0)->reason)
        return;
    enum reason reason;
    struct graph *graph = build(b, &reason);
    if (job->keeps_graphs) {
        function->graph = graph;
        function->reason = reason;
    } else {
        arena_reset(b->arena);
    }
}

/* Notes each place where the function enters another that has not allowed for it. */
static void find_missing_roots(void *context, size_t index, unsigned worker)
{
    struct job *job = context;
    const struct program *program = job->program;
    const struct graph *graph = program->functions.items[job->functions->items[index]].graph;
    for (uint32_t i = 0; graph && i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        const struct function *other = function_of_fragment(program, block->target_fragment);
        uint64_t target = block_target(block);
        if (!other || target == function_address(program, other) || !other->graph)
            continue;
        uint32_t entered = block_at(other->graph, target);
        if (entered == NO_BLOCK ||
            !(other->graph->blocks[entered].traits & (BLOCK_ENTRY | BLOCK_JOINED)))
            VECTOR_PUSH(&job->found[worker], (struct root){target, false, false});
    }
}

/* Adds the roots that were found, and lists the functions that they are new to. */
static void adopt_roots(struct job *job, u32_vector *stale)
{
    struct program *program = job->program;
    u64_vector functions = {0};
    size_t known = program->roots.count;
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < job->found[worker].count; i++) {
            struct root root = job->found[worker].items[i];
            size_t place = COUNT_BELOW(program->roots.items, known, root.address);
            if (place < known && program->roots.items[place].address == root.address)
                continue;
            VECTOR_PUSH(&program->roots, root);
            VECTOR_PUSH(&functions,
                        program->fragments.items[fragment_at(program, root.address)].function);
        }
        VECTOR_FREE(&job->found[worker]);
    }
    VECTOR_SORT_BY_KEY(&program->roots);
    sort_unique(&functions);
    stale->count = 0;
    for (size_t i = 0; i < functions.count; i++)
        VECTOR_PUSH(stale, (uint32_t)functions.items[i]);
    VECTOR_FREE(&functions);
}

static void free_builder(struct builder *b)
{
    VECTOR_FREE(&b->places);
    VECTOR_FREE(&b->insns);
    VECTOR_FREE(&b->work);
    VECTOR_FREE(&b->addresses_taken);
    VECTOR_FREE(&b->guesses);
    VECTOR_FREE(&b->late_targets);
    VECTOR_FREE(&b->refused_loads);
    VECTOR_FREE(&b->blocks);
    VECTOR_FREE(&b->fixups);
    VECTOR_FREE(&b->tables);
    VECTOR_FREE(&b->dispatches);
    unwind_table_free(&b->unwind);
    exceptions_free(&b->exceptions);
}

static void run_job(struct program *program, const u32_vector *functions, bool keeps_graphs)
{
    struct job *job = ALLOCATE(struct job, 1);
    job->program = program;
    job->functions = functions;
    job->keeps_graphs = keeps_graphs;
    u32_vector stale = {0};
    for (unsigned round = 0; round < ROUND_LIMIT && job->functions->count > 0; round++) {
        parallel_for(job->functions->count, 32, build_one, job);
        if (keeps_graphs)
            parallel_for(job->functions->count, 256, find_missing_roots, job);
        adopt_roots(job, &stale);
        job->functions = &stale;
    }
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        free_builder(&job->builders[worker]);
        arena_free(&job->scratch[worker]);
    }
    VECTOR_FREE(&stale);
    free(job);
}

void build_graphs(struct program *program, const u32_vector *functions)
{
    run_job(program, functions, true);
}

void collect_references(struct program *program, const u32_vector *functions)
{
    run_job(program, functions, false);
}

void keep_functions_with_graphs(const struct program *program, u32_vector *functions)
{
    size_t kept = 0;
    for (size_t i = 0; i < functions->count; i++)
        if (program->functions.items[functions->items[i]].graph)
            functions->items[kept++] = functions->items[i];
    functions->count = kept;
}
