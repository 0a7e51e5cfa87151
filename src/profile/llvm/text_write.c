#include "profile/llvm/text.h"

#include <inttypes.h>

/* There are millions of these, and printf would take most of the time. */
static void write_number(struct buffer *out, const char *heading, uint64_t number)
{
    char digits[24];
    char *end = digits + sizeof digits, *start = end;
    *--start = '\n';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    buffer_text(out, heading);
    buffer_bytes(out, start, (size_t)(end - start));
}

static void write_sites(const struct llvm_function *function, unsigned kind,
                        const struct llvm_symbols *symbols, struct buffer *out)
{
    static const char *const HEADINGS[LLVM_VALUE_KINDS] = {
        "# ValueKind = IPVK_IndirectCallTarget:\n",
        "# ValueKind = IPVK_MemOPSize:\n",
        "# ValueKind = IPVK_VTableTarget:\n",
    };
    write_number(out, HEADINGS[kind], kind);
    write_number(out, "# NumValueSites:\n", function->site_counts[kind]);
    for (uint32_t i = 0; i < function->site_counts[kind]; i++) {
        const struct llvm_site *site = llvm_site_at(function, kind, i);
        write_number(out, "", site->count);
        for (uint32_t j = 0; j < site->count; j++) {
            struct llvm_value value = site->values[j];
            if (kind == LLVM_MEMORY_SIZE)
                buffer_printf(out, "%" PRIu64, value.value);
            else
                buffer_text(out, llvm_symbols_find(symbols, value.value) ?: LLVM_UNKNOWN_SYMBOL);
            write_number(out, ":", value.count);
        }
    }
}

void llvm_write_text_function(const struct llvm_function *function,
                              const struct llvm_symbols *symbols, struct buffer *out)
{
    buffer_text(out, function->name);
    write_number(out, "\n# Func Hash:\n", function->hash);
    write_number(out, "# Num Counters:\n", function->counter_count);
    buffer_text(out, "# Counter Values:\n");
    for (uint32_t i = 0; i < function->counter_count; i++)
        write_number(out, "", function->counters[i]);
    if (function->bitmap_size) {
        write_number(out, "# Num Bitmap Bytes:\n$", function->bitmap_size);
        buffer_text(out, "# Bitmap Byte Values:\n");
        for (uint32_t i = 0; i < function->bitmap_size; i++)
            buffer_printf(out, "0x%x\n", function->bitmap[i]);
        buffer_u8(out, '\n');
    }
    unsigned kind_count = 0;
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        kind_count += function->site_counts[kind] > 0;
    if (kind_count)
        write_number(out, "# Num Value Kinds:\n", kind_count);
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        if (function->site_counts[kind])
            write_sites(function, kind, symbols, out);
    buffer_u8(out, '\n');
}

static void write_traces(const struct llvm_profile *profile, const struct llvm_symbols *symbols,
                         struct buffer *out)
{
    buffer_text(out, ":temporal_prof_traces\n");
    write_number(out, "# Num Temporal Profile Traces:\n", profile->traces.count);
    write_number(out, "# Temporal Profile Trace Stream Size:\n", profile->traces_seen);
    for (size_t i = 0; i < profile->traces.count; i++) {
        const struct llvm_trace *trace = &profile->traces.items[i];
        write_number(out, "# Weight:\n", trace->weight);
        for (size_t j = 0; j < trace->functions.count; j++)
            buffer_printf(out, "%s,", llvm_symbols_find(symbols, trace->functions.items[j]) ?: "");
        buffer_u8(out, '\n');
    }
    buffer_u8(out, '\n');
}

void llvm_write_text(const struct llvm_profile *profile, struct buffer *out)
{
    struct llvm_symbols symbols;
    llvm_symbols_build(&symbols, profile);
    if (profile->flags & LLVM_CONTEXT_SENSITIVE)
        buffer_text(out, "# CSIR level Instrumentation Flag\n:csir\n");
    else if (profile->flags & LLVM_IR)
        buffer_text(out, "# IR level Instrumentation Flag\n:ir\n");
    if (profile->flags & LLVM_ENTRY_FIRST)
        buffer_text(out, "# Always instrument the function entry block\n:entry_first\n");
    if (profile->flags & LLVM_LOOP_ENTRIES)
        buffer_text(out, "# Always instrument the loop entry blocks\n:instrument_loop_entries\n");
    if (profile->flags & LLVM_BYTE_COUNTERS)
        buffer_text(out, "# Instrument block coverage\n:single_byte_coverage\n");
    if (profile->flags & LLVM_TEMPORAL)
        write_traces(profile, &symbols, out);
    for (size_t i = 0; i < profile->functions.count; i++)
        llvm_write_text_function(&profile->functions.items[i], &symbols, out);
    llvm_symbols_free(&symbols);
}
