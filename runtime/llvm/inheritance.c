#include "inheritance.h"

#include "counts.h"
#include "inherited_format.h"
#include "slots.h"
#include "store/memory.h"

#include <sys/mman.h>

enum { DESCENDANT_LIMIT = 65534 };

/* Shared with all descendants, which add their ids. With %p those name their files. */
static struct descendants {
    uint64_t count;
    uint32_t ids[DESCENDANT_LIMIT];
} * descendants;
static uint64_t first_descendant; /* the count at this process's first fork */
static bool has_forked;

/* The parent's counters, and then its bitmap. The slot itself changes as soon as the parent runs.
 */
static uint8_t *snapshot;

static size_t snapshot_size(void)
{
    return module.counters.size + module.bitmap.size;
}

static struct inherited_counts *inherited_in(uint8_t *image)
{
    return (struct inherited_counts *)(image_mark(image) + 1);
}

static struct slot_counters counters_in(uint8_t *image)
{
    return (struct slot_counters){image + slot_plan.records,
                                  module.record_count,
                                  module.shape.size,
                                  module.shape.counter_count,
                                  (uint64_t *)(image + slot_plan.counters),
                                  module.counters.size / 8};
}

void inheritance_before_fork(void)
{
    if (!module.inherits_counts)
        return;
    if (!descendants) {
        long mapped = SYSTEM_CALL(CALL_MMAP, NULL, sizeof *descendants, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1);
        descendants = mapped < 0 ? NULL : (struct descendants *)mapped;
    }
    if (descendants && !has_forked)
        first_descendant = __atomic_load_n(&descendants->count, __ATOMIC_RELAXED);
    has_forked = true;
    snapshot = take_pages(snapshot_size());
    if (snapshot)
        counts_copy(snapshot, snapshot + module.counters.size);
}

void inheritance_in_parent(void)
{
    return_pages(snapshot, snapshot_size());
    snapshot = NULL;
}

/* Writes only what changes, so that the pages of code that never ran stay clean. */
static void set_if_different(uint64_t *word, uint64_t value)
{
    if (*word != value)
        *word = value;
}

static void record_inherited(uint8_t *image)
{
    struct inherited_counts *inherited = inherited_in(image);
    struct slot_counters slot = counters_in(image);
    for (size_t i = 0, first, end; i < slot.record_count; i++)
        set_if_different(&inherited->words[i], sum_of_record(&slot, i, &first, &end));
    for (size_t i = 0; i < slot.counter_count; i++)
        set_if_different(&inherited->words[slot.record_count + i], word_at(snapshot + 8 * i));
    __atomic_store_n(&inherited->is_pending, true, __ATOMIC_RELEASE);
    uint64_t index = descendants ? increment_shared_word(&descendants->count) : DESCENDANT_LIMIT;
    if (index < DESCENDANT_LIMIT)
        descendants->ids[index] = system_process_id();
}

void inheritance_in_child(uint8_t *image)
{
    has_forked = false;
    if (!snapshot)
        return;
    counts_add_counters(0, snapshot, module.counters.size);
    if (image)
        record_inherited(image);
    inheritance_in_parent();
}

void inheritance_keep(uint8_t *image)
{
    if (module.inherits_counts && image)
        set_if_different(&inherited_in(image)->is_pending, false);
}

void inheritance_withdraw(uint8_t *image)
{
    if (!module.inherits_counts || !inherited_in(image)->is_pending)
        return;
    struct slot_counters slot = counters_in(image);
    withdraw_inherited(&slot, inherited_in(image));
    inheritance_keep(image);
}

void inheritance_settle_descendants(struct store *store)
{
    if (!has_forked || !descendants)
        return;
    if (store->pid_count == 0) {
        slots_visit_abandoned(store, inheritance_withdraw);
        return;
    }
    uint64_t count = __atomic_load_n(&descendants->count, __ATOMIC_RELAXED);
    for (uint64_t i = first_descendant; i < count && i < DESCENDANT_LIMIT; i++) {
        store_set_path_of(store, descendants->ids[i]);
        slots_visit_abandoned(store, inheritance_withdraw);
    }
    store_renew_path(store);
}
