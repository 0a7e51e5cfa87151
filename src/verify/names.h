/* Rule 3 for .dynstr, whose strings may change places. */
#pragma once
#include "verify/checker.h"

/* Each symbol, library and version must keep its name. `ordered` becomes the input's dynamic
 * symbols and names as the output has them, or the input's own if the order is the same. */
bool check_dynamic_names(struct checker *c, struct symbol_table *ordered);

/* For a byte of the input, the end of the string table or of the symbol's name offset that holds
 * it, or else NULL. */
const uint8_t *end_of_name_edit(const struct symbol_table *dynsym, const uint8_t *byte);
