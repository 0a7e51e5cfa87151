/* Rule 3 for the dynamic section of a program that loads an allocator. */
#pragma once
#include "verify/checker.h"

/* Whether the output's dynamic section names another string table than the input's. */
bool has_new_string_table(const struct verifier *v);

/* Returns the size of the entries that it has checked, or 0 after a violation. */
size_t check_allocator_dependency(struct checker *c);
