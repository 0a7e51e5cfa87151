#include "cli/compat/profdata.h"
#include "cli/compat/response_files.h"
#include "cli/console.h"
#include "cli/profile_options.h"
#include "report/profdata.h"

#include <errno.h>
#include <stdio.h>

static const char LINK_NAME[] = "llvm-profdata";

static const struct command *const SUBCOMMANDS[] = {&profdata_merge_command, &profdata_show_command,
                                                    &profdata_overlap_command};

static const char *const SAMPLE_FLAGS[] = {
    "sample",
    "gcc",
    "convert-sample-profile-layout",
    "prof-sym-list",
    "compress-all-sections",
    "use-md5",
    "gen-partial-profile",
    "supplement-instr-with-sample",
    "hot-func-list",
    "show-prof-sym-list",
    "show-sec-info-only",
    "similarity-cutoff",
    "json",
    "drop-profile-symbol-list",
    "instr-prof-cold-threshold",
    "output-size-limit",
    "sample-frame-depth-for-cold-context",
    "sample-merge-cold-context",
    "sample-trim-cold-context",
    "split-layout",
    "suppl-min-size-threshold",
    "zero-counter-threshold",
};

static bool is_instr;
const struct option profdata_kind_options[] = {
    {"instr", .help = "instrumentation profiles (the default)", .flag = &is_instr},
    {0},
};

static void refuse_sample_flags(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        size_t dashes = strspn(*argv, "-"), length = strcspn(*argv + dashes, "=");
        for (size_t i = 0; dashes && i < COUNT_OF(SAMPLE_FLAGS); i++) {
            const char *flag = SAMPLE_FLAGS[i];
            struct error err;
            if (length != strlen(flag) || strncmp(*argv + dashes, flag, length) != 0)
                continue;
            error_set(&err, NULL, "use LLVM's own llvm-profdata for them",
                      "--%s is for sample profiles, which hone does not support", flag);
            exit(print_error(&err));
        }
    }
}

static uint64_t release_in_link_name(void)
{
    const char *name = program_invocation_short_name;
    size_t length = strlen(LINK_NAME);
    return strncmp(name, LINK_NAME, length) == 0 && name[length] == '-'
               ? strtoull(name + length + 1, NULL, 10)
               : 0;
}

argument_vector profdata_parse(const struct command *command, const struct option *options,
                               int argc, char **argv)
{
    refuse_sample_flags(argv);
    argument_vector paths = parse_arguments(command, options, SYNTAX_LLVM, argc, argv).positional;
    if (!llvm_settings.release && !llvm_settings.indexed_version)
        llvm_settings.release = release_in_link_name();
    return paths;
}

unsigned profdata_release(void)
{
    uint64_t release = llvm_settings.release ?: release_in_link_name();
    return release ? (unsigned)MINIMUM(release, PROFDATA_NEWEST_RELEASE) : PROFDATA_NEWEST_RELEASE;
}

static int run(int argc, char **argv)
{
    expand_response_files(&argc, &argv);
    for (size_t i = 0; argc > 0 && i < COUNT_OF(SUBCOMMANDS); i++)
        if (strcmp(argv[0], strchr(SUBCOMMANDS[i]->name, ' ') + 1) == 0)
            return SUBCOMMANDS[i]->run(argc - 1, argv + 1);
    if (argc > 0 && strcmp(argv[0], "order") == 0)
        return usage_error(&command_profdata, "hone does not support `order`; use llvm-profdata");
    parse_arguments(&command_profdata, (const struct option[]){{0}}, SYNTAX_LLVM, MINIMUM(argc, 1),
                    (char *[]){argv[0], NULL});
    return usage_error(&command_profdata, "the first argument must be merge, show or overlap");
}

const struct command command_profdata = {
    .name = "profdata",
    .link_name = LINK_NAME,
    .rank = 85,
    .summary = "merge, show or compare profiles with llvm-profdata's command line",
    .usage = "merge|show|overlap [OPTION...] FILE...",
    .details = "Takes llvm-profdata's flags and prints its text; each subcommand has a --help.\n"
               "hone does the same when it is called through a link named llvm-profdata. With a\n"
               "suffix, as in llvm-profdata-19, it writes and prints as that release does.\n"
               "Sample profiles are not supported.\n",
    .examples = "  hone profdata merge -sparse *.profraw -o app.profdata\n"
                "  hone profdata show --all-functions --counts app.profdata\n",
    .run = run,
};
