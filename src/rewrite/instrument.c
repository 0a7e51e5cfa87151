#include "rewrite/instrument.h"

#include "profile/edges/raw.h"
#include "rewrite/dump.h"
#include "rewrite/emit/counter_map.h"
#include "rewrite/emit/inject.h"
#include "rewrite/passes/passes.h"

static bool run_select(struct rewrite *rw, struct error *err)
{
    const struct arch *arch = rw->binary.arch;
    if (arch->runtime->start == arch->runtime->end)
        return FAIL(err, rw->binary.image.path,
                    "install a compiler for that architecture, and build hone again",
                    "this hone was built without the counting runtime for %s", arch->name);
    for (uint32_t i = 0; i < rw->binary.functions.count; i++)
        select_function(&rw->selection, &rw->binary, i, function_limit(rw->settings));
    return true;
}

static bool run_plan(struct rewrite *rw, struct error *err)
{
    const struct rewrite_settings *settings = rw->settings;
    if (rw->cfgs.functions.count == 0 && !settings->has_function_limit && !settings->skip.count &&
        !settings->only.count)
        return FAIL(err, rw->binary.image.path, "name a program or a library that has code",
                    "it has no function that hone could count");
    plan_create(&rw->plan, &rw->cfgs, NULL, settings);
    return true;
}

static bool run_counter_map(struct rewrite *rw, struct error *err)
{
    (void)err;
    emitter_start(&rw->emitter, &rw->plan, &rw->output);
    write_counter_map(&rw->emitter);
    return true;
}

static bool run_hooks(struct rewrite *rw, struct error *err)
{
    return hook_start_and_end(&rw->emitter, err);
}

static bool run_summary(struct rewrite *rw, struct error *err)
{
    (void)err;
    struct instrument_report *report = rw->instrument_report;
    const struct binary *binary = &rw->binary;
    for (size_t i = 0; i < binary->functions.count; i++) {
        report->functions += binary->functions.items[i].reason != REASON_PLT;
        report->out_of_reach += rw->plan.functions[i].reason == REASON_OUT_OF_REACH;
    }
    for (size_t i = 0; i < rw->plan.copied.count; i++) {
        const struct cfg *cfg = rw->plan.functions[rw->plan.copied.items[i]].cfg;
        report->blocks += cfg->block_count;
        report->instrumented_size += function_size(binary, cfg->function);
    }
    struct raw_head head;
    memcpy(&head, rw->emitter.profile_head.data, sizeof head);
    report->instrumented = rw->plan.copied.count;
    report->counters = head.counter_count;
    report->sites = head.site_count;
    report->coverage = measure_code_coverage(binary);
    return true;
}

static const struct stage STAGES[] = {
    {"select", run_select, .dump = dump_selection},
    {"cfg", run_cfg, .dump = dump_cfgs},
    {"plan", run_plan, .dump = dump_plan},
    {"patches", .pass = plan_patches, dump_plan, .is_optional = true},
    {"original-order", .pass = keep_original_order, dump_plan},
    {"fork-checks", .pass = add_fork_checks, dump_plan, .is_optional = true},
    {"counters", .pass = place_counters, dump_plan},
    {"counter-map", run_counter_map, .dump = dump_plan},
    {"measure", run_measure, .dump = dump_plan},
    {"reach", run_reach, .dump = dump_plan},
    {"place", run_place, .dump = dump_plan},
    {"encode", run_encode, .dump = dump_sections},
    {"hooks", run_hooks, .dump = dump_sections},
    {"summary", run_summary, .dump = dump_plan},
    {"symbols", run_symbols, .dump = dump_sections},
    {"finish", run_finish, .dump = dump_sections},
    {"verify", run_verify, .dump = dump_sections},
};

bool instrument_binary(struct rewrite *rw, const char *pattern, struct instrument_report *report,
                       struct error *err)
{
    *report = (struct instrument_report){.input_size = rw->binary.image.size};
    rw->pattern = pattern;
    rw->instrument_report = report;
    bool ok = run_stages(rw, STAGES, COUNT_OF(STAGES), err);
    report->output_size = rw->output.size;
    return ok;
}
