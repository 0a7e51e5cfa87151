#include "cli/console.h"
#include "cli/options.h"

static int run(int argc, char **argv)
{
    const struct option options[] = {{.more = jobs_options}, {0}};
    parse_arguments(&command_instrument, options, SYNTAX_PLAIN, argc, argv);
    return usage_error(&command_instrument, "instrumenting is not built yet");
}

const struct command command_instrument = {
    .name = "instrument",
    .rank = 20,
    .summary = "write a copy of a binary that counts what it does",
    .usage = "BINARY -o OUT [--profile PATTERN]",
    .examples = "  hone instrument ./app -o app.counting\n",
    .run = run,
};
