#include "image.h"

#include "inherited_format.h"
#include "raw_header.h"
#include "store/memory.h"
#include "store/page.h"

struct plan slot_plan;

static size_t field_offset(enum header_field field)
{
    size_t offset = 0;
    for (enum header_field earlier = MAGIC; earlier < field; earlier++)
        offset += module.version >= FIELD_SINCE_VERSION[earlier] ? 8 : 0;
    return offset;
}

static void write_fields(uint8_t *out, uint64_t *fields)
{
    fields[MAGIC] = RAW_MAGIC;
    fields[VERSION] = module.version_word;
    fields[LAST_VALUE_KIND] = module.shape.kind_count - 1U;
    for (enum header_field field = MAGIC; field < HEADER_FIELDS; field++)
        if (module.version >= FIELD_SINCE_VERSION[field])
            set_word(out + field_offset(field), fields[field]);
}

/* The padding that ends at the shown tail, and where that padding starts. */
static enum header_field last_padding(void)
{
    return module.version >= 9 ? PAD_AFTER_BITMAP : PAD_AFTER_COUNTERS;
}

static size_t counts_end(const struct plan *plan)
{
    return module.version >= 9 ? plan->bitmap + module.bitmap.size
                               : plan->counters + module.counters.size;
}

static size_t ids_size(void)
{
    return module.build_id.size ? 8 + round_up(module.build_id.size, 8) : 0;
}

/* More than LLVM's runtime has, but no more than a small module can use. It grows on demand. */
static size_t first_value_capacity(void)
{
    enum { USUAL_SITE_VALUES = 24, SMALL_SPARE = 1024, LARGE_SPARE = 4096 };
    size_t sites = module.site_count;
    size_t ample = sites * USUAL_SITE_VALUES + SMALL_SPARE;
    size_t usual = (sites > module.compiler_node_count ? sites : module.compiler_node_count);
    usual += LARGE_SPARE;
    return sites == 0 ? 0 : ample < usual ? ample : usual;
}

struct plan image_plan_for(size_t value_capacity, bool packed)
{
    size_t alignment = packed ? 8 : LARGEST_PAGE;
    struct plan plan = {.packed = packed, .value_capacity = value_capacity};
    plan.records = field_offset(HEADER_FIELDS) + ids_size();
    plan.mark = plan.log = plan.counters = plan.records + module.record_count * module.shape.size;
    if (!packed) {
        size_t inherited = module.inherits_counts ? inherited_counts_size(module.record_count,
                                                                          module.counters.size / 8)
                                                  : 0;
        plan.log = round_up(plan.mark + sizeof(struct slot_mark) + inherited, alignment);
        plan.counters =
            round_up(plan.log + plan.value_capacity * sizeof(struct value_node), alignment);
    }
    plan.bitmap = round_up(plan.counters + module.counters.size, alignment);
    plan.values = round_up(module.names.size, 8) + module.vtables.size +
                  round_up(module.vtable_names.size, 8);
    size_t tail_size =
        plan.values + module.empty_values_size + plan.value_capacity * sizeof(struct value_pair);
    plan.tails[0] = round_up(plan.bitmap + module.bitmap.size, alignment);
    plan.tails[1] = plan.tails[0] + (module.site_count && !packed ? tail_size : 0);
    plan.size = round_up(plan.tails[1] + tail_size, alignment);
    return plan;
}

bool image_make_plans(void)
{
    slot_plan = image_plan_for(first_value_capacity(), false);
    return slot_plan.size <= INT32_MAX;
}

static void write_header(uint8_t *out, const struct plan *plan, unsigned tail)
{
    uint64_t fields[HEADER_FIELDS] = {
        [BINARY_IDS_SIZE] = ids_size(),
        [RECORD_COUNT] = module.record_count,
        [PAD_BEFORE_COUNTERS] = plan->counters - plan->mark,
        [COUNTER_COUNT] = module.counters.size / module_counter_size(),
        [PAD_AFTER_COUNTERS] = plan->bitmap - plan->counters - module.counters.size,
        [BITMAP_SIZE] = module.bitmap.size,
        [NAMES_SIZE] = module.names.size,
        [VTABLE_COUNT] = module.vtables.size / sizeof(struct vtable_record),
        [VTABLE_NAMES_SIZE] = module.vtable_names.size,
    };
    fields[last_padding()] = plan->tails[tail] - counts_end(plan);
    write_fields(out, fields);
}

