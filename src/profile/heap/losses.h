/* What the heap runtime could not count, and how to tell the user. */
#pragma once
#include "base/listener.h"
#include "base/vector.h"
#include "heap/format.h"

struct heap_losses {
    uint32_t kinds;                          /* heap_loss bits */
    uint32_t growth_error, unrecorded_error; /* errno values; 0 if unknown */
    uint64_t unrecorded_processes, unrecorded_allocations;
};

void heap_losses_add(struct heap_losses *sum, const struct heap_losses *other);

/* A sentence for each kind of loss. Free them with string_vector_free. */
string_vector heap_losses_describe(const struct heap_losses *losses);

void heap_losses_warn(const struct heap_losses *losses, const char *path,
                      const struct listener *listener);
