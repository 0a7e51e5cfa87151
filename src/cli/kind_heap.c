/* Heap profiles as processes write them. Merged, they are a section of an indexed LLVM profile. */
#include "cli/kind.h"
#include "cli/llvm_job.h"
#include "cli/llvm_view.h"
#include "profile/heap/load.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    return heap_is_capture(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

const struct profile_kind kind_heap = {
    .name = "heap",
    .title = "a heap profile",
    .recognise = recognise,
    .joins = &kind_llvm,
    .merge = llvm_merge_hook,
    .show = llvm_show_hook,
    .diff = llvm_diff_hook,
    .tree = llvm_tree_hook,
    .takes_weights = true,
    .show_options = heap_view_options,
    .diff_options = heap_view_options,
};