/* One walk serves writing and checking. Bytes that are right already are not written, so that
 * their pages stay clean. */
enum action { WRITE, CHECK };

static bool put(enum action action, uint8_t *at, const void *data, size_t size)
{
    if (size == 0 || memcmp(at, data, size) == 0)
        return true;
    if (action == WRITE)
        memcpy(at, data, size);
    return action == WRITE;
}

/* One of `count` equal shares of each large part. */
struct share {
    size_t index, count;
};
static const struct share WHOLE = {0, 1};

static size_t share_start(struct share share, size_t size)
{
    return size * share.index / share.count;
}

static size_t share_end(struct share share, size_t size)
{
    return size * (share.index + 1) / share.count;
}

static bool put_head(enum action action, uint8_t *image, const struct plan *plan, unsigned tail,
                     struct share share)
{
    enum { BATCH = 16 };
    uint8_t header[LARGEST_HEADER], records[BATCH * LARGEST_RECORD];
    uint8_t *ids = image + field_offset(HEADER_FIELDS);
    uint64_t id_size = module.build_id.size;
    write_header(header, plan, tail);
    bool ok = put(action, image, header, field_offset(HEADER_FIELDS)) &&
              put(action, ids, &id_size, id_size ? 8 : 0) &&
              put(action, ids + 8, module.build_id.start, id_size);
    size_t end = share_end(share, module.record_count);
    for (size_t first = share_start(share, module.record_count); ok && first < end;
         first += BATCH) {
        size_t count = end - first < BATCH ? end - first : BATCH;
        for (size_t i = 0; i < count; i++)
            module_export_record(first + i, records + i * module.shape.size);
        ok = put(action, image + plan->records + first * module.shape.size, records,
                 count * module.shape.size);
    }
    return ok;
}

static bool put_names(enum action action, uint8_t *tail, struct share share)
{
    size_t first = share_start(share, module.names.size);
    uint8_t *vtables = tail + round_up(module.names.size, 8);
    bool ok = put(action, tail + first, module.names.start + first,
                  share_end(share, module.names.size) - first) &&
              put(action, vtables + module.vtables.size, module.vtable_names.start,
                  module.vtable_names.size);
    for (size_t i = 0; ok && i < module.vtables.size / sizeof(struct vtable_record); i++) {
        struct vtable_record record = module_export_vtable(i);
        ok = put(action, vtables + i * sizeof record, &record, sizeof record);
    }
    return ok;
}

struct value_sum image_start_sum(const uint8_t *records)
{
    return (struct value_sum){
        .records = records,
        .record_count = module.record_count,
        .record_size = module.shape.size,
        .site_counts_offset = module.shape.site_counts,
        .kind_count = module.shape.kind_count,
        .site_count = module.site_count,
        .room = slot_plan.value_capacity,
    };
}

static void start_from_tail(struct value_sum *sum, const uint8_t *image, unsigned tail)
{
    size_t offset = slot_plan.tails[tail] + slot_plan.values;
    sum->old = image + offset;
    sum->old_size = slot_plan.size - offset;
}

static bool write_values(struct value_sum *sum, uint8_t *image, const struct plan *plan,
                         unsigned tail)
{
    if (module.site_count == 0)
        return true;
    size_t offset = plan->tails[tail] + plan->values;
    size_t scratch_size = (sum->site_count + sum->node_count) * sizeof *sum->scratch;
    sum->out = image + offset;
    sum->scratch = take_pages(scratch_size);
    bool ok = sum->scratch && sum_value_data(sum);
    return_pages(sum->scratch, scratch_size);
    if (ok && !plan->packed) {
        uint8_t *last = sum->out + sum->last_block;
        set_value_words(last, plan->size - offset - sum->last_block, value_word(last + 4));
    }
    return ok;
}

