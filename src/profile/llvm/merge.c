#include "profile/llvm/merge.h"

#include "base/parallel.h"
#include "profile/heap/load.h"
#include "profile/llvm/collect.h"
#include "profile/llvm/correlate.h"
#include "profile/llvm/load.h"

#include <sys/stat.h>

enum {
    BATCH_FILES = 128,
    BATCH_BYTES = 16 << 20, /* or a file for each worker, if that is more */
    BYTES_PER_THREAD = 256 << 10,
    ACCUMULATOR_ALLOWANCE = 16 << 20,
};

/* One input of the batch. At most one of `raws`, `profile` and `capture` is filled. */
struct slot {
    size_t input;
    struct file file;
    llvm_raw_vector raws;
    VECTOR(struct llvm_fingerprint) fingerprints;
    llvm_accumulator_vector accumulators;
    struct llvm_profile profile;
    struct heap_capture capture;
    bool is_capture, failed;
    struct error why;
};

struct new_accumulator {
    struct llvm_accumulator *accumulator;
    const struct llvm_raw *raw;
};

struct merger {
    const struct llvm_merge_options *options;
    struct llvm_collector collector;
    struct llvm_correlator *correlator;
    struct heap_merger heap;
    struct llvm_unfinished_counter unfinished;

    struct slot *slots;
    size_t slot_count;
    bool batch_is_small, stopped;

    llvm_accumulator_vector accumulators, busy_accumulators;
    struct table accumulator_index;
    size_t accumulator_bytes;
    VECTOR(struct new_accumulator) new_accumulators;
};

static void plan_batch(struct merger *m, size_t first)
{
    size_t workers = parallel_workers();
    uint64_t bytes = 0;
    m->slot_count = 0;
    while (first + m->slot_count < m->options->input_count && m->slot_count < BATCH_FILES &&
           (bytes < BATCH_BYTES || m->slot_count % workers != 0)) {
        struct stat status;
        if (stat(m->options->inputs[first + m->slot_count].path, &status) == 0)
            bytes += (uint64_t)status.st_size;
        m->slots[m->slot_count].input = first + m->slot_count;
        m->slot_count++;
    }
    m->batch_is_small = bytes < BYTES_PER_THREAD;
}

static void on_workers(struct merger *m, size_t count, parallel_body *body)
{
    parallel_for(count, m->batch_is_small ? count + 1 : 1, body, m);
}

static bool read_input(const struct merger *m, struct slot *slot)
{
    const struct llvm_merge_options *options = m->options;
    const struct file *file = &slot->file;
    if (!options->open(options->listener.context, slot->input, &slot->file, &slot->why))
        return false;
    if (file->size == 0)
        return true;
    slot->is_capture = heap_is_capture(file->data, file->size);
    if (slot->is_capture)
        return heap_read_capture(file, &slot->capture, &slot->why);
    if (!llvm_is_raw(file->data, file->size))
        return llvm_read(file, NULL, &slot->profile, &slot->why);
    if (!llvm_raw_open(file, m->correlator, &slot->raws, &slot->why))
        return false;
    for (size_t i = 0; i < slot->raws.count; i++)
        VECTOR_PUSH(&slot->fingerprints, llvm_raw_fingerprint(&slot->raws.items[i]));
    return true;
}

static void open_slot(void *merger, size_t index, unsigned worker)
{
    (void)worker;
    struct merger *m = merger;
    m->slots[index].failed = !read_input(m, &m->slots[index]);
}

static void close_slot(void *merger, size_t index, unsigned worker)
{
    (void)worker;
    struct slot *slot = &((struct merger *)merger)->slots[index];
    llvm_raw_close(&slot->raws);
    VECTOR_FREE(&slot->fingerprints);
    VECTOR_FREE(&slot->accumulators);
    llvm_profile_free(&slot->profile);
    heap_capture_free(&slot->capture);
    file_close(&slot->file);
    slot->is_capture = false;
}

struct accumulator_search {
    const llvm_accumulator_vector *accumulators;
    struct llvm_fingerprint fingerprint;
};

