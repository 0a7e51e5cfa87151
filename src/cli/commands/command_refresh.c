#include "cli/console.h"
#include "cli/rewrite_options.h"
#include "report/refresh_result.h"

static int run(int argc, char **argv)
{
    bool as_json = false;
    const struct option options[] = {
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {.more = jobs_options},
        {0},
    };
    argument_vector folders =
        parse_arguments(&command_refresh, options, SYNTAX_PLAIN, argc, argv).positional;
    if (folders.count != 1)
        return usage_error(&command_refresh, "name one bundle");
    refreshed_vector files = {0};
    struct buffer out = {0};
    struct error err;
    struct refresh_request request = {folders.items[0], NULL, parse_stored_options, &console};
    bool ok = refresh_bundle(&request, &files, &err);
    if (ok)
        describe_refresh(&files, as_json, &out);
    print_result(&out);
    int status = ok ? STATUS_OK : print_error(&err);
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].outcome > REFRESH_DONE)
            status = STATUS_FAILED;
    refreshed_files_free(&files);
    return status;
}

const struct command command_refresh = {
    .name = "refresh",
    .rank = 15,
    .summary = "bring a bundle up to date after an upgrade, without training",
    .usage = "DIR",
    .details =
        "Each upgraded file is optimized again from the bundle's profile, with the options and "
        "the\n"
        "allocator that it was tuned with. If the bundle is installed, the new files are "
        "installed\n"
        "too. A file that fails stays as its package wrote it. The exit status is 0 only if every\n"
        "file is current afterwards.\n",
    .examples = "  sudo apt upgrade && sudo hone refresh fast\n",
    .run = run,
};
