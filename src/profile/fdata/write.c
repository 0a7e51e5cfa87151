#include "profile/fdata/fdata.h"

enum { DRAIN_SIZE = 1 << 20 };

static int compare_symbols(const void *left, const void *right, void *context)
{
    const struct fdata_symbol *symbols = context;
    const struct fdata_symbol *a = &symbols[*(const uint32_t *)left];
    const struct fdata_symbol *b = &symbols[*(const uint32_t *)right];
    return a->kind != b->kind ? a->kind - b->kind : strcmp(a->spelling, b->spelling);
}

/* Each symbol's place in the order of kind and name. Memory accesses thus come last, where BOLT
 * looks for them. */
static uint32_t *rank_symbols(const struct fdata *sum)
{
    size_t count = sum->symbols.count;
    uint32_t *order = ALLOCATE(uint32_t, count), *ranks = ALLOCATE(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_symbols, sum->symbols.items);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    free(order);
    return ranks;
}

struct ordering {
    const struct fdata_entry *entries;
    uint32_t *ranks;
};

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct ordering *o = context;
    const struct fdata_key *a = &o->entries[*(const uint32_t *)left].key;
    const struct fdata_key *b = &o->entries[*(const uint32_t *)right].key;
    if (a->from != b->from)
        return compare_u64(o->ranks[a->from], o->ranks[b->from]);
    if (a->from_offset != b->from_offset)
        return compare_u64(a->from_offset, b->from_offset);
    return compare_u64(o->ranks[a->to], o->ranks[b->to]) ?: compare_u64(a->to_offset, b->to_offset);
}

static void write_number(struct buffer *out, uint64_t number, unsigned base, char after)
{
    char text[24], *end = text + sizeof text, *at = end;
    *--at = after;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    buffer_bytes(out, at, (size_t)(end - at));
}

static void write_place(struct buffer *out, const struct fdata_symbol *symbol, uint64_t offset)
{
    write_number(out, symbol->kind, 10, ' ');
    buffer_bytes(out, symbol->spelling, symbol->length);
    buffer_u8(out, ' ');
    write_number(out, offset, 16, ' ');
}

static void write_entry(const struct fdata *sum, const struct fdata_entry *entry,
                        struct buffer *out)
{
    bool is_memory = fdata_is_memory(sum, &entry->key);
    write_place(out, &sum->symbols.items[entry->key.from], entry->key.from_offset);
    if (is_memory || !sum->heading.has_samples)
        write_place(out, &sum->symbols.items[entry->key.to], entry->key.to_offset);
    if (!is_memory && !sum->heading.has_samples)
        write_number(out, entry->total.mispredicted, 10, ' ');
    write_number(out, entry->total.count, 10, '\n');
}

void fdata_write(const struct fdata *sum, struct buffer *out,
                 void (*drain)(void *context, struct buffer *out), void *context)
{
    const struct fdata_heading *heading = &sum->heading;
    if (heading->is_bolted)
        buffer_text(out, "boltedcollection\n");
    if (heading->has_samples)
        buffer_printf(out, "no_lbr%s%s\n", *heading->event ? " " : "", heading->event);
    struct ordering ordering = {sum->entries.items, rank_symbols(sum)};
    uint32_t *order = ALLOCATE(uint32_t, sum->entries.count);
    size_t count = 0;
    for (uint32_t i = 0; i < sum->entries.count; i++)
        if (sum->entries.items[i].is_listed)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, compare_entries, &ordering);
    for (size_t i = 0; i < count; i++) {
        write_entry(sum, &sum->entries.items[order[i]], out);
        if (drain && out->size >= DRAIN_SIZE)
            drain(context, out);
    }
    free(order);
    free(ordering.ranks);
}
