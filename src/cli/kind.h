/* A kind of profile is a file kind_NAME.c that defines `kind_NAME`. The build lists them, and
 * merge, show and diff pick one by the content of their inputs. */
#pragma once
#include "base/file.h"
#include "cli/merge_job.h"
#include "cli/options.h"
#include "profile/call_tree.h"
#include "report/json.h"

/* A magic number is certain. A text format without one is only ever likely. */
enum match { MATCH_NONE, MATCH_LIKELY, MATCH_CERTAIN };

/* What show or diff was asked for. A hook adds members to `json` if it is set, else lines to
 * `text`; nothing is printed if the hook fails. */
struct view {
    size_t top;               /* how many entries to list; SIZE_MAX for all */
    argument_vector binaries; /* --binary */
    struct buffer *text;
    struct json *json; /* inside the result's object, which already has "kind" and the paths */
};

struct profile_kind {
    const char *name;  /* for JSON: "llvm" */
    const char *title; /* for messages: "an LLVM profile" */

    /* Looks only at the start of a file that is not empty. A damaged file should still match, so
     * that its reader can say what is wrong with it. */
    enum match (*recognise)(const uint8_t *data, size_t size);

    /* Another kind, whose hooks take this kind's files too when the two are mixed. May be NULL. */
    const struct profile_kind *joins;

    /* Each hook may be NULL. `merge` writes job->output, and applies weights if `takes_weights`. */
    bool (*merge)(struct merge_job *job, struct error *err);
    bool (*show)(const struct file *file, struct view *view, struct error *err);
    bool (*diff)(const struct file *a, const struct file *b, struct view *view, struct error *err);
    /* For export and report: fills an empty tree. The view has only `binaries`. */
    bool (*tree)(const struct file *file, const struct view *view, struct call_tree *tree,
                 struct error *err);
    bool takes_weights;
    bool refuses_empty_files; /* a merge passes over them otherwise */

    /* Each may be NULL. The tables of all kinds are parsed together, so names must be unique and
     * destinations start as zero. Giving another kind's option is an error. */
    const struct option *merge_options, *show_options, *diff_options, *tree_options;
};

#define ENTRY(name) extern const struct profile_kind kind_##name;
#include "kinds.def"
#undef ENTRY

/* NULL, with `err` set, for a file that is empty or no profile. */
const struct profile_kind *recognise_kind(const struct file *file, struct error *err);

/* The kind whose hooks take files of both kinds, or NULL. */
const struct profile_kind *common_kind(const struct profile_kind *a, const struct profile_kind *b);

enum kind_task { TASK_MERGE, TASK_SHOW, TASK_DIFF, TASK_TREE };

/* One table with every kind's options for the task. */
const struct option *kind_options(enum kind_task task);

/* Fails if the kind has no hook for the task, or an option of another kind was given. */
bool kind_can(const struct profile_kind *kind, enum kind_task task, const char *path,
              struct error *err);
