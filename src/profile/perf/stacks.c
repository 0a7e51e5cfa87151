#include "profile/perf/stacks.h"

#include "base/random.h"
#include "base/text.h"

/* PERF_CONTEXT_USER_DEFERRED. The next word is a cookie that names the rest of the chain. */
static const uint64_t CONTEXT_DEFERRED = (uint64_t)-640;

static struct perf_profile *profile_of(const struct stack_reader *reader)
{
    return reader->unwinder.places->processes->profile;
}

void stack_reader_note_deferred(struct stack_reader *reader, const struct record *record)
{
    struct cursor in = record->body;
    uint64_t cookie = cursor_u64(&in);
    struct cursor chain = cursor_slice(&in, multiply_saturating(cursor_u64(&in), 8));
    uint32_t next = (uint32_t)reader->deferred_chains.count;
    if (chain.size > 0 && table_intern(&reader->deferred_by_cookie, cookie, next) == next)
        VECTOR_PUSH(&reader->deferred_chains,
                    cursor_make(arena_copy(&reader->arena, chain.data, chain.size, 1), chain.size));
}

static struct cursor deferred_chain(struct stack_reader *reader, uint64_t cookie)
{
    uint32_t index = table_find(&reader->deferred_by_cookie, cookie);
    reader->without_deferred_chain += index == NO_INDEX;
    return index == NO_INDEX ? (struct cursor){0} : reader->deferred_chains.items[index];
}

enum user_frames { USER_FRAMES_ALL, USER_FRAMES_INNERMOST, USER_FRAMES_NONE };

/* A chain has a kernel part and a user part. Each starts with the interrupted address and goes on
 * with return addresses. The chain's first address is the leaf, which is on the stack already. */
static void read_chain(struct stack_reader *reader, const struct sample *sample,
                       struct moment moment, enum user_frames wanted)
{
    bool in_kernel = sample->in_kernel, begins_part = true, begins_chain = true, deferred = false;
    for (struct cursor chain = sample->chain; cursor_left(&chain);) {
        uint64_t address = cursor_u64(&chain);
        if (address == CONTEXT_DEFERRED && !deferred) {
            deferred = true;
            chain = deferred_chain(reader, cursor_u64(&chain));
        }
        if (address >= PERF_CONTEXT_MAX) {
            in_kernel = address == PERF_CONTEXT_KERNEL;
            begins_part = true;
            continue;
        }
        bool is_leaf = begins_chain && in_kernel == sample->in_kernel;
        bool is_wanted = in_kernel || wanted == USER_FRAMES_ALL ||
                         (wanted == USER_FRAMES_INNERMOST && begins_part);
        if (!is_leaf && is_wanted)
            VECTOR_PUSH(&reader->stack, intern_place(reader->unwinder.places, moment,
                                                     address - !begins_part, in_kernel));
        begins_part = begins_chain = false;
    }
}

static void read_copied_stack(struct stack_reader *reader, const struct sample *sample,
                              struct moment moment, uint32_t leaf)
{
    u32_vector *stack = &reader->stack;
    read_chain(reader, sample, moment, USER_FRAMES_NONE);
    /* The innermost user frame is the leaf. With a precise event, its registers may be those of a
     * slightly later instruction, so the sample's own address is put back. */
    stack->count -= !sample->in_kernel;
    size_t first = stack->count;
    enum unwind_end end = unwind_sample(&reader->unwinder, sample, moment, stack);
    if (!sample->in_kernel) {
        stack->count = MAXIMUM(stack->count, first + 1);
        stack->items[0] = leaf;
    }
    reader->truncated += end == UNWIND_TRUNCATED;
    reader->without_rules += end == UNWIND_NO_RULES;
}

