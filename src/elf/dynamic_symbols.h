/* dladdr and backtrace_symbols name an address after the dynamic symbol that covers it. So the
 * loader gets longer copies of the symbol tables, in which each copy of an exported function has a
 * symbol of the same name. dladdr visits every symbol, but no look-up by name can reach these.
 * Linkers go by the section headers, which still lead to the input's tables. */
#pragma once
#include "elf/extension.h"

/* For those of `ext->symbols` that have an exported original. */
void add_dynamic_symbols(struct extension *ext);
