/* Which registers a jump to original code may destroy on its way. */
#pragma once
#include "rewrite/load/binary.h"

/* For an architecture with short reach. */
struct free_registers find_free_registers(const struct binary *binary, uint64_t address);
