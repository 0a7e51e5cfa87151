/* --dyno-stats, in BOLT's layout and with its labels, since people compare those lines. */
#include "base/text.h"
#include "report/optimize_report.h"

#include <inttypes.h>

struct row {
    const char *label;
    uint64_t count;
};

enum { ROW_COUNT = 18 };

struct rows {
    struct row items[ROW_COUNT];
};

static struct rows make_rows(const struct statistics *statistics, const struct instruction_mix *mix)
{
    const uint64_t *counts = statistics->counts;
    uint64_t conditional = counts[STAT_FORWARD] + counts[STAT_BACKWARD];
    uint64_t taken = counts[STAT_FORWARD_TAKEN] + counts[STAT_BACKWARD_TAKEN];
    return (struct rows){{
        {"executed forward branches", counts[STAT_FORWARD]},
        {"taken forward branches", counts[STAT_FORWARD_TAKEN]},
        {"executed backward branches", counts[STAT_BACKWARD]},
        {"taken backward branches", counts[STAT_BACKWARD_TAKEN]},
        {"executed unconditional branches", counts[STAT_UNCONDITIONAL]},
        {"all function calls", counts[STAT_CALLS] + mix->indirect_tail_calls},
        {"indirect calls", counts[STAT_INDIRECT_CALLS] + mix->indirect_tail_calls},
        {"PLT calls", counts[STAT_PLT_CALLS]},
        {"executed instructions", counts[STAT_INSTRUCTIONS]},
        {"executed load instructions", mix->loads},
        {"executed store instructions", mix->stores},
        {"taken jump table branches", counts[STAT_TABLE_JUMPS]},
        {"taken unknown indirect branches", mix->label_jumps},
        {"total branches", conditional + counts[STAT_UNCONDITIONAL]},
        {"taken branches", counts[STAT_TAKEN]},
        {"non-taken conditional branches", conditional - taken},
        {"taken conditional branches", taken},
        {"all conditional branches", conditional},
    }};
}

void bolt_write_dyno_stats(const struct optimize_report *report, struct buffer *out)
{
    struct rows before = make_rows(&report->before, &report->mix);
    struct rows after = make_rows(&report->after, &report->mix);
    buffer_text(out, "BOLT-INFO: program-wide dynostats after all optimizations:\n\n");
    for (size_t i = 0; i < ROW_COUNT; i++)
        buffer_printf(out, "%20" PRIu64 " : %s\n", before.items[i].count, before.items[i].label);
    buffer_text(out, "\n");
    for (size_t i = 0; i < ROW_COUNT; i++) {
        uint64_t old = before.items[i].count, new = after.items[i].count;
        buffer_printf(out, "%20" PRIu64 " : %s", new, after.items[i].label);
        if (new == old)
            buffer_text(out, " (=)\n");
        else
            buffer_printf(out, " (%+.1f%%)\n", percent(new, MAXIMUM(old, 1)) - 100);
    }
    buffer_text(out, "\n");
}
