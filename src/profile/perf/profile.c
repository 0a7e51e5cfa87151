/* Reads a recording in two walks. The first collects the mappings, threads and deferred call
 * chains, which may come later in the file than the samples that need them. The second sums the
 * samples. */
#include "profile/perf/profile.h"

#include "base/text.h"
#include "profile/perf/events.h"
#include "profile/perf/stacks.h"

enum { WARNING_LIMIT = 10 };

struct reader {
    struct perf_profile *profile;
    struct recording recording;
    struct processes processes;
    struct place_index places;
    struct stack_reader stacks;
    struct event_counters counters;
    struct table threads, branches, runs, pids;
    uint64_t lost_records, lost_samples, malformed;
};

struct error *perf_profile_warning(struct perf_profile *profile)
{
    if (profile->warnings.count == WARNING_LIMIT) {
        profile->dropped_warnings++;
        return &profile->spare_warning;
    }
    VECTOR_PUSH(&profile->warnings, (struct error){0});
    return &VECTOR_LAST(&profile->warnings);
}

static void add_new_events(struct reader *reader)
{
    while (reader->profile->events.count < reader->recording.events.count)
        VECTOR_PUSH(&reader->profile->events, (struct perf_event_total){0});
}

static void survey_sample(struct reader *reader, const struct record *record)
{
    struct sample sample;
    if (!sample_read(&reader->recording, record, &sample)) {
        reader->malformed++;
        return;
    }
    add_new_events(reader);
    event_counters_read(&reader->counters, &reader->recording, &sample);
    for (size_t i = 0; i < reader->counters.periods.count; i++)
        reader->profile->events.items[reader->counters.periods.items[i].event].samples++;
}

static void note_kernel_code(struct perf_profile *profile, struct cursor in)
{
    struct kernel_code code = {.address = cursor_u64(&in)};
    code.size = cursor_u32(&in);
    cursor_u16(&in);
    bool is_removal = cursor_u16(&in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *name = cursor_string(&in);
    if (in.failed || is_removal)
        return;
    code.name = arena_string(&profile->arena, name, strlen(name));
    VECTOR_PUSH(&profile->kernel.generated, code);
}

static void survey(void *context, const struct record *record)
{
    struct reader *reader = context;
    struct cursor in = record->body;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        survey_sample(reader, record);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(&in);
        reader->lost_records += cursor_u64(&in);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        reader->lost_samples += cursor_u64(&in);
        break;
    case PERF_RECORD_KSYMBOL:
        note_kernel_code(reader->profile, in);
        break;
    case RECORD_DEFERRED_CHAIN:
        if (reader->profile->options.with_stacks)
            stack_reader_note_deferred(&reader->stacks, record);
        break;
    default:
        processes_note(&reader->processes, record);
    }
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
        uint32_t from = intern_branch_place(&reader->places, moment, branch.from);
        uint32_t to = intern_branch_place(&reader->places, moment, branch.to);
        count_pair(&reader->profile->branches, &reader->branches, from, to);
        if (next_from != NO_INDEX)
            count_pair(&reader->profile->runs, &reader->runs, to, next_from);
        next_from = from;
    }
}

static uint32_t intern_thread(struct reader *reader, const struct sample *sample, uint32_t space)
{
    struct perf_profile *profile = reader->profile;
    uint32_t index = table_intern(&reader->threads, (uint64_t)space << 32 | sample->tid,
                                  (uint32_t)profile->threads.count);
    if (index == profile->threads.count) {
        struct profile_thread thread = {
            .process = space,
            .process_id = sample->pid,
            .id = sample->tid,
            .process_name = processes_thread_name(&reader->processes, space, sample->pid),
            .name = processes_thread_name(&reader->processes, space, sample->tid),
        };
        VECTOR_PUSH(&profile->threads, thread);
        VECTOR_PUSH(&profile->thread_totals,
                    (struct perf_thread_total){
                        .is_selected = thread_filter_selects(&profile->options.threads, &thread)});
    }
    return index;
}

static void add_to_totals(struct perf_profile *profile, uint32_t leaf, uint32_t thread,
                          struct tally one)
{
    struct perf_place *place = &profile->places.items[leaf];
    tally_add(&place->self, one);
    tally_add(&profile->total, one);
    tally_add(&profile->modules.items[place->at.module].self, one);
    tally_add(&profile->thread_totals.items[thread].self, one);
}

static void add_sample(void *context, const struct record *record)
{
    struct reader *reader = context;
    struct perf_profile *profile = reader->profile;
    const struct perf_options *options = &profile->options;
    struct sample sample;
    if (record->type != PERF_RECORD_SAMPLE || !sample_read(&reader->recording, record, &sample))
        return;
    event_counters_read(&reader->counters, &reader->recording, &sample);
    struct moment moment = {processes_space(&reader->processes, sample.pid, sample.time),
                            sample.time};
    uint32_t thread = intern_thread(reader, &sample, moment.space), leaf = NO_INDEX;
    if (!profile->thread_totals.items[thread].is_selected)
        return;

    const struct perf_event_attr *sampled =
        &reader->recording.events.items[sample.event].attributes;
    for (size_t i = 0; i < reader->counters.periods.count; i++) {
        struct event_period counted = reader->counters.periods.items[i];
        struct perf_event_total *event = &profile->events.items[counted.event];
        struct tally one = {1, counted.period};
        event->samples++;
        if (event->summed_with != profile->event && !options->with_all_events)
            continue;
        if (leaf == NO_INDEX) {
            leaf = intern_place(&reader->places, moment, sample.address, sample.in_kernel);
            if (options->with_stacks)
                stack_reader_read(&reader->stacks, &sample, moment, leaf);
        }
        if (options->with_stacks)
            stack_reader_count(&reader->stacks, thread, event->summed_with, one);
        if (event->summed_with != profile->event)
            continue;
        add_to_totals(profile, leaf, thread, one);
        table_intern(&reader->pids, sample.pid, 0);
        if (options->with_branches && records_every_branch(sampled))
            add_branches(reader, &sample, moment);
    }
}

