#include "profile/llvm/sum.h"

#include "base/sort.h"

enum { ALL_KINDS = (1 << LLVM_VALUE_KINDS) - 1, FIRST_RELEASE_WITH_PSEUDO_COUNTS = 16 };

static uint64_t largest_count(const struct llvm_sum *sum)
{
    bool is_old = sum->imitated_release && sum->imitated_release < FIRST_RELEASE_WITH_PSEUDO_COUNTS;
    return is_old ? UINT64_MAX : LLVM_LARGEST_COUNT;
}

static bool is_pseudo(const struct llvm_sum *sum, const struct llvm_function *function)
{
    return function->counters && function->counters[0] > largest_count(sum);
}

static uint64_t index_key(const struct llvm_function *function)
{
    return function->name_hash + function->hash;
}

void llvm_sum_expect(const struct llvm_sum *sum, const struct llvm_function *record)
{
    table_prefetch(&sum->index, index_key(record));
    __builtin_prefetch(record->name);
}

struct search {
    const struct llvm_function *functions, *record;
};

static bool is_sought(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct llvm_function *function = &search->functions[index];
    return function->hash == search->record->hash && llvm_same_name(function, search->record);
}

static void add_function(struct llvm_sum *sum, struct llvm_function function)
{
    struct arena *arena = &sum->profile.arena;
    function.name = arena_string(arena, function.name, strlen(function.name));
    function.counters = ARENA_ARRAY(arena, uint64_t, function.counter_count);
    function.bitmap = arena_allocate(arena, function.bitmap_size, 1);
    function.sites = ARENA_ARRAY(arena, struct llvm_site, llvm_site_total(function.site_counts));
    function.summed_kinds = 0;
    sum->counter_total += function.counter_count;
    VECTOR_PUSH(&sum->profile.functions, function);
}

struct llvm_fit llvm_sum_place(struct llvm_sum *sum, const struct llvm_function *record)
{
    uint32_t next = (uint32_t)sum->profile.functions.count;
    struct llvm_fit fit = {
        .function = table_intern_hashed(&sum->index, index_key(record), next, is_sought,
                                        &(struct search){sum->profile.functions.items, record})};
    if (fit.function == next) {
        add_function(sum, *record);
        return (struct llvm_fit){next, ALL_KINDS, .is_new = true, .counters = true, .bitmap = true};
    }
    struct llvm_function *function = &sum->profile.functions.items[fit.function];
    fit.counters = function->counter_count == record->counter_count &&
                   is_pseudo(sum, function) == is_pseudo(sum, record);
    fit.bitmap = fit.counters && function->bitmap_size == record->bitmap_size;
    for (unsigned kind = 0; fit.bitmap && kind < LLVM_VALUE_KINDS; kind++)
        if (function->site_counts[kind] == record->site_counts[kind])
            fit.kinds |= (uint8_t)(1 << kind);
    if (!is_pseudo(sum, record))
        function->summed_kinds |= fit.kinds;
    return fit;
}

enum llvm_conflict llvm_fit_conflict(struct llvm_fit fit)
{
    return !fit.counters            ? LLVM_COUNTER_MISMATCH
           : !fit.bitmap            ? LLVM_BITMAP_MISMATCH
           : fit.kinds != ALL_KINDS ? LLVM_SITE_MISMATCH
                                    : LLVM_NO_CONFLICT;
}

static bool add_weighted(uint64_t *total, uint64_t count, uint64_t weight, uint64_t largest)
{
    bool overflows = __builtin_mul_overflow(count, weight, &count) ||
                     __builtin_add_overflow(*total, count, total) || *total > largest;
    if (overflows)
        *total = largest;
    return !overflows;
}

bool llvm_sum_counters(const struct llvm_sum *sum, struct llvm_function *function,
                       const uint64_t *counters, uint64_t weight)
{
    uint64_t largest = largest_count(sum);
    bool fits = true;
    for (uint32_t i = 0; i < function->counter_count; i++)
        fits &= add_weighted(&function->counters[i], counters[i], weight, largest);
    return fits;
}

