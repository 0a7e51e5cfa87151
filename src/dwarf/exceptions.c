#include "dwarf/exceptions.h"

#include "base/sort.h"
#include "dwarf/pointer.h"

enum { TYPE_LIMIT = 1 << 20 };

/* The table does not say how long its parts are; they end with the last thing that is used. */
struct extents {
    size_t actions, specifications;
    uint64_t types;
};

static bool read_sites(struct exception_table *table, struct cursor *in, uint64_t function_start,
                       uint64_t pad_base)
{
    uint8_t encoding = cursor_u8(in);
    struct cursor sites = cursor_slice(in, cursor_uleb(in));
    for (uint64_t end = 0; cursor_left(&sites) > 0;) {
        struct call_site site = {.start = function_start + cursor_encoded(&sites, encoding, 0)};
        site.end = site.start + cursor_encoded(&sites, encoding, 0);
        uint64_t pad = cursor_encoded(&sites, encoding, 0);
        site.landing_pad = pad ? pad_base + pad : 0;
        site.action = cursor_uleb(&sites);
        if (site.start < end || site.end < site.start)
            return false;
        end = site.end;
        if (site.end > site.start)
            VECTOR_PUSH(&table->sites, site);
    }
    return !sites.failed && encoding <= 0x0f;
}

static bool measure_specification(struct cursor in, uint64_t offset, struct extents *extents)
{
    cursor_seek(&in, offset);
    for (uint64_t type; (type = cursor_uleb(&in)) != 0;)
        extents->types = MAXIMUM(extents->types, type);
    extents->specifications = MAXIMUM(extents->specifications, in.pos);
    return !in.failed;
}

/* Records lie end to end, so one pass over them is enough, however their chains share tails. */
static bool measure_actions(const struct exception_table *table, struct extents *extents)
{
    uint64_t last_needed = 0;
    for (size_t i = 0; i < table->sites.count; i++)
        last_needed = MAXIMUM(last_needed, table->sites.items[i].action);
    struct cursor in = table->actions;
    while (in.pos < last_needed) {
        int64_t filter = cursor_sleb(&in);
        uint64_t link = in.pos;
        uint64_t next = link + (uint64_t)cursor_sleb(&in);
        if (in.failed || next >= in.size)
            return false;
        if (next != link)
            last_needed = MAXIMUM(last_needed, next + 1);
        if (filter > 0)
            extents->types = MAXIMUM(extents->types, (uint64_t)filter);
        /* Rust uses a negative filter without a type table. */
        else if (filter < 0 && table->type_encoding != DW_EH_PE_omit &&
                 !measure_specification(table->specifications, ~(uint64_t)filter, extents))
            return false;
    }
    extents->actions = in.pos;
    return true;
}

static bool read_types(struct exception_table *table, struct cursor in, uint64_t address,
                       uint64_t types_end, uint64_t count)
{
    unsigned size = encoded_size(table->type_encoding);
    if (count > TYPE_LIMIT || size == 0 || count * size > types_end)
        return false;
    for (uint64_t i = 1; i <= count; i++) {
        cursor_seek(&in, types_end - i * size);
        VECTOR_PUSH(&table->types, cursor_encoded(&in, table->type_encoding, address));
    }
    return !in.failed;
}

static struct cursor rest_from(struct cursor in, uint64_t offset)
{
    cursor_seek(&in, offset);
    return cursor_slice(&in, cursor_left(&in));
}

bool exceptions_read(struct exception_table *table, struct cursor in, uint64_t address,
                     uint64_t function_start)
{
    table->sites.count = table->types.count = 0;
    uint8_t base_encoding = cursor_u8(&in);
    uint64_t pad_base = function_start, types_end = 0;
    if (base_encoding != DW_EH_PE_omit)
        pad_base = cursor_encoded(&in, base_encoding, address);
    table->type_encoding = cursor_u8(&in);
    bool has_types = table->type_encoding != DW_EH_PE_omit;
    if (has_types) {
        types_end = cursor_uleb(&in);
        types_end += in.pos;
    }
    if (!read_sites(table, &in, function_start, pad_base))
        return false;
    table->actions = rest_from(in, in.pos);
    table->specifications = rest_from(in, types_end);
    struct extents extents = {0};
    if (table->specifications.failed || !measure_actions(table, &extents))
        return false;
    table->actions.size = extents.actions;
    table->specifications.size = extents.specifications;
    return !has_types || read_types(table, in, address, types_end, extents.types);
}

void exceptions_free(struct exception_table *table)
{
    VECTOR_FREE(&table->sites);
    VECTOR_FREE(&table->types);
}

const struct call_site *call_site_at(const struct exception_table *table, uint64_t address)
{
    size_t count = COUNT_BELOW(table->sites.items, table->sites.count, address + 1);
    return count && address < table->sites.items[count - 1].end ? &table->sites.items[count - 1]
                                                                : NULL;
}

static void write_sites_and_actions(struct buffer *out, const struct exception_table *model,
                                    const call_site_vector *sites, uint64_t function_start)
{
    struct buffer entries = {0};
    for (size_t i = 0; i < sites->count; i++) {
        const struct call_site *site = &sites->items[i];
        buffer_uleb(&entries, site->start - function_start);
        buffer_uleb(&entries, site->end - site->start);
        buffer_uleb(&entries, site->landing_pad ? site->landing_pad - function_start : 0);
        buffer_uleb(&entries, site->action);
    }
    buffer_u8(out, DW_EH_PE_uleb128);
    buffer_uleb(out, entries.size);
    buffer_bytes(out, entries.data, entries.size);
    buffer_bytes(out, model->actions.data, model->actions.size);
    buffer_free(&entries);
}

void exceptions_write(struct buffer *out, const struct exception_table *model,
                      const call_site_vector *sites, uint64_t function_start, u32_vector *pointers)
{
    buffer_u8(out, DW_EH_PE_omit);
    if (model->type_encoding == DW_EH_PE_omit) {
        buffer_u8(out, DW_EH_PE_omit);
        write_sites_and_actions(out, model, sites, function_start);
        return;
    }
    struct buffer middle = {0};
    write_sites_and_actions(&middle, model, sites, function_start);
    buffer_u8(out, PE_RELATIVE_32 | (model->type_encoding & DW_EH_PE_indirect));
    buffer_uleb(out, middle.size + 4 * model->types.count);
    buffer_bytes(out, middle.data, middle.size);
    buffer_free(&middle);
    for (size_t i = model->types.count; i-- > 0;) {
        if (model->types.items[i])
            VECTOR_PUSH(pointers, (uint32_t)out->size);
        buffer_u32(out, (uint32_t)model->types.items[i]);
    }
    buffer_bytes(out, model->specifications.data, model->specifications.size);
}

void exceptions_relocate(uint8_t *data, uint64_t address, const uint32_t *pointers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        store_u32(data + pointers[i],
                  load_u32(data + pointers[i]) - (uint32_t)(address + pointers[i]));
}

static bool same_bytes(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size == b_size && (a_size == 0 || memcmp(a, b, a_size) == 0);
}

/* `b` may use fewer of them than `a` does. */
bool exceptions_have_same_actions(const struct exception_table *a, const struct exception_table *b)
{
    size_t types = MINIMUM(a->types.count, b->types.count);
    return same_bytes(a->actions.data, MINIMUM(a->actions.size, b->actions.size), b->actions.data,
                      b->actions.size) &&
           same_bytes(a->specifications.data,
                      MINIMUM(a->specifications.size, b->specifications.size),
                      b->specifications.data, b->specifications.size) &&
           same_bytes(a->types.items, types * 8, b->types.items, b->types.count * 8);
}
