/* Brings a bundle, and the files installed from it, up to date after an upgrade. The bundle keeps
 * the profiles that training gave, so errors of matching do not add up from one upgrade to the
 * next. */
#pragma once
#include "rewrite/optimize.h"
#include "sets/status.h"

struct refresh_request {
    const char *folder;
    /* The bundle's own path if `folder` is the registry's copy of it, and otherwise NULL. */
    const char *kept_name;
    /* Turns a manifest's `options` into settings. */
    bool (*parse_options)(const struct bundle *bundle, struct rewrite_settings *settings,
                          struct error *err);
    const struct listener *listener;
};

enum refresh_outcome { REFRESH_CURRENT, REFRESH_DONE, REFRESH_MISSING, REFRESH_FAILED };

struct refreshed_file {
    char *path;
    char *former_path; /* NULL unless its name has changed */
    enum refresh_outcome outcome;
    bool is_installed;
    struct match_report match;
};
typedef VECTOR(struct refreshed_file) refreshed_vector;

/* A file that fails is a warning, and stays as it was in the bundle and on the system. */
bool refresh_bundle(const struct refresh_request *request, refreshed_vector *files,
                    struct error *err);
void refreshed_files_free(refreshed_vector *files);
