#include "cli/console.h"
#include "cli/installed.h"
#include "cli/options.h"
#include "sets/run.h"

#include <errno.h>
#include <unistd.h>

/* As a shell reports them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static int run(int argc, char **argv)
{
    struct arguments arguments = parse_arguments(&command_run, (const struct option[]){{0}},
                                                 SYNTAX_WITH_COMMAND, argc, argv);
    char **command = arguments.after_dashes;
    if (!command || !command[0])
        return usage_error(&command_run, "put the command to run after --");
    if (arguments.positional.count != 1)
        return usage_error(&command_run, "name one bundle, before --");
    struct error err;
    char *libraries = find_library_folder("hone", &err);
    bool ok = enter_bundle(arguments.positional.items[0], libraries, &console, &err);
    free(libraries);
    if (!ok)
        return print_error(&err);
    execvp(command[0], command);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    error_set_errno(&err, command[0], "run it");
    print_error(&err);
    return status;
}

const struct command command_run = {
    .name = "run",
    .rank = 11,
    .summary = "run a command with a bundle's tuned files, without installing them",
    .usage = "DIR -- COMMAND...",
    .details =
        "DIR is a bundle that `hone tune` wrote. COMMAND and its children find the tuned files\n"
        "at the originals' paths, through a private mount namespace. A tuned file whose original\n"
        "has changed is not used, and a warning names it.\n"
        "\n"
        "COMMAND replaces the hone process, so it has the same terminal, signals and exit status.\n"
        "Most containers forbid namespaces; use `hone install` there.\n",
    .examples = "  hone run fast -- make -j8\n"
                "  hone run fast -- bash\n",
    .run = run,
};
