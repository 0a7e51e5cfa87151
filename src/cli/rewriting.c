#include "cli/rewriting.h"

#include "base/file.h"
#include "base/output.h"
#include "cli/console.h"
#include "cli/training_data.h"
#include "report/text.h"

#include <unistd.h>

static struct {
    argument_vector skip, only;
    uint64_t function_limit, growth_percent, shuffle_seed;
    int block_order, function_order, folding;
    bool atomic, no_split, keep_slots, keep_calls;
} parsed = {.function_limit = UINT64_MAX};

const struct option selection_options[] = {
    {"skip", .value = "NAMES",
     .help = "leave these functions alone: symbols, patterns or addresses, with commas",
     .list = &parsed.skip},
    {"only", .value = "NAMES", .help = "leave all other functions alone", .list = &parsed.only},
    {"max-functions", .value = "N", .help = "copy only the first N functions, to bisect a fault",
     .number = &parsed.function_limit},
    {0},
};

const struct option counting_options[] = {
    {"atomic", .help = "count exactly when threads run the same code; slower",
     .flag = &parsed.atomic},
    {0},
};

static const char *const BLOCK_ORDERS[] = {"ext-tsp", "none", NULL};
static const char *const FUNCTION_ORDERS[] = {"cdsort", "hfsort+", "hfsort", "none", NULL};
static const char *const SWITCH_SETTINGS[] = {"auto", "on", "off", NULL};

const struct option layout_options[] = {
    {"block-order", .value = "HOW", .help = "ext-tsp (the default) or none",
     .choice = &parsed.block_order, .choices = BLOCK_ORDERS},
    {"function-order", .value = "HOW", .help = "cdsort (the default), hfsort+, hfsort or none",
     .choice = &parsed.function_order, .choices = FUNCTION_ORDERS},
    {"fold", .value = "WHEN",
     .help = "share identical functions: on, off or auto (on unless there is DWARF)",
     .choice = &parsed.folding, .choices = SWITCH_SETTINGS},
    {"no-split", .help = "keep code that did not run with its function", .flag = &parsed.no_split},
    {"keep-slots", .help = "leave virtual tables and calls through the PLT as they are",
     .flag = &parsed.keep_slots},
    {"keep-calls", .help = "inline no call, and make no indirect call direct",
     .flag = &parsed.keep_calls},
    {"max-growth", .value = "PERCENT", .help = "how much larger the file may get, roughly",
     .number = &parsed.growth_percent, .limit = 10000},
    {"shuffle", .value = "SEED", .help = "lay the code out at random, for testing",
     .number = &parsed.shuffle_seed},
    {0},
};

struct rewrite_settings parsed_rewrite_settings(void)
{
    return (struct rewrite_settings){
        .skip = {parsed.skip.items, parsed.skip.count},
        .only = {parsed.only.items, parsed.only.count},
        .has_function_limit = parsed.function_limit != UINT64_MAX,
        .function_limit = parsed.function_limit,
        .counts_atomically = parsed.atomic,
        .block_order = (enum block_order)parsed.block_order,
        .function_order = (enum function_order)parsed.function_order,
        .keeps_cold_blocks_inline = parsed.no_split,
        .folding = (enum switch_setting)parsed.folding,
        .keeps_slots = parsed.keep_slots,
        .keeps_calls = parsed.keep_calls,
        .growth_percent = parsed.growth_percent,
        .shuffle_seed = parsed.shuffle_seed,
    };
}

void add_to_pattern(struct buffer *pattern, const char *text)
{
    for (; *text; text++)
        buffer_printf(pattern, "%s%c", *text == '%' ? "%" : "", *text);
}

/* Absolute, so that the profile lands in one place wherever the program runs. */
static void default_pattern(struct buffer *pattern, const char *output)
{
    char *folder = output[0] == '/' ? NULL : getcwd(NULL, 0);
    if (folder) {
        add_to_pattern(pattern, folder);
        buffer_text(pattern, "/");
    }
    add_to_pattern(pattern, output);
    buffer_string(pattern, ".profile/%m.hraw");
    free(folder);
}

static bool write_output(const struct rewrite *rw, const struct file *input, const char *path,
                         struct error *err)
{
    struct output out;
    if (!output_open(&out, path, input->mode, err))
        return false;
    output_write(&out, rw->output.data, rw->output.size);
    return output_commit(&out, err);
}

bool instrument_file(const char *input, const char *output, const char *pattern,
                     const struct rewrite_settings *settings, struct instrument_report *report,
                     struct error *err)
{
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct buffer made = {0};
    if (!pattern)
        default_pattern(&made, output);
    struct rewrite rw;
    progress("instrumenting %s", input);
    bool ok = rewrite_open(&rw, input, file.data, file.size, settings, err) &&
              instrument_binary(&rw, pattern ? pattern : (const char *)made.data, report, err) &&
              write_output(&rw, &file, output, err);
    progress_clear();
    rewrite_close(&rw);
    buffer_free(&made);
    file_close(&file);
    return ok;
}

bool optimize_file(const char *input, const argument_vector *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   struct error *err)
{
    *report = (struct optimize_report){0};
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct rewrite rw;
    struct edge_profile profile = {0};
    progress("optimizing %s", input);
    bool ok = rewrite_open(&rw, input, file.data, file.size, settings, err) &&
              read_training_data(&rw.program, profiles, &profile, err) &&
              optimize_binary(&rw, &profile, report, err) && write_output(&rw, &file, output, err);
    progress_clear();
    rewrite_close(&rw);
    edge_profile_free(&profile);
    file_close(&file);
    return ok;
}
