#include "base/bytes.h"
#include "base/lines.h"
#include "profile/llvm/text.h"

#include <ctype.h>
#include <inttypes.h>

enum { QUOTE_LIMIT = 60, ANY_BASE = 0 };

struct reader {
    const char *path;
    struct lines line; /* the next one to be taken */
    bool at_end;
    struct llvm_profile *profile;
    struct table known_targets;
    struct error *err;
};

static void advance(struct reader *r)
{
    do
        r->at_end = !lines_next(&r->line);
    while (!r->at_end && r->line.text[0] == '#');
}

static struct reader reader_make(const uint8_t *data, size_t size)
{
    struct reader r = {.line = lines_make(data, size)};
    advance(&r);
    return r;
}

static bool expected(const struct reader *r, const char *field)
{
    const char *remedy = "mend that line, or write the file again";
    if (r->at_end)
        return FAIL(r->err, r->path, remedy, "line %zu: the file ends before %s", r->line.number,
                    field);
    return FAIL(r->err, r->path, remedy, "line %zu: expected %s, not '%.*s'", r->line.number, field,
                (int)MINIMUM(r->line.length, QUOTE_LIMIT), r->line.text);
}

/* With ANY_BASE, a prefix picks the base as in C. */
static bool parse_number(const char *text, size_t length, unsigned base, uint64_t *number)
{
    if (base == ANY_BASE) {
        int mark = length > 1 && text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
        base = mark == 'x' ? 16 : mark == 'b' ? 2 : mark ? 8 : 10;
        size_t prefix = mark == 'x' || mark == 'b' || mark == 'o' ? 2 : 0;
        text += prefix;
        length -= prefix;
    }
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = (unsigned)text[i] - '0';
        if (digit > 9)
            digit = isxdigit((unsigned char)text[i]) ? ((unsigned)text[i] & 15) + 9 : base;
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return length > 0;
}

static bool peek_number(const struct reader *r, unsigned base, uint64_t *number)
{
    return !r->at_end && parse_number(r->line.text, r->line.length, base, number);
}

static bool take_number(struct reader *r, unsigned base, const char *field, uint64_t *number)
{
    if (!peek_number(r, base, number))
        return expected(r, field);
    advance(r);
    return true;
}

/* Each of the items that are counted takes a line of its own. */
static bool check_count(const struct reader *r, const char *field, uint64_t count)
{
    return (count <= (r->line.rest_size + 1) / 2 && count < UINT32_MAX) ||
           FAIL(r->err, r->path, "the file is cut short or damaged: write it again",
                "line %zu: %s is %" PRIu64 ", but the file has fewer lines left", r->line.number,
                field, count);
}

static bool take_count(struct reader *r, const char *field, uint32_t *count)
{
    uint64_t number;
    if (!peek_number(r, 10, &number))
        return expected(r, field);
    if (!check_count(r, field, number))
        return false;
    *count = (uint32_t)number;
    advance(r);
    return true;
}

static bool line_is(const struct reader *r, const char *word)
{
    return r->line.length == strlen(word) && strncasecmp(r->line.text, word, r->line.length) == 0;
}

bool llvm_looks_like_text(const uint8_t *data, size_t size)
{
    enum { SAMPLE_SIZE = 1024 };
    if (memchr(data, 0, MINIMUM(size, SAMPLE_SIZE)))
        return false;
    struct reader r = reader_make(data, size);
    if (r.at_end)
        return memchr(data, '#', size) != NULL;
    if (r.line.text[0] == ':')
        return true;
    uint64_t number;
    advance(&r);
    return peek_number(&r, ANY_BASE, &number);
}

