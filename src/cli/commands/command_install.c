#include "cli/console.h"
#include "cli/installed.h"
#include "cli/options.h"
#include "report/file_status.h"
#include "sets/install.h"

static int run(int argc, char **argv)
{
    bool reapplies = false, as_json = false;
    const struct option options[] = {
        {"reapply", .help = "instead of DIR: install again each file whose original is back",
         .flag = &reapplies},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {0},
    };
    argument_vector folders =
        parse_arguments(&command_install, options, SYNTAX_PLAIN, argc, argv).positional;
    if (folders.count != (reapplies ? 0 : 1))
        return usage_error(&command_install,
                           reapplies ? "--reapply takes no bundle" : "name one bundle");
    status_vector done = {0};
    struct buffer out = {0};
    struct error err;
    char *libraries = find_library_folder("hone", &err);
    bool ok = reapplies ? reapply_installed(&done, &console, &err)
                        : install_bundle(folders.items[0], libraries, &done, &console, &err);
    if (ok || !as_json)
        describe_file_status(&done, WORDING_INSTALL, as_json, &out);
    print_result(&out);
    status_free(&done);
    free(libraries);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_install = {
    .name = "install",
    .rank = 12,
    .summary = "replace the originals with a bundle's tuned files",
    .usage = "DIR",
    .details =
        "DIR is a bundle that `hone tune` wrote. Each file keeps its owner, mode, extended\n"
        "attributes and hard links, and its original is kept for `hone uninstall`. After an\n"
        "interruption or a full disk, every file still works; run install again to finish.\n"
        "\n"
        "A package upgrade always wins. For root, hone adds an apt hook that runs --reapply, so a\n"
        "tuned file comes back only if the package writes the same original again.\n",
    .examples = "  sudo hone install fast\n",
    .run = run,
};
