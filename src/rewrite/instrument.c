#include "rewrite/instrument.h"

#include "base/compress.h"
#include "inject/descriptor.h"
#include "profile/edges/raw.h"
#include "rewrite/counters.h"
#include "rewrite/inject.h"

enum { CHUNK_FUNCTIONS = 512 };

/* The counter map of a stretch of functions. */
struct chunk {
    struct buffer frame;
    uint32_t counters, sites;
};

struct instrumenter {
    struct rewrite *rw;
    struct program *program;
    u32_vector functions;
    /* For each function of the program. */
    bool *is_patched, *may_fork_unseen;
    uint32_t *local_ranks; /* for each fragment */
    VECTOR(struct chunk) chunks;
    struct counter_planner planners[WORKER_LIMIT];
    struct buffer head;
};

static struct function *listed(const struct instrumenter *in, size_t index)
{
    return &in->program->functions.items[in->functions.items[index]];
}

static void choose_functions(struct instrumenter *in)
{
    const struct rewrite_settings *settings = in->rw->settings;
    for (uint32_t i = 0; i < in->program->functions.count; i++) {
        struct function *function = &in->program->functions.items[i];
        if (!function->reason && settings->has_function_limit &&
            in->functions.count >= settings->function_limit)
            function->reason = REASON_OVER_LIMIT;
        if (!function->reason)
            VECTOR_PUSH(&in->functions, i);
    }
    build_graphs(in->program, &in->functions);
    keep_functions_with_graphs(in->program, &in->functions);
}

static bool target_may_fork_unseen(const struct instrumenter *in, const struct block *block)
{
    const struct function *target = function_of_fragment(in->program, block->target_fragment);
    return !target || !target->graph ||
           block_target(block) != function_address(in->program, target) ||
           in->may_fork_unseen[target - in->program->functions.items];
}

static bool leaves_copies(const struct instrumenter *in, const struct block *block)
{
    return block->exit == EXIT_INDIRECT_JUMP ||
           (block->exit < EXIT_CALL && block_falls(block) && block->next == NO_BLOCK) ||
           (block_jumps(block) && block->taken == NO_BLOCK && target_may_fork_unseen(in, block));
}

/* A child must take a slot of its own before it counts. So copies check for a fork wherever control
 * comes back from code that has no checks, which a function that ends by jumping there hides. */
static void find_unseen_forks(struct instrumenter *in)
{
    u32_vector jumpers = {0};
    for (uint32_t i = 0; i < in->functions.count; i++)
        VECTOR_PUSH(&jumpers, i);
    for (size_t before = 0; before != jumpers.count;) {
        before = jumpers.count;
        jumpers.count = 0;
        for (size_t i = 0; i < before; i++) {
            const struct graph *graph = listed(in, jumpers.items[i])->graph;
            bool leaves = false, has_tail_call = false;
            for (const struct block *block = graph->blocks;
                 block < graph->blocks + graph->block_count && !leaves; block++) {
                leaves = leaves_copies(in, block);
                has_tail_call |= block_jumps(block) && block->taken == NO_BLOCK;
            }
            in->may_fork_unseen[in->functions.items[jumpers.items[i]]] = leaves;
            if (has_tail_call && !leaves)
                VECTOR_PUSH(&jumpers, jumpers.items[i]);
        }
    }
    VECTOR_FREE(&jumpers);
}

static void patch_entries_and_labels(struct instrumenter *in)
{
    bool *patches_labels = memset(ALLOCATE(bool, in->functions.count), true, in->functions.count);
    plan_patches(in->rw, &in->functions, patches_labels);
    free(patches_labels);
    for (size_t i = 0; i < in->rw->patches.count; i++)
        in->is_patched[in->rw->patches.items[i].function] |= in->rw->patches.items[i].block == 0;
}

static void plan_copy(struct instrumenter *in, struct function *function, unsigned worker)
{
    struct arena *arena = &in->program->arenas[worker];
    const struct graph *graph = function->graph;
    struct placement *placements = ARENA_ARRAY(arena, struct placement, graph->block_count);
    struct copy *copy = function->copy = copy_create(arena, graph, part_count(function));
    copy->checks_fork_on_entry = in->is_patched[function - in->program->functions.items];
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        bool may_fork =
            block_calls(block) && (block->exit != EXIT_CALL || target_may_fork_unseen(in, block));
        placements[i] = (struct placement){i, may_fork ? PLACE_CHECK_FORK : 0};
    }
    choose_counters(&in->planners[worker], in->program, graph, placements);
    copy->stub_offsets = ARENA_ARRAY(arena, uint32_t *, graph->dispatch_count);
    for (uint32_t i = 0; i < graph->dispatch_count; i++)
        copy->stub_offsets[i] =
            ARENA_ARRAY(arena, uint32_t, graph->tables[graph->dispatches[i].table].block_count);
    copy_add_piece(function, placements, graph->first_cold_block, 0, TIER_HOT);
    if (graph->first_cold_block < graph->block_count)
        copy_add_piece(function, placements + graph->first_cold_block,
                       graph->block_count - graph->first_cold_block, 1, TIER_COLD);
}

