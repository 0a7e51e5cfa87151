#include "base/parallel.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static unsigned worker_count;

struct loop {
    size_t count, batch;
    parallel_body *body;
    void *context;
    atomic_size_t next_index;
    atomic_uint next_worker;
};

void parallel_set_workers(unsigned count)
{
    worker_count = MINIMUM(count, WORKER_LIMIT);
}

unsigned parallel_workers(void)
{
    if (worker_count == 0) {
        cpu_set_t allowed;
        int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
        parallel_set_workers((unsigned)MAXIMUM(count, 1));
    }
    return worker_count;
}

static void *work(void *argument)
{
    struct loop *loop = argument;
    unsigned worker = loop->next_worker++;
    for (size_t start; (start = atomic_fetch_add(&loop->next_index, loop->batch)) < loop->count;) {
        size_t end = MINIMUM(start + loop->batch, loop->count);
        for (size_t index = start; index < end; index++)
            loop->body(loop->context, index, worker);
    }
    return NULL;
}

void parallel_for(size_t count, size_t batch, parallel_body *body, void *context)
{
    struct loop loop = {.count = count, .batch = batch, .body = body, .context = context};
    size_t wanted = MINIMUM(parallel_workers(), (count + batch - 1) / batch);
    pthread_t threads[WORKER_LIMIT];
    size_t started = 0;
    /* If a thread cannot be started, the others do its share. */
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &loop) == 0)
        started++;
    work(&loop);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
}
