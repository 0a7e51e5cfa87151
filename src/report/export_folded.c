#include "report/export.h"

#include "base/text.h"

#include <inttypes.h>

enum { FLUSH_SIZE = 1 << 20 };

/* The format has no way to quote its separator. */
static struct buffer frame_name(const char *symbol)
{
    struct buffer name = {0};
    buffer_symbol(&name, symbol);
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] == ';')
            name.data[i] = ':';
    return name;
}

void export_folded(const struct call_tree *tree, size_t metric, struct output *out)
{
    struct call_tree merged = call_tree_by_function(tree);
    struct buffer *names = ALLOCATE(struct buffer, merged.functions.count), text = {0};
    for (size_t i = 0; i < merged.functions.count; i++)
        names[i] = frame_name(merged.functions.items[i].symbol);

    u32_vector stack = {0};
    for (uint32_t i = 0; i < merged.nodes.count; i++) {
        uint64_t value = call_tree_values(&merged, i)[metric];
        if (value == 0)
            continue;
        for (uint32_t node = i; node != NO_INDEX; node = merged.nodes.items[node].caller)
            VECTOR_PUSH(&stack, merged.nodes.items[node].function);
        while (stack.count > 0) {
            const struct buffer *name = &names[stack.items[--stack.count]];
            buffer_bytes(&text, name->data, name->size);
            buffer_u8(&text, stack.count ? ';' : ' ');
        }
        buffer_printf(&text, "%" PRIu64 "\n", value);
        if (text.size > FLUSH_SIZE) {
            output_write(out, text.data, text.size);
            text.size = 0;
        }
    }
    output_write(out, text.data, text.size);

    for (size_t i = 0; i < merged.functions.count; i++)
        buffer_free(&names[i]);
    free(names);
    buffer_free(&text);
    VECTOR_FREE(&stack);
    call_tree_free(&merged);
}
