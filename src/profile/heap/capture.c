#include "profile/heap/capture.h"

void heap_capture_free(struct heap_capture *capture)
{
    VECTOR_FREE(&capture->modules);
    VECTOR_FREE(&capture->addresses);
    VECTOR_FREE(&capture->contexts);
    heap_history_free(&capture->history);
    arena_free(&capture->arena);
    *capture = (struct heap_capture){0};
}
