/* BOLT tells local symbols of one name apart by numbering them in the order of their addresses:
 * "init/2" is the second of all, and "init/main.c/1" the first in that source file. */
#pragma once
#include "elf/image.h"

/* For each symbol its number among all of its name, or 0 if it is not local. The caller frees it.
 */
uint32_t *rank_local_symbols(const struct image *image, const struct symbol_table *table);

/* Calls `visit` with each of BOLT's names for each symbol in the code. `name` does not last. */
typedef void bolt_name_visit(void *context, const char *name, const Elf64_Sym *symbol);
void visit_bolt_names(const struct image *image, bolt_name_visit *visit, void *context);
