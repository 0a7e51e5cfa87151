#include "rewrite/dump.h"

#include "base/text.h"
#include "rewrite/plan/calls.h"
#include "rewrite/plan/cases.h"

#include <inttypes.h>

static void add_name(struct buffer *out, const struct fragment *fragment)
{
    buffer_printf(out, "0x%" PRIx64 "%s", fragment->address, fragment->name ? " " : "");
    buffer_printable(out, fragment->name ? fragment->name : "");
}

static void add_reason(struct buffer *out, enum reason reason)
{
    if (reason)
        buffer_printf(out, ": no copy, as %s", reason_text(reason));
}

/* `names` has one for each bit of `bits`, and ends with NULL. */
static void add_bits(struct buffer *out, unsigned bits, const char *const *names)
{
    for (; *names; names++, bits >>= 1)
        if (bits & 1)
            buffer_printf(out, " %s", *names);
}

static void add_edge(struct buffer *out, const char *name, uint32_t block, const uint64_t *count)
{
    if (block == NO_BLOCK)
        return;
    buffer_printf(out, ", %s %" PRIu32, name, block);
    if (count)
        buffer_printf(out, " (%" PRIu64 ")", *count);
}

void dump_functions(const struct rewrite *rw, struct buffer *out)
{
    const struct binary *binary = &rw->binary;
    for (size_t i = 0; i < binary->functions.count; i++) {
        const struct function *function = &binary->functions.items[i];
        add_name(out, function_part(binary, function, 0));
        buffer_printf(out, ", %" PRIu64 " bytes", function_size(binary, function));
        if (part_count(function) == 2)
            buffer_printf(out, ", cold part at 0x%" PRIx64,
                          function_part(binary, function, 1)->address);
        add_reason(out, function->reason ? function->reason : rw->selection.reasons[i]);
        buffer_text(out, "\n");
    }
}

void dump_selection(const struct rewrite *rw, struct buffer *out)
{
    for (size_t i = 0; i < rw->selection.functions.count; i++) {
        add_name(out,
                 function_part(&rw->binary,
                               &rw->binary.functions.items[rw->selection.functions.items[i]], 0));
        buffer_text(out, "\n");
    }
}

static void add_block(struct buffer *out, const struct cfg *cfg, uint32_t index,
                      const struct block_counts *counts)
{
    static const char *const EXITS[] = {"fall",          "jump",        "branch", "call",
                                        "indirect call", "system call", "trap",   "table jump",
                                        "indirect jump", "return"};
    static const char *const TRAITS[] = {"entry",         "joined",    "landing-pad",
                                         "address-taken", "uncertain", "marker",
                                         "cold-part",     "signs",     NULL};
    const struct block *block = &cfg->blocks[index];
    buffer_printf(out, "  block %" PRIu32 " at 0x%" PRIx64 ",", index, block->address);
    add_bits(out, block->traits, TRAITS);
    buffer_printf(out, " %" PRIu32 " bytes, %s", block->size, EXITS[block->exit]);
    if (counts)
        buffer_printf(out, ", count %" PRIu64, counts->count);
    add_edge(out, "next", block->next, counts ? &counts->next : NULL);
    add_edge(out, "taken", block_jumps(block) ? block->taken : NO_BLOCK,
             counts ? &counts->taken : NULL);
    for (uint32_t i = 0; block->exit == EXIT_TABLE && i < block_table(cfg, block)->block_count; i++)
        add_edge(out, "case", block_table(cfg, block)->blocks[i], NULL);
    buffer_text(out, "\n");
}

static void add_cfgs(const struct rewrite *rw, struct block_counts *const *counts,
                     struct buffer *out)
{
    for (size_t i = 0; i < rw->selection.functions.count; i++) {
        uint32_t index = rw->selection.functions.items[i];
        const struct cfg *cfg = rw->cfgs.of_function[index];
        add_name(out, function_part(&rw->binary, &rw->binary.functions.items[index], 0));
        add_reason(out, rw->cfgs.reasons[index]);
        buffer_text(out, "\n");
        for (uint32_t k = 0; cfg && k < cfg->block_count; k++)
            add_block(out, cfg, k, counts ? &counts[index][k] : NULL);
    }
}

void dump_cfgs(const struct rewrite *rw, struct buffer *out)
{
    add_cfgs(rw, NULL, out);
}

void dump_counts(const struct rewrite *rw, struct buffer *out)
{
    add_cfgs(rw, rw->counts.of_function, out);
}

