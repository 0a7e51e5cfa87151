#include "profile/llvm/collect.h"

#include "base/random.h"

static bool check_alike(const struct llvm_collector *c, struct llvm_heading heading,
                        struct error *err)
{
    static const struct {
        uint64_t flag;
        const char *without, *with;
    } MEANINGS[] = {
        {LLVM_IR, "front-end counters", "IR-level counters"},
        {LLVM_BYTE_COUNTERS, "counting counters", "one-byte counters"},
        {LLVM_ENTRY_ONLY, "counters for blocks", "counters for function entries only"},
        {LLVM_ENTRY_FIRST, "counters in the usual order", "the entry block's counter first"},
        {LLVM_LOOP_ENTRIES, "no counters for loop entries", "counters for loop entries"},
    };
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++) {
        bool has = heading.flags & MEANINGS[i].flag, had = c->first_flags & MEANINGS[i].flag;
        if (has != had)
            return FAIL(err, heading.path,
                        "build everything with the same flags, or merge each sort by itself",
                        "it has %s, but %s has %s", has ? MEANINGS[i].with : MEANINGS[i].without,
                        c->first_path, had ? MEANINGS[i].with : MEANINGS[i].without);
    }
    return true;
}

/* llvm-profdata knows a front-end profile only by the directive :fe, and checks nothing until some
 * input has had a flag. */
static bool check_as_llvm_does(const struct llvm_profile *sum, struct llvm_heading heading,
                               struct error *err)
{
    uint64_t others = LLVM_ENTRY_FIRST | LLVM_LOOP_ENTRIES;
    bool clash = sum->declares_front_end != heading.declares_front_end ||
                 (sum->flags & LLVM_ENTRY_ONLY && heading.flags & others) ||
                 (heading.flags & LLVM_ENTRY_ONLY && sum->flags & others);
    return !clash || (!sum->flags && !sum->declares_front_end) ||
           FAIL(err, heading.path, "merge each sort by itself",
                "its sort of instrumentation is not that of the inputs before it");
}

bool llvm_check_heading(struct llvm_collector *c, struct llvm_heading heading, struct error *err)
{
    struct llvm_profile *sum = &c->sum.profile;
    bool is_lenient = c->options->imitated_release != 0;
    if (is_lenient && !check_as_llvm_does(sum, heading, err))
        return false;
    if (heading.has_counters && !c->first_path) {
        c->first_path = heading.path;
        c->first_flags = heading.flags;
        sum->flags = is_lenient ? sum->flags : 0;
    }
    if (heading.has_counters && !check_alike(c, heading, is_lenient ? &c->result->mix : err) &&
        !is_lenient)
        return false;
    if (heading.has_counters || is_lenient || !c->first_path)
        sum->flags |= heading.flags & ~(LLVM_DEBUG_CORRELATED | LLVM_MEMPROF);
    sum->declares_front_end |= heading.declares_front_end;
    return true;
}

static bool is_new_key(struct table *known, uint64_t key)
{
    uint32_t next = (uint32_t)known->count;
    return table_intern(known, key, next) == next;
}

void llvm_collect_id(struct llvm_collector *c, struct llvm_binary_id id)
{
    if (is_new_key(&c->known_ids, hash_bytes(id.bytes, id.size)))
        llvm_add_binary_id(&c->sum.profile, id.bytes, id.size);
}

void llvm_collect_vtables(struct llvm_collector *c, const llvm_symbol_vector *vtables)
{
    struct llvm_profile *sum = &c->sum.profile;
    for (size_t i = 0; i < vtables->count; i++) {
        struct llvm_symbol symbol = vtables->items[i];
        if (!is_new_key(&c->known_vtables, symbol.hash))
            continue;
        symbol.name = arena_string(&sum->arena, symbol.name, strlen(symbol.name));
        VECTOR_PUSH(&sum->vtables, symbol);
    }
}

/* A reservoir: once it is full, each trace seen has the same chance of being in it. */
void llvm_collect_trace(struct llvm_collector *c, struct llvm_trace *trace)
{
    struct llvm_profile *sum = &c->sum.profile;
    struct llvm_trace spare = *trace;
    trace->functions = (u64_vector){0};
    spare.functions.count = MINIMUM(spare.functions.count, c->options->trace_length);
    if (spare.functions.count) {
        sum->traces_seen = add_saturating(sum->traces_seen, 1);
        if (sum->traces.count < c->options->trace_count) {
            VECTOR_PUSH(&sum->traces, spare);
            return;
        }
        uint64_t place = random_next(&c->random_state) % sum->traces_seen;
        if (place < sum->traces.count) {
            struct llvm_trace evicted = sum->traces.items[place];
            sum->traces.items[place] = spare;
            spare = evicted;
        }
    }
    VECTOR_FREE(&spare.functions);
}

void llvm_collect_profile(struct llvm_collector *c, const char *path, struct llvm_profile *profile,
                          uint64_t weight)
{
    const struct llvm_listener *listener = &c->options->listener;
    struct llvm_profile *sum = &c->sum.profile;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *record = &profile->functions.items[i];
        enum llvm_conflict conflict = llvm_sum_add(&c->sum, record, weight);
        if (conflict != LLVM_NO_CONFLICT)
            listener->conflict(listener->context, path, record->name, conflict);
    }
    for (size_t i = 0; i < profile->binary_ids.count; i++)
        llvm_collect_id(c, profile->binary_ids.items[i]);
    llvm_collect_vtables(c, &profile->vtables);
    uint64_t seen_before = sum->traces_seen;
    for (size_t i = 0; i < profile->traces.count; i++) {
        struct llvm_trace *trace = &profile->traces.items[i];
        if (!c->options->imitated_release)
            trace->weight = multiply_saturating(trace->weight, weight);
        llvm_collect_trace(c, trace);
    }
    if (sum->traces_seen != seen_before)
        sum->traces_seen =
            MAXIMUM(sum->traces_seen, add_saturating(seen_before, profile->traces_seen));
    heap_profile_add(&sum->heap, &profile->heap, weight);
    c->result->has_full_schema |=
        profile->heap.fields & ~(HEAP_COMPILER_FIELDS | HEAP_TRAILER_FIELDS);
    if (profile->functions.count)
        llvm_origins_add(&c->result->origins, profile->format, profile->version);
}

void llvm_collector_finish(struct llvm_collector *c)
{
    llvm_sum_finish(&c->sum);
    c->result->profile = c->sum.profile;
    table_free(&c->known_ids);
    table_free(&c->known_vtables);
}
