#include "base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAXIMUM(wanted, *capacity + *capacity / 2 + 8);
    return reallocate(items, *capacity, item_size);
}

void string_vector_free(string_vector *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    VECTOR_FREE(strings);
}
