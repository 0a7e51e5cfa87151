/* LLVM's text format: directives, then for each function its name, hash, counters, bitmap and
 * values, one item on each line. */
#pragma once
#include "base/buffer.h"
#include "profile/llvm/profile.h"

/* Stands for a call target or virtual table without a name. */
#define LLVM_UNKNOWN_SYMBOL "** External Symbol **"

/* Whether it starts with a directive, or with a name and two numbers, or has only comments. */
bool llvm_looks_like_text(const uint8_t *data, size_t size);
bool llvm_read_text(const struct file *file, struct llvm_profile *profile, struct error *err);

void llvm_write_text(const struct llvm_profile *profile, struct buffer *out);
void llvm_write_text_function(const struct llvm_function *function,
                              const struct llvm_symbols *symbols, struct buffer *out);
