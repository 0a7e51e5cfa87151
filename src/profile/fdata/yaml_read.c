/* Follows libyaml's events, so memory holds only the profile. Members that hone does not know, such
 * as pseudo probes, are passed over. */
#include "profile/fdata/yaml.h"

#include <ctype.h>
#include <errno.h>
#include <yaml.h>

enum { NESTING_LIMIT = 32 };

struct reader {
    struct yaml_profile *profile;
    yaml_parser_t parser;
    yaml_event_t event;
    const char *problem; /* the first; NULL while there is none */
    size_t line;
    uint64_t version;
};

/* A member of a mapping. Exactly one destination is set; `read` is called on the member's value. */
struct member {
    const char *key;
    uint64_t *number;
    const char **text;
    void (*read)(struct reader *r);
    void (*read_item)(struct reader *r); /* for each item of a sequence */
    bool *is_given;                      /* may be NULL */
};

static void refuse(struct reader *r, const char *problem)
{
    r->line = r->problem ? r->line : r->event.start_mark.line + 1;
    r->problem = r->problem ?: problem;
}

/* Moves to the next event. False after any problem, or at an event of the type `end`. */
static bool next(struct reader *r, yaml_event_type_t end)
{
    yaml_event_delete(&r->event);
    if (!r->problem && !yaml_parser_parse(&r->parser, &r->event)) {
        r->problem = r->parser.problem ?: "it does not fit in memory";
        r->line = r->parser.problem_mark.line + 1;
    }
    return !r->problem && r->event.type != end && r->event.type != YAML_NO_EVENT;
}

static const char *scalar(struct reader *r)
{
    if (r->event.type == YAML_SCALAR_EVENT)
        return (const char *)r->event.data.scalar.value;
    refuse(r, "expected a name or a number");
    return "";
}

static uint64_t number(struct reader *r)
{
    const char *text = scalar(r);
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        refuse(r, "expected a whole number below 2^64");
    return value;
}

static void skip_value(struct reader *r)
{
    for (unsigned depth = 0; !r->problem; next(r, YAML_NO_EVENT)) {
        yaml_event_type_t type = r->event.type;
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        if (depth > NESTING_LIMIT)
            refuse(r, "it is nested more than 32 levels deep");
        if (depth == 0)
            return;
    }
}

/* An empty value is an empty sequence. */
static void read_sequence(struct reader *r, void (*read_item)(struct reader *r))
{
    if (r->event.type == YAML_SCALAR_EVENT && !*scalar(r))
        return;
    if (r->event.type != YAML_SEQUENCE_START_EVENT)
        refuse(r, "expected a list");
    while (next(r, YAML_SEQUENCE_END_EVENT))
        read_item(r);
}

/* `members` ends with {0}. */
static void read_mapping(struct reader *r, const struct member *members)
{
    if (r->event.type != YAML_MAPPING_START_EVENT)
        refuse(r, "expected keys and values");
    while (next(r, YAML_MAPPING_END_EVENT)) {
        const struct member *member = members;
        for (const char *key = scalar(r); member->key && strcmp(member->key, key) != 0;)
            member++;
        next(r, YAML_NO_EVENT);
        if (member->is_given)
            *member->is_given = true;
        if (member->number)
            *member->number = number(r);
        else if (member->text)
            *member->text = arena_string(&r->profile->strings, scalar(r), strlen(scalar(r)));
        else if (member->read_item)
            read_sequence(r, member->read_item);
        else
            (member->read ?: skip_value)(r);
    }
}

static void read_call(struct reader *r)
{
    struct yaml_call call = {0};
    read_mapping(r, (const struct member[]){{"off", .number = &call.offset},
                                            {"fid", .number = &call.callee},
                                            {"disc", .number = &call.entry},
                                            {"cnt", .number = &call.count},
                                            {"mis", .number = &call.mispredicted},
                                            {0}});
    VECTOR_PUSH(&r->profile->calls, call);
}

static void read_successor(struct reader *r)
{
    struct yaml_successor successor = {0};
    read_mapping(r, (const struct member[]){{"bid", .number = &successor.block},
                                            {"cnt", .number = &successor.count},
                                            {"mis", .number = &successor.mispredicted},
                                            {0}});
    VECTOR_PUSH(&r->profile->successors, successor);
}