static struct slot_mark make_mark(void)
{
    return (struct slot_mark){
        .magic = SLOT_MAGIC,
        .version = module.inherits_counts ? SLOT_VERSION_WITH_INHERITED : SLOT_VERSION,
        .size = slot_plan.size,
        .identity = module.identity,
        .log_offset = slot_plan.log,
        .log_capacity = slot_plan.value_capacity,
        .log_base = slot_plan.tails[0] + slot_plan.values,
        .processes.is_program = module.is_program,
    };
}

size_t image_write_slot(uint8_t *image)
{
    put_head(WRITE, image, &slot_plan, 0, WHOLE);
    *image_mark(image) = make_mark();
    if (module_counter_size() == 1)
        memset(image + slot_plan.counters, 0xff, module.counters.size);
    put_names(WRITE, image + slot_plan.tails[0], WHOLE);
    struct value_sum sum = image_start_sum(image + slot_plan.records);
    bool ok = write_values(&sum, image, &slot_plan, 0);
    return ok ? slot_plan.tails[0] + slot_plan.values + sum.size : 0;
}

size_t image_write_packed(uint8_t *image, const struct plan *plan, const struct value_node *nodes,
                          uint32_t count, bool *dropped)
{
    put_head(WRITE, image, plan, 0, WHOLE);
    put_names(WRITE, image + plan->tails[0], WHOLE);
    struct value_sum sum = image_start_sum(image + plan->records);
    sum.nodes = nodes;
    sum.node_count = count;
    sum.room = plan->value_capacity;
    bool ok = write_values(&sum, image, plan, 0);
    *dropped |= sum.overflowed;
    return ok ? plan->tails[0] + plan->values + sum.size : 0;
}

static unsigned shown_tail(const uint8_t *image)
{
    return counts_end(&slot_plan) + word_at(image + field_offset(last_padding())) !=
           slot_plan.tails[0];
}

static bool counters_are_possible(const uint8_t *counters, struct share share)
{
    size_t count = module_counter_size() == 8 ? module.counters.size / 8 : 0;
    uint64_t bits = 0;
    for (size_t i = share_start(share, count), end = share_end(share, count); i < end; i++)
        bits |= word_at(counters + 8 * i);
    return bits >> 56 == 0;
}

bool image_is_sound(uint8_t *image)
{
    enum { BYTES_PER_RUN = 1 << 20 };
    const struct slot_mark *mark = image_mark(image), wanted = make_mark();
    size_t shares = 1 + (slot_plan.mark + module.counters.size + module.names.size) / BYTES_PER_RUN;
    struct share share = {mark->processes.started % shares, shares};
    unsigned tail = shown_tail(image);
    struct value_sum sum = image_start_sum(image + slot_plan.records);
    start_from_tail(&sum, image, tail);
    return mark->log_offset == wanted.log_offset && mark->log_capacity == wanted.log_capacity &&
           put_head(CHECK, image, &slot_plan, tail, share) &&
           put_names(CHECK, image + slot_plan.tails[tail], share) &&
           counters_are_possible(image + slot_plan.counters, share) &&
           (module.site_count == 0 || share.index > 0 || check_value_data(&sum));
}

enum publishing image_publish(uint8_t *image, const struct value_node *nodes, uint32_t count,
                              bool may_drop)
{
    unsigned hidden = !shown_tail(image);
    struct value_sum sum = image_start_sum(image + slot_plan.records);
    start_from_tail(&sum, image, !hidden);
    sum.nodes = nodes;
    sum.node_count = count;
    put_names(WRITE, image + slot_plan.tails[hidden], WHOLE);
    if (!write_values(&sum, image, &slot_plan, hidden))
        return NOT_PUBLISHED;
    if (sum.overflowed && !may_drop)
        return NEEDS_ROOM;
    __atomic_store_n((uint64_t *)(image + field_offset(last_padding())),
                     slot_plan.tails[hidden] - counts_end(&slot_plan), __ATOMIC_SEQ_CST);
    return sum.overflowed ? PUBLISHED_SOME : PUBLISHED;
}

static uint64_t shown_values(const uint8_t *image)
{
    return slot_plan.tails[shown_tail(image)] + slot_plan.values;
}

