/* Two walks over the recording: one for the processes, and one for the samples. */
#include "profile/perf/profile.h"

#include "base/buffer.h"
#include "base/random.h"
#include "profile/perf/processes.h"

enum { WARNING_LIMIT = 10 };

struct reader {
    struct perf_profile *profile;
    const struct perf_options *options;
    struct recording recording;
    struct processes processes;
    struct table places, stacks, branches, runs, pids;
    u32_vector stack;
    uint64_t lost_records, lost_samples, malformed;
};

struct error *perf_profile_warning(struct perf_profile *profile)
{
    if (profile->warnings.count <= WARNING_LIMIT)
        VECTOR_PUSH(&profile->warnings, (struct error){0});
    return &VECTOR_LAST(&profile->warnings);
}

static void add_new_events(struct reader *reader)
{
    while (reader->profile->events.count < reader->recording.events.count)
        VECTOR_PUSH(&reader->profile->events, (struct perf_event_total){0});
}

static void survey(void *context, const struct record *record)
{
    struct reader *reader = context;
    struct cursor in = record->body;
    struct sample sample;
    if (record->type == PERF_RECORD_LOST) {
        cursor_u64(&in);
        reader->lost_records += cursor_u64(&in);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES) {
        reader->lost_samples += cursor_u64(&in);
    } else if (record->type != PERF_RECORD_SAMPLE) {
        processes_note(&reader->processes, record);
    } else if (recording_sample(&reader->recording, record, &sample)) {
        add_new_events(reader);
        reader->profile->events.items[sample.event].samples++;
    } else {
        reader->malformed++;
    }
}

/* "cycles" also picks "cycles:u". */
static bool is_called(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && strchr(":/", name[length]);
}

static bool choose_event(struct reader *reader, struct error *err)
{
    struct perf_profile *profile = reader->profile;
    const char *wanted = reader->options->event;
    struct buffer names = {0};
    add_new_events(reader);
    profile->event = NO_INDEX;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const char *name = reader->recording.events.items[i].name;
        profile->events.items[i].name = arena_string(&profile->arena, name, strlen(name));
        if (profile->events.items[i].samples == 0)
            continue;
        buffer_printf(&names, "%s%s", names.size ? ", " : "", name);
        if (wanted && strcmp(name, wanted) == 0)
            profile->event = i;
        if (profile->event == NO_INDEX && (!wanted || is_called(name, wanted)))
            profile->event = i;
    }
    if (names.size == 0 && (reader->recording.cut_short || reader->recording.damage_offset))
        error_set(err, profile->path, "record again, and let perf finish",
                  "it is cut short or damaged before its first sample");
    else if (names.size == 0)
        error_set(err, profile->path, "record a longer run, or sample more often with -F",
                  "it has no samples");
    else if (profile->event == NO_INDEX)
        error_set(err, profile->path, "name one of those with --event",
                  "it has no samples of '%s', only of %s", wanted, (const char *)names.data);
    buffer_free(&names);
    return profile->event != NO_INDEX;
}

struct search {
    const struct perf_profile *profile;
    const void *wanted;
};

static bool is_same_place(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct code_place *a = &search->profile->places.items[index].at, *b = search->wanted;
    return a->offset == b->offset && a->module == b->module && a->jit_function == b->jit_function;
}

struct moment {
    uint32_t space;
    uint64_t time;
};

static uint32_t intern_place(struct reader *reader, struct moment moment, uint64_t address,
                             bool in_kernel)
{
    struct perf_profile *profile = reader->profile;
    struct code_place place =
        in_kernel ? (struct code_place){address, KERNEL_MODULE, 0}
                  : processes_locate(&reader->processes, moment.space, address, moment.time);
    uint64_t hash = mix_bits((uint64_t)place.module << 32 | place.jit_function) + place.offset;
    uint32_t index = table_intern_hashed(&reader->places, hash, (uint32_t)profile->places.count,
                                         is_same_place, &(struct search){profile, &place});
    if (index == profile->places.count)
        VECTOR_PUSH(&profile->places, (struct perf_place){.at = place});
    return index;
}

