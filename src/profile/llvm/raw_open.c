/* The half of a raw profile that differs from run to run: its sections, counters and values. */
#include "base/sort.h"
#include "profile/llvm/counters.h"
#include "profile/llvm/raw.h"
#include "profile/llvm/slot.h"
#include "llvm/raw_header.h"

#include <inttypes.h>

static const uint64_t RAW_COUNT_LIMIT = 1ULL << 56;

static uint8_t place_field(uint8_t *end, unsigned size, unsigned count)
{
    uint8_t offset = (uint8_t)align_up(*end, size);
    *end = (uint8_t)(offset + size * count);
    return offset;
}

struct llvm_record_format llvm_record_format(uint32_t version, unsigned pointer_size)
{
    struct llvm_record_format format = {.pointer_size = (uint8_t)pointer_size,
                                        .kind_count = version >= 10 ? 3 : 2};
    uint8_t end = 16;
    format.counters = place_field(&end, pointer_size, version >= 11 ? 2 : 1);
    if (version >= 9)
        format.bitmap = place_field(&end, pointer_size, 1);
    format.address = place_field(&end, pointer_size, 1);
    format.values = place_field(&end, pointer_size, 1);
    format.counter_count = place_field(&end, 4, 1);
    format.site_counts = place_field(&end, 2, format.kind_count);
    if (version >= 9)
        format.bitmap_size = place_field(&end, 4, 1);
    format.size = (uint8_t)align_up(end, 8);
    return format;
}

static bool is_magic(uint64_t word)
{
    return word == LLVM_RAW_MAGIC_64 || word == LLVM_RAW_MAGIC_32;
}

bool llvm_is_raw(const uint8_t *data, size_t size)
{
    return size >= 8 && (is_magic(load_u64(data)) || is_magic(__builtin_bswap64(load_u64(data))));
}

static size_t vtable_size(const struct llvm_raw *raw)
{
    return raw->format.pointer_size == 8 ? 24 : 16;
}

static uint64_t load_address(const struct llvm_raw *raw, const uint8_t *at)
{
    return raw->format.pointer_size == 8 ? source_u64(&raw->source, at)
                                         : source_u32(&raw->source, at);
}

static bool read_header(struct llvm_raw *raw, struct cursor *in, uint64_t *header,
                        struct error *err)
{
    const struct file *file = raw->source.file;
    raw->start = cursor_here(in);
    if (!llvm_is_raw(raw->start, cursor_left(in)) || in->pos % 8)
        return DAMAGED(err, file, raw->start, "the magic number of a raw profile is missing");
    raw->source.big_endian = !is_magic(load_u64(raw->start));
    for (enum header_field field = MAGIC; field < HEADER_FIELDS; field++) {
        if (raw->version < FIELD_SINCE_VERSION[field])
            continue;
        const uint8_t *at = cursor_bytes(in, 8);
        if (!at)
            return DAMAGED(err, file, cursor_here(in), "the file ends inside a header");
        header[field] = source_u64(&raw->source, at);
        raw->version = (uint32_t)header[VERSION];
        if (field == VERSION && (raw->version < LLVM_OLDEST_RAW || raw->version > LLVM_NEWEST_RAW))
            return FAIL(err, file->path,
                        "convert it with `merge --text` of its compiler's own llvm-profdata",
                        "at offset %zu: the raw version is %" PRIu32 ", and hone reads %d to %d",
                        in->pos - 8, raw->version, LLVM_OLDEST_RAW, LLVM_NEWEST_RAW);
    }
    raw->flags = header[VERSION] & LLVM_FLAGS;
    raw->format = llvm_record_format(raw->version, header[MAGIC] == LLVM_RAW_MAGIC_64 ? 8 : 4);
    raw->records_file = file;
    raw->record_count = header[RECORD_COUNT];
    raw->counters_delta = header[COUNTERS_DELTA];
    raw->bitmap_delta = header[BITMAP_DELTA];
    raw->relative_records = true;
    return true;
}

