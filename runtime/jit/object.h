/* The listener: the functions of a loaded ELF object, with their lines and unwind rules. */
#pragma once
#include "jit/lines.h"
#include "jit/writer.h"

struct object {
    struct fallible_buffer functions; /* struct object_function, sorted */
    struct line_table lines;
    struct fallible_buffer frames;
    struct fallible_buffer copies; /* a buffer for each section that had to be relocated */
};

/* Returns an errno value. The object borrows from the bytes, and must be freed either way. */
int object_read(struct object *object, const void *bytes, size_t size);
void object_free(struct object *object);

/* Adds the functions to the writer's batch. */
void object_announce(const struct object *object, struct writer *writer);
