#include "profile/heap/profile.h"

#include "base/bytes.h"
#include "base/random.h"
#include "base/sort.h"
#include "profile/heap/stats.h"

void heap_profile_free(struct heap_profile *profile)
{
    if (profile->full)
        heap_profile_free(profile->full);
    free(profile->full);
    heap_history_free(&profile->history);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->frames);
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->sites);
    VECTOR_FREE(&profile->calls);
    VECTOR_FREE(&profile->record_order);
    table_free(&profile->function_index);
    table_free(&profile->frame_index);
    table_free(&profile->stack_index);
    table_free(&profile->site_index);
    table_free(&profile->call_index);
    arena_free(&profile->arena);
    *profile = (struct heap_profile){0};
}

static const char *keep_text(struct heap_profile *profile, const char *text)
{
    return text && *text ? arena_string(&profile->arena, text, strlen(text)) : NULL;
}

uint32_t heap_intern_function(struct heap_profile *profile, struct heap_function function)
{
    uint32_t next = (uint32_t)profile->functions.count;
    uint32_t index = table_intern(&profile->function_index, function.guid, next);
    if (index == next)
        VECTOR_PUSH(&profile->functions, (struct heap_function){.guid = function.guid});
    struct heap_function *known = &profile->functions.items[index];
    if (!known->name)
        known->name = keep_text(profile, function.name);
    if (!known->file) {
        known->file = keep_text(profile, function.file);
        known->line = function.line;
    }
    return index;
}

struct frame_search {
    const struct heap_profile *profile;
    struct heap_frame frame;
};

static bool is_sought_frame(const void *context, uint32_t index)
{
    const struct frame_search *search = context;
    return memcmp(&search->profile->frames.items[index], &search->frame, sizeof search->frame) == 0;
}

uint32_t heap_intern_frame(struct heap_profile *profile, struct heap_frame frame)
{
    uint32_t next = (uint32_t)profile->frames.count;
    uint32_t index =
        table_intern_hashed(&profile->frame_index, hash_bytes(&frame, sizeof frame), next,
                            is_sought_frame, &(struct frame_search){profile, frame});
    if (index == next)
        VECTOR_PUSH(&profile->frames, frame);
    return index;
}

static uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

uint32_t heap_intern_stack(struct heap_profile *profile, uint32_t frame, uint32_t caller)
{
    uint32_t next = (uint32_t)profile->stacks.count;
    uint32_t index = table_intern(&profile->stack_index, pair_key(frame, caller), next);
    if (index == next) {
        uint32_t depth = caller == NO_INDEX ? 1 : profile->stacks.items[caller].depth + 1;
        VECTOR_PUSH(&profile->stacks, (struct heap_stack){frame, caller, depth});
    }
    return index;
}

uint32_t *heap_intern_stacks_of(struct heap_profile *profile, const struct heap_profile *other)
{
    uint32_t *frames = ALLOCATE(uint32_t, other->frames.count);
    for (size_t i = 0; i < other->frames.count; i++) {
        struct heap_frame frame = other->frames.items[i];
        frame.function = heap_intern_function(profile, other->functions.items[frame.function]);
        frames[i] = heap_intern_frame(profile, frame);
    }
    uint32_t *stacks = ALLOCATE(uint32_t, other->stacks.count);
    for (size_t i = 0; i < other->stacks.count; i++) {
        struct heap_stack stack = other->stacks.items[i];
        stacks[i] = heap_intern_stack(profile, frames[stack.frame],
                                      stack.caller == NO_INDEX ? NO_INDEX : stacks[stack.caller]);
    }
    free(frames);
    return stacks;
}

/* Counts how often each pair of function and stack has come up in one input. */
struct repeats {
    struct table index;
    u32_vector counts;
};

static uint32_t count_repeat(struct repeats *repeats, uint32_t function, uint32_t stack)
{
    uint32_t next = (uint32_t)repeats->counts.count;
    uint32_t index = table_intern(&repeats->index, pair_key(function, stack), next);
    if (index == next)
        VECTOR_PUSH(&repeats->counts, 0);
    return repeats->counts.items[index]++;
}