static bool read_trace(struct reader *r)
{
    struct llvm_trace trace = {0};
    if (!take_number(r, ANY_BASE, "a trace's weight", &trace.weight))
        return false;
    if (r->at_end)
        return expected(r, "a trace's function names");
    const char *end = r->line.text + r->line.length;
    for (const char *name = r->line.text, *stop; name < end; name = stop + (stop < end)) {
        stop = memchr(name, ',', (size_t)(end - name)) ?: end;
        const char *last = stop;
        while (name < last && isspace((unsigned char)*name))
            name++;
        while (name < last && isspace((unsigned char)last[-1]))
            last--;
        if (name < last)
            VECTOR_PUSH(&trace.functions, llvm_name_hash(name, (size_t)(last - name)));
    }
    VECTOR_PUSH(&r->profile->traces, trace);
    advance(r);
    return true;
}

static bool read_traces(struct reader *r)
{
    uint64_t count;
    bool ok = take_number(r, ANY_BASE, "the number of traces", &count) &&
              take_number(r, ANY_BASE, "the number of traces seen", &r->profile->traces_seen);
    for (uint64_t i = 0; ok && i < count; i++)
        ok = read_trace(r);
    return ok;
}

static bool read_directive(struct reader *r)
{
    static const struct {
        const char *word;
        uint64_t set, cleared;
    } DIRECTIVES[] = {
        {":ir", LLVM_IR, 0},
        {":fe", 0, 0},
        {":csir", LLVM_IR | LLVM_CONTEXT_SENSITIVE, 0},
        {":entry_first", LLVM_ENTRY_FIRST, 0},
        {":not_entry_first", 0, LLVM_ENTRY_FIRST},
        {":instrument_loop_entries", LLVM_LOOP_ENTRIES, 0},
        {":single_byte_coverage", LLVM_BYTE_COUNTERS, 0},
        {":temporal_prof_traces", LLVM_TEMPORAL, 0},
    };
    for (size_t i = 0; i < COUNT_OF(DIRECTIVES); i++) {
        if (!line_is(r, DIRECTIVES[i].word))
            continue;
        r->profile->flags = (r->profile->flags | DIRECTIVES[i].set) & ~DIRECTIVES[i].cleared;
        r->profile->declares_front_end |= line_is(r, ":fe");
        advance(r);
        return DIRECTIVES[i].set != LLVM_TEMPORAL || read_traces(r);
    }
    return expected(r, "a directive such as :ir or :fe");
}

static bool read_bitmap(struct reader *r, struct llvm_function *function)
{
    if (r->at_end || r->line.text[0] != '$')
        return true;
    const char *field = "the number of bitmap bytes";
    uint64_t number;
    if (!parse_number(r->line.text + 1, r->line.length - 1, ANY_BASE, &number))
        return expected(r, field);
    if (!check_count(r, field, number))
        return false;
    advance(r);
    function->bitmap_size = (uint32_t)number;
    function->bitmap = arena_allocate(&r->profile->arena, number, 1);
    for (uint32_t i = 0; i < function->bitmap_size; i++, advance(r)) {
        if (!peek_number(r, ANY_BASE, &number) || number > UINT8_MAX)
            return expected(r, "a bitmap byte");
        function->bitmap[i] = (uint8_t)number;
    }
    return true;
}

static uint64_t name_target(struct reader *r, uint64_t kind, const char *name, size_t length)
{
    if (length == strlen(LLVM_UNKNOWN_SYMBOL) && memcmp(name, LLVM_UNKNOWN_SYMBOL, length) == 0)
        return 0;
    uint64_t hash = llvm_name_hash(name, length);
    uint32_t next = (uint32_t)r->known_targets.count;
    if (table_intern(&r->known_targets, hash + kind, next) == next) {
        struct llvm_symbol symbol = {hash, arena_string(&r->profile->arena, name, length)};
        VECTOR_PUSH(kind == LLVM_VTABLE ? &r->profile->vtables : &r->profile->callees, symbol);
    }
    return hash;
}

