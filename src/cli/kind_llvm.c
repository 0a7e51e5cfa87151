/* LLVM's instrumentation profiles. An indexed one may hold a heap profile too. */
#include "cli/kind.h"
#include "cli/llvm_job.h"
#include "cli/llvm_view.h"
#include "profile/llvm/load.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    enum llvm_format format = llvm_format_of(data, size);
    /* The reader refuses a neighbouring format by its name. */
    if (format == LLVM_NO_FORMAT)
        return llvm_unsupported_format(&(struct file){.data = data, .size = size}) ? MATCH_LIKELY
                                                                                   : MATCH_NONE;
    return format == LLVM_TEXT ? MATCH_LIKELY : MATCH_CERTAIN;
}

const struct profile_kind kind_llvm = {
    .name = "llvm",
    .title = "an LLVM profile",
    .recognise = recognise,
    .merge = llvm_merge_hook,
    .show = llvm_show_hook,
    .diff = llvm_diff_hook,
    .tree = llvm_tree_hook,
    .takes_weights = true,
    .merge_options = llvm_merge_options,
};
