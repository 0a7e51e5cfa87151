#include "profile/perf/recording.h"

#include "base/buffer.h"

#include <time.h>
#include <zstd.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    FEATURE_BITS_OFFSET = 72,
    EVENT_LIMIT = 1 << 16,
    UNPACK_STEP = 256 << 10,
    COMPRESSION_RATIO_LIMIT = 10000,
    BUILD_ID_HAS_SIZE = 1 << 15,
};

/* The records that perf adds to the kernel's. */
enum {
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXILIARY_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_WITH_SIZE = 83,
};

enum { FEATURE_BUILD_IDS = 2, FEATURE_EVENT_NAMES = 12, FEATURE_FOLDER = 24 };

bool is_recording(const uint8_t *data, size_t size)
{
    return size >= 8 && (memcmp(data, "PERFILE2", 8) == 0 || memcmp(data, "2ELIFREP", 8) == 0);
}

/* Leaves `in` alone if the record is not whole. */
static bool next_record(struct cursor *in, struct record *record)
{
    struct cursor rest = *in;
    record->type = cursor_u32(&rest);
    record->misc = cursor_u16(&rest);
    record->body = cursor_slice(&rest, cursor_u16(&rest) - sizeof(struct perf_event_header));
    if (!rest.failed)
        *in = rest;
    return !rest.failed;
}

/* Gives the part that this build knows. */
static struct perf_event_attr read_attributes(struct cursor *in)
{
    struct cursor start = *in;
    cursor_u32(&start);
    uint32_t size = cursor_u32(&start);
    size = MAXIMUM(size, PERF_ATTR_SIZE_VER0);
    struct cursor whole = cursor_slice(in, size);
    struct perf_event_attr attributes = {0};
    cursor_copy(&whole, &attributes, MINIMUM(size, sizeof attributes));
    return attributes;
}

static void add_event(struct recording *recording, struct perf_event_attr attributes,
                      struct cursor ids)
{
    if (recording->events.count == EVENT_LIMIT)
        return;
    while (cursor_left(&ids) >= 8)
        table_intern(&recording->events_by_id, cursor_u64(&ids), (uint32_t)recording->events.count);
    char *name = format_string("event-%zu", recording->events.count + 1);
    VECTOR_PUSH(&recording->events, (struct recorded_event){attributes, name});
}

static void read_build_id(struct recording *recording, struct record record)
{
    enum { ROOM = 20 };
    cursor_u32(&record.body);
    const uint8_t *id = cursor_bytes(&record.body, ROOM + 4);
    const char *path = cursor_string(&record.body);
    if (record.body.failed)
        return;
    size_t size = record.misc & BUILD_ID_HAS_SIZE ? MINIMUM(id[ROOM], ROOM) : ROOM;
    VECTOR_PUSH(&recording->build_ids,
                (struct recorded_build_id){copy_string(path), build_id_make(id, size)});
}

static void read_event_names(struct recording *recording, struct cursor in)
{
    uint32_t count = cursor_u32(&in), attributes_size = cursor_u32(&in);
    for (size_t i = 0; i < count && i < recording->events.count; i++) {
        cursor_bytes(&in, attributes_size);
        uint64_t id_count = cursor_u32(&in);
        const char *name = cursor_string_at(cursor_slice(&in, cursor_u32(&in)), 0);
        cursor_bytes(&in, id_count * 8);
        if (in.failed)
            return;
        free(recording->events.items[i].name);
        recording->events.items[i].name = copy_string(name);
    }
}

static void read_feature(struct recording *recording, uint64_t feature, struct cursor in)
{
    if (feature == FEATURE_EVENT_NAMES)
        read_event_names(recording, in);
    for (struct record record; feature == FEATURE_BUILD_IDS && next_record(&in, &record);)
        read_build_id(recording, record);
}

/* Reads an offset and a size, and gives that part of the file. */
static struct cursor read_section(const struct recording *recording, struct cursor *in)
{
    struct cursor whole = cursor_make(recording->file->data, recording->file->size);
    cursor_seek(&whole, cursor_u64(in));
    return cursor_slice(&whole, cursor_u64(in));
}

static void read_features(struct recording *recording, uint64_t bits)
{
    struct cursor table = cursor_make(recording->file->data, recording->file->size);
    cursor_seek(&table, recording->records.size);
    for (unsigned feature = 0; feature < 64; feature++) {
        if (!(bits >> feature & 1))
            continue;
        struct cursor section = read_section(recording, &table);
        recording->cut_short |= table.failed || section.failed;
        read_feature(recording, feature, section);
    }
}

