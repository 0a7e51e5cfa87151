/* BOLT flags that scripts pass and that have no effect in hone. Flags that ask for another output
 * or for a protection, such as -w and --insert-retpolines, are not listed, so they are refused. */
#include "cli/compat/bolt.h"
#include "cli/console.h"

enum shape {
    ALWAYS_ON, /* a switch for what hone does anyway */
    SWITCH,
    WITH_VALUE,
};

static const struct {
    const char *name;
    enum shape shape;
} FLAGS[] = {
    {"allow-stripped", ALWAYS_ON},
    {"eliminate-unreachable", ALWAYS_ON},
    {"instrument-calls", ALWAYS_ON},
    {"instrumentation-no-counters-clear", ALWAYS_ON},
    {"instrumentation-wait-forks", ALWAYS_ON},
    {"lite", ALWAYS_ON},
    {"reorder-functions-use-hot-size", ALWAYS_ON},
    {"split-all-cold", ALWAYS_ON},
    {"update-debug-sections", ALWAYS_ON},

    {"align-blocks", SWITCH},
    {"assume-abi", SWITCH},
    {"ba", SWITCH},
    {"basic-events", SWITCH},
    {"bolt-info", SWITCH},
    {"compact-code-model", SWITCH},
    {"enable-bat", SWITCH},
    {"frame-opt-rm-stores", SWITCH},
    {"group-stubs", SWITCH},
    {"hot-functions-at-end", SWITCH},
    {"hot-text", SWITCH},
    {"hugify", SWITCH},
    {"icp-eliminate-loads", SWITCH},
    {"icp-inline", SWITCH},
    {"infer-stale-profile", SWITCH},
    {"inline-all", SWITCH},
    {"inline-ap", SWITCH},
    {"inline-memcpy", SWITCH},
    {"inline-small-functions", SWITCH},
    {"instrument-hot-only", SWITCH},
    {"keep-nops", SWITCH},
    {"nl", SWITCH},
    {"no-huge-pages", SWITCH},
    {"no-scan", SWITCH},
    {"print-cache-metrics", SWITCH},
    {"print-profile-stats", SWITCH},
    {"reg-reassign", SWITCH},
    {"relocs", SWITCH},
    {"report-stale", SWITCH},
    {"shorten-instructions", SWITCH},
    {"simplify-conditional-tail-calls", SWITCH},
    {"simplify-rodata-loads", SWITCH},
    {"split-eh", SWITCH},
    {"strict", SWITCH},
    {"strip-rep-ret", SWITCH},
    {"time-opts", SWITCH},
    {"time-rewrite", SWITCH},
    {"use-aggr-reg-reassign", SWITCH},
    {"use-compact-aligner", SWITCH},
    {"use-edge-counts", SWITCH},
    {"use-gnu-stack", SWITCH},
    {"use-old-text", SWITCH},

    {"align-functions", WITH_VALUE},
    {"align-functions-max-bytes", WITH_VALUE},
    {"align-macro-fusion", WITH_VALUE},
    {"align-text", WITH_VALUE},
    {"block-alignment", WITH_VALUE},
    {"cu-processing-batch-size", WITH_VALUE},
    {"debug-thread-count", WITH_VALUE},
    {"frame-opt", WITH_VALUE},
    {"function-order", WITH_VALUE},
    {"indirect-call-promotion-topn", WITH_VALUE},
    {"inline-limit", WITH_VALUE},
    {"inline-small-functions-bytes", WITH_VALUE},
    {"instrumentation-binpath", WITH_VALUE},
    {"instrumentation-sleep-time", WITH_VALUE},
    {"jump-tables", WITH_VALUE},
    {"peepholes", WITH_VALUE},
    {"runtime-hugify-lib", WITH_VALUE},
    {"runtime-instrumentation-lib", WITH_VALUE},
    {"sctc-mode", WITH_VALUE},
    {"split-strategy", WITH_VALUE},
    {"split-threshold", WITH_VALUE},
    {"stale-threshold", WITH_VALUE},
    {"tail-duplication", WITH_VALUE},
    {"v", WITH_VALUE},
};

static const char *values[COUNT_OF(FLAGS)];

const struct option *bolt_idle_options(void)
{
    static struct option table[COUNT_OF(FLAGS) + 1];
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        table[i] = (struct option){FLAGS[i].name, .text = &values[i],
                                   .implied = FLAGS[i].shape == WITH_VALUE ? NULL : "true"};
    return table;
}

void bolt_note_idle_options(void)
{
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        if (values[i])
            buffer_printf(&list, "%s--%s%s", count++ ? ", " : "", FLAGS[i].name,
                          FLAGS[i].shape == ALWAYS_ON ? " (always on)" : "");
    if (count)
        print_note("%s %s no effect here", (const char *)list.data, count == 1 ? "has" : "have");
    buffer_free(&list);
}
