#include "cli/console.h"
#include "cli/installed.h"
#include "cli/rewrite_options.h"
#include "report/file_status.h"
#include "sets/install.h"
#include "sets/kept_bundle.h"
#include "tune/refresh.h"

/* A bundle that fails is a warning, as the packages' own files are in place. */
static bool refresh_kept_bundles(status_vector *done, struct error *err)
{
    string_vector names = {0}, folders = {0};
    bool ok = list_outdated_bundles(&names, &folders, err);
    for (size_t i = 0; i < names.count; i++) {
        struct refresh_request request = {folders.items[i], names.items[i], parse_stored_options,
                                          &console};
        refreshed_vector files = {0};
        struct error why;
        if (!refresh_bundle(&request, &files, &why))
            print_error_as_warning(&why);
        for (size_t k = 0; k < files.count; k++) {
            const struct refreshed_file *file = &files.items[k];
            if (file->outcome == REFRESH_DONE && file->is_installed)
                status_add(done, file->path, names.items[i], FILE_TUNED);
            if (is_worn_out(&file->match))
                print_note("%s has changed so much that training again would pay", file->path);
        }
        refreshed_files_free(&files);
    }
    string_vector_free(&names);
    string_vector_free(&folders);
    return ok;
}

static int run(int argc, char **argv)
{
    bool reapplies = false, refreshes_itself = false, as_json = false;
    const struct option options[] = {
        {"auto-refresh", .help = "after an upgrade, let the apt hook do what `hone refresh` does",
         .flag = &refreshes_itself},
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
    if (reapplies && refreshes_itself)
        return usage_error(&command_install,
                           "--auto-refresh needs a bundle, and --reapply takes none");
    status_vector done = {0};
    struct buffer out = {0};
    struct error err;
    char *libraries = find_library_folder("hone", &err);
    bool ok =
        reapplies
            ? reapply_installed(&done, &console, &err) && refresh_kept_bundles(&done, &err)
            : install_bundle(folders.items[0], libraries, refreshes_itself, &done, &console, &err);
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
        "tuned file comes back only if the package writes the same original again. With\n"
        "--auto-refresh, the hook also tunes an upgraded file from the bundle's profile.\n",
    .examples = "  sudo hone install fast\n",
    .run = run,
};