static void repeats_free(struct repeats *repeats)
{
    table_free(&repeats->index);
    VECTOR_FREE(&repeats->counts);
}

/* Each step is one-to-one, so two triples share a key only by a chance of 2^-64. */
static uint64_t repeat_key(struct repeats *repeats, uint32_t function, uint32_t stack)
{
    return mix_bits(pair_key(function, stack) + 1) + count_repeat(repeats, function, stack);
}

/* Only the run with the highest peak contributes to the sizes at the peak. */
static void add_sites(struct heap_profile *sum, const struct heap_profile *other,
                      const uint32_t *stacks, uint64_t weight)
{
    bool has_the_peak = other->peak_size > sum->peak_size;
    for (size_t i = 0; has_the_peak && i < sum->sites.count; i++)
        sum->sites.items[i].stats.of[HEAP_AT_PEAK_SIZE] = 0;
    u32_vector contexts = sum->is_full ? heap_list_contexts(other) : (u32_vector){0};
    struct repeats repeats = {0};
    for (size_t i = 0; i < (sum->is_full ? contexts.count : other->sites.count); i++) {
        struct heap_site site = other->sites.items[sum->is_full ? contexts.items[i] : i];
        uint32_t function = heap_intern_function(sum, other->functions.items[site.function]);
        uint32_t stack = stacks[site.stack], next = (uint32_t)sum->sites.count;
        uint32_t index =
            table_intern(&sum->site_index, repeat_key(&repeats, function, stack), next);
        if (index == next)
            VECTOR_PUSH(&sum->sites, (struct heap_site){.function = function, .stack = stack});
        if (!has_the_peak)
            site.stats.of[HEAP_AT_PEAK_SIZE] = 0;
        heap_stats_add(&sum->sites.items[index].stats, &site.stats, weight);
    }
    repeats_free(&repeats);
    VECTOR_FREE(&contexts);
}

static void add_callees(struct heap_profile *sum, struct heap_call *to,
                        const struct heap_call *from)
{
    u64_vector callees = {0};
    VECTOR_APPEND(&callees, to->callees, to->callee_count);
    VECTOR_APPEND(&callees, from->callees, from->callee_count);
    sort_unique(&callees);
    if (callees.count > to->callee_count) {
        to->callees = ARENA_COPY_VECTOR(&sum->arena, &callees);
        to->callee_count = (uint32_t)callees.count;
    }
    VECTOR_FREE(&callees);
}

static void add_calls(struct heap_profile *sum, const struct heap_profile *other,
                      const uint32_t *stacks)
{
    struct repeats repeats = {0};
    for (size_t i = 0; i < other->calls.count; i++) {
        const struct heap_call *call = &other->calls.items[i];
        uint32_t function = heap_intern_function(sum, other->functions.items[call->function]);
        uint32_t stack = stacks[call->stack], next = (uint32_t)sum->calls.count;
        uint32_t index =
            table_intern(&sum->call_index, repeat_key(&repeats, function, stack), next);
        if (index == next)
            VECTOR_PUSH(&sum->calls, (struct heap_call){.function = function, .stack = stack});
        add_callees(sum, &sum->calls.items[index], call);
    }
    repeats_free(&repeats);
}

void heap_profile_add(struct heap_profile *sum, const struct heap_profile *other, uint64_t weight)
{
    if (!other->fields)
        return;
    if (other->full && !sum->full && !sum->is_full) {
        struct heap_profile *full = ALLOCATE(struct heap_profile, 1);
        full->is_full = true;
        heap_profile_add(full, sum, 1);
        sum->full = full;
    }
    if (sum->full)
        heap_profile_add(sum->full, other->full ?: other, weight);
    uint32_t *stacks = heap_intern_stacks_of(sum, other);
    add_sites(sum, other, stacks, weight);
    if (!sum->is_full)
        add_calls(sum, other, stacks);
    free(stacks);
    sum->fields = sum->fields ? sum->fields & other->fields : other->fields;
    sum->lacks_accesses |= other->lacks_accesses;
    sum->peak_size = MAXIMUM(sum->peak_size, other->peak_size);
    sum->process_count += other->process_count;
    sum->unfinished_count += other->unfinished_count;
    heap_losses_add(&sum->losses, &other->losses);
}

