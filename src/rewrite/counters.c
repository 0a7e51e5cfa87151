/* The arcs that would cost most to count form a spanning tree, and only the others get counters
 * (Knuth and Stevenson, 1973). Costs are guessed from the shape of the code. */
#include "rewrite/counters.h"

#include "profile/edges/counter_map.h"

#include <float.h>

enum { OUTSIDE = 0, BUCKET_COUNT = 128 };

static uint32_t top_of(uint32_t block)
{
    return block == NO_BLOCK ? OUTSIDE : 2 * block + 1;
}

static uint32_t bottom_of(uint32_t block)
{
    return 2 * block + 2;
}

static bool has_stubs(const struct graph *graph, const struct block *block)
{
    return block->exit == EXIT_TABLE && !block_is_probed(graph, block);
}

/* Whether control may leave it along an arc that cannot have a counter. */
static bool is_open(const struct graph *graph, const struct block *block)
{
    if (!has_stubs(graph, block))
        return block->exit >= EXIT_CALL;
    const struct jump_table *table = block_table(graph, block);
    bool may_leave = graph->dispatches[block->taken].needs_guard;
    for (uint32_t i = 0; i < table->count && !may_leave; i++)
        may_leave = table->entries[i].successor == NO_INDEX;
    return may_leave;
}

static bool has_next_arc(const struct block *block)
{
    return block->exit < EXIT_CALL ? block_falls(block) : block->next != NO_BLOCK;
}

static bool is_unlikely(const struct graph *graph, uint32_t index)
{
    const struct block *block = &graph->blocks[index];
    return index != NO_BLOCK && (block_part(block) || block->exit == EXIT_TRAP ||
                                 (block->exit == EXIT_CALL && block->next == NO_BLOCK));
}

static float taken_share(const struct graph *graph, uint32_t index)
{
    const struct block *block = &graph->blocks[index];
    if (block->exit != EXIT_BRANCH)
        return block->exit == EXIT_JUMP ? 1.0F : 0.0F;
    if (block->taken != NO_BLOCK && is_unlikely(graph, block->taken))
        return 0.02F;
    if (block->next != NO_BLOCK && is_unlikely(graph, block->next))
        return 0.98F;
    return block->taken <= index ? 0.6F : 0.35F;
}

/* One pass in the order of addresses, in which the target of a backward branch runs more often. */
static void guess_frequencies(struct counter_planner *p, const struct graph *graph)
{
    VECTOR_RESET(&p->frequencies, graph->block_count);
    VECTOR_RESET(&p->parents, graph->block_count);
    float *frequencies = p->frequencies.items;
    uint32_t *is_loop_top = p->parents.items;
    for (uint32_t i = 0; i < graph->first_cold_block; i++)
        if (graph->blocks[i].exit == EXIT_BRANCH && graph->blocks[i].taken <= i)
            is_loop_top[graph->blocks[i].taken] = true;
    frequencies[0] = 1.0F;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        if (frequencies[i] == 0 && !(block->traits & (BLOCK_LANDING_PAD | BLOCK_IN_COLD_PART)))
            frequencies[i] = 0.1F;
        frequencies[i] = MINIMUM(frequencies[i] * (is_loop_top[i] ? 2.5F : 1.0F), 1000.0F);
        float taken = frequencies[i] * taken_share(graph, i);
        if (block_jumps(block) && block->taken != NO_BLOCK && block->taken > i)
            frequencies[block->taken] += taken;
        if (block->next != NO_BLOCK && block->next > i)
            frequencies[block->next] += frequencies[i] - taken;
    }
}

/* Four buckets for each power of two, from 2^-16 up. */
static unsigned bucket_for(float cost)
{
    uint32_t bits;
    memcpy(&bits, &cost, sizeof bits);
    uint32_t lowest = (127 - 16) << 2;
    return MINIMUM(MAXIMUM(bits >> 21, lowest) - lowest, BUCKET_COUNT - 1);
}

static void add_candidate(struct counter_planner *p, uint32_t *buckets, struct candidate_arc arc,
                          float cost)
{
    uint32_t *bucket = &buckets[bucket_for(cost)];
    arc.next_in_bucket = *bucket;
    *bucket = (uint32_t)p->arcs.count;
    VECTOR_PUSH(&p->arcs, arc);
}

/* Lowering puts no counter between an exclusive load and its store, so one chosen there stays 0. */
static float counter_cost(const struct program *program, uint8_t live_flags, float frequency)
{
    if (live_flags & FLAG_EXCLUSIVE)
        return FLT_MAX;
    return frequency * (live_flags & program->arch->counter_flags ? 3.0F : 1.0F);
}

static void list_candidates(struct counter_planner *p, const struct program *program,
                            const struct graph *graph, uint32_t *buckets)
{
    p->arcs.count = 0;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        float frequency = p->frequencies.items[i], taken = frequency * taken_share(graph, i);
        add_candidate(p, buckets,
                      (struct candidate_arc){top_of(i), bottom_of(i), i, .mark = PLACE_COUNT_BLOCK},
                      counter_cost(program, block->flags_live, frequency));
        /* A counter on a branch's taken edge needs a stub and a second jump. */
        if (block_jumps(block))
            add_candidate(
                p, buckets,
                (struct candidate_arc){bottom_of(i), top_of(block->taken), i,
                                       .mark = PLACE_COUNT_TAKEN},
                counter_cost(program, flags_live_after(program, graph, block, true), taken) +
                    (block->exit == EXIT_BRANCH ? 2.0F * taken : 0.0F));
        if (has_next_arc(block))
            add_candidate(p, buckets,
                          (struct candidate_arc){bottom_of(i), top_of(block->next), i,
                                                 .mark = PLACE_COUNT_NEXT},
                          counter_cost(program, flags_live_after(program, graph, block, false),
                                       frequency - taken));
    }
}

