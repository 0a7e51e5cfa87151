#include "base/file.h"
#include "cli/console.h"
#include "cli/options.h"
#include "dwarf/separate_debug.h"
#include "report/verdict.h"

static bool verify_paths(const char *original_path, const char *debug_path, const char *output_path,
                         struct verdict *verdict, struct error *err)
{
    struct file original = {0}, output = {0};
    struct image image;
    struct separate_debug debug = {0};
    bool ok =
        file_open(&original, original_path, err) && file_open(&output, output_path, err) &&
        image_parse(&image, original_path, original.data, original.size, err) &&
        separate_debug_open(&debug, &image, debug_path, err) &&
        verify_files((struct elf_bytes){original_path, original.data, original.size, &image.symtab},
                     (struct elf_bytes){output_path, output.data, output.size, NULL}, verdict, err);
    separate_debug_close(&debug);
    file_close(&output);
    file_close(&original);
    return ok;
}

static int run(int argc, char **argv)
{
    bool as_json = false;
    const char *debug_file = NULL;
    const struct option options[] = {
        {"debug-file", 0, "FILE", "the original's separate debug file, if the rewrite used one",
         .text = &debug_file},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {0},
    };
    argument_vector words =
        parse_arguments(&command_verify, options, SYNTAX_PLAIN, argc, argv).positional;
    if (words.count != 2)
        return usage_error(&command_verify, "name the original binary and hone's output");
    const char *original = words.items[0], *output = words.items[1];
    struct verdict verdict;
    struct error err;
    if (!verify_paths(original, debug_file, output, &verdict, &err))
        return print_error(&err);
    struct buffer out = {0};
    (as_json ? render_verdict_json : render_verdict)(&out, &verdict, original, output);
    print_result(&out);
    enum verify_rule rule = first_violated_rule(&verdict);
    if (rule == VERIFY_RULE_COUNT)
        return STATUS_OK;
    error_set(&err, output,
              "check that the original is the right one, or rewrite it with this hone",
              "it is not a verified rewrite of %s: %s", original, verdict.violations[rule].text);
    return print_error(&err);
}

const struct command command_verify = {
    .name = "verify",
    .rank = 34,
    .summary = "check a rewritten binary against its original",
    .usage = "ORIGINAL OUTPUT [--json]",
    .details =
        "Runs the self-check that instrument, optimize and tune run before they write a file.\n"
        "It needs only the two files, and runs neither. The exit status is 0 if:\n"
        "  1. each copied instruction equals its original and has equivalent successors;\n"
        "  2. inserted code matches a fixed pattern;\n"
        "  3. nothing of the original moved, and each changed byte is a known edit;\n"
        "  4. copied jump tables and folded functions agree with the original;\n"
        "  5. unwind rules and landing pads are equal for old and new code.\n"
        "OUTPUT may have been stripped. A counting binary can be checked only by a build of hone\n"
        "that has the same counting runtime.\n",
    .examples = "  hone verify ./app app.fast\n"
                "  hone verify /usr/bin/python3.11 python3.11.fast --json | jq .violations\n",
    .run = run,
};
