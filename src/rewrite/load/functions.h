#pragma once
#include "rewrite/load/binary.h"

/* Fills the fragments, the functions, the secondary entries and the references of `binary`. */
void discover_functions(struct binary *binary);
