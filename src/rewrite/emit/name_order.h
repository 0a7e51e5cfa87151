/* Puts the names in .dynstr in the order in which the loader reads them.
 *
 * At each start the loader hashes the name of every symbol that a relocation uses. In a large C++
 * library those are scattered over megabytes, so each costs a cache miss, and many a page fault.
 * Only the strings and the symbols' offsets of them change, so every look-up finds what it did. */
#pragma once
#include "rewrite/emit/emitter.h"

void order_symbol_names(struct emitter *e);