/* Branch records do not say which side an address is on. */
static uint32_t intern_branch_place(struct reader *reader, struct moment moment, uint64_t address)
{
    return intern_place(reader, moment, address, address >> 63);
}

static bool is_same_stack(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct perf_stack *a = &search->profile->stacks.items[index];
    const u32_vector *b = search->wanted;
    return a->depth == b->count && memcmp(a->places, b->items, b->count * sizeof *b->items) == 0;
}

/* Each part of a chain begins with where it was interrupted, and goes on with return addresses. */
static void read_chain(struct reader *reader, const struct sample *sample, struct moment moment,
                       bool kernel_only)
{
    bool in_kernel = sample->in_kernel, begins_part = true, begins_chain = true;
    for (struct cursor chain = sample->chain; cursor_left(&chain);) {
        uint64_t address = cursor_u64(&chain);
        if (address >= PERF_CONTEXT_MAX) {
            in_kernel = address == PERF_CONTEXT_KERNEL;
            begins_part = true;
            continue;
        }
        bool is_leaf = begins_chain && in_kernel == sample->in_kernel;
        if (!is_leaf && (in_kernel || begins_part || !kernel_only))
            VECTOR_PUSH(&reader->stack,
                        intern_place(reader, moment, address - !begins_part, in_kernel));
        begins_part = begins_chain = false;
    }
}

static void add_stack(struct reader *reader, const struct sample *sample, struct moment moment,
                      uint32_t leaf, bool branches_are_calls)
{
    struct perf_profile *profile = reader->profile;
    u32_vector *stack = &reader->stack;
    stack->count = 0;
    VECTOR_PUSH(stack, leaf);
    read_chain(reader, sample, moment, branches_are_calls);
    for (struct cursor calls = sample->branches; branches_are_calls && cursor_left(&calls);) {
        struct perf_branch_entry call;
        cursor_copy(&calls, &call, sizeof call);
        VECTOR_PUSH(stack, intern_branch_place(reader, moment, call.from));
    }
    profile->has_call_chains |= stack->count > 1;

    uint32_t index = table_intern_hashed(
        &reader->stacks, hash_bytes(stack->items, stack->count * sizeof *stack->items),
        (uint32_t)profile->stacks.count, is_same_stack, &(struct search){profile, stack});
    if (index == profile->stacks.count)
        VECTOR_PUSH(&profile->stacks,
                    (struct perf_stack){.places = ARENA_COPY_VECTOR(&profile->arena, stack),
                                        .depth = (uint32_t)stack->count});
    tally_add(&profile->stacks.items[index].tally, (struct tally){1, sample->period});
}

static void count_pair(place_pair_vector *pairs, struct table *table, uint32_t from, uint32_t to)
{
    uint32_t index = table_intern(table, (uint64_t)from << 32 | to, (uint32_t)pairs->count);
    if (index == pairs->count)
        VECTOR_PUSH(pairs, (struct place_pair){from, to, 0});
    pairs->items[index].count++;
}

static void add_branches(struct reader *reader, const struct sample *sample, struct moment moment)
{
    uint32_t next_from = NO_INDEX;
    for (struct cursor branches = sample->branches; cursor_left(&branches);) {
        struct perf_branch_entry branch;
        cursor_copy(&branches, &branch, sizeof branch);
        uint32_t from = intern_branch_place(reader, moment, branch.from);
        uint32_t to = intern_branch_place(reader, moment, branch.to);
        count_pair(&reader->profile->branches, &reader->branches, from, to);
        if (next_from != NO_INDEX)
            count_pair(&reader->profile->runs, &reader->runs, to, next_from);
        next_from = from;
    }
}