/* Leaves `in` at the value data. */
static bool find_sections(struct llvm_raw *raw, struct cursor *in, const uint64_t *header,
                          struct error *err)
{
    struct cursor unused;
    const struct {
        const char *name;
        uint64_t count;
        size_t item_size;
        struct cursor *content;
    } sections[] = {
        {"the binary ids section", header[BINARY_IDS_SIZE], 1, &raw->binary_ids},
        {"the function records section", header[RECORD_COUNT], raw->format.size, &raw->records},
        {"the padding before the counters", header[PAD_BEFORE_COUNTERS], 1, &unused},
        {"the counters section", header[COUNTER_COUNT], llvm_raw_counter_size(raw), &raw->counters},
        {"the padding after the counters", header[PAD_AFTER_COUNTERS], 1, &unused},
        {"the bitmap section", header[BITMAP_SIZE], 1, &raw->bitmap},
        {"the padding after the bitmap", header[PAD_AFTER_BITMAP], 1, &unused},
        {"the uniform counters section", header[UNIFORM_COUNT], 8, &unused},
        {"the padding after the uniform counters", header[PAD_AFTER_UNIFORM], 1, &unused},
        {"the names section", header[NAMES_SIZE], 1, &raw->names},
        {"the padding after the names", -header[NAMES_SIZE] % 8, 1, &unused},
        {"the vtable records section", header[VTABLE_COUNT], vtable_size(raw), &raw->vtables},
        {"the vtable names section", header[VTABLE_NAMES_SIZE], 1, &raw->vtable_names},
        {"the padding after the vtable names", -header[VTABLE_NAMES_SIZE] % 8, 1, &unused},
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!take_items(raw->source.file, in, sections[i].count, sections[i].item_size,
                        sections[i].name, sections[i].content, err))
            return false;
        if (sections[i].count >= UINT32_MAX)
            return DAMAGED(err, raw->source.file, sections[i].content->data,
                           "%s exceeds the limit of 2^32 entries", sections[i].name);
    }
    struct llvm_binary_id id;
    for (struct cursor ids = raw->binary_ids; cursor_left(&ids);)
        if (!llvm_take_binary_id(&raw->source, &ids, &id, err))
            return false;
    return true;
}

static bool check_counters(struct llvm_raw *raw, struct error *err)
{
    size_t count = raw->counters.size / 8;
    if (raw->flags & LLVM_BYTE_COUNTERS) {
        raw->count_bound = 1;
        return true;
    }
    uint64_t bits = counters_union(raw->counters.data, count);
    raw->count_bound = source_u64(&raw->source, (const uint8_t *)&bits);
    for (size_t i = 0; i < count && raw->count_bound > RAW_COUNT_LIMIT; i++) {
        uint64_t value = llvm_raw_counter(raw, i);
        bool is_unset_timestamp = value == UINT64_MAX && raw->flags & LLVM_TEMPORAL;
        if (value > RAW_COUNT_LIMIT && !is_unset_timestamp)
            return DAMAGED(err, raw->source.file, raw->counters.data + 8 * i,
                           "a counter is %" PRIu64 ", more than the 2^56 that a process can reach",
                           value);
    }
    return true;
}

static void add_sites(struct llvm_raw *raw, uint32_t record, uint32_t kind,
                      const struct llvm_value_block *block)
{
    const uint8_t *at = block->values[kind];
    for (uint32_t index = 0; index < block->site_counts[kind]; index++) {
        uint32_t count = block->value_counts[kind][index];
        if (count)
            VECTOR_PUSH(&raw->sites, (struct llvm_raw_site){record, kind, index,
                                                            (uint32_t)raw->values.count, count});
        for (; count > 0; count--, at += LLVM_VALUE_SIZE)
            VECTOR_PUSH(&raw->values, (struct llvm_value){source_u64(&raw->source, at),
                                                          source_u64(&raw->source, at + 8)});
    }
}

/* There is a block for each record that has sites. */
static bool read_values(struct llvm_raw *raw, struct cursor *in, struct error *err)
{
    const size_t stride = raw->format.size, record_count = raw->record_count;
    const bool has_vtable_sites = raw->format.kind_count > LLVM_VTABLE;
    const uint8_t *site_counts = raw->records.data + raw->format.site_counts;
    for (size_t i = 0; i < record_count; i++) {
        const uint8_t *counts = site_counts + i * stride;
        if (!load_u32(counts) && !(has_vtable_sites && load_u16(counts + 4)))
            continue;
        const uint8_t *start = cursor_here(in);
        struct llvm_value_block block;
        if (!llvm_take_value_block(&raw->source, in, &block, err))
            return false;
        for (uint32_t kind = 0; kind < LLVM_VALUE_KINDS; kind++) {
            uint32_t declared = llvm_raw_site_count(raw, llvm_raw_record(raw, i), kind);
            if (block.site_counts[kind] != declared)
                return DAMAGED(err, raw->source.file, start,
                               "the value data has %" PRIu32 " sites of kind %" PRIu32
                               ", but its function record has %" PRIu32,
                               block.site_counts[kind], kind, declared);
            add_sites(raw, (uint32_t)i, kind, &block);
        }
    }
    return true;
}

enum { FILTER_BITS = 16 };

static size_t filter_slot(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS);
}

/* Addresses differ from run to run, and few functions are call targets. So the targets go into a
 * table, behind a filter that stays in the cache, and the records stream past it. */
