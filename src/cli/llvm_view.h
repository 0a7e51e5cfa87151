/* `hone show` and `hone diff` of LLVM and heap profiles. */
#pragma once
#include "cli/kind.h"
#include "profile/heap/convert.h"

extern const struct option heap_view_options[];

bool llvm_show_hook(const struct file *file, struct view *view, struct error *err);
bool llvm_diff_hook(const struct file *a, const struct file *b, struct view *view,
                    struct error *err);
bool llvm_tree_hook(const struct file *file, const struct view *view, struct call_tree *tree,
                    struct error *err);

/* Reads and symbolizes one capture. The caller frees both results, even after a failure. */
bool load_heap_capture(const struct file *file, const argument_vector *binaries,
                       enum heap_purpose purpose, struct heap_capture *capture,
                       struct heap_profile *profile, struct error *err);
