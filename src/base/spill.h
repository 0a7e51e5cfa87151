/* Memory that an unnamed file backs, for data that is worked through a batch at a time. After each
 * batch the process unmaps the pages, and the kernel may write them out. Addresses stay valid, so
 * touching a page out of turn costs only time.
 *
 * NULL is a valid spill, and gives ordinary memory. So does one whose disk is full. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct spill;

/* NULL if no such file can be made in the folder. */
struct spill *spill_open(const char *folder);
/* All its memory must have been freed. */
void spill_close(struct spill *spill);

/* Zeroed pages. Threads may allocate and free at the same time. */
__attribute__((returns_nonnull)) void *spill_allocate(struct spill *spill, size_t size);
/* For a spill with one allocation, which may move. `memory` is NULL the first time. */
__attribute__((returns_nonnull)) void *spill_grow(struct spill *spill, void *memory,
                                                  size_t old_size, size_t size);
void spill_free(struct spill *spill, void *memory, size_t size);

/* Says that a thread is about to work on about `size` bytes. Ends the batch if it is full. */
void spill_visit(struct spill *spill, size_t size);
void spill_end_batch(struct spill *spill);
/* memcpy for any size, where one side lies in the spill. */
void spill_copy(struct spill *spill, void *to, const void *from, size_t size);

/* The descriptor of the file, if that starts with `memory`. Else -1. */
int spill_file_of(const struct spill *spill, const void *memory);

/* The most that a loop over a long range should visit at once. */
enum { SPILL_STEP = 2 << 20 };
