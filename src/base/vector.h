/* Growable arrays of any type. A zeroed vector is empty. The macros evaluate `v` more than once,
 * and growing moves the items. */
#pragma once
#include "base/memory.h"

#include <stdint.h>

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(char *) string_vector;
typedef VECTOR(const char *) const_string_vector; /* borrows its strings */

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t *capacity, size_t wanted,
                                                   size_t item_size);

#define VECTOR_RESERVE(v, wanted)            \
    ((v)->items && (v)->capacity >= (wanted) \
         ? (void)0                           \
         : (void)((v)->items =               \
                      vector_grow((v)->items, &(v)->capacity, (wanted), sizeof *(v)->items)))

/* The value must not refer to the vector's count. */
#define VECTOR_PUSH(v, ...) \
    (VECTOR_RESERVE(v, (v)->count + 1), (void)((v)->items[(v)->count++] = __VA_ARGS__))

/* Makes it hold `n` zeroed items. */
#define VECTOR_RESET(v, n)                            \
    ((v)->count = (n), VECTOR_RESERVE(v, (v)->count), \
     (void)memset((v)->items, 0, (v)->count * sizeof *(v)->items))

#define VECTOR_APPEND(v, from, n)                                              \
    ((n) ? (VECTOR_RESERVE(v, (v)->count + (n)),                               \
            memcpy((v)->items + (v)->count, (from), (n) * sizeof *(v)->items), \
            (void)((v)->count += (n)))                                         \
         : (void)0)

#define VECTOR_LAST(v) ((v)->items[(v)->count - 1])

#define VECTOR_SORT(v, compare) \
    ((v)->count > 1 ? qsort((v)->items, (v)->count, sizeof *(v)->items, (compare)) : (void)0)

#define VECTOR_FREE(v) (free((v)->items), (void)memset((v), 0, sizeof *(v)))

/* Frees the strings too. */
void string_vector_free(string_vector *strings);
