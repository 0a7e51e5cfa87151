/* A merged edge profile: "honeprof", a 32-bit version, then one zstd frame. Numbers in it are
 * ULEB128, or SLEB128 where they may be negative:
 *
 *     identity (16 bytes), binary's name, enum coverage, processes, unfinished, lost targets
 *     function count, each: address - the last one's, size, name, local rank, instructions
 *     edge count, each: from - the last one's, kind, to - from (or, if from is 0, - the last to),
 *                       count
 *     in version 2: signatures (signatures_file.c)
 *
 * A profile that needs nothing of version 2 is written as version 1, which 0.1.0 reads. */
#include "base/compress.h"
#include "profile/edges/edges.h"

static const char MAGIC[] = "honeprof";
enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION = 2 };

enum coverage { COVERAGE_PARTIAL = 0, COVERAGE_COMPLETE = 1, COVERAGE_TRANSFERRED = 2 };

bool is_merged_edge_profile(const uint8_t *data, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(data, MAGIC, MAGIC_SIZE) == 0;
}

static void write_functions(const struct edge_profile *profile, struct buffer *out)
{
    buffer_uleb(out, profile->functions.count);
    uint64_t last = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profiled_function *function = &profile->functions.items[i];
        buffer_uleb(out, function->address - last);
        buffer_uleb(out, function->size);
        buffer_string(out, function->name);
        buffer_uleb(out, function->local_rank);
        buffer_sleb(out, function->instructions);
        last = function->address;
    }
}

static void write_edges(const struct edge_profile *profile, struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        count += profile->edges.items[i].count != 0;
    buffer_uleb(out, count);
    struct edge last = {0};
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        if (edge->count == 0)
            continue;
        buffer_uleb(out, edge->from - last.from);
        buffer_uleb(out, edge->kind);
        buffer_sleb(out, (int64_t)(edge->to - (edge->from ? edge->from : last.to)));
        buffer_sleb(out, edge->count);
        last = *edge;
    }
}

void edge_profile_write_merged(const struct edge_profile *profile, struct buffer *out)
{
    struct buffer body = {0};
    uint32_t version = profile->signatures.functions.count || profile->is_transferred ? 2 : 1;
    buffer_bytes(&body, profile->identity, IMAGE_IDENTITY_SIZE);
    buffer_string(&body, profile->binary_name ? profile->binary_name : "");
    buffer_uleb(&body, profile->is_complete      ? COVERAGE_COMPLETE
                       : profile->is_transferred ? COVERAGE_TRANSFERRED
                                                 : COVERAGE_PARTIAL);
    buffer_uleb(&body, profile->processes);
    buffer_uleb(&body, profile->unfinished);
    buffer_uleb(&body, profile->lost_targets);
    write_functions(profile, &body);
    write_edges(profile, &body);
    if (version >= 2)
        signatures_write(&profile->signatures, &body);
    buffer_text(out, MAGIC);
    buffer_u32(out, version);
    compress_frame(body.data, body.size, out);
    buffer_free(&body);
}

static void read_functions(struct edge_profile *profile, struct cursor *in)
{
    struct profiled_function function = {0};
    for (uint64_t count = cursor_uleb(in); count > 0 && !in->failed; count--) {
        function.address += cursor_uleb(in);
        function.size = cursor_uleb(in);
        function.name = cursor_string(in);
        function.local_rank = (uint32_t)cursor_uleb(in);
        function.instructions = cursor_sleb(in);
        edge_profile_add_function(profile, function);
    }
}

static void read_edges(struct edge_profile *profile, struct cursor *in)
{
    struct edge edge = {0};
    uint64_t count = cursor_uleb(in);
    VECTOR_RESERVE(&profile->edges,
                   MINIMUM(count, cursor_left(in) / 4)); /* 4 bytes each at least */
    for (; count > 0 && !in->failed; count--) {
        edge.from += cursor_uleb(in);
        uint64_t kind = cursor_uleb(in);
        in->failed |= kind >= EDGE_KIND_COUNT;
        edge.kind = (enum edge_kind)(kind % EDGE_KIND_COUNT);
        edge.to = (edge.from ? edge.from : edge.to) + (uint64_t)cursor_sleb(in);
        edge.count = cursor_sleb(in);
        edge_profile_add(profile, edge);
    }
}

static bool read_body(struct edge_profile *profile, uint32_t version, struct cursor in)
{
    cursor_copy(&in, profile->identity, IMAGE_IDENTITY_SIZE);
    const char *name = cursor_string(&in);
    profile->binary_name = arena_string(&profile->strings, name, strlen(name));
    uint64_t coverage = cursor_uleb(&in);
    profile->is_complete = coverage == COVERAGE_COMPLETE;
    profile->is_transferred = coverage == COVERAGE_TRANSFERRED;
    profile->processes = cursor_uleb(&in);
    profile->unfinished = cursor_uleb(&in);
    profile->lost_targets = cursor_uleb(&in);
    read_functions(profile, &in);
    read_edges(profile, &in);
    if (version >= 2)
        signatures_read(&profile->signatures, &in);
    return !in.failed && cursor_left(&in) == 0;
}

bool edge_profile_read_merged(struct edge_profile *profile, const uint8_t *data, size_t size,
                              const char *path, struct error *err)
{
    struct cursor in = cursor_make(data, size);
    cursor_bytes(&in, MAGIC_SIZE);
    uint32_t version = cursor_u32(&in);
    if (!in.failed && (version == 0 || version > VERSION))
        return FAIL(err, path, "upgrade hone",
                    "it is an edge profile of version %u, and this hone reads up to version %d",
                    version, VERSION);
    struct buffer body = {0};
    bool ok = expand_frame(cursor_slice(&in, cursor_left(&in)), &body) &&
              read_body(profile, version, cursor_make(body.data, body.size));
    buffer_free(&body);
    return ok || FAIL(err, path, "copy or merge it again", "the edge profile is cut or damaged");
}