static bool read_site(struct reader *r, uint64_t kind, struct llvm_site *site)
{
    if (!take_count(r, "the number of values at a site", &site->count))
        return false;
    site->capacity = site->count;
    site->values = ARENA_ARRAY(&r->profile->arena, struct llvm_value, site->count);
    for (uint32_t i = 0; i < site->count; i++, advance(r)) {
        const char *text = r->line.text;
        const char *colon = r->at_end ? NULL : memrchr(text, ':', r->line.length);
        size_t length = colon ? (size_t)(colon - text) : 0;
        struct llvm_value *value = &site->values[i];
        if (length == 0 ||
            !parse_number(colon + 1, r->line.length - length - 1, 10, &value->count) ||
            (kind == LLVM_MEMORY_SIZE && !parse_number(text, length, 10, &value->value)))
            return expected(r, "a value and its count, as in VALUE:COUNT");
        if (kind != LLVM_MEMORY_SIZE)
            value->value = name_target(r, kind, text, length);
    }
    return true;
}

static bool read_values(struct reader *r, struct llvm_function *function)
{
    uint64_t kind_count;
    if (!peek_number(r, 10, &kind_count))
        return true;
    if (kind_count == 0 || kind_count > LLVM_VALUE_KINDS)
        return expected(r, "the number of value kinds, from 1 to 3");
    advance(r);
    struct arena *arena = &r->profile->arena;
    struct llvm_site *sites[LLVM_VALUE_KINDS] = {0};
    for (uint64_t kind; kind_count > 0; kind_count--) {
        if (!peek_number(r, 10, &kind) || kind >= LLVM_VALUE_KINDS || sites[kind])
            return expected(r, "a value kind from 0 to 2 that the function does not have yet");
        advance(r);
        if (!take_count(r, "the number of value sites", &function->site_counts[kind]))
            return false;
        sites[kind] = ARENA_ARRAY(arena, struct llvm_site, function->site_counts[kind]);
        for (uint32_t i = 0; i < function->site_counts[kind]; i++)
            if (!read_site(r, kind, &sites[kind][i]))
                return false;
    }
    function->sites = ARENA_ARRAY(arena, struct llvm_site, llvm_site_total(function->site_counts));
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        if (sites[kind])
            memcpy(llvm_site_at(function, kind, 0), sites[kind],
                   function->site_counts[kind] * sizeof(struct llvm_site));
    return true;
}

static bool read_function(struct reader *r)
{
    struct arena *arena = &r->profile->arena;
    struct llvm_function function = {.name = arena_string(arena, r->line.text, r->line.length),
                                     .name_hash = llvm_name_hash(r->line.text, r->line.length)};
    advance(r);
    uint64_t count;
    if (!take_number(r, ANY_BASE, "the function's hash", &function.hash))
        return false;
    if (peek_number(r, 10, &count) && count == 0)
        return expected(r, "a number of counters above 0");
    if (!take_count(r, "the number of counters", &function.counter_count))
        return false;
    function.counters = ARENA_ARRAY(arena, uint64_t, function.counter_count);
    for (uint32_t i = 0; i < function.counter_count; i++)
        if (!take_number(r, 10, "a counter", &function.counters[i]))
            return false;
    if (!read_bitmap(r, &function) || !read_values(r, &function))
        return false;
    VECTOR_PUSH(&r->profile->functions, function);
    return true;
}

bool llvm_read_text(const struct file *file, struct llvm_profile *profile, struct error *err)
{
    const uint8_t *zero = file->size ? memchr(file->data, 0, file->size) : NULL;
    if (zero)
        return FAIL(err, file->path, "the file is damaged: write it again",
                    "at offset %zu: a text profile holds a zero byte", (size_t)(zero - file->data));
    struct reader r = reader_make(file->data, file->size);
    r.path = file->path;
    r.profile = profile;
    r.err = err;
    profile->format = LLVM_TEXT;
    bool ok = true;
    while (ok && !r.at_end && r.line.text[0] == ':')
        ok = read_directive(&r);
    while (ok && !r.at_end)
        ok = read_function(&r);
    table_free(&r.known_targets);
    return ok;
}
