/* Shrinks a call tree that is too large for a page, and keeps its totals. */
#pragma once
#include "profile/call_tree.h"

struct reduced_tree {
    struct call_tree tree; /* borrows the metrics' strings, and has no warnings */
    /* What was merged. */
    uint64_t paths, spans;
    double percent; /* the most that those paths hold of any metric */
};

/* Keeps the `limit` largest nodes and timeline spans. The other call paths are merged into a frame
 * named "[smaller entries]" below their innermost kept caller. Below that frame they keep their
 * leaf, if its function is among the hottest, so that the function's own figures stay exact. */
struct reduced_tree reduce_call_tree(const struct call_tree *tree, size_t limit);
