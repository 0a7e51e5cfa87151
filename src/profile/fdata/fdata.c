#include "profile/fdata/fdata.h"

#include "base/random.h"

#include <inttypes.h>

static bool are_alike(const struct fdata_heading *a, const struct fdata_heading *b)
{
    return a->has_samples == b->has_samples && a->is_bolted == b->is_bolted;
}

static const char *keep_string(struct fdata *sum, const char *text)
{
    return arena_string(&sum->strings, text, strlen(text));
}

void fdata_add_heading(struct fdata *sum, struct fdata_heading heading)
{
    if (!heading.path)
        return;
    struct fdata_heading *known =
        !sum->heading.path || are_alike(&sum->heading, &heading) ? &sum->heading : &sum->unlike;
    if (!known->path) {
        *known = heading;
        known->event = keep_string(sum, heading.event);
        known->path = keep_string(sum, heading.path);
    } else if (strcmp(known->event, heading.event) != 0) {
        known->event = "";
    }
}

bool fdata_check_headings(const struct fdata *sum, struct error *err)
{
    const struct fdata_heading *a = &sum->heading, *b = &sum->unlike;
    if (!b->path)
        return true;
    if (a->has_samples != b->has_samples)
        return FAIL(err, (a->has_samples ? a : b)->path, "keep samples and branches apart",
                    "it holds samples (no_lbr), but %s holds branches",
                    (a->has_samples ? b : a)->path);
    return FAIL(err, (a->is_bolted ? a : b)->path, "keep the two kinds apart",
                "it was taken on BOLT's output (boltedcollection), but %s was not",
                (a->is_bolted ? b : a)->path);
}

struct search {
    const struct fdata *sum;
    const struct fdata_symbol *symbol;
    const struct fdata_key *key;
};

static bool is_sought_symbol(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct fdata_symbol *a = &search->sum->symbols.items[index], *b = search->symbol;
    return a->kind == b->kind && a->length == b->length &&
           memcmp(a->spelling, b->spelling, a->length) == 0;
}

uint32_t fdata_intern_symbol(struct fdata *sum, struct fdata_symbol symbol)
{
    uint32_t index = table_intern_hashed(
        &sum->symbol_index, hash_bytes(symbol.spelling, symbol.length),
        (uint32_t)sum->symbols.count, is_sought_symbol, &(struct search){sum, .symbol = &symbol});
    if (index == sum->symbols.count) {
        symbol.spelling = arena_string(&sum->strings, symbol.spelling, symbol.length);
        VECTOR_PUSH(&sum->symbols, symbol);
    }
    return index;
}

uint32_t fdata_intern_name(struct fdata *sum, const char *name, uint32_t local_rank)
{
    struct buffer spelling = {0};
    for (const char *c = name; *c; c++) {
        if (*c == ' ' || *c == '\\')
            buffer_u8(&spelling, '\\');
        buffer_u8(&spelling, (uint8_t)*c);
    }
    if (local_rank)
        buffer_printf(&spelling, "/%" PRIu32, local_rank);
    uint32_t index =
        fdata_intern_symbol(sum, (struct fdata_symbol){(const char *)spelling.data ?: "",
                                                       (uint32_t)spelling.size, FDATA_SYMBOL});
    buffer_free(&spelling);
    return index;
}

uint32_t fdata_intern_outside(struct fdata *sum)
{
    return fdata_intern_symbol(
        sum,
        (struct fdata_symbol){FDATA_OUTSIDE_NAME, sizeof FDATA_OUTSIDE_NAME - 1, FDATA_OUTSIDE});
}

static bool is_sought_entry(const void *context, uint32_t index)
{
    const struct search *search = context;
    return fdata_same_key(&search->sum->entries.items[index].key, search->key);
}

uint32_t fdata_intern_entry(struct fdata *sum, struct fdata_key key)
{
    uint64_t hash =
        mix_bits(mix_bits((uint64_t)key.from << 32 | key.to) + key.from_offset) + key.to_offset;
    uint32_t index = table_intern_hashed(&sum->entry_index, hash, (uint32_t)sum->entries.count,
                                         is_sought_entry, &(struct search){sum, .key = &key});
    if (index == sum->entries.count)
        VECTOR_PUSH(&sum->entries, (struct fdata_entry){key, .follower = NO_INDEX});
    return index;
}

void fdata_add_counts(struct fdata *sum, uint32_t index, struct fdata_counts counts,
                      uint64_t weight)
{
    struct fdata_entry *entry = &sum->entries.items[index];
    struct fdata_counts *total = &entry->total;
    total->count = add_saturating(total->count, multiply_saturating(counts.count, weight));
    total->mispredicted =
        add_saturating(total->mispredicted, multiply_saturating(counts.mispredicted, weight));
    entry->is_listed = true;
}

void fdata_add(struct fdata *sum, const struct fdata *part)
{
    fdata_add_heading(sum, part->heading);
    fdata_add_heading(sum, part->unlike);
    uint32_t *symbols = ALLOCATE(uint32_t, part->symbols.count);
    for (size_t i = 0; i < part->symbols.count; i++)
        symbols[i] = fdata_intern_symbol(sum, part->symbols.items[i]);
    for (size_t i = 0; i < part->entries.count; i++) {
        const struct fdata_entry *entry = &part->entries.items[i];
        struct fdata_key key = entry->key;
        key.from = symbols[key.from];
        key.to = symbols[key.to];
        if (entry->is_listed)
            fdata_add_counts(sum, fdata_intern_entry(sum, key), entry->total, 1);
    }
    free(symbols);
}

const char *fdata_symbol_name(const struct fdata_symbol *symbol, struct buffer *name)
{
    name->size = 0;
    for (uint32_t i = 0; i < symbol->length; i++) {
        i += symbol->spelling[i] == '\\' && i + 1 < symbol->length;
        buffer_u8(name, (uint8_t)symbol->spelling[i]);
    }
    buffer_u8(name, 0);
    return (const char *)name->data;
}

void fdata_free(struct fdata *sum)
{
    VECTOR_FREE(&sum->symbols);
    VECTOR_FREE(&sum->entries);
    table_free(&sum->symbol_index);
    table_free(&sum->entry_index);
    arena_free(&sum->strings);
    *sum = (struct fdata){0};
}
