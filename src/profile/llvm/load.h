/* Reads one file of any of the three formats. */
#pragma once
#include "profile/llvm/raw.h"

enum llvm_format llvm_format_of(const uint8_t *data, size_t size);

/* For a neighbouring format that hone does not read, its name: "a sample profile". Else NULL. */
const char *llvm_unsupported_format(const struct file *file);

/* Keeps the file's order. The caller frees `profile` even after a failure. */
bool llvm_read(const struct file *file, struct llvm_correlator *correlator,
               struct llvm_profile *profile, struct error *err);
