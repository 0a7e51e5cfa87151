/* Builds the graphs, each function on its own worker. A function is built again when it turns out
 * to have more table entries, or when another function turns out to jump into it. */
#include "base/sort.h"
#include "dwarf/pointer.h"
#include "rewrite/cfg/builder.h"

enum { ROUND_LIMIT = 8 };

struct job {
    const struct cfgs *cfgs;
    struct cfgs *results; /* NULL if only the references are wanted */
    const struct decoded_references *references;
    const u32_vector *functions;
    struct builder builders[WORKER_LIMIT];
    struct arena scratch[WORKER_LIMIT];
    secondary_entry_vector found[WORKER_LIMIT];
};

static bool can_move_unwind_rules(struct builder *b, const struct fde *fde)
{
    const struct binary *binary = b->binary;
    struct unwind_row initial;
    unwind_table_clear(&b->unwind);
    return unwind_add_rows(&b->unwind, &binary->frames.cies.items[fde->cie], fde, &initial) &&
           !unwind_reads_register(&b->unwind, binary->arch->pc_column);
}

static bool reach_landing_pads(struct builder *b, const struct fde *fde)
{
    const struct image *image = &b->binary->image;
    struct exception_table *table = &b->exceptions;
    if ((b->binary->frames.cies.items[fde->cie].lsda_encoding & DW_EH_PE_indirect) ||
        !exceptions_read(table, image_bytes_at(image, fde->lsda), fde->lsda, fde->start))
        return false;
    for (size_t i = 0; i < table->sites.count; i++) {
        bitmap_set(&b->references->referenced, table->sites.items[i].landing_pad);
        reach(b, table->sites.items[i].landing_pad, BLOCK_LANDING_PAD);
    }
    /* Absolute pointers to types would need their relocations. */
    return table->types.count == 0 || !image_is_relocatable(image) ||
           (table->type_encoding & 0x70) == DW_EH_PE_pcrel;
}

static void reach_secondary_entries(struct builder *b, struct code part)
{
    const secondary_entry_vector *entries = &b->cfgs->secondary_entries;
    for (size_t i = COUNT_BELOW(entries->items, entries->count, part.address);
         i < entries->count && entries->items[i].address < part.address + part.size; i++) {
        const struct secondary_entry *entry = &entries->items[i];
        if (entry->is_certain || (marks_at(b, entry->address) & MARK_SWEPT))
            reach(b, entry->address,
                  (entry->is_called ? BLOCK_ENTRY : BLOCK_JOINED) |
                      (entry->is_certain ? 0 : BLOCK_UNCERTAIN));
    }
}

