#include "cli/console.h"
#include "cli/options.h"
#include "report/file_status.h"
#include "sets/install.h"

static int run(int argc, char **argv)
{
    bool all = false, as_json = false;
    const struct option options[] = {
        {"all", .help = "instead of DIR: restore every file that you installed", .flag = &all},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {0},
    };
    argument_vector folders =
        parse_arguments(&command_uninstall, options, SYNTAX_PLAIN, argc, argv).positional;
    if (folders.count != (all ? 0 : 1))
        return usage_error(&command_uninstall, "name one bundle, or give --all");
    status_vector done = {0};
    struct buffer out = {0};
    struct error err;
    bool ok = uninstall_bundle(all ? NULL : folders.items[0], &done, &console, &err);
    if (ok || !as_json)
        describe_file_status(&done, WORDING_UNINSTALL, as_json, &out);
    print_result(&out);
    if (ok && done.count == 0)
        print_note("nothing was installed%s by this user", all ? "" : " from that bundle");
    status_free(&done);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_uninstall = {
    .name = "uninstall",
    .rank = 13,
    .summary = "restore the originals that `hone install` replaced",
    .usage = "DIR",
    .details = "The originals come back byte for byte. A file that has been upgraded or removed\n"
               "since is left as it is. DIR need not exist any more.\n",
    .examples = "  sudo hone uninstall fast\n"
                "  sudo hone uninstall --all\n",
    .run = run,
};
