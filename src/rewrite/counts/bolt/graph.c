#include "rewrite/counts/bolt/graph.h"

#include "base/sort.h"

#include <xxhash.h>

struct graph_builder {
    struct bolt_graph *graph;
    const struct binary *binary;
    const struct fragment *fragment;
    const struct cfg *cfg;
    u64_vector labels;
    struct buffer opcodes, text;
    VECTOR(struct llvm_names) names; /* of the current block */
    uint32_t prefix_count;           /* among those */
};

static void find_labels(struct graph_builder *b)
{
    const struct function *function = &b->binary->functions.items[b->fragment->function];
    for (unsigned i = 0; i < part_count(function); i++) {
        const struct fragment *part = function_part(b->binary, function, i);
        struct insn insn;
        for (uint64_t at = part->address; fragment_holds(part, at); at += insn.size) {
            insn = fragment_insn_at(b->binary, part, at);
            if (insn_is_direct(&insn) && fragment_holds(b->fragment, insn.target))
                VECTOR_PUSH(&b->labels, insn.target);
        }
    }
    for (uint32_t i = 0; b->cfg && i < b->cfg->block_count; i++)
        if (b->cfg->blocks[i].traits & BLOCK_ROOTS)
            VECTOR_PUSH(&b->labels, b->cfg->blocks[i].address);
    for (uint32_t i = 0; b->cfg && i < b->cfg->table_count; i++)
        for (uint32_t k = 0; k < b->cfg->tables[i].block_count; k++)
            VECTOR_PUSH(&b->labels, b->cfg->blocks[b->cfg->tables[i].blocks[k]].address);
    sort_unique(&b->labels);
}

static bool is_label(const struct graph_builder *b, uint64_t address)
{
    size_t index = COUNT_BELOW(b->labels.items, b->labels.count, address);
    return index < b->labels.count && b->labels.items[index] == address;
}

static void add_arc(struct graph_builder *b, uint64_t from, uint64_t to, bool is_implied)
{
    if (fragment_holds(b->fragment, to))
        VECTOR_PUSH(&b->graph->arcs, (struct bolt_arc){from, to, NO_INDEX, is_implied});
}

/* False unless the jump goes through a table. */
static bool add_table_arcs(struct graph_builder *b, uint64_t at)
{
    uint32_t index = b->cfg ? block_holding(b->cfg, at) : NO_BLOCK;
    if (index == NO_BLOCK || b->cfg->blocks[index].exit != EXIT_TABLE)
        return false;
    const struct jump_table *table = block_table(b->cfg, &b->cfg->blocks[index]);
    for (uint32_t i = 0; i < table->block_count; i++)
        add_arc(b, at, b->cfg->blocks[table->blocks[i]].address, false);
    return true;
}

/* BOLT's guess, for an indirect jump that uses no table. */
static bool looks_like_tail_call(const struct graph_builder *b, uint64_t next)
{
    bool has_epilogue = false;
    for (size_t i = 0; i < b->names.count; i++)
        has_epilogue |= b->names.items[i].is_epilogue;
    return has_epilogue || (b->graph->blocks.count == 0 && !fragment_holds(b->fragment, next));
}

/* A function's hash covers its opcodes in order, and a block's loose hash the set of its mnemonics.
 * Both leave out the jumps within the function. */
static void hash_insn(struct graph_builder *b, uint64_t at, const struct insn *insn,
                      bool is_tail_call)
{
    if (!b->binary->arch->name_as_llvm || (insn->kind == INSN_JUMP && !is_tail_call))
        return;
    struct llvm_names names;
    b->binary->arch->name_as_llvm(fragment_code_at(b->fragment, at), is_tail_call, &names);
    if (names.prefix) {
        buffer_text(&b->opcodes, names.prefix->opcode);
        VECTOR_PUSH(&b->names, *names.prefix);
        b->prefix_count++;
    }
    buffer_text(&b->opcodes, names.opcode);
    if (insn->kind != INSN_NOP)
        VECTOR_PUSH(&b->names, names);
}

static int compare_mnemonics(const void *a, const void *b)
{
    return strcmp(((const struct llvm_names *)a)->mnemonic,
                  ((const struct llvm_names *)b)->mnemonic);
}

static uint16_t take_loose_hash(struct graph_builder *b)
{
    VECTOR_SORT(&b->names, compare_mnemonics);
    b->text.size = 0;
    for (size_t i = 0; i < b->names.count; i++)
        if (i == 0 || compare_mnemonics(&b->names.items[i - 1], &b->names.items[i]) != 0)
            buffer_text(&b->text, b->names.items[i].mnemonic);
    b->names.count = 0;
    return b->binary->arch->name_as_llvm ? (uint16_t)XXH3_64bits(b->text.data, b->text.size) : 0;
}

/* A jump directly behind a branch belongs to that branch's block. */
static bool is_followed_by_jump(const struct graph_builder *b, uint64_t next)
{
    if (!fragment_holds(b->fragment, next) || is_label(b, next))
        return false;
    struct insn insn = fragment_insn_at(b->binary, b->fragment, next);
    return insn.kind == INSN_JUMP && fragment_holds(b->fragment, insn.target);
}

