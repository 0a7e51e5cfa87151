#include "rewrite/counts/bolt/import.h"

#include "elf/bolt_names.h"
#include "rewrite/counts/bolt/importer.h"
#include "rewrite/counts/stale/anchors.h"

struct name_search {
    struct importer *importer;
    struct table by_name, by_stem;
    uint32_t *by_stem_found; /* for each function: a fragment, NO_INDEX, or AMBIGUOUS */
};
enum { AMBIGUOUS = NO_INDEX - 1 };

static uint32_t fragment_starting_at(const struct binary *binary, uint64_t address)
{
    uint32_t index = fragment_at(binary, address);
    return index != NO_INDEX && binary->fragments.items[index].address == address ? index
                                                                                  : NO_INDEX;
}

/* Without BOLT's number for a local function, and without what a compiler adds in each build. */
static uint32_t hash_stem(const char *name)
{
    char *stem = format_string("%.*s", (int)strcspn(name, "/("), name);
    uint32_t hash = hash_name(stem);
    free(stem);
    return hash;
}

static void note_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct name_search *s = context;
    uint32_t fragment = fragment_starting_at(s->importer->binary, symbol->st_value);
    uint32_t index = table_find(&s->by_name, hash_bytes(name, strlen(name)));
    if (index != NO_INDEX && s->importer->fragments.items[index] == NO_INDEX)
        s->importer->fragments.items[index] = fragment;
    index = s->by_stem.count && fragment != NO_INDEX ? table_find(&s->by_stem, hash_stem(name))
                                                     : NO_INDEX;
    if (index != NO_INDEX && s->by_stem_found[index] != fragment)
        s->by_stem_found[index] = s->by_stem_found[index] == NO_INDEX ? fragment : AMBIGUOUS;
}

static void find_functions(struct importer *m, bool matches_stale)
{
    size_t count = m->yaml->functions.count;
    struct name_search s = {m, .by_stem_found = ALLOCATE(uint32_t, count)};
    for (uint32_t i = 0; i < count; i++) {
        const char *name = m->yaml->functions.items[i].name, *aliases = strstr(name, "(*");
        bool is_unnamed = strncmp(name, FDATA_UNNAMED_PREFIX, strlen(FDATA_UNNAMED_PREFIX)) == 0;
        VECTOR_PUSH(&m->fragments,
                    is_unnamed
                        ? fragment_starting_at(
                              m->binary, strtoull(name + strlen(FDATA_UNNAMED_PREFIX), NULL, 16))
                        : NO_INDEX);
        table_intern(&s.by_name,
                     hash_bytes(name, aliases ? (size_t)(aliases - name) : strlen(name)), i);
        if (matches_stale)
            table_intern(&s.by_stem, hash_stem(name), i);
        s.by_stem_found[i] = NO_INDEX;
    }
    visit_bolt_names(&m->binary->image, note_symbol, &s);
    /* No fragment takes two functions' counts. */
    for (unsigned by_stem = 0; by_stem < 2; by_stem++) {
        for (uint32_t i = 0; i < count; i++) {
            uint32_t *fragment = &m->fragments.items[i];
            if (by_stem && *fragment == NO_INDEX && s.by_stem_found[i] != AMBIGUOUS)
                *fragment = s.by_stem_found[i];
            if (*fragment != NO_INDEX && table_intern(&m->by_fragment, *fragment, i) != i)
                *fragment = NO_INDEX;
        }
    }
    table_free(&s.by_name);
    table_free(&s.by_stem);
    free(s.by_stem_found);
}

void import_edge(struct importer *m, uint64_t from, uint64_t to, uint64_t count,
                 enum edge_kind kind)
{
    if (count > 0)
        VECTOR_PUSH(&m->edges, (struct edge){from, to, (int64_t)MINIMUM(count, INT64_MAX), kind});
}

uint64_t address_of_callee(const struct importer *m, const struct yaml_call *call)
{
    uint32_t function = call->callee && !call->entry ? table_find(&m->ids, call->callee) : NO_INDEX;
    uint32_t fragment = function == NO_INDEX ? NO_INDEX : m->fragments.items[function];
    return fragment == NO_INDEX ? ELSEWHERE : m->binary->fragments.items[fragment].address;
}

void import_samples(struct importer *m, const struct bolt_block *block, uint64_t samples)
{
    for (uint64_t at = block->address, end = at + block->size, size; at < end; at += size) {
        size = fragment_insn_at(m->binary, m->graph.fragment, at).size;
        uint64_t share = at + size >= end ? samples : samples / ((end - at) / size + 1);
        import_edge(m, 0, at, share, EDGE_SAMPLE);
        samples -= share;
    }
}

/* BOLT's and hone's graphs differ where only one of them understands a jump table. So a block is
 * sought at its offset, of which its hash holds 16 bits. Its number serves only without a hash. */
