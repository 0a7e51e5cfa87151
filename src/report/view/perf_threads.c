#include "report/view/perf_threads.h"

#include "base/sort.h"
#include "base/text.h"

struct group {
    uint64_t rank; /* the key to sort by */
    struct profile_thread thread;
    struct tally sides[2];
    const struct perf_function *hottest;
    uint64_t hottest_weight;
};

struct groups {
    VECTOR(struct group) all;
    struct table index;
    bool by_thread, by_name;
};

static uint64_t key_of(const struct groups *groups, const struct profile_thread *thread)
{
    if (!groups->by_name)
        return (uint64_t)thread->process << 32 | (groups->by_thread ? thread->id : 0);
    return 3 * hash_bytes(thread->process_name, strlen(thread->process_name)) +
           (groups->by_thread ? hash_bytes(thread->name, strlen(thread->name)) : 0);
}

static void add_profile(struct groups *groups, const struct perf_profile *profile, int side)
{
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread thread = profile->threads.items[i];
        struct tally self = profile->thread_totals.items[i].self;
        if (self.samples == 0)
            continue;
        uint32_t index =
            table_intern(&groups->index, key_of(groups, &thread), (uint32_t)groups->all.count);
        if (groups->by_name)
            thread.process_id = thread.id = 0;
        if (index >= groups->all.count)
            VECTOR_PUSH(&groups->all, (struct group){.thread = thread});
        tally_add(&groups->all.items[index].sides[side], self);
    }
}

static void find_hottest(struct groups *groups, const struct perf_profile *profile,
                         const struct perf_names *names)
{
    struct table pairs = {0};
    u64_vector weights = {0};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct perf_stack *stack = &profile->stacks.items[i];
        uint32_t function = names->function_of_place.items[stack->places[0]];
        uint32_t index =
            table_find(&groups->index, key_of(groups, &profile->threads.items[stack->thread]));
        if (index >= groups->all.count)
            continue;
        uint32_t pair =
            table_intern(&pairs, (uint64_t)index << 32 | function, (uint32_t)weights.count);
        if (pair >= weights.count)
            VECTOR_PUSH(&weights, 0);
        weights.items[pair] = add_saturating(weights.items[pair], stack->tally.weight);
        struct group *group = &groups->all.items[index];
        if (weights.items[pair] >= group->hottest_weight) {
            group->hottest = &names->functions.items[function];
            group->hottest_weight = weights.items[pair];
        }
    }
    VECTOR_FREE(&weights);
    table_free(&pairs);
}

static void print_label(const struct groups *groups, const struct group *group, struct buffer *out)
{
    char *thread = thread_label(&group->thread), *process = process_label(&group->thread);
    if (groups->by_thread) {
        buffer_printable(out, thread);
        buffer_text(out, " of ");
    }
    buffer_printable(out, process);
    free(thread);
    free(process);
}

static void begin_in_json(const struct groups *groups, const struct group *group, struct json *json)
{
    json_begin_object(json, NULL);
    json_string(json, "process", group->thread.process_name);
    if (!groups->by_name)
        json_unsigned(json, "pid", group->thread.process_id);
    if (groups->by_thread)
        json_string(json, "thread", group->thread.name);
    if (groups->by_thread && !groups->by_name)
        json_unsigned(json, "tid", group->thread.id);
}

/* Sorts the groups, writes the heading and returns how many to list. */
static size_t begin_list(struct groups *groups, const char *columns, struct view *view)
{
    VECTOR_SORT_BY_KEY(&groups->all);
    if (view->json)
        json_begin_array(view->json, "groups");
    else
        buffer_printf(view->text, "\n%s  %s\n", columns, groups->by_thread ? "Thread" : "Process");
    return MINIMUM(groups->all.count, view->top);
}

static void end_list(struct groups *groups, struct view *view)
{
    if (view->json)
        json_end_array(view->json);
    else if (groups->all.count > view->top)
        buffer_printf(view->text, "and %s more; --all lists them\n",
                      grouped(groups->all.count - view->top).text);
    VECTOR_FREE(&groups->all);
    table_free(&groups->index);
}

void show_perf_groups(const struct perf_profile *profile, const struct perf_names *names,
                      struct view *view)
{
    struct groups groups = {.by_thread = view->grouping == GROUP_BY_THREAD};
    add_profile(&groups, profile, 0);
    find_hottest(&groups, profile, names);
    for (size_t i = 0; i < groups.all.count; i++)
        groups.all.items[i].rank = ~groups.all.items[i].sides[0].weight;
    size_t count = begin_list(&groups, "  Share     Samples", view);
    for (size_t i = 0; i < count; i++) {
        const struct group *group = &groups.all.items[i];
        double share = percent(group->sides[0].weight, profile->total.weight);
        const struct perf_function *hottest = group->hottest;
        char *name =
            hottest->is_named ? demangle(hottest->name) : copy_string(basename(hottest->module));
        if (view->json) {
            begin_in_json(&groups, group, view->json);
            json_unsigned(view->json, "samples", group->sides[0].samples);
            json_double(view->json, "percent", share);
            json_string(view->json, "hottest", name);
            json_end_object(view->json);
        } else {
            buffer_printf(view->text, "%6.2f%%  %10s  ", share,
                          grouped(group->sides[0].samples).text);
            print_label(&groups, group, view->text);
            buffer_printf(view->text, ": %.0f%% in ",
                          percent(group->hottest_weight, group->sides[0].weight));
            buffer_printable(view->text, name);
            buffer_u8(view->text, '\n');
        }
        free(name);
    }
    end_list(&groups, view);
}

void diff_perf_groups(const struct perf_profile *a, const struct perf_profile *b, struct view *view)
{
    struct groups groups = {.by_thread = view->grouping == GROUP_BY_THREAD, .by_name = true};
    add_profile(&groups, a, 0);
    add_profile(&groups, b, 1);
    for (size_t i = 0; i < groups.all.count; i++) {
        struct group *group = &groups.all.items[i];
        uint64_t in_a = group->sides[0].weight, in_b = group->sides[1].weight;
        group->rank = ~(MAXIMUM(in_a, in_b) - MINIMUM(in_a, in_b));
    }
    size_t count = begin_list(&groups, " Samples in A        in B", view);
    for (size_t i = 0; i < count; i++) {
        const struct group *group = &groups.all.items[i];
        if (view->json) {
            begin_in_json(&groups, group, view->json);
            json_unsigned(view->json, "samples_a", group->sides[0].samples);
            json_unsigned(view->json, "samples_b", group->sides[1].samples);
            json_end_object(view->json);
        } else {
            buffer_printf(view->text, "%13s  %10s  ", grouped(group->sides[0].samples).text,
                          grouped(group->sides[1].samples).text);
            print_label(&groups, group, view->text);
            buffer_u8(view->text, '\n');
        }
    }
    end_list(&groups, view);
}