static enum reason reach_roots(struct builder *b)
{
    enum reason reason = REASON_NONE;
    reach(b, b->parts[0].address,
          b->cfg.parts[0]->traits & FRAGMENT_NO_ENTRY ? BLOCK_JOINED : BLOCK_ENTRY);
    for (unsigned part = 0; part < part_count(b->function); part++) {
        const struct fde *fde =
            fragment_fde(b->binary, function_part(b->binary, b->function, part));
        if (fde && !can_move_unwind_rules(b, fde))
            reason = REASON_UNWIND_RULES;
        if (fde && fde->lsda && !reach_landing_pads(b, fde))
            reason = REASON_EXCEPTION_TABLE;
    }
    for (unsigned part = 0; part < part_count(b->function); part++)
        reach_secondary_entries(b, b->parts[part]);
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

static void update_cfg(struct builder *b)
{
    VECTOR_RESERVE(&b->blocks, b->blocks.count + 1);
    b->blocks.items[b->blocks.count] = (struct block){.first_fixup = (uint32_t)b->fixups.count};
    uint32_t first_cold = (uint32_t)b->blocks.count;
    while (first_cold > 0 && block_part(&b->blocks.items[first_cold - 1]))
        first_cold--;
    b->cfg = (struct cfg){
        .function = b->function,
        .parts = {b->cfg.parts[0], b->cfg.parts[1]},
        .blocks = b->blocks.items,
        .fixups = b->fixups.items,
        .tables = b->tables.items,
        .table_sites = b->table_sites.items,
        .block_count = (uint32_t)b->blocks.count,
        .first_cold_block = first_cold,
        .table_count = (uint32_t)b->tables.count,
        .table_site_count = (uint32_t)b->table_sites.count,
        .is_opaque = is_opaque(b),
    };
}

/* A target whose address escapes is entered in the original, and may read other registers too. A
 * copy of the table in another format would leave other values in them. */
static void refuse_escaping_formats(struct builder *b, const struct cfg *cfg)
{
    for (uint32_t i = 0; i < cfg->table_site_count; i++) {
        const struct table_jump *jump = &cfg->table_sites[i].jump;
        if (cfg->tables[cfg->table_sites[i].table].has_escape &&
            jump->format.anchor != ANCHOR_NONE && jump->new_format.anchor != jump->format.anchor)
            VECTOR_PUSH(&b->refused_loads, jump->load_address);
    }
}

static void refuse_unsafe_guards(struct builder *b, const struct cfg *cfg)
{
    for (uint32_t i = 0; i < cfg->table_site_count; i++) {
        const struct table_site *site = &cfg->table_sites[i];
        if (!site->needs_guard || site->jump.sets_flags)
            continue;
        const struct jump_table *table = &cfg->tables[site->table];
        uint8_t live = 0;
        for (uint32_t k = 0; k < table->block_count; k++)
            live |= cfg->blocks[table->blocks[k]].flags_live;
        struct code rest = block_code(&b->cfg, &cfg->blocks[site->block]);
        rest = code_from(rest, site->jump.load_address - rest.address);
        for (struct insn insn; rest.size > 0; rest = code_from(rest, insn.size)) {
            b->binary->arch->decode(rest, &insn);
            live |= insn.flags_read;
        }
        if (live)
            VECTOR_PUSH(&b->refused_loads, site->jump.load_address);
    }
    sort_unique(&b->refused_loads);
}

static struct cfg *keep_cfg(struct builder *b, const struct cfg *view, struct arena *block_arena)
{
    struct cfg *cfg = arena_copy(b->arena, view, 1, sizeof *view);
    visit_blocks(b->cfgs, cfg);
    cfg->blocks =
        arena_copy(block_arena, view->blocks, view->block_count + 1, sizeof *view->blocks);
    cfg->fixups = ARENA_COPY_VECTOR(block_arena, &b->fixups);
    cfg->tables = ARENA_COPY_VECTOR(b->arena, &b->tables);
    cfg->table_sites = ARENA_COPY_VECTOR(b->arena, &b->table_sites);
    /* A failed guard goes to the original load, which no patch may cover or start at. */
    for (uint32_t i = 0; i < cfg->table_site_count; i++)
        if (cfg->table_sites[i].needs_guard)
            bitmap_set_range(&b->references->referenced, cfg->table_sites[i].jump.load_address,
                             cfg->table_sites[i].jump.load_address + 2);
    return cfg;
}

/* Leaves the graph in b->cfg, unless it returns a reason. */
static enum reason build(struct builder *b)
{
    b->late_targets.count = b->refused_loads.count = 0;
    for (unsigned round = 1;; round++) {
        size_t late_before = b->late_targets.count, refused_before = b->refused_loads.count;
        sweep(b);
        enum reason reason = reach_roots(b);
        reach_indirect_targets(b);
        form_blocks(b);
        resolve_jump_tables(b);
        update_cfg(b);
        if (b->blocks.count == 0)
            return reason ? reason : REASON_UNMOVABLE_ENTRY;
        find_target_escapes(b, &b->cfg);
        find_live_flags(b->cfgs, &b->cfg);
        /* Until all targets are known, a jump may only seem unresolved, and flags only seem live.
         */
        if (b->late_targets.count != late_before && round < ROUND_LIMIT)
            continue;
        if (!reason && (is_cancellation_point(b) || has_observable_address(b)))
            reason = REASON_LOOKS_AT_ADDRESSES;
        if (reason)
            return reason;
        refuse_escaping_formats(b, &b->cfg);
        refuse_unsafe_guards(b, &b->cfg);
        if (b->refused_loads.count == refused_before)
            return REASON_NONE;
    }
}

static void build_one(void *context, size_t index, unsigned worker)
{
    struct job *job = context;
    struct cfgs *results = job->results;
    uint32_t function = job->functions->items[index];
    struct builder *b = &job->builders[worker];
    b->cfgs = job->cfgs;
    b->binary = job->cfgs->binary;
    b->function = &b->binary->functions.items[function];
    b->references = job->references;
    b->arena = results ? &results->arenas[worker] : &job->scratch[worker];
    b->parts[1] = (struct code){0};
    b->cfg.parts[1] = NULL;
    for (unsigned part = 0; part < part_count(b->function); part++) {
        const struct fragment *fragment = b->cfg.parts[part] =
            function_part(b->binary, b->function, part);
        b->parts[part] = (struct code){fragment->bytes, fragment->address, fragment->size};
    }
    /* The bounds of such a function cannot be trusted, so its bytes are left to the scan. */
    if (b->cfg.parts[0]->reason)
        return;
    /* Only functions that ran get a graph, and a complete profile is certainly of this binary. */
    b->is_unproven = (b->cfg.parts[0]->traits & FRAGMENT_UNPROVEN) &&
                     !(results && b->cfgs->profile && b->cfgs->profile->is_complete);
    enum reason reason = build(b);
    publish_references(b);
    struct cfg *cfg =
        reason ? NULL : keep_cfg(b, &b->cfg, results ? &results->block_arenas[worker] : b->arena);
    if (!results) {
        arena_reset(b->arena);
        return;
    }
    results->of_function[function] = cfg;
    results->reasons[function] = (uint8_t)reason;
    results->flags_at_entry[b->function->fragments[0]] = b->cfg.blocks[0].flags_live;
}

/* Notes each jump or call into the middle of another function that has no entry there. */
static void find_missing_entries(void *context, size_t index, unsigned worker)
{
    struct job *job = context;
    const struct cfgs *cfgs = job->cfgs;
    const struct cfg *cfg = cfgs->of_function[job->functions->items[index]];
    if (!cfg)
        return;
    visit_blocks(cfgs, cfg);
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        const struct cfg *other =
            cfg_of(cfgs, function_of_fragment(cfgs->binary, block->target_fragment));
        uint64_t target = block_target(block);
        if (!other || target == other->parts[0]->address)
            continue;
        uint32_t entered = block_at(other, target);
        if (entered == NO_BLOCK || !(other->blocks[entered].traits & (BLOCK_ENTRY | BLOCK_JOINED)))
            VECTOR_PUSH(&job->found[worker], (struct secondary_entry){target, false, false});
    }
}

