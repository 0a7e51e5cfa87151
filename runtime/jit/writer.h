/* Turns functions into records. They gather in a batch, which reaches the dump whole or not at all.
 * The caller holds the library's lock. */
#pragma once
#include "hone/jit.h"
#include "jit/address_map.h"
#include "jit/alias.h"
#include "jit/dump.h"
#include "jit/unwind.h"

enum { CODE_SIZE_LIMIT = 1 << 30 };

struct writer {
    struct dump dump;
    struct aliases aliases;
    struct address_map records_by_code; /* where in the dump each function's records begin */
    uint64_t next_index;

    struct fallible_buffer records;   /* all but the code, which is written from where it is */
    struct fallible_buffer functions; /* struct batched_function */
    struct fallible_buffer perf_map;
    uint64_t code_bytes;
    uint32_t tid; /* 0 until the batch needs it */
};

/* Uses `rules` in place of code->eh_frame. The code must be valid. */
void writer_add(struct writer *writer, const hone_jit_code *code,
                const struct function_rules *rules);

/* Empties the batch, even if it fails. */
int writer_commit(struct writer *writer);

int writer_move(struct writer *writer, uint64_t from, uint64_t to);

void writer_close(struct writer *writer);
