#include "profile/perf/recording.h"

#include "base/buffer.h"
#include "base/path.h"

#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <zstd.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    FEATURE_BITS_OFFSET = 72,
    EVENT_LIMIT = 1 << 16,
    UNPACK_STEP = 256 << 10,
    RELEASE_STEP = 16 << 20,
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

enum { FEATURE_BUILD_IDS = 2, FEATURE_MACHINE = 6, FEATURE_EVENT_NAMES = 12, FEATURE_FOLDER = 24 };

bool is_recording(const uint8_t *data, size_t size)
{
    return size >= 8 && (memcmp(data, "PERFILE2", 8) == 0 || memcmp(data, "2ELIFREP", 8) == 0);
}

char *recording_header_path(const char *folder)
{
    char *path = format_string("%s/data", folder);
    uint8_t header[FILE_HEADER_SIZE];
    FILE *file = is_regular_file(path) ? fopen(path, "re") : NULL;
    bool found = file && fread(header, sizeof header, 1, file) == 1 &&
                 is_recording(header, sizeof header) && load_u64(header + 8) != PIPE_HEADER_SIZE &&
                 (load_u64(header + FEATURE_BITS_OFFSET) >> FEATURE_FOLDER & 1);
    if (file)
        fclose(file);
    if (found)
        return path;
    free(path);
    return NULL;
}

bool is_recording_part(const char *path)
{
    const char *name = fnmatch("data.[0-9]*", basename(path), 0) == 0 ? basename(path)
                                                                      : strstr(path, "kcore_dir/");
    if (!name)
        return false;
    char *folder = format_string("%.*s.", (int)(name - path), path);
    char *header = recording_header_path(folder);
    bool found = header != NULL;
    free(header);
    free(folder);
    return found;
}

/* Does not advance `in` if the record is incomplete. */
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

/* Keeps the fields that <linux/perf_event.h> declares; newer ones are skipped. */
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
    if (feature == FEATURE_MACHINE) {
        const char *name = cursor_string_at(in, sizeof(uint32_t));
        recording->machine = strcmp(name, "x86_64") == 0    ? EM_X86_64
                             : strcmp(name, "aarch64") == 0 ? EM_AARCH64
                                                            : EM_NONE;
    }
    for (struct record record; feature == FEATURE_BUILD_IDS && next_record(&in, &record);)
        read_build_id(recording, record);
}

/* Reads an offset and a size, and returns that range of the file. */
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

/* perf numbers the parts from 0, with one for each of its own threads. */
static bool open_parts(struct recording *recording, struct error *err)
{
    const char *path = recording->file->path;
    recording->folder = is_folder(path) ? copy_string(path) : folder_of(path);
    for (;;) {
        char *part_path = format_string("%s/data.%zu", recording->folder, recording->parts.count);
        VECTOR_PUSH(&recording->part_paths, part_path);
        struct file part;
        if (!is_regular_file(part_path))
            return true;
        if (!file_open(&part, part_path, err))
            return false;
        VECTOR_PUSH(&recording->parts, part);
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
    if ((features >> FEATURE_FOLDER & 1) && !open_parts(recording, err))
        return false;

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
    /* perf writes the size only when it finishes. */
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
    for (size_t i = 0; i < recording->parts.count; i++)
        file_close(&recording->parts.items[i]);
    VECTOR_FREE(&recording->parts);
    string_vector_free(&recording->part_paths);
    free(recording->folder);
    VECTOR_FREE(&recording->events);
    VECTOR_FREE(&recording->build_ids);
    table_free(&recording->events_by_id);
}

struct walk {
    struct recording *recording;
    record_visitor *visit;
    void *context;
    uint64_t ordinal;
    /* A file's compressed records form one zstd stream. A record may span two of them. */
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
    /* These two are followed by a payload that the record's size does not include. */
    case RECORD_TRACING_DATA:
        return cursor_bytes(in, cursor_u32(&record.body));
    case RECORD_AUXILIARY_TRACE:
        return cursor_bytes(in, cursor_u64(&record.body));
    default:
        deliver(walk, &record);
        return true;
    }
}

static void walk_file(struct walk *walk, const struct file *file, struct cursor in)
{
    struct recording *recording = walk->recording;
    walk->unpacking_budget = file->size * COMPRESSION_RATIO_LIMIT;
    size_t released = 0;
    while (cursor_left(&in)) {
        size_t offset = in.pos;
        if (!walk_record(walk, &in)) {
            recording->damaged_path = file->path;
            recording->damage_offset = offset;
            break;
        }
        /* Recordings with copied stacks run to gigabytes. */
        for (; in.pos - released > RELEASE_STEP; released += RELEASE_STEP)
            file_release(file, released, RELEASE_STEP);
    }
    recording->cut_short |= walk->unpacked.size > 0;
    ZSTD_freeDStream(walk->stream);
    walk->stream = NULL;
    walk->unpacked.size = 0;
}

void recording_walk(struct recording *recording, record_visitor *visit, void *context)
{
    struct walk walk = {.recording = recording, .visit = visit, .context = context};
    walk_file(&walk, recording->file, recording->records);
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct file *part = &recording->parts.items[i];
        walk_file(&walk, part, cursor_make(part->data, part->size));
    }
    recording->walked = true;
    buffer_free(&walk.unpacked);
}
