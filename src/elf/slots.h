/* The words that the loader writes: dynamic relocations, in RELA and RELR form. */
#pragma once
#include "base/vector.h"
#include "elf/image.h"

enum slot_kind {
    SLOT_RELATIVE, /* `value` plus the load bias */
    SLOT_RESOLVED, /* what the function at `value` returns */
    SLOT_SYMBOL,   /* the symbol's address plus `value`; another module may define it */
    SLOT_OTHER,
};

struct slot {
    uint64_t address;
    uint64_t value;
    uint64_t value_offset; /* where the file holds `value` */
    uint32_t symbol;       /* in .dynsym */
    enum slot_kind kind;
};

/* An architecture's numbers for them. */
struct relocation_types {
    uint32_t relative, irelative, absolute, global_data, jump_slot;
};

/* Sorted by address. */
typedef VECTOR(struct slot) slot_vector;

bool read_slots(const struct image *image, const struct relocation_types *types, slot_vector *slots,
                struct error *err);

const struct slot *find_slot(const slot_vector *slots, uint64_t address);

/* The address within the image that the word at `address` starts out with, and where the file
 * holds it. False if the word is missing or depends on a symbol. */
bool read_pointer(const struct image *image, const slot_vector *slots, uint64_t address,
                  uint64_t *value, uint64_t *value_offset);