static void exchange_keys(struct llvm_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (struct llvm_value){~values[i].count, ~values[i].value};
}

/* Stable. */
static void sort_by_falling_count(struct llvm_value *values, size_t count)
{
    exchange_keys(values, count);
    sort_by_key(values, count, sizeof *values);
    exchange_keys(values, count);
}

/* Targets without a name all have the value 0. They stay apart, the most frequent first. */
static void sort_by_value(struct llvm_value *values, size_t count)
{
    sort_by_key(values, count, sizeof *values);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && values[end].value == values[start].value;)
            end++;
        if (end - start > 1)
            sort_by_falling_count(values + start, end - start);
    }
}

static void append_value(struct llvm_sum *sum, struct llvm_site *site, struct llvm_value value)
{
    if (site->count == site->capacity) {
        site->capacity = MAXIMUM(2 * site->capacity, 2);
        struct llvm_value *larger =
            ARENA_ARRAY(&sum->profile.arena, struct llvm_value, site->capacity);
        if (site->count)
            memcpy(larger, site->values, site->count * sizeof value);
        site->values = larger;
    }
    site->values[site->count++] = value;
}

bool llvm_sum_site(struct llvm_sum *sum, struct llvm_site *site, bool is_new,
                   struct llvm_value *values, uint32_t count, uint64_t weight)
{
    if (count == 0)
        return true;
    if (!is_new) {
        sort_by_value(site->values, site->count);
        if (sum->imitated_release)
            sort_by_key(values, count, sizeof *values);
        else
            sort_by_value(values, count);
    }
    bool fits = true;
    uint32_t known = site->count;
    for (uint32_t i = 0, at = 0; i < count; i++) {
        while (at < known && site->values[at].value < values[i].value)
            at++;
        if (at < known && site->values[at].value == values[i].value) {
            fits &= add_weighted(&site->values[at++].count, values[i].count, weight, UINT64_MAX);
            continue;
        }
        struct llvm_value value = {.value = values[i].value};
        fits &= add_weighted(&value.count, values[i].count,
                             sum->imitated_release && !is_new ? 1 : weight, UINT64_MAX);
        append_value(sum, site, value);
    }
    if (site->count > LLVM_SITE_VALUE_LIMIT) {
        if (!is_new)
            sort_by_value(site->values, site->count);
        sort_by_falling_count(site->values, site->count);
        site->count = LLVM_SITE_VALUE_LIMIT;
    }
    return fits;
}

enum llvm_conflict llvm_sum_add(struct llvm_sum *sum, const struct llvm_function *record,
                                uint64_t weight)
{
    struct llvm_fit fit = llvm_sum_place(sum, record);
    struct llvm_function *function = &sum->profile.functions.items[fit.function];
    if (!fit.counters)
        return LLVM_COUNTER_MISMATCH;
    if (is_pseudo(sum, record) && !fit.is_new) {
        function->counters[0] = MAXIMUM(function->counters[0], record->counters[0]);
        return LLVM_NO_CONFLICT;
    }
    if (is_pseudo(sum, record) && !sum->imitated_release)
        weight = 1;
    bool fits = true;
    if (fit.is_new && weight == 1)
        memcpy(function->counters, record->counters, record->counter_count * sizeof(uint64_t));
    else
        fits = llvm_sum_counters(sum, function, record->counters, weight);
    for (uint32_t i = 0; fit.bitmap && i < record->bitmap_size; i++)
        function->bitmap[i] |= record->bitmap[i];
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        for (uint32_t i = 0; fit.kinds >> kind & 1 && i < record->site_counts[kind]; i++) {
            const struct llvm_site *site = llvm_site_at(record, kind, i);
            fits &= llvm_sum_site(sum, llvm_site_at(function, kind, i), fit.is_new, site->values,
                                  site->count, weight);
        }
    return fits ? llvm_fit_conflict(fit) : LLVM_OVERFLOW;
}

