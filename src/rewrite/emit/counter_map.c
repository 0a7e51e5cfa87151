/* Writes the counter map of a counting copy, which tells a reader of its profile what each counter
 * counts. profile/edges/counter_map.h has the format. */
#include "rewrite/emit/counter_map.h"

#include "base/compress.h"
#include "inject/descriptor.h"
#include "profile/edges/counter_map.h"
#include "profile/edges/raw.h"
#include "rewrite/plan/arcs.h"

enum { CHUNK_FUNCTIONS = 512 };

/* The map of CHUNK_FUNCTIONS functions, which number their counters and sites from 0. */
struct chunk {
    struct buffer frame;
    uint32_t counters, sites;
};

struct map_writer {
    struct emitter *e;
    uint32_t *local_ranks; /* for each fragment of the input */
    struct chunk *chunks;
};

struct record_writer {
    struct buffer *out;
    const struct cfg *cfg;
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
static void write_block(struct record_writer *w, uint32_t index, uint8_t marks)
{
    const struct block *block = &w->cfg->blocks[index];
    unsigned bits =
        (marks & PLAN_COUNT_BLOCK ? MAP_COUNTED : 0) | (block->traits & BLOCK_ROOTS ? MAP_ROOT : 0);
    if (block_profiles_target(w->cfg, block)) {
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

    if (has_uncountable_arc(w->cfg, block))
        write_link(w, block->exit == EXIT_CALL ? LINK_CALL : LINK_SILENT, false, index, NO_BLOCK,
                   block->target_distance);
    for (uint32_t i = 0;
         has_edge_blocks(w->cfg, block) && i < block_table(w->cfg, block)->block_count; i++)
        write_link(w, LINK_BRANCH, true, index, block_table(w->cfg, block)->blocks[i], 0);
    if (block_jumps(block))
        write_link(w, LINK_BRANCH, marks & PLAN_COUNT_TAKEN, index, block->taken,
                   block->target_distance);
    if (has_next_arc(block))
        write_link(w, block->exit < EXIT_CALL ? LINK_BRANCH : LINK_RETURN, marks & PLAN_COUNT_NEXT,
                   index, block->next, 0);
    w->out->data[w->last_link] |= LINK_LAST;
}

/* `record` is scratch memory. */
static void write_function(const struct map_writer *m, const struct planned_function *function,
                           struct chunk *chunk, struct buffer *record, struct buffer *map)
{
    const struct cfg *cfg = function->cfg;
    struct record_writer w = {record, cfg, .end = planned_address(function)};
    visit_blocks(m->e->plan->cfgs, cfg);
    record->size = 0;
    buffer_uleb(record, part_count(cfg->function));
    for (unsigned part = 0; part < part_count(cfg->function); part++) {
        buffer_uleb(record, cfg->parts[part]->address);
        buffer_uleb(record, cfg->parts[part]->size);
        buffer_string(record, cfg->parts[part]->name ? cfg->parts[part]->name : "");
        buffer_uleb(record, m->local_ranks[cfg->function->fragments[part]]);
    }
    buffer_uleb(record, cfg->block_count);
    for (const struct output_fragment *fragment = function->fragments;
         fragment < function->fragments + function->fragment_count; fragment++) {
        state_of(m->e, fragment)->first_counter = chunk->counters + w.counters;
        state_of(m->e, fragment)->first_site = chunk->sites + w.sites;
        for (uint32_t i = 0; i < fragment->block_count; i++)
            write_block(&w, fragment->blocks[i], function->blocks[fragment->blocks[i]].marks);
    }
    buffer_uleb(map, w.counters);
    buffer_uleb(map, w.sites);
    buffer_uleb(map, record->size);
    buffer_bytes(map, record->data, record->size);
    chunk->counters += w.counters;
    chunk->sites += w.sites;
}

static size_t chunk_end(const struct plan *plan, size_t chunk)
{
    return MINIMUM((chunk + 1) * CHUNK_FUNCTIONS, plan->copied.count);
}

static void write_chunk(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct map_writer *m = context;
    const struct plan *plan = m->e->plan;
    struct buffer record = {0}, map = {0};
    for (size_t i = index * CHUNK_FUNCTIONS; i < chunk_end(plan, index); i++)
        write_function(m, &plan->functions[plan->copied.items[i]], &m->chunks[index], &record,
                       &map);
    compress_frame(map.data, map.size, &m->chunks[index].frame);
    buffer_free(&record);
    buffer_free(&map);
}

/* Numbers the chunk's counters and sites after those of the chunks before. */
static void append_chunk(const struct map_writer *m, size_t index, struct raw_head *raw)
{
    const struct plan *plan = m->e->plan;
    for (size_t i = index * CHUNK_FUNCTIONS; i < chunk_end(plan, index); i++) {
        const struct planned_function *function = &plan->functions[plan->copied.items[i]];
        for (unsigned k = 0; k < function->fragment_count; k++) {
            state_of(m->e, &function->fragments[k])->first_counter += raw->counter_count;
            state_of(m->e, &function->fragments[k])->first_site += raw->site_count;
        }
    }
    struct chunk *chunk = &m->chunks[index];
    struct buffer *head = &m->e->profile_head;
    buffer_uleb(head, chunk->counters);
    buffer_uleb(head, chunk->sites);
    buffer_uleb(head, chunk->frame.size);
    buffer_bytes(head, chunk->frame.data, chunk->frame.size);
    buffer_free(&chunk->frame);
    raw->counter_count += chunk->counters;
    raw->site_count += chunk->sites;
}

void write_counter_map(struct emitter *e)
{
    const struct image *image = &e->binary->image;
    size_t functions = e->plan->copied.count,
           count = (functions + CHUNK_FUNCTIONS - 1) / CHUNK_FUNCTIONS;
    struct map_writer m = {e, rank_local_names(e->binary), ALLOCATE(struct chunk, count)};
    parallel_for(count, 1, write_chunk, &m);

    struct buffer *head = &e->profile_head;
    struct raw_head raw = {RAW_EDGES_MAGIC, RAW_EDGES_VERSION, .levels = 2,
                           .image_start = image->start};
    image_identity(image, raw.identity);
    buffer_zeros(head, sizeof raw);
    buffer_string(head, basename(image->path));
    for (size_t i = 0; i < count; i++)
        append_chunk(&m, i, &raw);
    while (target_table_entries(raw.levels) < raw.site_count + functions)
        raw.levels++;
    raw.checksum = hash_bytes(head->data + sizeof raw, head->size - sizeof raw);
    memcpy(head->data, &raw, sizeof raw);
    free(m.local_ranks);
    free(m.chunks);
}
