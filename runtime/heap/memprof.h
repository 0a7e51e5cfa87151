/* The settings of LLVM's MemProf runtime that name the profile. */
#pragma once
#include "store/text.h"

/* Adds the pattern for the name that LLVM's runtime would use. With `asks_program`, this calls the
 * program's __memprof_default_options, if it has one. */
void memprof_add_pattern(struct text *pattern, bool asks_program);
