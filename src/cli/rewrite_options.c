#include "cli/rewrite_options.h"

#include <inttypes.h>

#define DEFAULTS                                                   \
    {                                                              \
        .function_limit = UINT64_MAX, .growth_percent = UINT64_MAX \
    }

static struct parsed_options {
    argument_vector skip, only, disabled_passes, dumped_stages;
    const char *debug_file;
    uint64_t function_limit, growth_percent, shuffle_seed;
    int block_order, function_order, folding, branch_alignment;
    bool atomic, no_split, keep_slots, keep_calls, time_stages;
} parsed = DEFAULTS;

const struct option selection_options[] = {
    {"skip", .value = "NAMES",
     .help = "do not rewrite these: symbols, globs or addresses, comma-separated",
     .list = &parsed.skip},
    {"only", .value = "NAMES", .help = "rewrite only these functions", .list = &parsed.only},
    {"max-functions", .value = "N", .help = "rewrite only the first N functions, to bisect a fault",
     .number = &parsed.function_limit},
    {"debug-file", .value = "FILE",
     .help = "the binary's separate debug file, or none (default: look where gdb does)",
     .text = &parsed.debug_file},
    {0},
};

const struct option counting_options[] = {
    {"atomic", .help = "use atomic counters, which are exact with threads but slower",
     .flag = &parsed.atomic},
    {0},
};

const struct option stage_options[] = {
    {"time-stages", .help = "print the time and memory that each stage takes",
     .flag = &parsed.time_stages},
    {"dump-after", .value = "STAGES", .help = "print the data of these stages; best with --only",
     .list = &parsed.dumped_stages},
    {"disable-pass", .value = "PASSES",
     .help = "leave these passes out, to find a fault or to measure them",
     .list = &parsed.disabled_passes},
    {0},
};

static const char *const BLOCK_ORDERS[] = {"ext-tsp", "none", NULL};
static const char *const FUNCTION_ORDERS[] = {"cdsort", "hfsort+", "hfsort", "none", NULL};
static const char *const SWITCH_SETTINGS[] = {"auto", "on", "off", NULL};

const struct option layout_options[] = {
    {"block-order", .value = "HOW",
     .help = "how to order a function's basic blocks (default: ext-tsp)",
     .choice = &parsed.block_order, .choices = BLOCK_ORDERS},
    {"function-order", .value = "HOW", .help = "how to order the functions (default: cdsort)",
     .choice = &parsed.function_order, .choices = FUNCTION_ORDERS},
    {"fold", .value = "WHEN", .help = "fold identical functions (default: auto, which is on)",
     .choice = &parsed.folding, .choices = SWITCH_SETTINGS},
    {"no-split", .help = "do not split cold code out of hot functions", .flag = &parsed.no_split},
    {"keep-slots", .help = "do not retarget vtable entries or bypass the PLT",
     .flag = &parsed.keep_slots},
    {"keep-calls", .help = "turn off inlining and indirect-call promotion",
     .flag = &parsed.keep_calls},
    {"align-branches", .value = "WHEN",
     .help = "keep hot branches off 32-byte boundaries (auto: tune on Skylake)",
     .choice = &parsed.branch_alignment, .choices = SWITCH_SETTINGS},
    {"max-growth", .value = "PERCENT",
     .help = "the budget for new code, as a share of the loaded size",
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
        .debug_file = parsed.debug_file,
        .disabled_passes = {parsed.disabled_passes.items, parsed.disabled_passes.count},
        .dumped_stages = {parsed.dumped_stages.items, parsed.dumped_stages.count},
        .times_stages = parsed.time_stages,
        .counts_atomically = parsed.atomic,
        .block_order = (enum block_order)parsed.block_order,
        .function_order = (enum function_order)parsed.function_order,
        .keeps_cold_blocks_inline = parsed.no_split,
        .folding = (enum switch_setting)parsed.folding,
        .keeps_vtables_and_plt = parsed.keep_slots,
        .keeps_calls = parsed.keep_calls,
        .branch_alignment = (enum switch_setting)parsed.branch_alignment,
        .has_growth_limit = parsed.growth_percent != UINT64_MAX,
        .growth_percent = parsed.growth_percent,
        .shuffle_seed = parsed.shuffle_seed,
    };
}

/* Kaby Lake, Coffee Lake and Comet Lake count as "skylake". */
static bool has_jcc_erratum(void)
{
#ifdef __x86_64__
    return __builtin_cpu_is("skylake") || __builtin_cpu_is("skylake-avx512") ||
           __builtin_cpu_is("cascadelake") || __builtin_cpu_is("cooperlake");
#else
    return false;
#endif
}

struct rewrite_settings parsed_settings_for_this_machine(void)
{
    struct rewrite_settings settings = parsed_rewrite_settings();
    if (settings.branch_alignment == SWITCH_AUTO && has_jcc_erratum())
        settings.branch_alignment = SWITCH_ON;
    return settings;
}

/* --debug-file, the only text among them, names a file of one build. */
static const struct option *const STORED_TABLES[] = {selection_options, layout_options};

static void list_option(const struct option *option, string_vector *words)
{
    uint64_t unset = option->number == &parsed.shuffle_seed ? 0 : UINT64_MAX;
    if (option->flag && *option->flag)
        VECTOR_PUSH(words, format_string("--%s=true", option->name));
    if (option->choice && *option->choice)
        VECTOR_PUSH(words,
                    format_string("--%s=%s", option->name, option->choices[*option->choice]));
    if (option->number && *option->number != unset)
        VECTOR_PUSH(words, format_string("--%s=%" PRIu64, option->name, *option->number));
    for (size_t i = 0; option->list && i < option->list->count; i++)
        VECTOR_PUSH(words, format_string("--%s=%s", option->name, option->list->items[i]));
}

void list_stored_options(string_vector *words)
{
    for (size_t i = 0; i < COUNT_OF(STORED_TABLES); i++)
        for (const struct option *option = STORED_TABLES[i]; option->name; option++)
            list_option(option, words);
}

static bool is_stored_option(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(STORED_TABLES) && strncmp(word, "--", 2) == 0; i++)
        for (const struct option *option = STORED_TABLES[i]; option->name; option++)
            if (!option->text && strncmp(word + 2, option->name, strlen(option->name)) == 0 &&
                word[2 + strlen(option->name)] == '=')
                return true;
    return false;
}

bool parse_stored_options(const struct bundle *bundle, struct rewrite_settings *settings,
                          struct error *err)
{
    const string_vector *words = &bundle->options;
    for (size_t i = 0; i < words->count; i++)
        if (!is_stored_option(words->items[i]))
            return FAIL(err, bundle->folder, "upgrade hone, or tune it again",
                        "it was tuned with '%s', which this hone does not know", words->items[i]);
    char **argv = ALLOCATE(char *, words->count + 1);
    for (size_t i = 0; i < words->count; i++)
        argv[i] = words->items[i];
    const struct option options[] = {{.more = selection_options}, {.more = layout_options}, {0}};
    parsed = (struct parsed_options)DEFAULTS;
    parse_arguments(&command_refresh, options, SYNTAX_PLAIN, (int)words->count, argv);
    *settings = parsed_settings_for_this_machine();
    free(argv);
    return true;
}