/* Adds the entries that were found, and lists the functions that have to be built again. */
static void add_found_entries(struct job *job, u32_vector *stale)
{
    const struct binary *binary = job->cfgs->binary;
    secondary_entry_vector *entries = &job->results->secondary_entries;
    u64_vector functions = {0};
    size_t known = entries->count;
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < job->found[worker].count; i++) {
            struct secondary_entry entry = job->found[worker].items[i];
            size_t place = COUNT_BELOW(entries->items, known, entry.address);
            if (place < known && entries->items[place].address == entry.address)
                continue;
            VECTOR_PUSH(entries, entry);
            VECTOR_PUSH(&functions, function_index(binary, function_at(binary, entry.address)));
        }
        VECTOR_FREE(&job->found[worker]);
    }
    VECTOR_SORT_BY_KEY(entries);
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
    VECTOR_FREE(&b->candidates);
    VECTOR_FREE(&b->late_targets);
    VECTOR_FREE(&b->refused_loads);
    VECTOR_FREE(&b->blocks);
    VECTOR_FREE(&b->fixups);
    VECTOR_FREE(&b->tables);
    VECTOR_FREE(&b->table_sites);
    unwind_table_free(&b->unwind);
    exceptions_free(&b->exceptions);
}

static void run_job(const struct cfgs *cfgs, struct cfgs *results, const u32_vector *functions,
                    const struct decoded_references *references)
{
    struct job *job = ALLOCATE(struct job, 1);
    job->cfgs = cfgs;
    job->results = results;
    job->references = references;
    job->functions = functions;
    u32_vector stale = {0};
    for (unsigned round = 0; round < ROUND_LIMIT && job->functions->count > 0; round++) {
        parallel_for(job->functions->count, 32, build_one, job);
        if (!results)
            break;
        parallel_for(job->functions->count, 256, find_missing_entries, job);
        add_found_entries(job, &stale);
        job->functions = &stale;
    }
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        free_builder(&job->builders[worker]);
        arena_free(&job->scratch[worker]);
    }
    VECTOR_FREE(&stale);
    free(job);
}

