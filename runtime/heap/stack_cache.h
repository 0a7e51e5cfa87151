/* The last stack that a thread walked. Its next one mostly has the same outer frames, and checking
 * that they are still there takes a fraction of the time of unwinding them again. */
#pragma once
#include "format.h"
#include "spin.h"
#include "stacks.h"

/* The first threads have a stack cache each; later ones share the others, under their locks. */
enum { CACHED_STEPS = 256, OWN_STACK_CACHES = 32, SHARED_STACK_CACHES = 64 };

/* One frame. The next step follows from it for as long as both words keep their values. */
struct step {
    struct caller at;
    struct {
        const uintptr_t *word;
        uintptr_t value;
    } read[2];
    uint32_t frame; /* 0 if the step has to be unwound each time */
};

struct stack_cache {
    _Alignas(64) struct spin lock; /* taken before the process's */
    uint32_t length;               /* the steps in use end the array; the innermost is first */
    uint32_t unload_count;         /* the process's, when they were taken */
    uintptr_t readable_end;        /* no word that they read lies beyond it */
    struct step steps[CACHED_STEPS];
    struct step fresh[CACHED_STEPS + 1];   /* those of the walk under way that `steps` lacks */
    uint32_t frames[RAW_HEAP_DEPTH_LIMIT]; /* the result */
};