static void plan_chunk(void *context, size_t index, unsigned worker)
{
    struct instrumenter *in = context;
    struct chunk *chunk = &in->chunks.items[index];
    struct buffer map = {0};
    for (size_t i = index * CHUNK_FUNCTIONS;
         i < MINIMUM((index + 1) * CHUNK_FUNCTIONS, in->functions.count); i++) {
        plan_copy(in, listed(in, i), worker);
        write_counter_map(&in->planners[worker], in->program, listed(in, i), in->local_ranks,
                          &chunk->counters, &chunk->sites, &map);
    }
    compress_frame(map.data, map.size, &chunk->frame);
    buffer_free(&map);
}

/* Numbers the counters and sites of all chunks in one series. */
static void join_chunks(struct instrumenter *in, struct raw_head *raw)
{
    for (size_t index = 0; index < in->chunks.count; index++) {
        for (size_t i = index * CHUNK_FUNCTIONS;
             i < MINIMUM((index + 1) * CHUNK_FUNCTIONS, in->functions.count); i++) {
            struct copy *copy = listed(in, i)->copy;
            for (struct piece *piece = copy->pieces; piece < copy->pieces + copy->piece_count;
                 piece++) {
                piece->first_counter += raw->counter_count;
                piece->first_site += raw->site_count;
            }
        }
        struct chunk *chunk = &in->chunks.items[index];
        buffer_uleb(&in->head, chunk->counters);
        buffer_uleb(&in->head, chunk->sites);
        buffer_uleb(&in->head, chunk->frame.size);
        buffer_bytes(&in->head, chunk->frame.data, chunk->frame.size);
        buffer_free(&chunk->frame);
        raw->counter_count += chunk->counters;
        raw->site_count += chunk->sites;
    }
}

static void plan_copies(struct instrumenter *in, struct instrument_report *report)
{
    const struct image *image = &in->program->image;
    VECTOR_RESET(&in->chunks, (in->functions.count + CHUNK_FUNCTIONS - 1) / CHUNK_FUNCTIONS);
    parallel_for(in->chunks.count, 1, plan_chunk, in);

    struct raw_head raw = {RAW_EDGES_MAGIC, RAW_EDGES_VERSION, .levels = 2,
                           .image_start = image->start};
    image_identity(image, raw.identity);
    buffer_zeros(&in->head, sizeof raw);
    buffer_string(&in->head, basename(image->path));
    join_chunks(in, &raw);
    while (target_table_entries(raw.levels) < raw.site_count + in->functions.count)
        raw.levels++;
    raw.checksum = hash_bytes(in->head.data + sizeof raw, in->head.size - sizeof raw);
    memcpy(in->head.data, &raw, sizeof raw);

    for (size_t i = 0; i < in->program->functions.count; i++)
        report->functions += in->program->functions.items[i].reason != REASON_STUB;
    for (size_t i = 0; i < in->functions.count; i++) {
        report->blocks += listed(in, i)->graph->block_count;
        report->instrumented_size += function_size(in->program, listed(in, i));
    }
    report->coverage = measure_code_coverage(in->program);
    report->instrumented = in->functions.count;
    report->counters = raw.counter_count;
    report->sites = raw.site_count;
}

static bool can_instrument(const struct program *program, struct error *err)
{
    const struct arch *arch = program->arch;
    if (arch->runtime->start == arch->runtime->end)
        return FAIL(err, program->image.path,
                    "install a compiler for that architecture, and build hone again",
                    "this hone was built without the counting runtime for %s", arch->name);
    return true;
}

static bool plan(struct instrumenter *in, struct instrument_report *report, struct error *err)
{
    const struct rewrite_settings *settings = in->rw->settings;
    choose_functions(in);
    if (in->functions.count == 0 && !settings->has_function_limit && !settings->skip.count &&
        !settings->only.count)
        return FAIL(err, in->program->image.path,
                    "build it with -fasynchronous-unwind-tables, or keep its symbols",
                    "it has no function that unwind records or symbols bound");
    share_live_flags(in->program, &in->functions);
    find_unseen_forks(in);
    patch_entries_and_labels(in);
    plan_copies(in, report);
    measure_pieces(in->rw);
    return true;
}

bool instrument_binary(struct rewrite *rw, const char *pattern, struct instrument_report *report,
                       struct error *err)
{
    struct program *program = &rw->program;
    struct instrumenter *in = ALLOCATE(struct instrumenter, 1);
    in->rw = rw;
    in->program = program;
    in->is_patched = ALLOCATE(bool, program->functions.count);
    in->may_fork_unseen = ALLOCATE(bool, program->functions.count);
    in->local_ranks = rank_local_names(program);
    rw->is_counting = true;
    /* Measuring needs only an address that is not 0. */
    rw->counting = (struct counting){.counters = 8, .sites = RUNTIME_SLOT + SLOT_SITES};
    *report = (struct instrument_report){.input_size = program->image.size};

    bool ok = can_instrument(program, err) && plan(in, report, err) && place_pieces(rw, err) &&
              add_runtime(rw, &in->head, pattern, err);
    buffer_free(&in->head);
    ok = ok && emit_copies(rw, err) && hook_start_and_end(rw, err) && finish_output(rw, err);
    report->output_size = rw->output.size;

    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        counter_planner_free(&in->planners[i]);
    VECTOR_FREE(&in->functions);
    VECTOR_FREE(&in->chunks);
    free(in->is_patched);
    free(in->may_fork_unseen);
    free(in->local_ranks);
    free(in);
    return ok;
}