static void warn_of_damage(struct reader *reader)
{
    struct perf_profile *profile = reader->profile;
    const struct recording *recording = &reader->recording;
    if (recording->damaged_path)
        error_set(perf_profile_warning(profile), recording->damaged_path, NULL,
                  "it is cut short or damaged at offset %zu; the records before that are used",
                  recording->damage_offset);
    else if (recording->cut_short)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "it is cut short; its complete records are used");
    if (reader->malformed)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "%s damaged sample%s left out", grouped(reader->malformed).text,
                  reader->malformed == 1 ? " is" : "s are");
    /* Newer releases of perf report the same loss in both kinds of record. */
    profile->lost_samples = MAXIMUM(reader->lost_records, reader->lost_samples);
    /* At a high sampling rate a few records are always lost. Under 1% is not worth a warning. */
    if (profile->lost_samples > profile->events.items[profile->event].samples / 100)
        error_set(perf_profile_warning(profile), profile->path,
                  "give perf record larger buffers with -m, or sample less often",
                  "perf lost %llu records", (unsigned long long)profile->lost_samples);
}

/* The commands that read branches have no --event, and list no events. */
static void warn_of_unused_data(struct reader *reader)
{
    struct perf_profile *profile = reader->profile;
    const struct perf_event_attr *event =
        &reader->recording.events.items[profile->event].attributes;
    if (*profile->other_events)
        error_set(perf_profile_warning(profile), profile->path, NULL,
                  "only the samples of %s are used, and not those of %s", profile->event_name,
                  profile->other_events);
    if ((event->sample_type & PERF_SAMPLE_BRANCH_STACK) && !records_every_branch(event))
        error_set(perf_profile_warning(profile), profile->path, "record with -j any,u",
                  "its branch records hold only some kinds of branch, so they are not used");
}

static void find_saved_kernel_symbols(struct reader *reader)
{
    if (!reader->recording.folder)
        return;
    char *path = format_string("%s/kcore_dir/kallsyms", reader->recording.folder);
    if (is_regular_file(path))
        reader->profile->kernel.saved_symbols =
            arena_string(&reader->profile->arena, path, strlen(path));
    free(path);
}

static bool read_records(struct reader *reader, struct error *err)
{
    struct perf_profile *profile = reader->profile;
    recording_walk(&reader->recording, survey, reader);
    add_new_events(reader);
    if (!choose_event(profile, &reader->recording, err))
        return false;
    warn_of_damage(reader);
    if (profile->options.with_branches)
        warn_of_unused_data(reader);
    processes_finish(&reader->processes);
    find_saved_kernel_symbols(reader);

    /* The second walk counts the samples again, of the selected threads alone. */
    for (size_t i = 0; i < profile->events.count; i++)
        profile->events.items[i].samples = 0;
    event_counters_free(&reader->counters);
    recording_walk(&reader->recording, add_sample, reader);
    stack_reader_warn(&reader->stacks);
    profile->process_count = reader->pids.count;
    return thread_filter_check(&profile->options.threads, &profile->threads, profile->path, err);
}

bool perf_profile_read(struct perf_profile *profile, const struct file *file,
                       const struct perf_options *options, struct error *err)
{
    *profile = (struct perf_profile){.path = file->path, .options = *options, .kernel.anchor = ""};
    VECTOR_PUSH(&profile->modules,
                (struct perf_module){.kind = MODULE_UNKNOWN, .path = "[unknown]"});
    VECTOR_PUSH(&profile->modules,
                (struct perf_module){.kind = MODULE_KERNEL, .path = "[kernel.kallsyms]"});
    struct reader reader = {
        .profile = profile,
        .processes = {.profile = profile, .recording = &reader.recording},
        .places.processes = &reader.processes,
        .stacks.unwinder.places = &reader.places,
    };
    bool ok = recording_open(&reader.recording, file, err) && read_records(&reader, err);

    struct table *tables[] = {&reader.places.table, &reader.threads, &reader.branches, &reader.runs,
                              &reader.pids};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    event_counters_free(&reader.counters);
    stack_reader_free(&reader.stacks);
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
    VECTOR_FREE(&profile->threads);
    VECTOR_FREE(&profile->thread_totals);
    VECTOR_FREE(&profile->modules);
    VECTOR_FREE(&profile->places);
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->branches);
    VECTOR_FREE(&profile->runs);
    VECTOR_FREE(&profile->kernel.generated);
    VECTOR_FREE(&profile->warnings);
    arena_free(&profile->arena);
}
