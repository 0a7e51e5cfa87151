/* The linker's names for the ends of the sections. Any section may be missing. */
#pragma once
#include "module.h"

#define DECLARE_SECTION(name)                                                               \
    extern uint8_t __start___llvm_prf_##name[] __attribute__((weak, visibility("hidden"))); \
    extern uint8_t __stop___llvm_prf_##name[] __attribute__((weak, visibility("hidden")))
DECLARE_SECTION(cnts);
DECLARE_SECTION(bits);
DECLARE_SECTION(data);
DECLARE_SECTION(names);
DECLARE_SECTION(vals);
DECLARE_SECTION(vnds);
DECLARE_SECTION(vtab);
DECLARE_SECTION(vns);

#define SECTION(name)                         \
    ((struct span){__start___llvm_prf_##name, \
                   (uintptr_t)__stop___llvm_prf_##name - (uintptr_t)__start___llvm_prf_##name})

/* From sections.S. */
enum piece { PIECE_COUNTERS, PIECE_BITMAP, PIECE_HEADS, PIECE_RECORDS, PIECE_END, PIECE_COUNT };
extern uint8_t *const hone_pieces[PIECE_COUNT] __attribute__((visibility("hidden")));
