/* The options that apply to only one kind of profile. */
#pragma once
#include "cli/options.h"
#include "merge/merge_job.h"
#include "report/view/view.h"

/* The options that fill `llvm_settings`. */
extern const struct option llvm_merge_options[];
extern struct llvm_settings llvm_settings;

enum kind_task { TASK_MERGE, TASK_SHOW, TASK_DIFF, TASK_TREE, TASK_COUNT };

/* One table with every kind's options for the task. */
const struct option *kind_options(enum kind_task task);

/* Copies the values of the parsed options into the view. */
void apply_kind_options(struct view *view);

/* Fails if an option of another kind was given. */
bool check_kind_options(const struct profile_kind *kind, enum kind_task task, const char *path,
                        struct error *err);
