/* The hash by which LLVM's profiles name a function. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The first eight bytes of the name's MD5. MemProf calls this a GUID. */
uint64_t llvm_name_hash(const char *name, size_t length);