static void name_call_targets(struct llvm_raw *raw)
{
    struct table targets = {0};
    uint8_t *filter = NULL;
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        for (uint32_t j = 0; j < site.count && site.kind == LLVM_CALL_TARGET; j++) {
            uint64_t *value = &raw->values.items[site.first + j].value;
            filter = filter ? filter : allocate(1 << FILTER_BITS, 1);
            filter[filter_slot(*value)] |= *value != 0;
            *value = table_intern(&targets, *value, (uint32_t)targets.count);
        }
    }
    if (!filter)
        return;
    uint64_t *hashes = ALLOCATE(uint64_t, targets.count);
    for (size_t i = 0; i < raw->record_count; i++) {
        const uint8_t *record = llvm_raw_record(raw, i);
        uint64_t address = load_address(raw, record + raw->format.address);
        uint32_t target =
            filter[filter_slot(address)] && address ? table_find(&targets, address) : NO_INDEX;
        if (target != NO_INDEX && !hashes[target])
            hashes[target] = source_u64(&raw->source, record);
    }
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        for (uint32_t j = site.first; j < site.first + site.count; j++)
            if (site.kind == LLVM_CALL_TARGET)
                raw->values.items[j].value = hashes[raw->values.items[j].value];
    }
    free(hashes);
    free(filter);
    table_free(&targets);
}

struct vtable {
    uint64_t address, size, name_hash;
};

/* An object points into its virtual table, not at its start. */
static void name_vtables(struct llvm_raw *raw)
{
    size_t count = raw->vtables.size / vtable_size(raw);
    struct vtable *vtables = ALLOCATE(struct vtable, count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = raw->vtables.data + i * vtable_size(raw);
        vtables[i] = (struct vtable){load_address(raw, at + 8),
                                     source_u32(&raw->source, at + 8 + raw->format.pointer_size),
                                     source_u64(&raw->source, at)};
    }
    sort_by_key(vtables, count, sizeof *vtables);
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        for (uint32_t j = 0; j < site.count && site.kind == LLVM_VTABLE; j++) {
            uint64_t *value = &raw->values.items[site.first + j].value;
            size_t below = COUNT_BELOW(vtables, count, *value + 1);
            const struct vtable *vtable = below ? &vtables[below - 1] : NULL;
            *value = vtable && *value - vtable->address < vtable->size ? vtable->name_hash : 0;
        }
    }
    free(vtables);
}

static bool correlate(struct llvm_raw *raw, struct llvm_correlator *correlator, struct error *err)
{
    if (raw->record_count > 0 || raw->counters.size == 0)
        return true;
    if (correlator)
        return correlator->supply(correlator, raw, err);
    return FAIL(err, raw->source.file->path, "name the unstripped binary with --binary",
                "it has counters but no function records, as after -fprofile-correlate");
}

/* With those that hone's runtime logged, if it was killed before it could publish them. */
static bool read_all_values(struct llvm_raw *raw, struct cursor *in, struct error *err)
{
    struct buffer recovered = {0};
    bool ok = llvm_read_slot(raw, *in, &recovered, err) && read_values(raw, in, err);
    if (ok && recovered.size) {
        struct cursor all = cursor_make(recovered.data, recovered.size);
        raw->sites.count = raw->values.count = 0;
        ok = read_values(raw, &all, err);
    }
    buffer_free(&recovered);
    if (ok && llvm_is_placeholder(raw))
        raw->record_count = raw->records.size = raw->counters.size = raw->sites.count = 0;
    return ok;
}

static bool open_profile(struct llvm_raw *raw, struct cursor *in,
                         struct llvm_correlator *correlator, struct error *err)
{
    uint64_t header[HEADER_FIELDS] = {0};
    if (!read_header(raw, in, header, err) || !find_sections(raw, in, header, err) ||
        !read_all_values(raw, in, err))
        return false;
    name_call_targets(raw);
    name_vtables(raw);
    return check_counters(raw, err) && llvm_withdraw_inherited(raw, err) &&
           correlate(raw, correlator, err);
}

bool llvm_raw_open(const struct file *file, struct llvm_correlator *correlator,
                   llvm_raw_vector *profiles, struct error *err)
{
    struct cursor in = cursor_make(file->data, file->size);
    do {
        VECTOR_PUSH(profiles, (struct llvm_raw){.source.file = file});
        if (!open_profile(&VECTOR_LAST(profiles), &in, correlator, err))
            return false;
        while (cursor_left(&in) && *cursor_here(&in) == 0)
            in.pos++;
    } while (cursor_left(&in));
    return true;
}

void llvm_raw_close(llvm_raw_vector *profiles)
{
    for (size_t i = 0; i < profiles->count; i++) {
        VECTOR_FREE(&profiles->items[i].sites);
        VECTOR_FREE(&profiles->items[i].values);
        free(profiles->items[i].own_counters);
    }
    VECTOR_FREE(profiles);
}