void heap_profile_prefer_full(struct heap_profile *profile)
{
    struct heap_profile *full = profile->full;
    if (!full)
        return;
    profile->full = NULL;
    heap_profile_free(profile);
    *profile = *full;
    free(full);
}

u32_vector heap_list_contexts(const struct heap_profile *profile)
{
    /* How often the innermost function of each stack is in that stack's inline chain. */
    uint32_t *listings = ALLOCATE(uint32_t, profile->stacks.count);
    struct repeats repeats = {0};
    u32_vector contexts = {0};
    for (uint32_t i = 0; i < profile->sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[i];
        if (profile->is_full)
            VECTOR_PUSH(&contexts, i);
        if (profile->is_full || site->function != heap_top_frame(profile, site->stack)->function)
            continue;
        uint32_t repeat = count_repeat(&repeats, site->function, site->stack);
        for (uint32_t at = site->stack; repeat == 0 && at != NO_INDEX;) {
            const struct heap_frame *frame = heap_top_frame(profile, at);
            listings[site->stack] += frame->function == site->function;
            at = frame->is_inline ? profile->stacks.items[at].caller : NO_INDEX;
        }
        if (repeat % MAXIMUM(listings[site->stack], 1) == 0)
            VECTOR_PUSH(&contexts, i);
    }
    repeats_free(&repeats);
    free(listings);
    return contexts;
}

static struct heap_record *record_of(heap_record_vector *records, uint32_t *numbers,
                                     uint32_t function)
{
    if (!numbers[function]) {
        VECTOR_PUSH(records, (struct heap_record){.function = function});
        numbers[function] = (uint32_t)records->count;
    }
    return &records->items[numbers[function] - 1];
}

heap_record_vector heap_list_records(const struct heap_profile *profile)
{
    heap_record_vector records = {0};
    uint32_t *numbers = ALLOCATE(uint32_t, profile->functions.count);
    for (size_t i = 0; i < profile->record_order.count; i++)
        record_of(&records, numbers, profile->record_order.items[i]);
    for (uint32_t i = 0; i < profile->sites.count; i++) {
        struct heap_record *record = record_of(&records, numbers, profile->sites.items[i].function);
        VECTOR_PUSH(&record->sites, i);
    }
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        struct heap_record *record = record_of(&records, numbers, profile->calls.items[i].function);
        VECTOR_PUSH(&record->calls, i);
    }
    free(numbers);
    return records;
}

void heap_records_free(heap_record_vector *records)
{
    for (size_t i = 0; i < records->count; i++) {
        VECTOR_FREE(&records->items[i].sites);
        VECTOR_FREE(&records->items[i].calls);
    }
    VECTOR_FREE(records);
}

struct heap_summary heap_summarize(const struct heap_profile *profile)
{
    struct heap_summary summary = {0};
    bool *seen = ALLOCATE(bool, profile->stacks.count);
    for (size_t i = 0; i < profile->sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[i];
        if (seen[site->stack])
            continue;
        seen[site->stack] = true;
        bool is_cold = heap_classify(&site->stats, HEAP_DEFAULT_LIMITS) == HEAP_COLD;
        uint64_t *largest = is_cold ? &summary.largest_cold : &summary.largest_warm;
        *largest = MAXIMUM(*largest, site->stats.of[HEAP_TOTAL_SIZE]);
        summary.context_count++;
        summary.cold_count += is_cold;
    }
    free(seen);
    return summary;
}
