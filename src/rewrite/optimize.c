#include "rewrite/optimize.h"

#include "rewrite/dump.h"
#include "rewrite/emit/name_order.h"
#include "rewrite/passes/passes.h"
#include "rewrite/summary.h"

static bool run_select(struct rewrite *rw, struct error *err)
{
    const struct image *image = &rw->binary.image;
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(image, identity);
    if (edge_profile_is_of_another(rw->profile, identity))
        return FAIL(err, image->path, "instrument this binary, and train again",
                    "the profile is of another binary: of %s, whose code differs",
                    rw->profile->binary_name);
    if (rw->profile->edges.count == 0)
        return FAIL(err, image->path, "run the instrumented binary on a real input first",
                    "the profile is empty: none of the binary's code ran");
    find_profiled_functions(&rw->binary, rw->profile, &rw->profiled);
    for (size_t i = 0; i < rw->profiled.functions.count; i++)
        select_function(&rw->selection, &rw->binary, rw->profiled.functions.items[i],
                        function_limit(rw->settings));
    return true;
}

static bool run_counts(struct rewrite *rw, struct error *err)
{
    (void)err;
    assign_counts(&rw->counts, &rw->cfgs);
    drop_counted_edges(&rw->counts, rw->profile);
    return true;
}

static bool run_plan(struct rewrite *rw, struct error *err)
{
    (void)err;
    plan_create(&rw->plan, &rw->cfgs, &rw->counts, rw->settings);
    summarize_profile(rw, rw->optimize_report);
    counts_free(&rw->counts);
    return true;
}

static bool run_patches(struct rewrite *rw, struct error *err)
{
    (void)err;
    plan_patches(&rw->plan);
    decoded_references_free(&rw->cfgs.references);
    return true;
}

static bool run_name_order(struct rewrite *rw, struct error *err)
{
    (void)err;
    order_symbol_names(&rw->emitter);
    return true;
}

static bool run_summary(struct rewrite *rw, struct error *err)
{
    (void)err;
    summarize_optimization(rw, rw->optimize_report);
    return true;
}

#define OPTIONAL .dump = dump_plan, .is_optional = true

static const struct stage STAGES[] = {
    {"select", run_select, .dump = dump_selection},
    {"cfg", run_cfg, .dump = dump_cfgs},
    {"counts", run_counts, .dump = dump_counts},
    {"plan", run_plan, .dump = dump_plan},
    {"identical-code-folding", .pass = fold_identical_code, OPTIONAL},
    {"size-budget", .pass = apply_size_budget, OPTIONAL},
    {"patches", run_patches, OPTIONAL},
    {"jump-threading", .pass = thread_jumps, OPTIONAL},
    {"case-promotion", .pass = promote_cases, OPTIONAL},
    {"block-order", .pass = reorder_blocks, OPTIONAL},
    {"function-splitting", .pass = split_functions, .dump = dump_plan},
    {"vtables", .pass = retarget_vtables, OPTIONAL},
    {"plt-bypass", .pass = bypass_plt, OPTIONAL},
    {"partial-inlining", .pass = inline_partially, OPTIONAL},
    {"indirect-call-promotion", .pass = promote_indirect_calls, OPTIONAL},
    {"alignment", .pass = align_hot_code, OPTIONAL},
    {"tail-duplication", .pass = duplicate_tails, OPTIONAL},
    {"branch-alignment", .pass = align_branches, OPTIONAL},
    {"measure", run_measure, .dump = dump_plan},
    {"function-order", .pass = reorder_functions, OPTIONAL},
    {"patch-cost", .pass = drop_costly_patches, OPTIONAL},
    {"huge-pages", .pass = align_to_huge_pages, OPTIONAL},
    {"place", run_place, .dump = dump_plan},
    {"encode", run_encode, .dump = dump_sections},
    {"name-order", run_name_order, .dump = dump_sections, .is_optional = true},
    {"summary", run_summary, .dump = dump_plan},
    {"symbols", run_symbols, .dump = dump_sections},
    {"finish", run_finish, .dump = dump_sections},
    {"verify", run_verify, .dump = dump_sections},
};

bool optimize_binary(struct rewrite *rw, struct edge_profile *profile,
                     struct optimize_report *report, struct error *err)
{
    *report = (struct optimize_report){.processes = profile->processes,
                                       .unfinished = profile->unfinished,
                                       .input_size = rw->binary.image.size};
    rw->profile = profile;
    rw->optimize_report = report;
    bool ok = run_stages(rw, STAGES, COUNT_OF(STAGES), err);
    report->output_size = rw->output.size;
    return ok;
}

void optimize_report_free(struct optimize_report *report)
{
    VECTOR_FREE(&report->functions);
    arena_free(&report->names);
}