static bool is_sought_accumulator(const void *context, uint32_t index)
{
    const struct accumulator_search *search = context;
    return search->accumulators->items[index]->fingerprint.high == search->fingerprint.high;
}

static void find_accumulators(struct merger *m, struct slot *slot)
{
    for (size_t i = 0; i < slot->fingerprints.count; i++) {
        struct accumulator_search search = {&m->accumulators, slot->fingerprints.items[i]};
        uint32_t next = (uint32_t)m->accumulators.count;
        uint32_t index = table_intern_hashed(&m->accumulator_index, search.fingerprint.low, next,
                                             is_sought_accumulator, &search);
        if (index == next) {
            struct llvm_accumulator *accumulator = ALLOCATE(struct llvm_accumulator, 1);
            accumulator->fingerprint = search.fingerprint;
            VECTOR_PUSH(&m->accumulators, accumulator);
            VECTOR_PUSH(&m->new_accumulators,
                        (struct new_accumulator){accumulator, &slot->raws.items[i]});
        }
        VECTOR_PUSH(&slot->accumulators, m->accumulators.items[index]);
    }
}

static void outline_new_accumulator(void *merger, size_t index, unsigned worker)
{
    (void)worker;
    const struct merger *m = merger;
    struct llvm_accumulator *accumulator = m->new_accumulators.items[index].accumulator;
    struct error why;
    if (!llvm_raw_outline(m->new_accumulators.items[index].raw, m->new_accumulators.count == 1,
                          &accumulator->outline, &accumulator->places, &why))
        accumulator->fault = memcpy(ALLOCATE(struct error, 1), &why, sizeof why);
}

/* Files with one fingerprint have the same fault, but each gets its own name and offset. */
static void check_outlines(struct slot *slot)
{
    for (size_t i = 0; i < slot->accumulators.count && !slot->failed; i++) {
        if (!slot->accumulators.items[i]->fault)
            continue;
        struct llvm_profile outline = {0};
        llvm_place_vector places = {0};
        slot->failed = true;
        slot->why = *slot->accumulators.items[i]->fault;
        llvm_raw_outline(&slot->raws.items[i], true, &outline, &places, &slot->why);
        llvm_profile_free(&outline);
        VECTOR_FREE(&places);
    }
}

static bool check_headings(struct merger *m, struct slot *slot)
{
    const char *path = m->options->inputs[slot->input].path;
    const struct llvm_profile *profile = &slot->profile;
    bool ok =
        !profile->format ||
        llvm_check_heading(&m->collector,
                           (struct llvm_heading){path, profile->flags, profile->functions.count > 0,
                                                 profile->declares_front_end},
                           &slot->why);
    for (size_t i = 0; ok && i < slot->raws.count; i++) {
        const struct llvm_raw *raw = &slot->raws.items[i];
        struct llvm_heading heading = {path, raw->flags, .has_counters = raw->record_count > 0};
        ok = llvm_check_heading(&m->collector, heading, &slot->why);
    }
    return ok;
}

static void add_raws(struct merger *m, struct slot *slot, uint64_t weight)
{
    struct llvm_collector *collector = &m->collector;
    for (size_t i = 0; i < slot->raws.count; i++) {
        struct llvm_raw *raw = &slot->raws.items[i];
        struct llvm_accumulator *accumulator = slot->accumulators.items[i];
        if (accumulator->waiting.count == 0)
            VECTOR_PUSH(&m->busy_accumulators, accumulator);
        llvm_collect_vtables(collector, &accumulator->outline.vtables);
        llvm_accumulator_add(accumulator, raw, weight, &collector->sum, &m->options->listener);
        struct llvm_binary_id id;
        for (struct cursor ids = raw->binary_ids;
             cursor_left(&ids) && llvm_take_binary_id(&raw->source, &ids, &id, &slot->why);)
            llvm_collect_id(collector, id);
        llvm_origins_add(&collector->result->origins, LLVM_RAW, raw->version);
        collector->sum.profile.unfinished_count =
            llvm_count_unfinished(&m->unfinished, raw->unfinished);
    }
    llvm_collect_trace(collector, &(struct llvm_trace){weight, llvm_raw_trace(&slot->raws)});
}

