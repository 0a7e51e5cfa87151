#include "jit/gdb_list.h"

#include "base/random.h"

#include <errno.h>

struct seen_entry {
    const struct gdb_entry *entry;
    uint64_t fingerprint;
};

/* An image holds its load addresses, so equal ones describe the same code. */
static uint64_t fingerprint(const struct gdb_entry *entry)
{
    const uint8_t *bytes = entry->image;
    uint64_t hash = entry->size;
    for (uint64_t at = 0; bytes && at + 8 <= entry->size; at += 8) {
        hash = (hash ^ load_u64(bytes + at)) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return mix_bits(hash);
}

/* From 1; 0 if the entry is new. */
static uint64_t position_of(const struct gdb_history *history, const struct gdb_entry *entry)
{
    uint64_t position = address_map_get(&history->positions, (uintptr_t)entry);
    if (position == 0 || position > FALLIBLE_COUNT(&history->entries, struct seen_entry))
        return 0;
    const struct seen_entry *seen =
        &FALLIBLE_ITEMS(&history->entries, struct seen_entry)[position - 1];
    return seen->entry == entry && seen->fingerprint == fingerprint(entry) ? position : 0;
}

/* An object may be freed and then made again, alike in every way. A new neighbour gives that away.
 */
static uint64_t position_of_old_part(const struct gdb_history *history,
                                     const struct gdb_entry *entry)
{
    uint64_t position = position_of(history, entry);
    if (position == 0 || !entry->older)
        return position;
    uint64_t older = position_of(history, entry->older);
    return older > 0 && older < position ? position : 0;
}

int gdb_visit_new_objects(struct gdb_history *history, gdb_visitor *visit, void *context)
{
    struct fallible_buffer fresh = {0};
    uint64_t kept = 0;
    for (const struct gdb_entry *entry = history->descriptor->newest;
         entry && !(kept = position_of_old_part(history, entry)); entry = entry->older)
        FALLIBLE_PUSH(&fresh, struct seen_entry, entry, fingerprint(entry));
    /* What was newer than the first old entry has been freed. */
    history->entries.size = kept * sizeof(struct seen_entry);
    history->entries.failed = false;

    size_t count = FALLIBLE_COUNT(&fresh, struct seen_entry);
    bool going_on = !fresh.failed && address_map_reserve(&history->positions, count);
    int first_failure = going_on ? 0 : ENOMEM;
    while (going_on && count-- > 0) {
        const struct seen_entry *seen = &FALLIBLE_ITEMS(&fresh, struct seen_entry)[count];
        int failure = visit(context, seen->entry->image, seen->entry->size);
        first_failure = first_failure ? first_failure : failure;
        going_on = failure == 0 || failure == ENOEXEC || failure == EFAULT;
        if (going_on) {
            fallible_add(&history->entries, seen, sizeof *seen);
            address_map_set(&history->positions, (uintptr_t)seen->entry, ++kept);
        }
    }
    fallible_free(&fresh);
    return first_failure;
}

void gdb_history_free(struct gdb_history *history)
{
    fallible_free(&history->entries);
    address_map_free(&history->positions);
}