static bool read_file_header(struct recording *recording, struct cursor in, struct error *err)
{
    const struct file *file = recording->file;
    uint64_t entry_size = cursor_u64(&in);
    struct cursor entries = read_section(recording, &in);
    uint64_t offset = cursor_u64(&in), size = cursor_u64(&in);
    cursor_seek(&in, FEATURE_BITS_OFFSET);
    uint64_t features = cursor_u64(&in);
    if (in.failed || entries.failed || entry_size < PERF_ATTR_SIZE_VER0 + 16 || offset > file->size)
        return FAIL(err, file->path, "record again", "its header is damaged or cut short");
    if (features >> FEATURE_FOLDER & 1)
        return FAIL(err, file->path, "record without --threads",
                    "it is one part of a recording that is a folder");

    /* Lists of ids do not overlap, so together they are smaller than the file. */
    for (size_t room = file->size; cursor_left(&entries) >= entry_size;) {
        struct cursor entry = cursor_slice(&entries, entry_size);
        struct perf_event_attr attributes = read_attributes(&entry);
        cursor_seek(&entry, entry_size - 16);
        struct cursor ids = read_section(recording, &entry);
        ids.size = MINIMUM(ids.size, room);
        room -= ids.size;
        add_event(recording, attributes, ids);
    }
    /* perf fills in the size when it finishes. */
    recording->cut_short = size == 0 || size > file->size - offset;
    recording->records = cursor_make(file->data, recording->cut_short ? file->size : offset + size);
    cursor_seek(&recording->records, MAXIMUM(offset, FILE_HEADER_SIZE));
    if (!recording->cut_short)
        read_features(recording, features);
    return true;
}

bool recording_open(struct recording *recording, const struct file *file, struct error *err)
{
    *recording = (struct recording){.file = file};
    if (!is_recording(file->data, file->size))
        return FAIL(err, file->path, "name a file from perf record", "it is not perf.data");
    if (file->data[0] != 'P')
        return FAIL(err, file->path, "use perf report", "it is from a big-endian machine");
    struct cursor in = cursor_make(file->data, file->size);
    cursor_u64(&in);
    recording->is_pipe = cursor_u64(&in) == PIPE_HEADER_SIZE;
    recording->records = in;
    return recording->is_pipe || read_file_header(recording, in, err);
}

void recording_close(struct recording *recording)
{
    for (size_t i = 0; i < recording->events.count; i++)
        free(recording->events.items[i].name);
    for (size_t i = 0; i < recording->build_ids.count; i++)
        free(recording->build_ids.items[i].path);
    VECTOR_FREE(&recording->events);
    VECTOR_FREE(&recording->build_ids);
    table_free(&recording->events_by_id);
}

struct walk {
    struct recording *recording;
    record_visitor *visit;
    void *context;
    uint64_t ordinal;
    /* The compressed records are one stream, and a record may lie across two of them. */
    ZSTD_DStream *stream;
    struct buffer unpacked;
    uint64_t unpacking_budget;
};

static void deliver(struct walk *walk, struct record *record)
{
    struct recording *recording = walk->recording;
    record->ordinal = ++walk->ordinal;
    if (record->type < RECORD_ATTRIBUTES && recording->events.count > 0)
        walk->visit(walk->context, record);
    if (recording->walked)
        return;
    if (record->type == RECORD_ATTRIBUTES) {
        struct perf_event_attr attributes = read_attributes(&record->body);
        add_event(recording, attributes, record->body);
    } else if (record->type == RECORD_BUILD_ID) {
        read_build_id(recording, *record);
    } else if (record->type == RECORD_FEATURE) {
        uint64_t feature = cursor_u64(&record->body);
        read_feature(recording, feature, record->body);
    }
}

static bool unpack(struct walk *walk, struct cursor packed)
{
    if (!walk->stream && !(walk->stream = ZSTD_createDStream()))
        out_of_memory();
    struct buffer *held = &walk->unpacked;
    ZSTD_inBuffer in = {packed.data, packed.size, packed.pos};
    for (bool filled = true; filled || in.pos < in.size;) {
        buffer_reserve(held, UNPACK_STEP);
        ZSTD_outBuffer out = {held->data + held->size, UNPACK_STEP, 0};
        if (ZSTD_isError(ZSTD_decompressStream(walk->stream, &out, &in)) ||
            out.pos > walk->unpacking_budget)
            return false;
        walk->unpacking_budget -= out.pos;
        filled = out.pos == out.size;
        struct cursor records = cursor_make(held->data, held->size + out.pos);
        for (struct record record; next_record(&records, &record);)
            deliver(walk, &record);
        held->size = cursor_left(&records);
        if (held->size > UINT16_MAX)
            return false;
        memmove(held->data, held->data + records.pos, held->size);
    }
    return true;
}

