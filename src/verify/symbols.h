/* Rule 3 for the loader's tables of symbols, which may be longer copies of the original's. */
#pragma once
#include "verify/checker.h"

/* Whether the two entries of the dynamic sections lead to such tables. */
bool leads_to_symbol_table(const Elf64_Dyn *old, const Elf64_Dyn *emitted);

/* Every look-up by name, and every relocation, must find what it finds in the original. `ordered`
 * is from check_dynamic_names. */
bool check_symbol_tables(struct checker *c, const struct symbol_table *ordered);