struct ranked {
    uint64_t key; /* eight bytes of the name, the first highest */
    const struct llvm_function *function;
};

static int compare_ranked(const void *a, const void *b)
{
    const struct llvm_function *x = ((const struct ranked *)a)->function;
    const struct llvm_function *y = ((const struct ranked *)b)->function;
    return strcmp(x->name, y->name) ?: compare_u64(x->hash, y->hash);
}

/* Mangled names have long beginnings in common, and comparing them pair by pair is slow. So they
 * are split by eight bytes at a time. Their first `shared` bytes are equal. */
static void sort_by_name(struct ranked *items, size_t count, size_t shared)
{
    enum { FEW = 8, DEEPEST = 1024 };
    if (count <= FEW || shared > DEEPEST) {
        qsort(items, count, sizeof *items, compare_ranked);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(items[i + PREFETCH_DISTANCE].function->name + shared);
        const char *rest = items[i].function->name + shared;
        uint64_t key = 0;
        memcpy(&key, rest, strnlen(rest, sizeof key));
        items[i].key = __builtin_bswap64(key);
    }
    sort_by_key(items, count, sizeof *items);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && items[end].key == items[start].key;)
            end++;
        bool names_go_on = (uint8_t)items[start].key != 0;
        if (end - start > 1)
            sort_by_name(items + start, end - start, names_go_on ? shared + 8 : SIZE_MAX);
    }
}

static void sort_functions(struct llvm_profile *profile)
{
    size_t count = profile->functions.count;
    struct ranked *order = ALLOCATE(struct ranked, count);
    for (size_t i = 0; i < count; i++)
        order[i].function = &profile->functions.items[i];
    sort_by_name(order, count, 0);
    struct llvm_function *sorted = ALLOCATE(struct llvm_function, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = *order[i].function;
    free(profile->functions.items);
    profile->functions.items = sorted;
    profile->functions.capacity = count;
    free(order);
}

static int compare_ids(const void *a, const void *b)
{
    const struct llvm_binary_id *x = a, *y = b;
    return memcmp(x->bytes, y->bytes, MINIMUM(x->size, y->size)) ?: compare_u64(x->size, y->size);
}

void llvm_sum_finish(struct llvm_sum *sum)
{
    struct llvm_profile *profile = &sum->profile;
    table_free(&sum->index);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
            for (uint32_t j = 0; j < function->site_counts[kind]; j++) {
                struct llvm_site *site = llvm_site_at(function, kind, j);
                if (function->summed_kinds >> kind & 1)
                    sort_by_value(site->values, site->count);
                sort_by_falling_count(site->values, site->count);
            }
    }
    sort_functions(profile);
    VECTOR_SORT(&profile->binary_ids, compare_ids);
    VECTOR_SORT_BY_KEY(&profile->vtables);
}

void llvm_sum_records(struct llvm_profile *profile)
{
    llvm_function_vector records = profile->functions;
    struct llvm_sum sum = {.profile = *profile};
    sum.profile.functions = (llvm_function_vector){0};
    for (size_t i = 0; i < records.count; i++)
        llvm_sum_add(&sum, &records.items[i], 1);
    llvm_sum_finish(&sum);
    VECTOR_FREE(&records);
    *profile = sum.profile;
}

static bool has_run(const struct llvm_function *function)
{
    for (uint32_t i = 0; i < function->bitmap_size; i++)
        if (function->bitmap[i])
            return true;
    return llvm_largest_counter(function) > 0;
}

void llvm_make_sparse(struct llvm_profile *profile)
{
    struct llvm_function *functions = profile->functions.items;
    size_t kept = 0;
    for (size_t start = 0, end; start < profile->functions.count; start = end) {
        bool keep = has_run(&functions[start]);
        for (end = start + 1;
             end < profile->functions.count && llvm_same_name(&functions[start], &functions[end]);)
            keep |= has_run(&functions[end++]);
        for (size_t i = start; keep && i < end; i++)
            functions[kept++] = functions[i];
    }
    profile->functions.count = kept;
}
