/* BOLT flags that scripts pass and that have no effect in hone. Flags that ask for another output
 * or for a protection, such as --dump-cg and --insert-retpolines, are not listed, so they are
 * refused. */
#include "cli/compat/bolt.h"
#include "cli/console.h"

#include <assert.h>

enum shape {
    ALWAYS_ON, /* a switch for what hone does anyway */
    SWITCH,
    WITH_VALUE,
    SHAPE_COUNT,
};

/* A space follows each name. */
static const char *const NAMES[SHAPE_COUNT] = {
    [ALWAYS_ON] = "allow-stripped eliminate-unreachable enable-bat instrument-calls "
                  "instrumentation-no-counters-clear instrumentation-wait-forks lite "
                  "match-profile-with-function-hash match-with-call-graph profile-ignore-hash "
                  "reorder-functions-use-hot-size split-all-cold update-debug-sections ",
    [SWITCH] =
        "align-blocks assume-abi bolt-info cg-from-perf-data cg-ignore-recursive-calls "
        "cg-use-split-hot-size check-encoding clone-constant-island compact-code-model "
        "create-debug-names-section dyno-stats-all elim-link-veneers equalize-bb-counts "
        "fail-on-invalid-padding filter-mem-profile fix-block-counts fix-func-counts "
        "force-data-relocations frame-opt-rm-stores group-stubs hot-data hot-functions-at-end "
        "hot-text hugify icp-eliminate-loads icp-inline icp-jt-targets icp-jump-tables-targets "
        "icp-old-code-sequence icp-use-mp ignore-interrupt-lbr impute-trace-fall-through "
        "indirect-call-promotion-use-mispredicts infer-fall-throughs inline-all inline-ap "
        "inline-memcpy inline-small-functions instrument-hot-only iterative-guess "
        "jt-footprint-optimize-for-icache jt-footprint-reduction keep-aranges keep-nops keep-tmp "
        "min-branch-clusters no-huge-pages no-lse-atomics no-scan parse-mem-profile "
        "preserve-blocks-alignment print-cache-metrics print-clusters print-dyno-stats-only "
        "print-large-functions print-profile-stats print-sdt print-unknown profile-use-dfs "
        "profile-write-pseudo-probes reg-reassign relocs reorder-data-inplace report-stale "
        "sequential-disassembly shorten-instructions show-density simplify-conditional-tail-calls "
        "simplify-rodata-loads split-eh strict strip-rep-ret terminal-trap terminal-x86-hlt "
        "time-aggr time-build time-opts time-rewrite update-branch-protection "
        "use-aggr-reg-reassign use-compact-aligner use-edge-counts use-gnu-stack use-old-text "
        "verify-cfg x86-align-branch-boundary-hot-only x86-strip-redundant-address-size ",
    [WITH_VALUE] =
        "align-blocks-min-size align-blocks-threshold align-functions align-functions-max-bytes "
        "align-macro-fusion align-text block-alignment bolt-id bolt-seed cold-threshold "
        "comp-dir-override cu-processing-batch-size debug-thread-count dwp dyno-stats-scale "
        "execution-count-threshold force-inline frame-opt function-order hot-text-move-sections "
        "icp-calls-remaining-percent-threshold icp-calls-topn icp-calls-total-percent-threshold "
        "icp-funcs icp-jt-remaining-percent-threshold icp-jt-topn icp-jt-total-percent-threshold "
        "icp-mp-threshold icp-top-callsites icp-topn indirect-call-promotion-calls-topn "
        "indirect-call-promotion-jump-tables-topn indirect-call-promotion-mispredict-threshold "
        "indirect-call-promotion-topn inline-limit inline-max-iters inline-small-functions-bytes "
        "instrumentation-binpath instrumentation-max-size instrumentation-sleep-time jump-tables "
        "lite-threshold-count lite-threshold-pct max-data-relocations max-samples memcpy1-spec "
        "name-similarity-function-matching-threshold pad-funcs pad-funcs-before peepholes "
        "percentile-for-profile-quality-check print-dyno-opcode-stats print-function-statistics "
        "print-sorted-by print-sorted-by-order profile-density-cutoff-hot "
        "profile-density-threshold reorder-data reorder-data-algo reorder-data-max-bytes "
        "reorder-data-max-symbols reorder-skip-symbols reorder-symbols report-bad-layout "
        "runtime-hugify-lib runtime-instrumentation-lib runtime-lib-init-hook sctc-mode "
        "shrink-wrapping-threshold split-align-threshold split-strategy split-threshold "
        "stale-matching-max-func-size stale-matching-min-matched-block stale-threshold "
        "tail-duplication tasks-per-thread top-called-limit "
        "top-functions-for-profile-quality-check tsp-threshold v ",
};

enum { FLAG_LIMIT = 256 };

static struct option table[FLAG_LIMIT + 1];
static struct {
    const char *value;
    enum shape shape;
} flags[FLAG_LIMIT];

const struct option *bolt_idle_options(void)
{
    static struct arena lasting;
    size_t count = 0;
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        for (const char *at = NAMES[shape]; *at; at = strchr(at, ' ') + 1, count++) {
            assert(count < FLAG_LIMIT);
            flags[count].shape = shape;
            table[count] = (struct option){arena_string(&lasting, at, strcspn(at, " ")),
                                           .text = &flags[count].value,
                                           .implied = shape == WITH_VALUE ? NULL : "true"};
        }
    }
    return table;
}

void bolt_note_idle_options(void)
{
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; table[i].name; i++)
        if (flags[i].value)
            buffer_printf(&list, "%s--%s%s", count++ ? ", " : "", table[i].name,
                          flags[i].shape == ALWAYS_ON ? " (always on)" : "");
    if (count)
        print_note("%s %s no effect here", (const char *)list.data, count == 1 ? "has" : "have");
    buffer_free(&list);
}
