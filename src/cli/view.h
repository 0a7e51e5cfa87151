/* What show, diff, export and report share: their options, opening a profile or a folder, and the
 * result. */
#pragma once
#include "cli/profile_options.h"
#include "merge/folder_parts.h"
#include "sets/bundle.h"

struct viewer {
    struct view view;
    argument_vector paths;
    bool skip_bad;
    struct buffer result;
    struct json json;
    struct option input_options[5];
};

/* The options that say how to read a profile. */
const struct option *viewer_input_options(struct viewer *viewer, enum kind_task task);

/* Parses the command line with `options`, which include the input options, and sets `paths`. */
void viewer_parse(struct viewer *viewer, const struct command *command,
                  const struct option *options, int argc, char **argv);

/* viewer_parse with the options of show and diff. Exits after a mistake, as parse_arguments does.
 */
void viewer_start(struct viewer *viewer, const struct command *command, enum kind_task task,
                  int argc, char **argv);

/* Adds a part for each binary if `path` is a bundle, or a folder of several binaries' profiles, and
 * otherwise nothing. Fills `bundle` only for a bundle; the caller frees it either way. */
bool viewer_split(const struct viewer *viewer, const char *path, struct bundle *bundle,
                  struct folder_parts *parts, struct error *err);

/* A folder stands for the merge of its files. NULL on failure, with nothing left to close. */
const struct profile_kind *viewer_open(const struct viewer *viewer, const char *path,
                                       struct file *file, struct error *err);

/* Opens, converts and closes. NULL on failure; the caller frees the tree either way. */
const struct profile_kind *viewer_read_tree(const struct viewer *viewer, const char *path,
                                            struct call_tree *tree, struct error *err);

/* Prints the result or the error, and returns the exit status. */
int viewer_finish(struct viewer *viewer, bool ok, const struct error *err);