static bool place_blocks(struct importer *m, const struct yaml_function *function)
{
    const struct yaml_profile *yaml = m->yaml;
    const struct fragment *fragment = m->graph.fragment;
    uint64_t offset = 0;
    m->placed.count = 0;
    for (uint32_t i = 0; i < function->block_count; i++) {
        const struct yaml_block *block = &yaml->blocks.items[function->first_block + i];
        if (block->has_hash)
            offset = yaml->is_depth_first ? yaml_block_offset(block)
                                          : offset + (uint16_t)(yaml_block_offset(block) - offset);
        else if (!yaml->is_depth_first && function->all_blocks == m->graph.blocks.count &&
                 block->number < function->all_blocks)
            offset = m->graph.blocks.items[block->number].address - fragment->address;
        else
            return false;
        VECTOR_PUSH(&m->placed, fragment->address + offset);
    }
    return true;
}

/* The instruction before the last matters if it is a branch. */
struct block_end {
    uint64_t at[2];
    struct insn insns[2];
};

static bool find_end(struct importer *m, const struct yaml_block *block, uint64_t at,
                     struct block_end *end)
{
    const struct fragment *fragment = m->graph.fragment;
    *end = (struct block_end){0};
    for (uint64_t left = block->insn_count; left > 0;) {
        bool has_ended = end->insns[1].kind == INSN_JUMP || end->insns[1].kind == INSN_RETURN ||
                         end->insns[0].kind == INSN_BRANCH;
        if (!fragment_holds(fragment, at) || has_ended || m->work_left-- == 0)
            return false;
        *end = (struct block_end){{end->at[1], at},
                                  {end->insns[1], fragment_insn_at(m->binary, fragment, at)}};
        struct llvm_names names = {0};
        if (m->binary->arch->name_as_llvm && left > 1)
            m->binary->arch->name_as_llvm(fragment_code_at(fragment, at), false, &names);
        at += end->insns[1].size;
        left -= names.prefix ? 2 : 1;
    }
    return block->insn_count > 0;
}

static bool add_successor(struct importer *m, const struct block_end *end, uint64_t to,
                          uint64_t count)
{
    const struct insn *branch = &end->insns[0], *last = &end->insns[1];
    bool jumps = last->kind == INSN_JUMP || last->kind == INSN_BRANCH;
    if (branch->kind == INSN_BRANCH && branch->target == to)
        import_edge(m, end->at[0], to, count, EDGE_BRANCH);
    else if ((jumps && last->target == to) || last->kind == INSN_INDIRECT_JUMP ||
             (last->kind == INSN_BRANCH && end->at[1] + last->size == to))
        import_edge(m, end->at[1], to, count, EDGE_BRANCH);
    else
        return last->kind != INSN_JUMP && end->at[1] + last->size == to;
    return true;
}

static bool add_call(struct importer *m, uint64_t at, const struct yaml_call *call)
{
    if (!fragment_holds(m->graph.fragment, at))
        return false;
    struct insn insn = fragment_insn_at(m->binary, m->graph.fragment, at);
    import_edge(
        m, at, insn_is_direct(&insn) ? insn.target : address_of_callee(m, call), call->count,
        insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL ? EDGE_CALL : EDGE_BRANCH);
    return insn.kind >= INSN_JUMP && insn.kind <= INSN_INDIRECT_CALL;
}

static bool add_block(struct importer *m, const struct yaml_function *function, uint32_t index)
{
    const struct yaml_profile *yaml = m->yaml;
    const struct yaml_block *block = &yaml->blocks.items[function->first_block + index];
    uint64_t address = m->placed.items[index];
    struct block_end end;
    if (!find_end(m, block, address, &end))
        return false;
    if (yaml->has_samples) {
        import_samples(m,
                       &(struct bolt_block){
                           address, .size = (uint32_t)(end.at[1] + end.insns[1].size - address)},
                       block->samples);
        return true;
    }
    for (uint32_t i = 0; i < block->call_count; i++) {
        const struct yaml_call *call = &yaml->calls.items[block->first_call + i];
        if (!add_call(m, address + call->offset, call))
            return false;
    }
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct yaml_successor *successor =
            &yaml->successors.items[block->first_successor + i];
        uint32_t target = find_yaml_block(yaml, function, successor->block);
        if (target != NO_INDEX &&
            !add_successor(m, &end, m->placed.items[target], successor->count))
            return false;
    }
    return true;
}

static bool import_unchanged(struct importer *m, const struct yaml_function *function)
{
    m->work_left = m->graph.fragment->size;
    bool ok = place_blocks(m, function);
    for (uint32_t i = 0; ok && i < function->block_count; i++)
        ok = add_block(m, function, i);
    if (!ok)
        m->edges.count = 0;
    return ok;
}

