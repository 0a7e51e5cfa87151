/* `hone profdata show` and `overlap`. */
#include "base/output.h"
#include "base/sort.h"
#include "cli/compat/profdata.h"
#include "cli/console.h"
#include "cli/profile_options.h"
#include "merge/llvm_job.h"
#include "profile/heap/load.h"
#include "profile/llvm/load.h"
#include "profile/llvm/summary.h"
#include "report/profdata.h"

static const char *output = "-";

static const struct option common_options[] = {
    {"output", 'o', "FILE", "where the text goes (default: standard output)", .text = &output},
    {"clang", 0, "RELEASE", "use the wording of this release, such as 19",
     .number = &llvm_settings.release, .limit = 99},
    {.more = profdata_kind_options},
    {0},
};

static int finish(bool ok, struct buffer *text, struct error *err)
{
    ok = ok && write_whole_file(output, text->data, text->size, err);
    buffer_free(text);
    return ok ? STATUS_OK : print_error(err);
}

static bool read_profile(const char *path, struct llvm_profile *profile, struct error *err)
{
    struct file file;
    bool ok = file_open(&file, path, err) && llvm_read(&file, NULL, profile, err);
    file_close(&file);
    return ok;
}

static bool show_memory(const char *path, const argument_vector *binaries, struct buffer *text,
                        struct error *err)
{
    struct file file;
    struct llvm_profile profile = {0};
    struct heap_capture capture = {0};
    bool ok = file_open(&file, path, err);
    if (ok && heap_is_capture(file.data, file.size)) {
        ok = load_heap_capture(&file, binaries, HEAP_FOR_COMPILER, &capture, &profile.heap,
                               &console, err);
        if (ok)
            profdata_show_raw_memory(&capture, &profile.heap, profdata_release(), text);
    } else if (ok) {
        ok = llvm_read(&file, NULL, &profile, err) &&
             (profile.heap.fields ||
              FAIL(err, path, "leave out --memory", "it holds no heap profile"));
        if (ok)
            profdata_show_indexed_memory(&profile.heap, text);
    }
    heap_capture_free(&capture);
    llvm_profile_free(&profile);
    file_close(&file);
    return ok;
}

static bool parse_cutoffs(const argument_vector *lists, u64_vector *cutoffs, struct error *err)
{
    for (size_t i = 0; i < lists->count; i++) {
        char *end;
        for (const char *at = lists->items[i]; *at; at = end + (*end == ',')) {
            uint64_t cutoff = strtoull(at, &end, 10);
            if (end == at || cutoff > LLVM_CUTOFF_SCALE)
                return FAIL(err, NULL, "give millionths, as in 800000,999999",
                            "--detailed-summary-cutoffs cannot be '%s'", lists->items[i]);
            VECTOR_PUSH(cutoffs, cutoff);
        }
    }
    VECTOR_SORT_BY_KEY(cutoffs);
    return true;
}

static bool show_counters(const char *path, struct profdata_show *show,
                          const argument_vector *cutoffs, struct buffer *text, struct error *err)
{
    struct llvm_profile profile = {0};
    bool ok = parse_cutoffs(cutoffs, &show->cutoffs, err) && read_profile(path, &profile, err);
    if (ok)
        profdata_show(&profile, show, text);
    llvm_profile_free(&profile);
    VECTOR_FREE(&show->cutoffs);
    return ok;
}