bool image_log_is_published(uint8_t *image)
{
    return image_mark(image)->log_base != shown_values(image);
}

void image_resume_log(uint8_t *image)
{
    __atomic_store_n(&image_mark(image)->log_base, shown_values(image), __ATOMIC_SEQ_CST);
}

/* Readers of version 8 cannot take a profile without records. There the placeholder has a function
 * that never ran, whose block of values claims the space. */
static void write_old_placeholder(uint8_t *out, uint64_t size, const struct slot_mark *mark)
{
    static const char name[16] = "\x0c\0hone.growing";
    const uint64_t name_hash = UINT64_C(0xf806b143fa48442a);
    uint64_t fields[HEADER_FIELDS] = {
        [RECORD_COUNT] = 1,
        [PAD_BEFORE_COUNTERS] = sizeof *mark,
        [COUNTER_COUNT] = 8 / module_counter_size(),
        [NAMES_SIZE] = sizeof name - 2,
    };
    write_fields(out, fields);
    uint8_t *record = out + field_offset(HEADER_FIELDS);
    set_word(record, name_hash);
    set_value_words(record + module.shape.counter_count, 1, 1); /* a counter, and a site */
    memcpy(record + module.shape.size, mark, sizeof *mark);
    uint8_t *counter = record + module.shape.size + sizeof *mark,
            *block = counter + 8 + sizeof name;
    set_word(counter, module_counter_size() == 1 ? UINT64_MAX : 0);
    memcpy(counter + 8, name, sizeof name);
    set_value_words(block, size - (size_t)(block - out), 1);
    set_value_words(block + 8, 0, 1);
}

void image_write_placeholder(uint8_t *out, uint64_t size)
{
    const struct slot_mark mark = {.magic = SLOT_MAGIC, .version = SLOT_VERSION, .size = size};
    memset(out, 0, PLACEHOLDER_SIZE);
    if (module.version == 8) {
        write_old_placeholder(out, size, &mark);
        return;
    }
    uint64_t fields[HEADER_FIELDS] = {[PAD_BEFORE_COUNTERS] = size - field_offset(HEADER_FIELDS)};
    write_fields(out, fields);
    memcpy(out + field_offset(HEADER_FIELDS), &mark, sizeof mark);
}

bool image_outline(const uint8_t *header, struct outline *outline)
{
    if (word_at(header) != RAW_MAGIC || (uint32_t)word_at(header + 8) != module.version)
        return false;
    uint64_t f[HEADER_FIELDS] = {0};
    for (enum header_field field = VERSION; field < HEADER_FIELDS; field++) {
        if (module.version >= FIELD_SINCE_VERSION[field])
            f[field] = word_at(header + field_offset(field));
        bool is_size = field != VERSION && (field < COUNTERS_DELTA || field > NAMES_DELTA);
        if (is_size && f[field] > INT32_MAX)
            return false;
    }
    struct outline o = {.version_word = f[VERSION],
                        .record_count = f[RECORD_COUNT],
                        .counters_delta = f[COUNTERS_DELTA],
                        .bitmap_delta = f[BITMAP_DELTA],
                        .names_delta = f[NAMES_DELTA],
                        .bitmap_size = f[BITMAP_SIZE],
                        .names_size = f[NAMES_SIZE]};
    o.records = field_offset(HEADER_FIELDS) + f[BINARY_IDS_SIZE];
    o.mark = o.records + o.record_count * module.shape.size;
    o.counters = o.mark + f[PAD_BEFORE_COUNTERS];
    o.counters_size = f[COUNTER_COUNT] * (f[VERSION] & RAW_BYTE_COUNTERS ? 1 : 8);
    o.bitmap = o.counters + o.counters_size + f[PAD_AFTER_COUNTERS];
    o.names = o.bitmap + o.bitmap_size + f[PAD_AFTER_BITMAP];
    o.values = o.names + round_up(o.names_size, 8) +
               f[VTABLE_COUNT] * sizeof(struct vtable_record) + round_up(f[VTABLE_NAMES_SIZE], 8);
    *outline = o;
    return true;
}