uint64_t count_of_yaml_block(const struct yaml_profile *yaml, const struct yaml_block *block)
{
    uint64_t count = MAXIMUM(block->count, block->samples), leaving = 0;
    for (uint32_t i = 0; i < block->successor_count; i++)
        leaving = add_saturating(leaving, yaml->successors.items[block->first_successor + i].count);
    for (uint32_t i = 0; i < block->call_count; i++)
        count = MAXIMUM(count, yaml->calls.items[block->first_call + i].count);
    return MAXIMUM(count, leaving);
}

static void weigh_blocks(const struct importer *m, const struct yaml_function *function,
                         bool is_exact, const uint32_t *partners, struct match_report *report)
{
    bool is_found = is_exact;
    for (uint32_t i = 0; i < function->block_count; i++) {
        const struct yaml_block *block = &m->yaml->blocks.items[function->first_block + i];
        bool is_loose = partners && partners[i] != NO_INDEX;
        double count = (double)count_of_yaml_block(m->yaml, block),
               size = (double)block->insn_count;
        struct match_shares kind = {is_exact, is_loose, !is_exact && !is_loose};
        add_match_shares(&report->executed, &kind, m->yaml->has_samples ? count : count * size);
        add_match_shares(&report->code, &kind, size);
        is_found |= is_loose;
    }
    report->functions++;
    report->matched_functions += is_found;
}

/* An entry edge holds only the arrivals that no call accounts for. */
static void take_edges(struct importer *m, struct edge_profile *profile, int64_t *entries)
{
    for (size_t i = 0; i < m->edges.count; i++) {
        struct edge edge = m->edges.items[i];
        edge_profile_add(profile, edge);
        uint32_t fragment = fragment_starting_at(m->binary, edge.to);
        uint32_t callee = fragment == NO_INDEX ? NO_INDEX : table_find(&m->by_fragment, fragment);
        if (callee != NO_INDEX &&
            (edge.kind == EDGE_CALL ||
             !fragment_holds(&m->binary->fragments.items[fragment], edge.from)))
            entries[callee] -= MINIMUM(entries[callee], edge.count);
    }
    m->edges.count = 0;
}

size_t import_yaml_profile(const struct binary *binary, const struct yaml_profile *yaml,
                           bool matches_stale, struct edge_profile *profile,
                           struct match_report *report)
{
    struct importer m = {binary, yaml, .ids = index_yaml_functions(yaml)};
    find_functions(&m, matches_stale);
    m.same_functions = matching_make(yaml->functions.count, yaml->functions.count);
    for (uint32_t i = 0; i < yaml->functions.count; i++)
        m.same_functions.new_of_old[i] = m.same_functions.old_of_new[i] = i;
    m.carries_call_targets = matches_stale && !may_pass_flags_indirectly(binary);
    struct cfgs cfgs;
    build_cfgs_of_fragments(&cfgs, binary, &m.fragments);
    size_t changed = 0;
    int64_t *entries = ALLOCATE(int64_t, yaml->functions.count);
    for (size_t i = 0; i < yaml->functions.count && !yaml->has_samples; i++)
        entries[i] = (int64_t)MINIMUM(yaml->functions.items[i].count, INT64_MAX);
    for (size_t i = 0; i < yaml->functions.count; i++) {
        const struct yaml_function *function = &yaml->functions.items[i];
        const struct fragment *fragment = m.fragments.items[i] == NO_INDEX
                                              ? NULL
                                              : &binary->fragments.items[m.fragments.items[i]];
        if (fragment)
            build_bolt_graph(&m.graph, binary, fragment, cfgs.of_function[fragment->function]);
        bool is_exact = fragment && import_unchanged(&m, function);
        uint32_t *partners =
            fragment && !is_exact && matches_stale ? import_changed(&m, function) : NULL;
        weigh_blocks(&m, function, is_exact, partners, report);
        take_edges(&m, profile, entries);
        if (!is_exact && !partners)
            entries[i] = 0;
        changed += !is_exact;
        free(partners);
    }
    for (size_t i = 0; i < yaml->functions.count; i++)
        if (entries[i] > 0)
            edge_profile_add(profile,
                             (struct edge){0, binary->fragments.items[m.fragments.items[i]].address,
                                           entries[i], EDGE_ENTRY});
    profile->is_complete = profile->is_transferred = false;
    free(entries);
    cfgs_free(&cfgs);
    bolt_graph_free(&m.graph);
    inference_problem_free(&m.problem);
    matching_free(&m.same_functions);
    table_free(&m.ids);
    table_free(&m.by_fragment);
    VECTOR_FREE(&m.fragments);
    VECTOR_FREE(&m.edges);
    VECTOR_FREE(&m.placed);
    return changed;
}
