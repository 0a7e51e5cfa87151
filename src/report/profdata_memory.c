#include "profile/heap/stats.h"
#include "report/profdata.h"

#include <inttypes.h>

static void print_summary(const struct heap_profile *profile, struct buffer *out)
{
    struct heap_summary summary = heap_summarize(profile);
    buffer_printf(out,
                  "---\n# MemProfSummary:\n#   Total contexts: %" PRIu64
                  "\n#   Total cold contexts: %" PRIu64 "\n#   Total hot contexts: %" PRIu64
                  "\n#   Maximum cold context total size: %" PRIu64
                  "\n#   Maximum warm context total size: %" PRIu64
                  "\n#   Maximum hot context total size: %" PRIu64 "\n",
                  summary.context_count, summary.cold_count, summary.hot_count,
                  summary.largest_cold, summary.largest_warm, summary.largest_hot);
}

static void print_flow_frames(const struct heap_profile *profile, uint32_t stack,
                              struct buffer *out)
{
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].caller) {
        const struct heap_frame *frame = heap_top_frame(profile, stack);
        buffer_printf(out,
                      "          - { Function: 0x%" PRIx64 ", LineOffset: %" PRIu32
                      ", Column: %" PRIu32 ", IsInlineFrame: %s }\n",
                      profile->functions.items[frame->function].guid, frame->line_offset,
                      frame->column, frame->is_inline ? "true" : "false");
    }
}

static void print_indexed_site(const struct heap_profile *profile, const struct heap_site *site,
                               struct buffer *out)
{
    enum { VALUE_COLUMN = 16 };
    /* The trailer adds a field that the section's schema may lack. */
    bool is_full = profile->fields & ~(HEAP_COMPILER_FIELDS | HEAP_TRAILER_FIELDS);
    uint64_t fields = is_full ? profile->fields : HEAP_COMPILER_FIELDS;
    buffer_text(out, "      - Callstack:\n");
    print_flow_frames(profile, site->stack, out);
    buffer_text(out, "        MemInfoBlock:\n");
    for (enum heap_field field = HEAP_ALLOC_COUNT; field <= HEAP_HISTOGRAM; field++) {
        const char *name = heap_field_name(field);
        if (fields & HEAP_BIT(field))
            buffer_printf(out, "          %s:%*s%" PRIu64 "\n", name,
                          MAXIMUM(VALUE_COLUMN - (int)strlen(name), 1), "", site->stats.of[field]);
    }
}

static void print_indexed_call(const struct heap_profile *profile, const struct heap_call *call,
                               struct buffer *out)
{
    buffer_text(out, "      - Frames:\n");
    print_flow_frames(profile, call->stack, out);
    for (uint32_t i = 0; i < call->callee_count; i++)
        buffer_printf(out, "%s0x%" PRIx64 "%s", i ? ", " : "        CalleeGuids:     [ ",
                      call->callees[i], i + 1 == call->callee_count ? " ]\n" : "");
}

void profdata_show_indexed_memory(const struct heap_profile *profile, struct buffer *out)
{
    heap_record_vector records = heap_list_records(profile);
    print_summary(profile, out);
    buffer_text(out,
                records.count ? "---\nHeapProfileRecords:\n" : "---\nHeapProfileRecords: []\n");
    for (size_t i = 0; i < records.count; i++) {
        const struct heap_record *record = &records.items[i];
        buffer_printf(out, "  - GUID:            0x%" PRIx64 "\n",
                      profile->functions.items[record->function].guid);
        buffer_text(out, record->sites.count ? "    AllocSites:\n" : "");
        for (size_t j = 0; j < record->sites.count; j++)
            print_indexed_site(profile, &profile->sites.items[record->sites.items[j]], out);
        buffer_text(out, record->calls.count ? "    CallSites:\n" : "");
        for (size_t j = 0; j < record->calls.count; j++)
            print_indexed_call(profile, &profile->calls.items[record->calls.items[j]], out);
    }
    buffer_text(out, "...\n");
    heap_records_free(&records);
}

