#include "profile/fdata/yaml.h"

#include "base/text.h"

#include <inttypes.h>
#include <yaml.h>

static int add_bytes(void *out, unsigned char *bytes, size_t size)
{
    buffer_bytes(out, bytes, size);
    return 1;
}

/* With valid text, only a lack of memory makes libyaml fail. */
static void emit(yaml_emitter_t *out, int is_made, yaml_event_t *event)
{
    if (!is_made || !yaml_emitter_emit(out, event))
        out_of_memory();
}

#define EMIT(out, type, ...)                                                      \
    do {                                                                          \
        yaml_event_t event;                                                       \
        emit(out, yaml_##type##_event_initialize(&event, ##__VA_ARGS__), &event); \
    } while (0)

static void add_scalar(yaml_emitter_t *out, const char *text, yaml_scalar_style_t style)
{
    EMIT(out, scalar, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1, style);
}

static void add_word(yaml_emitter_t *out, const char *key, const char *word)
{
    add_scalar(out, key, YAML_PLAIN_SCALAR_STYLE);
    add_scalar(out, word, YAML_PLAIN_SCALAR_STYLE);
}

/* YAML holds only UTF-8. */
static void add_text(yaml_emitter_t *out, const char *key, const char *text)
{
    yaml_event_t event;
    add_scalar(out, key, YAML_PLAIN_SCALAR_STYLE);
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)(text ?: ""), -1, 1,
                                     1, YAML_SINGLE_QUOTED_SCALAR_STYLE))
        emit(out, 1, &event);
    else
        add_scalar(out, "<not UTF-8>", YAML_SINGLE_QUOTED_SCALAR_STYLE);
}

static void add_number(yaml_emitter_t *out, const char *key, uint64_t number, bool is_hex)
{
    struct short_text word;
    snprintf(word.text, sizeof word.text, is_hex ? "0x%" PRIX64 : "%" PRIu64, number);
    add_word(out, key, word.text);
}

static void add_unless_zero(yaml_emitter_t *out, const char *key, uint64_t number)
{
    if (number)
        add_number(out, key, number, false);
}

static void start_list(yaml_emitter_t *out, const char *key, yaml_sequence_style_t style)
{
    add_scalar(out, key, YAML_PLAIN_SCALAR_STYLE);
    EMIT(out, sequence_start, NULL, NULL, 1, style);
}

static void start_mapping(yaml_emitter_t *out)
{
    EMIT(out, mapping_start, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE);
}

static void end_mapping(yaml_emitter_t *out)
{
    EMIT(out, mapping_end);
}

static void end_list(yaml_emitter_t *out)
{
    EMIT(out, sequence_end);
}

static void write_calls(yaml_emitter_t *out, const struct yaml_call *calls, uint32_t count)
{
    start_list(out, "calls", YAML_FLOW_SEQUENCE_STYLE);
    for (const struct yaml_call *call = calls; call < calls + count; call++) {
        start_mapping(out);
        add_number(out, "off", call->offset, true);
        add_number(out, "fid", call->callee, false);
        add_unless_zero(out, "disc", call->entry);
        add_number(out, "cnt", call->count, false);
        add_unless_zero(out, "mis", call->mispredicted);
        end_mapping(out);
    }
    end_list(out);
}

static void write_successors(yaml_emitter_t *out, const struct yaml_successor *successors,
                             uint32_t count)
{
    start_list(out, "succ", YAML_FLOW_SEQUENCE_STYLE);
    for (uint32_t i = 0; i < count; i++) {
        start_mapping(out);
        add_number(out, "bid", successors[i].block, false);
        add_number(out, "cnt", successors[i].count, false);
        add_unless_zero(out, "mis", successors[i].mispredicted);
        end_mapping(out);
    }
    end_list(out);
}

static void write_block(yaml_emitter_t *out, const struct yaml_profile *profile,
                        const struct yaml_block *block)
{
    start_mapping(out);
    add_number(out, "bid", block->number, false);
    add_number(out, "insns", block->insn_count, false);
    if (block->has_hash)
        add_number(out, "hash", block->hash, true);
    add_unless_zero(out, "exec", block->count);
    add_unless_zero(out, "events", block->samples);
    if (block->call_count)
        write_calls(out, profile->calls.items + block->first_call, block->call_count);
    if (block->successor_count)
        write_successors(out, profile->successors.items + block->first_successor,
                         block->successor_count);
    end_mapping(out);
}

static void write_function(yaml_emitter_t *out, const struct yaml_profile *profile,
                           const struct yaml_function *function)
{
    start_mapping(out);
    add_text(out, "name", function->name);
    add_number(out, "fid", function->id, false);
    add_number(out, "hash", function->hash, true);
    add_number(out, "exec", function->count, false);
    add_unless_zero(out, "extern", function->outside_count);
    add_number(out, "nblocks", function->all_blocks, false);
    start_list(out, "blocks", YAML_BLOCK_SEQUENCE_STYLE);
    for (uint32_t i = 0; i < function->block_count; i++)
        write_block(out, profile, &profile->blocks.items[function->first_block + i]);
    end_list(out);
    end_mapping(out);
}

static void write_header(yaml_emitter_t *out, const struct yaml_profile *profile)
{
    add_scalar(out, "header", YAML_PLAIN_SCALAR_STYLE);
    start_mapping(out);
    add_word(out, "profile-version", "1");
    add_text(out, "binary-name", profile->binary_name);
    add_text(out, "binary-build-id", profile->build_id ?: "<unknown>");
    start_list(out, "profile-flags", YAML_FLOW_SEQUENCE_STYLE);
    add_scalar(out, profile->has_samples ? "sample" : "lbr", YAML_PLAIN_SCALAR_STYLE);
    end_list(out);
    add_word(out, "profile-origin", "hone");
    add_text(out, "profile-events", profile->event);
    add_word(out, "dfs-order", profile->is_depth_first ? "true" : "false");
    add_word(out, "hash-func", profile->has_old_hashes ? "std-hash" : "xxh3");
    end_mapping(out);
}

/* BOLT recognizes the format by a first line of "---". */
void yaml_profile_write(const struct yaml_profile *profile, struct buffer *text)
{
    yaml_emitter_t emitter, *out = &emitter;
    if (!yaml_emitter_initialize(out))
        out_of_memory();
    yaml_emitter_set_output(out, add_bytes, text);
    yaml_emitter_set_width(out, -1);
    yaml_emitter_set_unicode(out, 1);
    EMIT(out, stream_start, YAML_UTF8_ENCODING);
    EMIT(out, document_start, NULL, NULL, NULL, 0);
    start_mapping(out);
    write_header(out, profile);
    start_list(out, "functions", YAML_BLOCK_SEQUENCE_STYLE);
    for (size_t i = 0; i < profile->functions.count; i++)
        write_function(out, profile, &profile->functions.items[i]);
    end_list(out);
    end_mapping(out);
    EMIT(out, document_end, 0);
    EMIT(out, stream_end);
    yaml_emitter_delete(out);
}
