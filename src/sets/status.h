/* Compares a bundle, or the registry, with the files that are on the system now. */
#pragma once
#include "sets/bundle.h"

enum file_state {
    FILE_ORIGINAL, /* the path holds the file that was tuned */
    FILE_TUNED,    /* it holds the tuned file */
    FILE_OUTDATED, /* it holds something else */
    FILE_MISSING,
    FILE_COPY_MISSING, /* the bundle's tuned file is gone or damaged */
    FILE_INTERRUPTED,  /* `hone tune --in-place` has replaced it, and has not restored it */
};

/* Never FILE_COPY_MISSING or FILE_INTERRUPTED. */
enum file_state state_of_file(const struct tuned_file *file);

static inline bool is_current(enum file_state state)
{
    return state == FILE_ORIGINAL || state == FILE_TUNED;
}

struct file_status {
    char *path;
    char *bundle; /* where an installed file came from; may be NULL */
    enum file_state state;
};
typedef VECTOR(struct file_status) status_vector;

void status_add(status_vector *list, const char *path, const char *bundle, enum file_state state);
void status_free(status_vector *list);

bool bundle_status(const char *folder, status_vector *list, struct error *err);

/* Every file that root or the caller has installed. */
bool installed_status(status_vector *list, struct error *err);
