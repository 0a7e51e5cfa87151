/* Takes a function's unwind rules out of an .eh_frame, and writes them as the tables perf wants. */
#pragma once
#include "base/cursor.h"
#include "jit/fallible_buffer.h"

/* An FDE with its CIE, without any address or personality. The cursors point into the .eh_frame. */
struct frame_rules {
    uint64_t start, size;
    struct cursor factors; /* code and data alignment, and the return address's column */
    struct cursor initial_rules, rules;
    uint8_t version;
    bool signal_frame, b_key;
};

/* Adds struct frame_rules to `found`, sorted by their start. `address` is the one that pc-relative
 * pointers count from. False if the data is malformed. */
bool unwind_parse(const void *eh_frame, size_t size, uint64_t address,
                  struct fallible_buffer *found);

struct function_rules {
    const struct frame_rules *items;
    size_t count;
    uint64_t code, code_size; /* in the terms of `items` */
};

/* Those of the parsed rules that lie within the code. */
struct function_rules unwind_select(const struct fallible_buffer *found, uint64_t code,
                                    uint64_t code_size);

/* No less than what unwind_write adds. */
uint64_t unwind_size_bound(const struct function_rules *function);

/* Adds .eh_frame and .eh_frame_hdr, and returns the size of the latter. The tables describe the
 * code just before them and, if `distance` is not 0, the same code that much higher. */
size_t unwind_write(struct fallible_buffer *out, const struct function_rules *function,
                    uint64_t distance);
