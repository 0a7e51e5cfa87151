/* Takes a profile that the program holds in memory: what write_buffer gave it, or a file's bytes.
 */
#include "counts.h"
#include "image.h"
#include "profile.h"
#include "store/memory.h"
#include "values.h"

static uint64_t file_target(const uint8_t *record, size_t index, size_t field, uint64_t delta)
{
    return word_at(record + field) + index * module.shape.size - delta;
}

static bool take_record(const uint8_t *profile, const struct outline *o, size_t index, bool merge)
{
    const struct record_shape shape = module.shape;
    const uint8_t *theirs = profile + o->records + index * shape.size, *ours = module_record(index);
    size_t counters_size = record_counters_size(ours), bitmap_size = record_bitmap_size(ours);
    uint64_t counters = file_target(theirs, index, RECORD_COUNTERS, o->counters_delta);
    uint64_t bitmap = bitmap_size ? file_target(theirs, index, shape.bitmap, o->bitmap_delta) : 0;
    if (memcmp(theirs, ours, RECORD_COUNTERS) != 0 ||
        record_counters_size(theirs) != counters_size ||
        record_bitmap_size(theirs) != bitmap_size ||
        memcmp(theirs + shape.site_counts, ours + shape.site_counts, 2U * shape.kind_count) != 0 ||
        !span_holds((struct span){.size = o->counters_size}, counters, counters_size) ||
        !span_holds((struct span){.size = o->bitmap_size}, bitmap, bitmap_size))
        return false;
    if (merge)
        counts_add_counters(record_target(ours, RECORD_COUNTERS, module.counters),
                            profile + o->counters + counters, counters_size);
    if (merge && bitmap_size)
        counts_add_bitmap(record_target(ours, shape.bitmap, module.bitmap),
                          profile + o->bitmap + bitmap, bitmap_size);
    return true;
}

/* Of value data that has been checked. Returns where it ends. */
static const uint8_t *take_values(const uint8_t *block, bool merge)
{
    for (size_t index = 0; index < module.record_count; index++) {
        uint8_t *record = module_record(index);
        const uint8_t *at = block + 8;
        uint32_t site = 0;
        for (unsigned kind = 0; kind < module.shape.kind_count; kind++) {
            size_t sites = record_site_count(record, kind);
            const uint8_t *counts = at + 8;
            at += value_kind_size(sites);
            for (size_t i = 0; i < sites; i++, site++)
                for (unsigned n = 0; n < counts[i]; n++, at += sizeof(struct value_pair))
                    if (merge)
                        values_add(record, site, (struct value_pair){word_at(at), word_at(at + 8)});
        }
        block += site ? value_word(block) : 0;
    }
    return block;
}

/* Returns the profile's size, or 0 if it is not this module's. */
static size_t take_profile(const uint8_t *profile, size_t size, bool merge)
{
    uint8_t header[LARGEST_HEADER] = {0};
    memcpy(header, profile, size < sizeof header ? size : sizeof header);
    struct outline o;
    if (!image_outline(header, &o) || o.version_word != module.version_word || o.values > size ||
        o.record_count != module.record_count || o.names_size != module.names.size)
        return 0;
    for (size_t i = 0; i < module.record_count; i++)
        if (!take_record(profile, &o, i, merge))
            return 0;
    struct value_sum values = image_start_sum(profile + o.records);
    values.old = profile + o.values;
    values.old_size = size - o.values;
    values.room = SIZE_MAX;
    if (!check_value_data(&values))
        return 0;
    /* LLVM's runtime writes a run's own addresses, which mean nothing to another. */
    return (size_t)(take_values(values.old, merge && o.names_delta == 0) - profile);
}

static bool take_profiles(const uint8_t *buffer, size_t size, bool merge)
{
    size_t at = 0;
    do {
        size_t taken = take_profile(buffer + at, size - at, merge);
        if (taken == 0)
            return false;
        for (at += taken; at < size && buffer[at] == 0;)
            at++;
    } while (at < size);
    return true;
}

bool take_buffer(const uint8_t *buffer, size_t size, bool merge)
{
    return buffer && take_profiles(buffer, size, false) &&
           (!merge || take_profiles(buffer, size, true));
}
