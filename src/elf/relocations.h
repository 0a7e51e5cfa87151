/* Dynamic relocations: the words that the loader writes, in RELA and RELR form. */
#pragma once
#include "base/vector.h"
#include "elf/image.h"

enum relocation_kind {
    RELOCATION_RELATIVE, /* `value` plus the load bias */
    RELOCATION_IFUNC,    /* what the function at `value` returns */
    RELOCATION_SYMBOL,   /* the symbol's address plus `value`; another module may define it */
    RELOCATION_OTHER,
};

struct relocation {
    uint64_t address;
    uint64_t value;
    uint64_t value_offset; /* where the file holds `value` */
    uint32_t symbol;       /* in .dynsym */
    enum relocation_kind kind;
};

/* An architecture's numbers for them. */
struct relocation_types {
    uint32_t relative, irelative, absolute, global_data, jump_slot;
};

/* Sorted by address. */
typedef VECTOR(struct relocation) relocation_vector;

bool read_relocations(const struct image *image, const struct relocation_types *types,
                      relocation_vector *relocations, struct error *err);

const struct relocation *find_relocation(const relocation_vector *relocations, uint64_t address);

/* The address within the image that the word at `address` starts out with, and where the file
 * holds it. False if the word is missing or depends on a symbol. */
bool read_pointer(const struct image *image, const relocation_vector *relocations, uint64_t address,
                  uint64_t *value, uint64_t *value_offset);
