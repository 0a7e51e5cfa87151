#include "report/export.h"

#include "base/text.h"

#include <libdeflate.h>

/* The numbers of the fields in profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_SYMBOL = 3, FUNCTION_FILE = 4 };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, COMPRESSION_LEVEL = 6 };

struct writer {
    const struct call_tree *tree;
    struct buffer profile, message, inner;
    struct table strings, mappings, locations;
};

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_uleb(out, field << 3 | WIRE_NUMBER);
    buffer_uleb(out, value);
}

/* Empties `content`. */
static void put_bytes(struct buffer *out, unsigned field, struct buffer *content)
{
    buffer_uleb(out, field << 3 | WIRE_BYTES);
    buffer_uleb(out, content->size);
    buffer_bytes(out, content->data, content->size);
    content->size = 0;
}

/* Fields may come in any order, so a string is written when it is first needed. */
static uint32_t string_number(struct writer *writer, const char *text)
{
    uint32_t fresh = (uint32_t)writer->strings.count;
    uint32_t number = table_intern(&writer->strings, hash_bytes(text, strlen(text)), fresh);
    if (number == fresh) {
        buffer_printable(&writer->inner, text);
        put_bytes(&writer->profile, PROFILE_STRING, &writer->inner);
    }
    return number;
}

static void put_string(struct writer *writer, unsigned field, const char *text)
{
    put_number(&writer->message, field, string_number(writer, text));
}

static void write_functions(struct writer *writer)
{
    for (size_t i = 0; i < writer->tree->functions.count; i++) {
        const struct tree_function *function = &writer->tree->functions.items[i];
        char *name = demangle(function->symbol);
        put_number(&writer->message, FUNCTION_ID, i + 1);
        put_string(writer, FUNCTION_NAME, name);
        /* pprof cuts what is in brackets from a name that equals its symbol. */
        if (strcmp(name, function->symbol) != 0)
            put_string(writer, FUNCTION_SYMBOL, function->symbol);
        put_string(writer, FUNCTION_FILE, function->file);
        put_bytes(&writer->profile, PROFILE_FUNCTION, &writer->message);
        free(name);
    }
}

static uint32_t mapping_id(struct writer *writer, const char *module)
{
    uint32_t fresh = (uint32_t)writer->mappings.count + 1, file = string_number(writer, module);
    uint32_t id = table_intern(&writer->mappings, file, fresh);
    if (id == fresh) {
        put_number(&writer->message, MAPPING_ID, id);
        put_number(&writer->message, MAPPING_FILE, file);
        put_number(&writer->message, MAPPING_HAS_FUNCTIONS, true);
        put_bytes(&writer->profile, PROFILE_MAPPING, &writer->message);
    }
    return id;
}

static uint32_t location_id(struct writer *writer, const struct tree_node *node)
{
    uint32_t fresh = (uint32_t)writer->locations.count + 1;
    uint32_t id =
        table_intern(&writer->locations, (uint64_t)node->function << 32 | node->line, fresh);
    if (id == fresh) {
        uint32_t mapping = mapping_id(writer, writer->tree->functions.items[node->function].module);
        put_number(&writer->message, LOCATION_ID, id);
        put_number(&writer->message, LOCATION_MAPPING, mapping);
        put_number(&writer->inner, LINE_FUNCTION, node->function + 1);
        put_number(&writer->inner, LINE_NUMBER, node->line);
        put_bytes(&writer->message, LOCATION_LINE, &writer->inner);
        put_bytes(&writer->profile, PROFILE_LOCATION, &writer->message);
    }
    return id;
}

static void write_samples(struct writer *writer)
{
    const struct call_tree *tree = writer->tree;
    uint32_t *locations = ALLOCATE(uint32_t, tree->nodes.count);
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        locations[i] = location_id(writer, &tree->nodes.items[i]);
        const uint64_t *values = call_tree_values(tree, i);
        uint64_t any = 0;
        for (size_t metric = 0; metric < tree->metric_count; metric++)
            any |= values[metric];
        if (!any)
            continue;
        for (uint32_t node = i; node != NO_INDEX; node = tree->nodes.items[node].caller)
            buffer_uleb(&writer->inner, locations[node]);
        put_bytes(&writer->message, SAMPLE_LOCATIONS, &writer->inner);
        for (size_t metric = 0; metric < tree->metric_count; metric++)
            buffer_uleb(&writer->inner, MINIMUM(values[metric], INT64_MAX));
        put_bytes(&writer->message, SAMPLE_VALUES, &writer->inner);
        put_bytes(&writer->profile, PROFILE_SAMPLE, &writer->message);
    }
    free(locations);
}

static void write_compressed(const struct buffer *bytes, struct output *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes->size);
    void *packed = allocate(room, 1);
    output_write(out, packed,
                 libdeflate_gzip_compress(compressor, bytes->data, bytes->size, packed, room));
    free(packed);
    libdeflate_free_compressor(compressor);
}

void export_pprof(const struct call_tree *tree, size_t main_metric, struct output *out)
{
    struct writer writer = {.tree = tree};
    string_number(&writer, "");
    for (size_t i = 0; i < tree->metric_count; i++) {
        put_string(&writer, TYPE_NAME, tree->metrics[i].name);
        put_string(&writer, TYPE_UNIT, tree->metrics[i].unit);
        put_bytes(&writer.profile, PROFILE_SAMPLE_TYPE, &writer.message);
    }
    uint32_t main_name = string_number(&writer, tree->metrics[main_metric].name);
    put_number(&writer.profile, PROFILE_DEFAULT_SAMPLE_TYPE, main_name);
    write_functions(&writer);
    write_samples(&writer);
    write_compressed(&writer.profile, out);

    buffer_free(&writer.profile);
    buffer_free(&writer.message);
    buffer_free(&writer.inner);
    table_free(&writer.strings);
    table_free(&writer.mappings);
    table_free(&writer.locations);
}