static void add_sample(void *context, const struct record *record)
{
    struct reader *reader = context;
    struct perf_profile *profile = reader->profile;
    struct sample sample;
    if (record->type != PERF_RECORD_SAMPLE ||
        !recording_sample(&reader->recording, record, &sample) || sample.event != profile->event)
        return;
    struct moment moment = {processes_space(&reader->processes, sample.pid, sample.time),
                            sample.time};
    uint32_t leaf = intern_place(reader, moment, sample.address, sample.in_kernel);
    struct perf_place *place = &profile->places.items[leaf];
    struct tally one = {1, sample.period};
    tally_add(&place->self, one);
    tally_add(&profile->total, one);
    tally_add(&profile->modules.items[place->at.module].self, one);
    table_intern(&reader->pids, sample.pid, 0);

    uint64_t filter = reader->recording.events.items[sample.event].attributes.branch_sample_type;
    bool branches_are_calls = filter & PERF_SAMPLE_BRANCH_CALL_STACK;
    if (reader->options->with_stacks)
        add_stack(reader, &sample, moment, leaf, branches_are_calls);
    /* If only some kinds of branch were recorded, the code between two did not run straight. */
    if (reader->options->with_branches && (filter & PERF_SAMPLE_BRANCH_ANY) && !branches_are_calls)
        add_branches(reader, &sample, moment);
}

static void warn_of_damage(struct reader *reader)
{
    struct perf_profile *profile = reader->profile;
    const struct recording *recording = &reader->recording;
    if (recording->damage_offset)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "it is cut short or damaged at offset %zu; the records before that are used",
                  recording->damage_offset);
    else if (recording->cut_short)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "it is cut short; the records that are whole are used");
    if (reader->malformed)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "%llu of its samples are damaged, and left out",
                  (unsigned long long)reader->malformed);
    /* Newer releases of perf report one loss in both ways. */
    profile->lost_samples = MAXIMUM(reader->lost_records, reader->lost_samples);
    /* At a high rate a few are always lost, which changes nothing. */
    if (profile->lost_samples > profile->events.items[profile->event].samples / 100)
        error_set(perf_profile_warning(profile), profile->path,
                  "give perf record larger buffers with -m, or sample less often",
                  "perf lost %llu records", (unsigned long long)profile->lost_samples);
}

static bool read_records(struct reader *reader, struct error *err)
{
    struct perf_profile *profile = reader->profile;
    recording_walk(&reader->recording, survey, reader);
    if (!choose_event(reader, err))
        return false;
    warn_of_damage(reader);
    processes_finish(&reader->processes);
    recording_walk(&reader->recording, add_sample, reader);

    const struct perf_event_attr *event =
        &reader->recording.events.items[profile->event].attributes;
    profile->counts_time =
        event->type == PERF_TYPE_SOFTWARE &&
        (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
    profile->has_stack_copies = event->sample_type & PERF_SAMPLE_STACK_USER;
    profile->process_count = reader->pids.count;
    return true;
}

bool perf_profile_read(struct perf_profile *profile, const struct file *file,
                       const struct perf_options *options, struct error *err)
{
    *profile = (struct perf_profile){.path = file->path, .kernel_anchor = ""};
    VECTOR_PUSH(&profile->modules,
                (struct perf_module){.kind = MODULE_UNKNOWN, .path = "[unknown]"});
    VECTOR_PUSH(&profile->modules,
                (struct perf_module){.kind = MODULE_KERNEL, .path = "[kernel.kallsyms]"});
    struct reader reader = {.profile = profile, .options = options};
    reader.processes = (struct processes){
        .profile = profile, .recording = &reader.recording, .with_jit = options->with_jit};
    bool ok = recording_open(&reader.recording, file, err) && read_records(&reader, err);

    struct table *tables[] = {&reader.places, &reader.stacks, &reader.branches, &reader.runs,
                              &reader.pids};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    VECTOR_FREE(&reader.stack);
    processes_free(&reader.processes);
    recording_close(&reader.recording);
    return ok;
}

void perf_profile_free(struct perf_profile *profile)
{
    for (size_t i = 0; i < profile->modules.count; i++) {
        code_list_free(&profile->modules.items[i].code);
        file_close(&profile->modules.items[i].file);
    }
    VECTOR_FREE(&profile->events);
    VECTOR_FREE(&profile->modules);
    VECTOR_FREE(&profile->places);
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->branches);
    VECTOR_FREE(&profile->runs);
    VECTOR_FREE(&profile->warnings);
    arena_free(&profile->arena);
}
