/* Which indexed version to write, so that the compiler behind the inputs takes every function. */
#pragma once
#include "profile/llvm/profile.h"

/* What the inputs say of their compilers. Zeroed at first. */
struct llvm_origins {
    uint32_t oldest, newest; /* of the indexed versions that the inputs call for; 0 if none does */
    bool has_raw_10;         /* which clang 19 to 22 all write */
    bool has_text;
};

void llvm_origins_add(struct llvm_origins *origins, enum llvm_format format, uint32_t version);

enum llvm_assumption {
    LLVM_ASSUMED_NOTHING,
    LLVM_ASSUMED_CLANG_22, /* from too few hashes to be sure */
    LLVM_ASSUMED_OLDEST,   /* of the inputs' several releases */
    LLVM_RAISED_FOR_CONTENT,
};

uint32_t llvm_default_version(const struct llvm_profile *profile,
                              const struct llvm_origins *origins, enum llvm_assumption *assumption);

/* The version that a release writes, and the first release that reads a version. */
uint32_t llvm_version_of_release(uint64_t release);
unsigned llvm_first_release_of(uint32_t version);

/* The oldest version that holds all that a compiler would use of the profile. `part` is set to
 * what needs it, unless any version would do. */
uint32_t llvm_least_version(const struct llvm_profile *profile, const char **part);
