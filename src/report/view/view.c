#include "report/view/view.h"

#include <assert.h>

static const struct {
    const struct profile_kind *kind;
    const struct renderer *renderer;
} RENDERERS[] = {
    {&kind_edges, &renderer_edges}, {&kind_fdata, &renderer_fdata}, {&kind_heap, &renderer_llvm},
    {&kind_llvm, &renderer_llvm},   {&kind_perf, &renderer_perf},
};

const struct renderer *renderer_of(const struct profile_kind *kind)
{
    size_t i = 0;
    while (i < COUNT_OF(RENDERERS) && RENDERERS[i].kind != kind)
        i++;
    assert(i < COUNT_OF(RENDERERS));
    return RENDERERS[i].renderer;
}
