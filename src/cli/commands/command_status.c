#include "cli/console.h"
#include "cli/options.h"
#include "report/file_status.h"

static int run(int argc, char **argv)
{
    bool as_json = false;
    const struct option options[] = {
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {0},
    };
    argument_vector folders =
        parse_arguments(&command_status, options, SYNTAX_PLAIN, argc, argv).positional;
    if (folders.count > 1)
        return usage_error(&command_status, "name at most one bundle");
    status_vector list = {0};
    struct buffer out = {0};
    struct error err;
    bool ok = folders.count ? bundle_status(folders.items[0], &list, &err)
                            : installed_status(&list, &err);
    if (ok)
        describe_file_status(&list, WORDING_STATUS, as_json, &out);
    print_result(&out);
    if (ok && list.count == 0)
        print_note("no tuned file is installed");
    int status = ok ? STATUS_OK : print_error(&err);
    for (size_t i = 0; i < list.count; i++)
        if (!is_current(list.items[i].state))
            status = STATUS_FAILED;
    status_free(&list);
    return status;
}

const struct command command_status = {
    .name = "status",
    .rank = 14,
    .summary = "check whether a bundle still matches the system's files",
    .usage = "[DIR] [--json]",
    .details =
        "A file is current if its path holds the original that was tuned or the tuned file,\n"
        "outdated if it holds something else, and missing if it holds nothing. Without DIR,\n"
        "hone lists every installed file. The exit status is 0 only if all are current.\n",
    .examples = "  hone status fast || hone refresh fast\n",
    .run = run,
};
