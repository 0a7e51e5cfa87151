/* The three encodings that raw and indexed files have in common. */
#pragma once
#include "base/buffer.h"
#include "profile/encoding/source.h"
#include "profile/llvm/profile.h"

/* Binary ids: for each a u64 length, the bytes, and zeros up to a multiple of 8. */
bool llvm_take_binary_id(const struct llvm_source *source, struct cursor *ids,
                         struct llvm_binary_id *id, struct error *err);
bool llvm_read_binary_ids(const struct llvm_source *source, struct cursor ids,
                          struct llvm_profile *profile, struct error *err);

/* Names: chunks of two ULEB128 lengths, plain and compressed, and then names joined by byte 1.
 * The text goes into `arena`. With `in_parallel`, `visit` runs on several threads at once. */
typedef void llvm_name_visit(void *context, const char *name, uint64_t hash);
bool llvm_read_names(const struct file *file, struct cursor names, struct arena *arena,
                     bool in_parallel, llvm_name_visit *visit, void *context, struct error *err);
bool llvm_read_vtable_names(const struct file *file, struct cursor names,
                            struct llvm_profile *profile, struct error *err);
void llvm_write_names(const llvm_symbol_vector *symbols, struct buffer *out);

/* One function's value data, checked but still in the file. */
struct llvm_value_block {
    uint32_t site_counts[LLVM_VALUE_KINDS];
    const uint8_t *value_counts[LLVM_VALUE_KINDS]; /* a byte for each site */
    const uint8_t *values[LLVM_VALUE_KINDS];       /* u64 value and u64 count, site after site */
};

enum { LLVM_VALUE_SIZE = 16 };

bool llvm_take_value_block(const struct llvm_source *source, struct cursor *in,
                           struct llvm_value_block *block, struct error *err);
/* Of the first `kind_count` kinds. */
void llvm_write_value_block(const struct llvm_function *function, unsigned kind_count,
                            struct buffer *out);