static void read_call_records(struct stack_reader *reader, const struct sample *sample,
                              struct moment moment)
{
    read_chain(reader, sample, moment, USER_FRAMES_INNERMOST);
    for (struct cursor calls = sample->branches; cursor_left(&calls);) {
        struct perf_branch_entry call;
        cursor_copy(&calls, &call, sizeof call);
        VECTOR_PUSH(&reader->stack,
                    intern_branch_place(reader->unwinder.places, moment, call.from));
    }
}

void stack_reader_read(struct stack_reader *reader, const struct sample *sample,
                       struct moment moment, uint32_t leaf)
{
    const struct recording *recording = reader->unwinder.places->processes->recording;
    const struct perf_event_attr *event = &recording->events.items[sample->event].attributes;
    reader->stack.count = 0;
    VECTOR_PUSH(&reader->stack, leaf);
    if (event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        read_call_records(reader, sample, moment);
    else if (sample->registers.size > 0)
        read_copied_stack(reader, sample, moment, leaf);
    else
        read_chain(reader, sample, moment, USER_FRAMES_ALL);
    reader->read++;
    profile_of(reader)->has_call_chains |= reader->stack.count > 1;
}

struct search {
    const struct perf_profile *profile;
    struct perf_stack wanted;
};

static bool is_same_stack(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct perf_stack *a = &search->profile->stacks.items[index], *b = &search->wanted;
    return a->depth == b->depth && a->thread == b->thread && a->event == b->event &&
           memcmp(a->places, b->places, b->depth * sizeof *b->places) == 0;
}

void stack_reader_count(struct stack_reader *reader, uint32_t thread, uint32_t event,
                        struct tally tally)
{
    struct perf_profile *profile = profile_of(reader);
    const u32_vector *places = &reader->stack;
    struct perf_stack stack = {places->items, (uint32_t)places->count, thread, event, {0}};
    uint64_t hash = hash_bytes(places->items, places->count * sizeof *places->items) +
                    mix_bits((uint64_t)thread << 32 | event);
    uint32_t index = table_intern_hashed(&reader->stacks, hash, (uint32_t)profile->stacks.count,
                                         is_same_stack, &(struct search){profile, stack});
    if (index == profile->stacks.count) {
        stack.places = ARENA_COPY_VECTOR(&profile->arena, places);
        VECTOR_PUSH(&profile->stacks, stack);
    }
    tally_add(&profile->stacks.items[index].tally, tally);
}

/* A few stacks of any recording are incomplete: those sampled during exec, for instance. */
static void warn_if_common(const struct stack_reader *reader, uint64_t samples, const char *cause,
                           const char *remedy)
{
    enum { TOLERATED_PERCENT = 2, TOLERATED_SAMPLES = 5 };
    struct perf_profile *profile = profile_of(reader);
    if (samples > TOLERATED_SAMPLES && percent(samples, reader->read) > TOLERATED_PERCENT)
        error_set(perf_profile_warning(profile), profile->path, remedy,
                  "%.0f%% of the stacks lack their outer callers, because %s",
                  percent(samples, reader->read), cause);
}

void stack_reader_warn(const struct stack_reader *reader)
{
    struct perf_profile *profile = profile_of(reader);
    profile->incomplete_stacks =
        reader->truncated + reader->without_rules + reader->without_deferred_chain;
    warn_if_common(reader, reader->truncated, "perf copied too little of the stack to unwind them",
                   "copy more, up to --call-graph dwarf,65528");
    warn_if_common(
        reader, reader->without_rules,
        "they pass through code whose binary or unwind information is missing",
        "name moved binaries with --binary, and build with -fasynchronous-unwind-tables");
    warn_if_common(reader, reader->without_deferred_chain,
                   "their deferred call chains are not in the recording",
                   "give perf record larger buffers with -m, or use --call-graph fp");
}

void stack_reader_free(struct stack_reader *reader)
{
    unwinder_free(&reader->unwinder);
    VECTOR_FREE(&reader->stack);
    VECTOR_FREE(&reader->deferred_chains);
    table_free(&reader->stacks);
    table_free(&reader->deferred_by_cookie);
    arena_free(&reader->arena);
}