/* Fails only for what no choice of files to skip could mend. */
static bool add_slot(struct merger *m, struct slot *slot, struct error *err)
{
    const struct llvm_merge_options *options = m->options;
    struct llvm_input input = options->inputs[slot->input];
    check_outlines(slot);
    if (!slot->failed && !check_headings(m, slot)) {
        slot->failed = true;
        *err = slot->why;
        if (!options->imitated_release)
            return false;
    }
    if (!slot->failed && slot->is_capture)
        slot->failed =
            !heap_merger_add(&m->heap, input.path, &slot->capture, input.weight, &slot->why);
    if (slot->failed)
        m->stopped = !options->reject(options->listener.context, slot->input, &slot->why);
    else if (slot->raws.count)
        add_raws(m, slot, input.weight);
    else if (slot->profile.format)
        llvm_collect_profile(&m->collector, input.path, &slot->profile, input.weight);
    return true;
}

static void finish_accumulators(struct merger *m)
{
    for (size_t i = 0; i < m->accumulators.count; i++)
        llvm_accumulator_finish(m->accumulators.items[i], &m->collector.sum, &m->options->listener);
    VECTOR_FREE(&m->accumulators);
    table_free(&m->accumulator_index);
    m->accumulator_bytes = 0;
}

/* Thousands of test programs may share their code. Then the sum stays small, and so must these. */
static void limit_accumulators(struct merger *m)
{
    const struct llvm_sum *sum = &m->collector.sum;
    for (size_t i = 0; i < m->new_accumulators.count; i++)
        m->accumulator_bytes += llvm_accumulator_size(m->new_accumulators.items[i].accumulator);
    size_t sum_bytes = sum->counter_total * sizeof(uint64_t) +
                       sum->profile.functions.count * sizeof(struct llvm_function);
    if (m->accumulator_bytes > ACCUMULATOR_ALLOWANCE + 8 * sum_bytes)
        finish_accumulators(m);
}

static bool add_batch(struct merger *m, struct error *err)
{
    m->new_accumulators.count = m->busy_accumulators.count = 0;
    on_workers(m, m->slot_count, open_slot);
    for (size_t i = 0; i < m->slot_count; i++)
        find_accumulators(m, &m->slots[i]);
    on_workers(m, m->new_accumulators.count, outline_new_accumulator);
    bool ok = true;
    for (size_t i = 0; ok && i < m->slot_count && !m->stopped; i++)
        ok = add_slot(m, &m->slots[i], err);
    llvm_accumulators_flush(&m->busy_accumulators);
    on_workers(m, m->slot_count, close_slot);
    limit_accumulators(m);
    return ok;
}

bool llvm_merge(const struct llvm_merge_options *options, struct llvm_merge_result *result,
                struct error *err)
{
    *result = (struct llvm_merge_result){0};
    struct merger m = {
        .options = options,
        .collector = {options, result, .sum.imitated_release = options->imitated_release},
        .correlator = llvm_correlator_new(options->binaries, options->binary_count),
        .heap = heap_merger_make(options->heap_goal, options->binaries, options->binary_count),
        .slots = ALLOCATE(struct slot, MINIMUM(options->input_count, BATCH_FILES)),
    };
    bool ok = true;
    for (size_t first = 0; ok && !m.stopped && first < options->input_count;
         first += m.slot_count) {
        if (options->progress)
            options->progress(options->listener.context, first, options->input_count);
        plan_batch(&m, first);
        ok = add_batch(&m, err);
    }
    finish_accumulators(&m);
    ok = ok && (m.stopped || heap_merger_finish(&m.heap, &m.collector.sum.profile.heap, err));
    result->match_problems = m.heap.match_problems;
    result->unusable_heap = m.heap.unusable;
    llvm_collector_finish(&m.collector);
    heap_merger_free(&m.heap);
    llvm_unfinished_counter_free(&m.unfinished);
    llvm_correlator_free(m.correlator);
    VECTOR_FREE(&m.busy_accumulators);
    VECTOR_FREE(&m.new_accumulators);
    free(m.slots);
    return ok;
}