void build_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                const struct edge_profile *profile)
{
    build_spilled_cfgs(cfgs, binary, functions, profile, NULL);
}

static void build_graphs(struct cfgs *cfgs, const struct binary *binary,
                         const u32_vector *functions, const struct edge_profile *profile,
                         struct spill *spill)
{
    *cfgs = (struct cfgs){
        .binary = binary,
        .profile = profile,
        .of_function = ALLOCATE(struct cfg *, binary->functions.count),
        .reasons = ALLOCATE(uint8_t, binary->functions.count),
        .flags_at_entry = ALLOCATE(_Atomic uint8_t, binary->fragments.count),
        .call_verdicts = ALLOCATE(_Atomic uint8_t, binary->fragments.count),
        .references = decoded_references_make(&binary->image),
        .spill = spill,
    };
    use_block_spill(cfgs, cfgs->block_arenas);
    VECTOR_APPEND(&cfgs->secondary_entries, binary->secondary_entries.items,
                  binary->secondary_entries.count);
    run_job(cfgs, cfgs, functions, &cfgs->references);
    for (size_t i = 0; i < functions->count; i++)
        if (cfgs->of_function[functions->items[i]])
            VECTOR_PUSH(&cfgs->functions, functions->items[i]);
}

void build_spilled_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                        const struct edge_profile *profile, struct spill *spill)
{
    build_graphs(cfgs, binary, functions, profile, spill);
    share_live_flags(cfgs);
}

void build_bare_cfgs(struct cfgs *cfgs, const struct binary *binary, const u32_vector *functions,
                     const struct edge_profile *profile)
{
    build_graphs(cfgs, binary, functions, profile, NULL);
}

void collect_references(const struct cfgs *cfgs, const u32_vector *functions,
                        const struct decoded_references *into)
{
    run_job(cfgs, NULL, functions, into);
}

struct decoded_references decoded_references_make(const struct image *image)
{
    return (struct decoded_references){bitmap_make_sparse(image->code_start, image->code_end),
                                       bitmap_make_sparse(image->code_start, image->code_end)};
}

void decoded_references_free(struct decoded_references *references)
{
    bitmap_free(&references->decoded);
    bitmap_free(&references->referenced);
}

void cfgs_free(struct cfgs *cfgs)
{
    VECTOR_FREE(&cfgs->functions);
    VECTOR_FREE(&cfgs->secondary_entries);
    free(cfgs->of_function);
    free(cfgs->reasons);
    free((void *)cfgs->flags_at_entry);
    free((void *)cfgs->call_verdicts);
    decoded_references_free(&cfgs->references);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        arena_free(&cfgs->arenas[i]);
        arena_free(&cfgs->block_arenas[i]);
    }
    *cfgs = (struct cfgs){0};
}