/* Returns whether the instruction ends its block. */
static bool add_insn(struct graph_builder *b, uint64_t at, const struct insn *insn)
{
    uint64_t next = at + insn->size;
    bool jumps = insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH;
    bool is_tail_call = jumps ? !fragment_holds(b->fragment, insn->target)
                              : insn->kind == INSN_INDIRECT_JUMP && !add_table_arcs(b, at);
    hash_insn(b, at, insn, is_tail_call && (jumps || looks_like_tail_call(b, next)));
    if (is_tail_call || insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL)
        VECTOR_PUSH(&b->graph->calls, at);
    if (jumps)
        add_arc(b, at, insn->target, false);
    if (insn->kind == INSN_JUMP || insn->kind == INSN_INDIRECT_JUMP || insn->kind == INSN_RETURN ||
        (insn->kind == INSN_TRAP && !insn_is_padding(insn)))
        return true;
    if (insn->kind == INSN_BRANCH ? !is_tail_call && is_followed_by_jump(b, next)
                                  : fragment_holds(b->fragment, next) && !is_label(b, next))
        return false;
    add_arc(b, at, next, insn->kind != INSN_BRANCH);
    return true;
}

static uint64_t add_block(struct graph_builder *b, uint64_t at)
{
    struct bolt_graph *graph = b->graph;
    struct bolt_block block = {at, .first_arc = (uint32_t)graph->arcs.count,
                               .first_call = (uint32_t)graph->calls.count};
    for (bool has_ended = false; !has_ended; block.insn_count++) {
        struct insn insn = fragment_insn_at(b->binary, b->fragment, at);
        has_ended = add_insn(b, at, &insn);
        at += insn.size;
    }
    block.insn_count += b->prefix_count;
    b->prefix_count = 0;
    block.size = (uint32_t)(at - block.address);
    block.hash = (uint16_t)(block.address - b->fragment->address) | (uint32_t)take_loose_hash(b)
                                                                        << 16;
    block.arc_count = (uint32_t)graph->arcs.count - block.first_arc;
    block.call_count = (uint32_t)graph->calls.count - block.first_call;
    VECTOR_PUSH(&graph->blocks, block);
    return at;
}

uint32_t bolt_block_at(const struct bolt_graph *graph, uint64_t address)
{
    size_t index = COUNT_BELOW(graph->blocks.items, graph->blocks.count, address);
    return index < graph->blocks.count && graph->blocks.items[index].address == address
               ? (uint32_t)index
               : NO_INDEX;
}

/* Drops the arcs that lead into the middle of an instruction. */
static void link_arcs(struct bolt_graph *graph)
{
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct bolt_block *block = &graph->blocks.items[i];
        uint32_t count = block->arc_count;
        block->arc_count = 0;
        for (uint32_t k = 0; k < count; k++) {
            struct bolt_arc arc = graph->arcs.items[block->first_arc + k];
            arc.block = bolt_block_at(graph, arc.to);
            if (arc.block != NO_INDEX)
                graph->arcs.items[block->first_arc + block->arc_count++] = arc;
        }
    }
}

void build_bolt_graph(struct bolt_graph *graph, const struct binary *binary,
                      const struct fragment *fragment, const struct cfg *cfg)
{
    struct graph_builder b = {graph, binary, fragment, .cfg = cfg};
    graph->fragment = fragment;
    graph->blocks.count = graph->arcs.count = graph->calls.count = 0;
    find_labels(&b);
    for (uint64_t at = fragment->address; fragment_holds(fragment, at);)
        at = add_block(&b, at);
    link_arcs(graph);
    graph->hash = binary->arch->name_as_llvm ? XXH3_64bits(b.opcodes.data, b.opcodes.size) : 0;
    VECTOR_FREE(&b.labels);
    VECTOR_FREE(&b.names);
    buffer_free(&b.opcodes);
    buffer_free(&b.text);
}

void bolt_graph_free(struct bolt_graph *graph)
{
    VECTOR_FREE(&graph->blocks);
    VECTOR_FREE(&graph->arcs);
    VECTOR_FREE(&graph->calls);
}

void build_cfgs_of_fragments(struct cfgs *cfgs, const struct binary *binary,
                             const u32_vector *fragments)
{
    bool *is_wanted = ALLOCATE(bool, binary->functions.count);
    for (size_t i = 0; i < fragments->count; i++)
        if (fragments->items[i] != NO_INDEX)
            is_wanted[binary->fragments.items[fragments->items[i]].function] = true;
    u32_vector functions = {0};
    for (uint32_t i = 0; i < binary->functions.count; i++)
        if (is_wanted[i] && !binary->functions.items[i].reason)
            VECTOR_PUSH(&functions, i);
    build_bare_cfgs(cfgs, binary, &functions, NULL);
    VECTOR_FREE(&functions);
    free(is_wanted);
}
