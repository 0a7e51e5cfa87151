#include "dwarf/extend/entry_writer.h"

void entry_writer_reset(struct entry_writer *writer, uint64_t first_code)
{
    writer->abbreviations.size = 0;
    writer->starts.count = 0;
    writer->first_code = first_code;
    table_free(&writer->index);
}

void entry_writer_free(struct entry_writer *writer)
{
    buffer_free(&writer->abbreviations);
    table_free(&writer->index);
    VECTOR_FREE(&writer->starts);
    buffer_free(&writer->layout);
    buffer_free(&writer->values);
}

void entry_begin(struct entry_writer *writer, uint32_t tag, bool has_children)
{
    writer->layout.size = writer->values.size = 0;
    buffer_uleb(&writer->layout, tag);
    buffer_u8(&writer->layout, has_children);
}

void entry_add(struct entry_writer *writer, uint32_t name, uint32_t form, uint64_t value,
               unsigned size)
{
    buffer_uleb(&writer->layout, name);
    buffer_uleb(&writer->layout, form);
    buffer_sized(&writer->values, value, size);
}

void entry_add_number(struct entry_writer *writer, uint32_t name, uint64_t value)
{
    entry_add(writer, name, DW_FORM_udata, 0, 0);
    buffer_uleb(&writer->values, value);
}

void entry_add_string(struct entry_writer *writer, uint32_t name, const char *text)
{
    entry_add(writer, name, DW_FORM_string, 0, 0);
    buffer_string(&writer->values, text);
}

void entry_add_expression(struct entry_writer *writer, const struct unit *to, uint32_t name,
                          const struct buffer *expression)
{
    if (to->version >= 4) {
        entry_add(writer, name, DW_FORM_exprloc, 0, 0);
        buffer_uleb(&writer->values, expression->size);
    } else {
        entry_add(writer, name, DW_FORM_block4, expression->size, 4);
    }
    buffer_bytes(&writer->values, expression->data, expression->size);
}

void entry_add_as_it_is(struct entry_writer *writer, const struct unit *from,
                        const struct attribute *attribute)
{
    entry_add(writer, attribute->name, attribute->form, 0, 0);
    if (attribute->form == DW_FORM_implicit_const)
        buffer_sleb(&writer->layout, (int64_t)attribute->value);
    buffer_bytes(&writer->values, from->x->in[from->section].data + attribute->start,
                 attribute->end - attribute->start);
}

static bool has_the_layout(const void *context, uint32_t index)
{
    const struct entry_writer *writer = context;
    size_t start = writer->starts.items[index], size = writer->layout.size;
    return range_fits(start, size, writer->abbreviations.size) &&
           memcmp(writer->abbreviations.data + start, writer->layout.data, size) == 0;
}

size_t entry_end(struct entry_writer *writer, struct buffer *out)
{
    const struct buffer *layout = &writer->layout;
    buffer_u16(&writer->layout, 0);
    uint32_t next = (uint32_t)writer->starts.count;
    uint32_t index = table_intern_hashed(&writer->index, hash_bytes(layout->data, layout->size),
                                         next, has_the_layout, writer);
    if (index == next) {
        buffer_uleb(&writer->abbreviations, writer->first_code + index);
        VECTOR_PUSH(&writer->starts, writer->abbreviations.size);
        buffer_bytes(&writer->abbreviations, layout->data, layout->size);
    }
    buffer_uleb(out, writer->first_code + index);
    buffer_bytes(out, writer->values.data, writer->values.size);
    return out->size - writer->values.size;
}