static int run_show(int argc, char **argv)
{
    static const char *const FORMATS[] = {"text", "yaml", "json", NULL};
    enum { TEXT, YAML, JSON };
    struct profdata_show show = {0};
    argument_vector cutoffs = {0}, binaries = {0};
    bool memory = false;
    int format = TEXT;
    const struct option options[] = {
        {"all-functions", .help = "list every function", .flag = &show.all_functions},
        {"function", 0, "TEXT", "list the functions whose names contain it",
         .text = &show.function},
        {"counts", .help = "with their counters", .flag = &show.counts},
        {"ic-targets", .help = "with their call targets",
         .flag = &show.value_sites[LLVM_CALL_TARGET]},
        {"memop-sizes", .help = "with their sizes of memory operations",
         .flag = &show.value_sites[LLVM_MEMORY_SIZE]},
        {"show-vtables", .help = "with their virtual tables",
         .flag = &show.value_sites[LLVM_VTABLE]},
        {"text", .help = "list them in the text format", .flag = &show.text},
        {"showcs", .help = "take the context-sensitive counters", .flag = &show.showcs},
        {"covered", .help = "name only the functions that ran", .flag = &show.covered},
        {"topn", 0, "N", "name the N hottest functions", .number = &show.topn},
        {"value-cutoff", 0, "N", "leave out functions with no count of N or more",
         .number = &show.value_cutoff},
        {"list-below-cutoff", .help = "name only those", .flag = &show.list_below_cutoff},
        {"detailed-summary", .help = "give the distribution of counts",
         .flag = &show.detailed_summary},
        {"detailed-summary-cutoffs", 0, "N,N...", "at these millionths", .list = &cutoffs},
        {"binary-ids", .help = "give the build ids", .flag = &show.binary_ids},
        {"profile-version", .help = "give the file's version", .flag = &show.profile_version},
        {"temporal-profile-traces", .help = "give the orders of first calls", .flag = &show.traces},
        {"memory", .help = "print a heap profile as YAML", .flag = &memory},
        {"profiled-binary", 0, "FILE", "a binary of a raw heap profile; may repeat",
         .list = &binaries},
        {"show-format", .choice = &format, .choices = FORMATS},
        {.more = common_options},
        {0},
    };
    argument_vector paths = profdata_parse(&profdata_show_command, options, argc, argv);
    if (paths.count != 1)
        return usage_error(&profdata_show_command, "name one profile");
    show.release = profdata_release();
    struct buffer text = {0};
    struct error err;
    bool ok = format == JSON || (format == YAML && !memory)
                  ? FAIL(&err, NULL, "use `hone show --json`", "there is no %s for this profile",
                         FORMATS[format])
              : memory ? show_memory(paths.items[0], &binaries, &text, &err)
                       : show_counters(paths.items[0], &show, &cutoffs, &text, &err);
    return finish(ok, &text, &err);
}

static int run_overlap(int argc, char **argv)
{
    struct profdata_overlap overlap = {.value_cutoff = UINT64_MAX};
    const struct option options[] = {
        {"function", 0, "TEXT", "give details of the functions whose names contain it",
         .text = &overlap.function},
        {"value-cutoff", 0, "N", "and of those with a count of N or more",
         .number = &overlap.value_cutoff},
        {"cs", .help = "take the context-sensitive counters", .flag = &overlap.cs},
        {.more = common_options},
        {0},
    };
    argument_vector paths = profdata_parse(&profdata_overlap_command, options, argc, argv);
    if (paths.count != 2)
        return usage_error(&profdata_overlap_command, "name two profiles");
    overlap.release = profdata_release();
    overlap.base_path = paths.items[0];
    overlap.test_path = paths.items[1];
    struct llvm_profile base = {0}, test = {0};
    struct buffer text = {0};
    struct error err;
    bool ok = read_profile(overlap.base_path, &base, &err) &&
              read_profile(overlap.test_path, &test, &err);
    if (ok)
        profdata_overlap(&base, &test, &overlap, &text);
    llvm_profile_free(&base);
    llvm_profile_free(&test);
    return finish(ok, &text, &err);
}

const struct command profdata_show_command = {
    .name = "profdata show",
    .summary = "print a profile as llvm-profdata does",
    .usage = "FILE",
    .examples = "  hone profdata show --function=main --counts default.profraw\n"
                "  hone profdata show --memory app.memprof\n",
    .run = run_show,
};

const struct command profdata_overlap_command = {
    .name = "profdata overlap",
    .summary = "say how alike two profiles are, as llvm-profdata does",
    .usage = "BASE TEST",
    .examples = "  hone profdata overlap training.profdata production.profdata\n",
    .run = run_overlap,
};
