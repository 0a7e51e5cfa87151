#include "report/heap/stacks.h"

#include "base/text.h"
#include "report/names.h"

#include <inttypes.h>

static void print_frame(const struct heap_profile *profile, const struct heap_frame *frame,
                        const struct heap_report *report)
{
    struct buffer *text = report->text;
    const struct heap_function *function = &profile->functions.items[frame->function];
    uint32_t line = function->line + frame->line_offset;
    buffer_text(text, "      ");
    char *brief = function->name && report->is_brief ? brief_name(function->name) : NULL;
    if (brief)
        buffer_printable(text, brief);
    else if (function->name)
        buffer_symbol(text, function->name);
    else
        buffer_printf(text, "function 0x%016" PRIx64, function->guid);
    free(brief);
    if (function->file) {
        buffer_text(text, "  ");
        buffer_printable(text, function->file);
        if (line)
            buffer_printf(text, ":%" PRIu32, line);
    } else if (frame->line_offset || frame->column) {
        buffer_printf(text, "  line +%" PRIu32, frame->line_offset);
    }
    if (frame->column)
        buffer_printf(text, ":%" PRIu32, frame->column);
    buffer_text(text, frame->is_inline ? "  (inlined)\n" : "\n");
}

static bool is_in_standard_library(const struct heap_profile *profile, uint32_t stack)
{
    return stack != NO_INDEX &&
           is_standard_library_file(
               profile->functions.items[heap_top_frame(profile, stack)->function].file);
}

void print_heap_stack(const struct heap_profile *profile, uint32_t stack,
                      const struct heap_report *report)
{
    for (size_t shown = 0; stack != NO_INDEX && shown < report->depth; shown++) {
        /* Of a run of the library's frames, the outermost is the one that the program called. */
        while (report->is_brief && is_in_standard_library(profile, stack) &&
               is_in_standard_library(profile, profile->stacks.items[stack].caller))
            stack = profile->stacks.items[stack].caller;
        print_frame(profile, heap_top_frame(profile, stack), report);
        stack = profile->stacks.items[stack].caller;
    }
    if (stack != NO_INDEX)
        buffer_printf(report->text, "      and %" PRIu32 " more\n",
                      profile->stacks.items[stack].depth);
}

void heap_stack_in_json(const struct heap_profile *profile, uint32_t stack, struct json *json)
{
    json_begin_array(json, "frames");
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].caller) {
        const struct heap_frame *frame = heap_top_frame(profile, stack);
        const struct heap_function *function = &profile->functions.items[frame->function];
        char *name = function->name ? demangle(function->name) : NULL;
        json_begin_object(json, NULL);
        json_string(json, "name", name);
        json_string(json, "symbol", function->name);
        json_hex(json, "guid", function->guid);
        json_string(json, "file", function->file);
        json_unsigned(json, "line", function->file ? function->line + frame->line_offset : 0);
        json_unsigned(json, "column", frame->column);
        json_bool(json, "inlined", frame->is_inline);
        json_end_object(json);
        free(name);
    }
    json_end_array(json);
}
