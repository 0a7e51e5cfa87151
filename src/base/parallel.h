/* Loops that use every core. Results must not depend on which worker ran which index. */
#pragma once
#include <stddef.h>

enum { WORKER_LIMIT = 64 };

/* 0, the default, means as many as the process may run at once. */
void parallel_set_workers(unsigned count);
unsigned parallel_workers(void);

/* Calls `body` for each index below `count`, which workers take in rising order, `batch` at a time.
 * `worker` is below parallel_workers(), and picks scratch memory. Loops do not nest. */
typedef void parallel_body(void *context, size_t index, unsigned worker);
void parallel_for(size_t count, size_t batch, parallel_body *body, void *context);
