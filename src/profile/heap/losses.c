#include "profile/heap/losses.h"

#include "base/bytes.h"
#include "base/text.h"

#include <errno.h>

void heap_losses_add(struct heap_losses *sum, const struct heap_losses *other)
{
    sum->kinds |= other->kinds;
    sum->growth_error = sum->growth_error ?: other->growth_error;
    sum->unrecorded_error = sum->unrecorded_error ?: other->unrecorded_error;
    sum->unrecorded_processes =
        add_saturating(sum->unrecorded_processes, other->unrecorded_processes);
    sum->unrecorded_allocations =
        add_saturating(sum->unrecorded_allocations, other->unrecorded_allocations);
}

static const char *cause_of(uint32_t error)
{
    switch (error) {
    case 0:
        return "cause unknown";
    case EFBIG:
        return "it would pass the limit on file size, ulimit -f";
    case ENOMEM:
        return "out of address space, as under ulimit -v";
    case EACCES:
    case EPERM:
        return "permission denied, as after a change of user";
    case ENOENT:
        return "it was moved, or is out of the process's reach";
    case EMFILE:
        return "too many open files, ulimit -n";
    default:
        return strerror((int)MINIMUM(error, INT32_MAX));
    }
}

static const struct {
    enum heap_loss kind;
    const char *text;
} PLAIN_LOSSES[] = {
    {LOSS_MEMORY, "the profiler ran out of memory (ulimit -v?): every allocation is counted, but "
                  "some are missing from the stacks, the peak and the bytes never freed"},
    {LOSS_TRACKING_ENDED,
     "a process reached its memory limit (ulimit -v or -d), so the profiler gave up its table of "
     "blocks: every allocation is counted, but that process's peak is too low and its bytes never "
     "freed are missing"},
    {LOSS_MALLOC_FAILED, "an allocation failed under a memory limit (ulimit -v or -d), which the "
                         "profiler's tables count towards; it might have succeeded without them"},
    {LOSS_SIGNAL_HANDLERS,
     "signal handlers interrupted the profiler and made more calls than it can queue, or did not "
     "return: some allocations are missing, and some freed blocks count as never freed"},
    {LOSS_OWN_MALLOC, "a program has its own malloc linked in, so only what that passes on to a "
                      "shared allocator is counted; link the allocator dynamically"},
    {LOSS_SANITIZER, "a program has a sanitizer's malloc linked in, so its allocations are not "
                     "counted; build it without -fsanitize, or with -shared-libsan"},
    {LOSS_PROGRAMS,
     "the command started a program that did not load the profiler, and is not counted: "
     "it is static or setuid, its environment lacks LD_PRELOAD, or its user cannot "
     "read the library or the profile"},
    {LOSS_NO_REBINDING,
     "the system did not let the profiler redirect an allocator's symbols, so calls of its own "
     "interface and calls under RTLD_DEEPBIND are not counted"},
};

string_vector heap_losses_describe(const struct heap_losses *losses)
{
    string_vector sentences = {0};
    if (losses->kinds & LOSS_UNRECORDED)
        VECTOR_PUSH(&sentences,
                    format_string("%s process%s could not add to the file (%s): %s allocation%s "
                                  "count in the totals, but are missing from the stacks, the peak "
                                  "and the bytes never freed",
                                  grouped(losses->unrecorded_processes).text,
                                  losses->unrecorded_processes == 1 ? "" : "es",
                                  cause_of(losses->unrecorded_error),
                                  grouped(losses->unrecorded_allocations).text,
                                  plural(losses->unrecorded_allocations)));
    if (losses->kinds & LOSS_FILE_GROWTH)
        VECTOR_PUSH(&sentences,
                    format_string("the file could not grow (%s): every allocation is counted, but "
                                  "some stacks, lifetimes and parts of the timeline are missing",
                                  cause_of(losses->growth_error)));
    for (size_t i = 0; i < COUNT_OF(PLAIN_LOSSES); i++)
        if (losses->kinds & PLAIN_LOSSES[i].kind)
            VECTOR_PUSH(&sentences, copy_string(PLAIN_LOSSES[i].text));
    return sentences;
}

void heap_losses_warn(const struct heap_losses *losses, const char *path,
                      const struct listener *listener)
{
    string_vector sentences = heap_losses_describe(losses);
    for (size_t i = 0; i < sentences.count; i++)
        tell_warning(listener, "%s: %s", path, sentences.items[i]);
    string_vector_free(&sentences);
}
