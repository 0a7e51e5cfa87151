#include "report/verdict.h"

#include "base/text.h"
#include "report/json.h"

#include <inttypes.h>

static const char *const RULE_NAMES[VERIFY_RULE_COUNT] = {"copies", "inserted code", "edits",
                                                          "tables and folding", "unwinding"};

static const char *kind_of(const struct verdict *verdict)
{
    return verdict->is_counting ? "counting" : "optimized";
}

void render_verdict(struct buffer *out, const struct verdict *verdict, const char *original,
                    const char *output)
{
    for (unsigned rule = 0; rule < VERIFY_RULE_COUNT; rule++) {
        const struct violation *violation = &verdict->violations[rule];
        if (!violation->text[0])
            continue;
        buffer_printf(out, "rule %u (%s) fails at 0x%" PRIx64, rule + 1, RULE_NAMES[rule],
                      violation->address);
        if (violation->origin && violation->origin != violation->address)
            buffer_printf(out, ", a copy of 0x%" PRIx64, violation->origin);
        buffer_printf(out, ": %s\n", violation->text);
    }
    if (first_violated_rule(verdict) != VERIFY_RULE_COUNT)
        return;
    buffer_printf(out, "%s is a verified %s copy of %s\n", output, kind_of(verdict), original);
    buffer_printf(out, "  new code        %" PRIu64 " bytes in %" PRIu64 " fragments\n",
                  verdict->code_bytes, verdict->fragments);
    buffer_printf(out, "  patches         %" PRIu64 "\n", verdict->patches);
    buffer_printf(out, "  jump tables     %" PRIu64 "\n", verdict->jump_tables);
    if (verdict->is_counting)
        buffer_printf(out, "  counters        %" PRIu64 "\n", verdict->counters);
    else
        buffer_printf(out, "  vtable entries  %" PRIu64 "\n", verdict->vtable_entries);
    if (verdict->allocator_path[0]) {
        buffer_text(out, "  allocator from  ");
        buffer_printable(out, verdict->allocator_path);
        buffer_u8(out, '\n');
    }
}

static void add_violations(struct json *json, const struct verdict *verdict)
{
    json_begin_array(json, "violations");
    for (unsigned rule = 0; rule < VERIFY_RULE_COUNT; rule++) {
        const struct violation *violation = &verdict->violations[rule];
        if (!violation->text[0])
            continue;
        json_begin_object(json, NULL);
        json_unsigned(json, "rule", rule + 1);
        json_hex(json, "address", violation->address);
        if (violation->origin)
            json_hex(json, "original", violation->origin);
        else
            json_string(json, "original", NULL);
        json_string(json, "message", violation->text);
        json_end_object(json);
    }
    json_end_array(json);
}

void render_verdict_json(struct buffer *out, const struct verdict *verdict, const char *original,
                         const char *output)
{
    struct json json = {.out = out};
    bool is_verified = first_violated_rule(verdict) == VERIFY_RULE_COUNT;
    json_begin_object(&json, NULL);
    json_string(&json, "original", original);
    json_string(&json, "output", output);
    json_string(&json, "kind", kind_of(verdict));
    json_bool(&json, "verified", is_verified);
    add_violations(&json, verdict);
    if (is_verified) {
        json_unsigned(&json, "fragments", verdict->fragments);
        json_unsigned(&json, "code_bytes", verdict->code_bytes);
        json_unsigned(&json, "patches", verdict->patches);
        json_unsigned(&json, "jump_tables", verdict->jump_tables);
        json_unsigned(&json, "counters", verdict->counters);
        json_unsigned(&json, "vtable_entries", verdict->vtable_entries);
        if (verdict->allocator_path[0])
            json_string(&json, "allocator_path", verdict->allocator_path);
    }
    json_end_object(&json);
}