static uint32_t find_set(uint32_t *parents, uint32_t node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

void choose_counters(struct counter_planner *p, const struct program *program,
                     const struct graph *graph, struct placement *placements)
{
    uint32_t buckets[BUCKET_COUNT];
    memset(buckets, 0xff, sizeof buckets);
    guess_frequencies(p, graph);
    list_candidates(p, program, graph, buckets);

    VECTOR_RESET(&p->parents, bottom_of(graph->block_count));
    uint32_t *parents = p->parents.items;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        parents[top_of(i)] = graph->blocks[i].traits & BLOCK_ROOTS ? OUTSIDE : top_of(i);
        parents[bottom_of(i)] = is_open(graph, &graph->blocks[i]) ? OUTSIDE : bottom_of(i);
    }
    for (unsigned bucket = BUCKET_COUNT; bucket-- > 0;) {
        for (uint32_t i = buckets[bucket]; i != NO_INDEX; i = p->arcs.items[i].next_in_bucket) {
            const struct candidate_arc *arc = &p->arcs.items[i];
            uint32_t a = find_set(parents, arc->from), b = find_set(parents, arc->to);
            if (a == b)
                placements[arc->block].marks |= arc->mark;
            else
                parents[MAXIMUM(a, b)] = MINIMUM(a, b);
        }
    }
}

struct record_writer {
    struct buffer *out;
    const struct graph *graph;
    uint32_t counters, sites;
    uint64_t end;     /* of the last block */
    size_t last_link; /* in `out` */
};

static void write_link(struct record_writer *w, unsigned kind, bool is_counted, uint32_t from,
                       uint32_t to, int64_t distance)
{
    w->last_link = w->out->size;
    w->counters += is_counted;
    buffer_u8(w->out, (uint8_t)(kind | (is_counted ? LINK_COUNTED : 0) |
                                (to != NO_BLOCK ? LINK_TO_BLOCK : 0)));
    if (kind != LINK_SILENT)
        buffer_sleb(w->out, to != NO_BLOCK ? (int64_t)to - from : distance);
}

/* Counted links come in the order in which lowering takes their counters. */
static void write_block(struct record_writer *w, const struct placement *placement)
{
    uint32_t index = placement->block;
    const struct block *block = &w->graph->blocks[index];
    unsigned bits = (placement->marks & PLACE_COUNT_BLOCK ? MAP_COUNTED : 0) |
                    (block->traits & BLOCK_ROOTS ? MAP_ROOT : 0);
    if (block_is_probed(w->graph, block)) {
        bits |= block->exit == EXIT_INDIRECT_CALL ? MAP_CALL_SITE : MAP_JUMP_SITE;
        w->sites++;
    }
    w->counters += bits & MAP_COUNTED;
    buffer_u8(w->out, (uint8_t)bits);
    buffer_sleb(w->out, (int64_t)(block->address - w->end));
    buffer_uleb(w->out, block->size);
    buffer_u8(w->out, block->last_size);
    buffer_uleb(w->out, block->insn_count);
    w->end = block_end(block);

    if (is_open(w->graph, block))
        write_link(w, block->exit == EXIT_CALL ? LINK_CALL : LINK_SILENT, false, index, NO_BLOCK,
                   block->target_distance);
    for (uint32_t i = 0;
         has_stubs(w->graph, block) && i < block_table(w->graph, block)->block_count; i++)
        write_link(w, LINK_BRANCH, true, index, block_table(w->graph, block)->blocks[i], 0);
    if (block_jumps(block))
        write_link(w, LINK_BRANCH, placement->marks & PLACE_COUNT_TAKEN, index, block->taken,
                   block->target_distance);
    if (has_next_arc(block))
        write_link(w, block->exit < EXIT_CALL ? LINK_BRANCH : LINK_RETURN,
                   placement->marks & PLACE_COUNT_NEXT, index, block->next, 0);
    w->out->data[w->last_link] |= LINK_LAST;
}

void write_counter_map(struct counter_planner *p, const struct program *program,
                       const struct function *function, const uint32_t *local_ranks,
                       uint32_t *counters, uint32_t *sites, struct buffer *map)
{
    struct record_writer w = {&p->record, function->graph,
                              .end = function_address(program, function)};
    w.out->size = 0;
    buffer_uleb(w.out, part_count(function));
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(program, function, part);
        buffer_uleb(w.out, fragment->address);
        buffer_uleb(w.out, fragment->size);
        buffer_string(w.out, fragment->name ? fragment->name : "");
        buffer_uleb(w.out, local_ranks[function->fragments[part]]);
    }
    buffer_uleb(w.out, function->graph->block_count);
    for (uint32_t i = 0; i < function->copy->piece_count; i++) {
        struct piece *piece = &function->copy->pieces[i];
        piece->first_counter = *counters + w.counters;
        piece->first_site = *sites + w.sites;
        for (uint32_t place = 0; place < piece->placement_count; place++)
            write_block(&w, &piece->placements[place]);
    }
    buffer_uleb(map, w.counters);
    buffer_uleb(map, w.sites);
    buffer_uleb(map, w.out->size);
    buffer_bytes(map, w.out->data, w.out->size);
    *counters += w.counters;
    *sites += w.sites;
}

void counter_planner_free(struct counter_planner *p)
{
    VECTOR_FREE(&p->frequencies);
    VECTOR_FREE(&p->arcs);
    VECTOR_FREE(&p->parents);
    buffer_free(&p->record);
}