static bool walk_record(struct walk *walk, struct cursor *in)
{
    struct record record;
    if (!next_record(in, &record))
        return false;
    switch (record.type) {
    case RECORD_COMPRESSED:
        return unpack(walk, record.body);
    case RECORD_COMPRESSED_WITH_SIZE:
        return unpack(walk, cursor_slice(&record.body, cursor_u64(&record.body)));
    /* These two are followed by data that their size leaves out. */
    case RECORD_TRACING_DATA:
        return cursor_bytes(in, cursor_u32(&record.body));
    case RECORD_AUXILIARY_TRACE:
        return cursor_bytes(in, cursor_u64(&record.body));
    default:
        deliver(walk, &record);
        return true;
    }
}

void recording_walk(struct recording *recording, record_visitor *visit, void *context)
{
    struct walk walk = {recording, visit, context,
                        .unpacking_budget = recording->file->size * COMPRESSION_RATIO_LIMIT};
    for (struct cursor in = recording->records; cursor_left(&in);) {
        size_t offset = in.pos;
        if (!walk_record(&walk, &in)) {
            recording->damage_offset = offset;
            break;
        }
    }
    recording->cut_short |= walk.unpacked.size > 0;
    recording->walked = true;
    ZSTD_freeDStream(walk.stream);
    buffer_free(&walk.unpacked);
}

static size_t words(uint64_t fields, uint64_t mask)
{
    return 8 * (size_t)__builtin_popcountll(fields & mask);
}

static uint32_t event_with_id_at(const struct recording *recording, struct cursor body, size_t at)
{
    cursor_seek(&body, at);
    uint32_t event = table_find(&recording->events_by_id, cursor_u64(&body));
    return event == NO_INDEX ? 0 : event;
}

/* perf sees to it that the id stands at the same place for all events. */
static uint32_t event_of_sample(const struct recording *recording, struct cursor body)
{
    uint64_t fields = recording->events.items[0].attributes.sample_type;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        return event_with_id_at(recording, body, 0);
    uint64_t before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    return fields & PERF_SAMPLE_ID ? event_with_id_at(recording, body, words(fields, before_id))
                                   : 0;
}

static bool has_times(const struct recording *recording)
{
    const struct perf_event_attr *first = &recording->events.items[0].attributes;
    return first->sample_id_all && (first->sample_type & PERF_SAMPLE_TIME);
}

static void skip_counter_values(struct cursor *in, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
    cursor_bytes(in,
                 words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    cursor_bytes(in,
                 multiply_saturating(count, 8 + words(format, PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

bool recording_sample(const struct recording *recording, const struct record *record,
                      struct sample *sample)
{
    struct cursor in = record->body;
    *sample = (struct sample){.event = event_of_sample(recording, in)};
    sample->in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    const struct perf_event_attr *event = &recording->events.items[sample->event].attributes;
    uint64_t fields = event->sample_type;

    cursor_bytes(&in, words(fields, PERF_SAMPLE_IDENTIFIER));
    sample->address = fields & PERF_SAMPLE_IP ? cursor_u64(&in) : 0;
    sample->pid = fields & PERF_SAMPLE_TID ? (uint32_t)cursor_u64(&in) : 0;
    sample->time = fields & PERF_SAMPLE_TIME ? cursor_u64(&in) : UINT64_MAX;
    if (!has_times(recording))
        sample->time = record->ordinal;
    cursor_bytes(&in, words(fields, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                        PERF_SAMPLE_CPU));
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&in) : event->sample_period;
    if (fields & PERF_SAMPLE_READ)
        skip_counter_values(&in, event->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = cursor_slice(&in, multiply_saturating(cursor_u64(&in), 8));
    if (fields & PERF_SAMPLE_RAW)
        cursor_bytes(&in, cursor_u32(&in));
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t size = multiply_saturating(cursor_u64(&in), sizeof(struct perf_branch_entry));
        cursor_bytes(&in, words(event->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX));
        sample->branches = cursor_slice(&in, size);
    }
    return !in.failed;
}

uint64_t recording_time(const struct recording *recording, const struct record *record)
{
    if (!has_times(recording))
        return record->ordinal;
    struct cursor in = record->body;
    uint64_t fields = recording->events.items[0].attributes.sample_type;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        fields = recording->events.items[event_with_id_at(recording, in, in.size - 8)]
                     .attributes.sample_type;
    uint64_t from_time_on = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    cursor_seek(&in, in.size - words(fields, from_time_on));
    return fields & PERF_SAMPLE_TIME ? cursor_u64(&in) : 0;
}

bool recording_is_monotonic(const struct recording *recording)
{
    const struct perf_event_attr *first = &recording->events.items[0].attributes;
    return has_times(recording) && first->use_clockid && first->clockid == CLOCK_MONOTONIC;
}
