/* An allocator that signal handlers may call. It never reuses memory. */
#include <stddef.h>

static _Alignas(16) char arena[1 << 30];
static size_t used;

void *malloc(size_t size)
{
    size_t start = __atomic_fetch_add(&used, (size + 31) / 16 * 16, __ATOMIC_RELAXED);
    return start + size < sizeof arena ? arena + start : NULL;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}