static void add_plan_block(struct buffer *out, const struct planned_function *function,
                           uint32_t index)
{
    static const char *const MARKS[] = {"count-block", "count-next",     "count-taken",
                                        "check-fork",  "align",          "prefer-next",
                                        "through-got", "align-branches", NULL};
    const struct plan_block *block = &function->blocks[index];
    const struct block_counts *counts = function->counts ? &function->counts[index] : NULL;
    buffer_printf(out, "    block %" PRIu32 " %s 0x%" PRIx64, index,
                  block->origin == index ? "from" : "duplicates",
                  origin_of(function, index)->address);
    add_bits(out, block->marks, MARKS);
    if (counts)
        buffer_printf(out, ", count %" PRIu64, counts->count);
    add_edge(out, "next", block->next, counts ? &counts->next : NULL);
    add_edge(out, "taken", block->taken, counts ? &counts->taken : NULL);
    const struct planned_call *call = planned_call_of(function, index);
    for (unsigned i = 0; call && i < call->count; i++) {
        buffer_printf(out, ",%s%s ",
                      call_is_promoted(call, origin_of(function, index)) ? " promotes" : "",
                      call->targets[i].body ? " inlines" : "");
        add_name(out, call->targets[i].function->cfg->parts[0]);
    }
    const struct planned_switch *planned = planned_switch_of(function, index);
    for (unsigned i = 0; planned && i < planned->count; i++)
        add_edge(out, "case", planned->cases[i].block, &planned->cases[i].count);
    buffer_text(out, "\n");
}

static void add_fragment_blocks(struct buffer *out, const struct plan *plan,
                                const struct output_fragment *fragment)
{
    buffer_printf(out, "  %s fragment, aligned to %u", fragment->tier == TIER_COLD ? "cold" : "hot",
                  fragment->alignment);
    if (plan->sizes)
        buffer_printf(out, ", %" PRIu32 " bytes", placed_fragment(plan->sizes, fragment)->size);
    if (plan->sizes && placed_fragment(plan->sizes, fragment)->address)
        buffer_printf(out, " at 0x%" PRIx64, placed_fragment(plan->sizes, fragment)->address);
    buffer_text(out, "\n");
    for (uint32_t i = 0; i < fragment->block_count; i++)
        add_plan_block(out, fragment->function, fragment->blocks[i]);
}

static void add_planned_function(struct buffer *out, const struct plan *plan,
                                 const struct planned_function *function)
{
    add_name(out, function->cfg->parts[0]);
    add_reason(out, function->reason);
    if (function->folded_into) {
        buffer_text(out, ": folded into ");
        add_name(out, representative(plan, function)->cfg->parts[0]);
    }
    buffer_text(out, "\n");
    for (unsigned i = 0; i < function->fragment_count; i++)
        add_fragment_blocks(out, plan, &function->fragments[i]);
    if (function->fragments || function->reason || function->folded_into)
        return;
    for (uint32_t i = 0; i < function->hot_count; i++)
        add_plan_block(out, function, function->hot_order[i]);
    for (uint32_t i = 0; i < function->block_count; i++)
        if (function->blocks[i].extent <= function->extent &&
            !(function->hot_order && has_run(function, i)))
            add_plan_block(out, function, i);
}

/* Functions with fragments come first, in the order of those. */
void dump_plan(const struct rewrite *rw, struct buffer *out)
{
    const struct plan *plan = &rw->plan;
    for (size_t i = 0; i < plan->fragments.count; i++)
        if (plan->fragments.items[i] == plan->fragments.items[i]->function->fragments)
            add_planned_function(out, plan, plan->fragments.items[i]->function);
    for (size_t i = 0; i < plan->members.count; i++)
        if (!plan->functions[plan->members.items[i]].fragment_count)
            add_planned_function(out, plan, &plan->functions[plan->members.items[i]]);
    for (size_t i = 0; i < plan->patches.count; i++)
        buffer_printf(out, "patch of %u bytes at 0x%" PRIx64 "\n", plan->patches.items[i].size,
                      plan->patches.items[i].address);
    for (size_t i = 0; i < plan->vtable_entries.count; i++)
        buffer_printf(out, "vtable entry at 0x%" PRIx64 " for 0x%" PRIx64 "\n",
                      plan->vtable_entries.items[i].address,
                      plan->vtable_entries.items[i].original);
}

void dump_sections(const struct rewrite *rw, struct buffer *out)
{
    for (size_t i = rw->binary.image.section_count; i < rw->output.sections.count; i++) {
        const struct output_section *section = &rw->output.sections.items[i];
        if (!section->is_dropped)
            buffer_printf(out, "section %s at 0x%" PRIx64 ", %" PRIu64 " bytes\n", section->name,
                          section->header.sh_addr,
                          MAXIMUM(section->header.sh_size, section->content.size));
    }
}