static void print_block_frames(const struct heap_profile *profile, uint32_t stack,
                               const char *before_each, struct buffer *out)
{
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].caller) {
        const struct heap_frame *frame = heap_top_frame(profile, stack);
        const struct heap_function *function = &profile->functions.items[frame->function];
        buffer_printf(out,
                      "%s      -\n        Function: %" PRIu64
                      "\n        SymbolName: %s\n        LineOffset: %" PRIu32
                      "\n        Column: %" PRIu32 "\n        Inline: %" PRIu32 "\n",
                      before_each, function->guid, function->name ? function->name : "<None>",
                      frame->line_offset, frame->column, frame->is_inline);
    }
}

static void print_raw_record(const struct heap_profile *profile, const struct heap_record *record,
                             enum heap_field last_field, struct buffer *out)
{
    buffer_printf(out, "  -\n    FunctionGUID: %" PRIu64 "\n",
                  profile->functions.items[record->function].guid);
    buffer_text(out, record->sites.count ? "    AllocSites:\n" : "");
    for (size_t i = 0; i < record->sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[record->sites.items[i]];
        buffer_text(out, "    -\n      Callstack:\n");
        print_block_frames(profile, site->stack, "", out);
        buffer_text(out, "      MemInfoBlock:\n");
        for (enum heap_field field = HEAP_ALLOC_COUNT; field <= last_field; field++)
            buffer_printf(out, "        %s: %" PRIu64 "\n", heap_field_name(field),
                          site->stats.of[field]);
    }
    buffer_text(out, record->calls.count ? "    CallSites:\n" : "");
    for (size_t i = 0; i < record->calls.count; i++)
        print_block_frames(profile, profile->calls.items[record->calls.items[i]].stack, "    -\n",
                           out);
}

static void print_segments(const struct heap_capture *capture, struct buffer *out)
{
    buffer_text(out, "  Segments:\n");
    for (size_t i = 0; i < capture->modules.count; i++) {
        const struct heap_module *module = &capture->modules.items[i];
        buffer_printf(out, "  -\n    BuildId: %s", module->build_id_size ? "" : "<None>");
        for (size_t j = 0; j < module->build_id_size; j++)
            buffer_printf(out, "%02x", module->build_id[j]);
        buffer_printf(
            out, "\n    Start: 0x%" PRIX64 "\n    End: 0x%" PRIX64 "\n    Offset: 0x%" PRIX64 "\n",
            module->start, module->end, module->offset);
    }
}

void profdata_show_raw_memory(const struct heap_capture *capture,
                              const struct heap_profile *profile, unsigned release,
                              struct buffer *out)
{
    enum { WITH_HISTOGRAMS = 19 };
    heap_record_vector records = heap_list_records(profile);
    u32_vector contexts = heap_list_contexts(profile);
    size_t allocating = 0;
    for (size_t i = 0; i < records.count; i++)
        allocating += records.items[i].sites.count > 0;
    if (release >= PROFDATA_WITH_TOTALS)
        print_summary(profile, out);
    buffer_printf(out,
                  "MemprofProfile:\n  Summary:\n    Version: %" PRIu32
                  "\n    NumSegments: %zu\n    NumMibInfo: %zu\n    NumAllocFunctions: %zu\n"
                  "    NumStackOffsets: %zu\n",
                  capture->memprof_version, capture->modules.count, profile->sites.count,
                  allocating, contexts.count);
    print_segments(capture, out);
    buffer_text(out, "  Records:\n");
    for (size_t i = 0; i < records.count; i++)
        print_raw_record(profile, &records.items[i],
                         release >= WITH_HISTOGRAMS ? HEAP_HISTOGRAM : HEAP_MAX_LIFETIME_DENSITY,
                         out);
    VECTOR_FREE(&contexts);
    heap_records_free(&records);
}