static void read_block(struct reader *r)
{
    struct yaml_profile *profile = r->profile;
    struct yaml_block block = {.first_call = (uint32_t)profile->calls.count,
                               .first_successor = (uint32_t)profile->successors.count};
    read_mapping(
        r, (const struct member[]){{"bid", .number = &block.number},
                                   {"insns", .number = &block.insn_count},
                                   {"hash", .number = &block.hash, .is_given = &block.has_hash},
                                   {"exec", .number = &block.count},
                                   {"events", .number = &block.samples},
                                   {"calls", .read_item = read_call},
                                   {"succ", .read_item = read_successor},
                                   {0}});
    block.call_count = (uint32_t)profile->calls.count - block.first_call;
    block.successor_count = (uint32_t)profile->successors.count - block.first_successor;
    VECTOR_PUSH(&profile->blocks, block);
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_u64(((const struct yaml_block *)a)->number,
                       ((const struct yaml_block *)b)->number);
}

static void read_function(struct reader *r)
{
    struct yaml_profile *profile = r->profile;
    struct yaml_function function = {.first_block = (uint32_t)profile->blocks.count};
    read_mapping(r, (const struct member[]){{"name", .text = &function.name},
                                            {"fid", .number = &function.id},
                                            {"hash", .number = &function.hash},
                                            {"exec", .number = &function.count},
                                            {"extern", .number = &function.outside_count},
                                            {"nblocks", .number = &function.all_blocks},
                                            {"blocks", .read_item = read_block},
                                            {0}});
    function.block_count = (uint32_t)profile->blocks.count - function.first_block;
    if (function.block_count > 1)
        qsort(profile->blocks.items + function.first_block, function.block_count,
              sizeof(struct yaml_block), compare_numbers);
    if (function.name)
        VECTOR_PUSH(&profile->functions, function);
    else
        refuse(r, "a function has no name");
}

static void read_flag(struct reader *r)
{
    r->profile->has_samples |= strcmp(scalar(r), "sample") == 0;
}

static void read_header(struct reader *r)
{
    struct yaml_profile *profile = r->profile;
    const char *order = "true", *hash_function = "std-hash";
    read_mapping(r, (const struct member[]){{"profile-version", .number = &r->version},
                                            {"binary-name", .text = &profile->binary_name},
                                            {"binary-build-id", .text = &profile->build_id},
                                            {"profile-flags", .read_item = read_flag},
                                            {"profile-events", .text = &profile->event},
                                            {"dfs-order", .text = &order},
                                            {"hash-func", .text = &hash_function},
                                            {0}});
    profile->is_depth_first = strcmp(order, "true") == 0;
    profile->has_old_hashes = strcmp(hash_function, "xxh3") != 0;
}

bool looks_like_yaml_profile(const uint8_t *data, size_t size)
{
    enum { LOOKED_AT = 256 };
    static const char MARK[] = "profile-version:";
    size = MINIMUM(size, LOOKED_AT);
    return size > 0 && !memchr(data, 0, size) && memmem(data, size, "header:", strlen("header:")) &&
           memmem(data, size, MARK, strlen(MARK));
}

/* BOLT ends a file with "...". Without that mark, a cut between two lines would pass unnoticed. */
bool yaml_profile_read(struct yaml_profile *profile, const struct file *file, struct error *err)
{
    if (file->size >= UINT32_MAX)
        return FAIL(err, file->path, NULL, "it is larger than the limit of 4 GiB for YAML");
    struct reader r = {.profile = profile};
    if (!yaml_parser_initialize(&r.parser))
        out_of_memory();
    yaml_parser_set_input_string(&r.parser, file->data ?: (const uint8_t *)"", file->size);
    for (unsigned i = 0; i < 3; i++) /* the starts of the stream, the document and its mapping */
        next(&r, YAML_NO_EVENT);
    read_mapping(&r, (const struct member[]){{"header", .read = read_header},
                                             {"functions", .read_item = read_function},
                                             {0}});
    if (next(&r, YAML_NO_EVENT) && r.event.data.document_end.implicit)
        refuse(&r, "it is cut short, as its last line is not '...'");
    if (next(&r, YAML_STREAM_END_EVENT))
        refuse(&r, "a second profile follows the first");
    bool ok = !r.problem ||
              FAIL(err, file->path, "write or copy it again", "line %zu: %s", r.line, r.problem);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return ok && (r.version == 1 || FAIL(err, file->path, NULL,
                                         "it is a YAML profile of version %llu, and hone reads 1",
                                         (unsigned long long)r.version));
}
