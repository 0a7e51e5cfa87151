/* Makes stacks short enough to read. */
#pragma once
#include <stdbool.h>

/* The demangled name. A long one loses its template arguments, and then its parameters. The caller
 * frees it. */
char *brief_name(const char *symbol);

/* Whether the source file or module is part of the C++ or Rust standard library. Accepts NULL. */
bool is_standard_library_file(const char *file);
