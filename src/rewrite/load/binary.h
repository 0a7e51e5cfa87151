/* The input of a rewrite: its image, functions, unwind records, relocations and the addresses that
 * it holds. Nothing changes it once it is open. */
#pragma once
#include "arch/arch.h"
#include "base/bitmap.h"
#include "base/parallel.h"
#include "base/table.h"
#include "dwarf/frames.h"
#include "dwarf/separate_debug.h"
#include "rewrite/load/reason.h"

enum fragment_trait {
    FRAGMENT_INFERRED = 1,        /* its bounds come from its control flow */
    FRAGMENT_UNPROVEN = 2,        /* all of it might be data, unless it ran */
    FRAGMENT_HAS_DATA = 4,        /* some of it might be data */
    FRAGMENT_NO_ENTRY = 8,        /* its start may be a label, with unknown ways in behind it */
    FRAGMENT_ENTERED_UNSEEN = 16, /* if it runs, the program may have computed its address */
    FRAGMENT_BEFORE_LABEL = 32,   /* the address that the program holds behind it may be its own */
};

/* A contiguous range of a function's code, with at most one unwind record. */
struct fragment {
    uint64_t address;
    const uint8_t *bytes;
    const char *name; /* NULL without a symbol */
    uint32_t size;
    uint32_t function;
    uint32_t fde; /* or NO_INDEX */
    bool is_local, is_cold_part;
    uint8_t reason; /* enum reason; if set, its bounds or its bytes cannot be trusted */
    uint8_t traits; /* enum fragment_trait */
};

struct function {
    uint32_t fragments[2]; /* the second is the compiler's cold part, or NO_INDEX */
    enum reason reason;
};

/* An address other than a function's start at which control enters it. */
struct secondary_entry {
    uint64_t address;
    bool is_called;
    bool is_certain; /* to be the start of an instruction */
};
typedef VECTOR(struct secondary_entry) secondary_entry_vector;

enum referrer { REFERRER_CODE, REFERRER_DATA, REFERRER_EXPORT };

/* The program holds an address that is inside a function or at its end. */
struct inner_reference {
    uint64_t to;
    uint64_t from;    /* the instruction or the word of data */
    uint8_t referrer; /* enum referrer */
    bool is_certain;  /* else it may be a number that looks like an address */
};
typedef VECTOR(struct inner_reference) reference_vector;

struct binary {
    struct image image; /* if it is stripped, with the symbols of `debug` */
    struct separate_debug debug;
    const struct arch *arch;
    struct frames frames;
    relocation_vector relocations;
    VECTOR(struct fragment) fragments;        /* sorted and disjoint */
    VECTOR(struct function) functions;        /* in the order of their first fragments */
    secondary_entry_vector secondary_entries; /* from symbols; sorted */
    reference_vector inner_references;        /* sorted */

    /* Bitmaps over the code. */
    struct bitmap pointed_to;    /* by data or by a symbol */
    struct bitmap address_taken; /* by code, by an offset in data, or by an exported symbol */
    struct bitmap referenced;    /* any other byte that is known to be in use */
    /* Over the image: the addresses that code materializes. */
    struct bitmap materialized;

    uint32_t *first_fragment_of_page;
    bool has_inferred_code;
    bool contains_v8;
};

/* Refuses what cannot be rewritten, and finds the functions. Close it even if this fails. */
bool binary_open(struct binary *binary, const char *path, const void *data, size_t size,
                 struct error *err);
/* The same with a separate debug file, as separate_debug_open takes it. */
bool binary_open_with_debug_file(struct binary *binary, const char *path, const void *data,
                                 size_t size, const char *debug_path, struct error *err);
void binary_close(struct binary *binary);

/* Frees the bitmaps and the inner references early. */
void binary_free_references(struct binary *binary);

/* Sizes in bytes. The PLT and the padding between functions are in neither. */
struct code_coverage {
    uint64_t code_size;
    uint64_t bounded_size; /* the part that lies in functions */
};
struct code_coverage measure_code_coverage(const struct binary *binary);

/* How many bytes may follow the image and still be within 32-bit reach of all of it. */
uint64_t room_in_reach(const struct image *image);

/* For each fragment, its `local_rank` as a profile stores it. The caller frees the array. */
uint32_t *rank_local_names(const struct binary *binary);

enum { FRAGMENT_PAGE_BITS = 8 };

/* NO_INDEX if no fragment holds the address. */
static inline uint32_t fragment_at(const struct binary *binary, uint64_t address)
{
    if (address < binary->image.code_start || address >= binary->image.code_end)
        return NO_INDEX;
    uint64_t page = (address - binary->image.code_start) >> FRAGMENT_PAGE_BITS;
    for (uint32_t i = binary->first_fragment_of_page[page]; i < binary->fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[i];
        if (address < fragment->address + fragment->size)
            return address >= fragment->address ? i : NO_INDEX;
    }
    return NO_INDEX;
}

/* NULL for NO_INDEX. */
static inline const struct function *function_of_fragment(const struct binary *binary,
                                                          uint32_t fragment)
{
    if (fragment == NO_INDEX)
        return NULL;
    return &binary->functions.items[binary->fragments.items[fragment].function];
}

static inline const struct function *function_at(const struct binary *binary, uint64_t address)
{
    return function_of_fragment(binary, fragment_at(binary, address));
}

/* The later stages keep their data in arrays with this index. */
static inline uint32_t function_index(const struct binary *binary, const struct function *function)
{
    return (uint32_t)(function - binary->functions.items);
}

static inline unsigned part_count(const struct function *function)
{
    return function->fragments[1] == NO_INDEX ? 1 : 2;
}

static inline const struct fragment *function_part(const struct binary *binary,
                                                   const struct function *function, unsigned part)
{
    return &binary->fragments.items[function->fragments[part]];
}

static inline uint64_t function_address(const struct binary *binary,
                                        const struct function *function)
{
    return function_part(binary, function, 0)->address;
}

static inline uint64_t function_size(const struct binary *binary, const struct function *function)
{
    uint64_t size = function_part(binary, function, 0)->size;
    return size + (part_count(function) == 2 ? function_part(binary, function, 1)->size : 0);
}

/* NULL without one. */
static inline const struct fde *fragment_fde(const struct binary *binary,
                                             const struct fragment *fragment)
{
    return fragment->fde == NO_INDEX ? NULL : &binary->frames.fdes.items[fragment->fde];
}

/* From `address` to the end of its segment; empty if nothing is loaded there. */
static inline struct code code_at(const struct binary *binary, uint64_t address)
{
    struct cursor bytes = image_bytes_at(&binary->image, address);
    return (struct code){bytes.data, address, bytes.size};
}

/* The GOT entry that the PLT entry at `address` jumps through, or 0 for any other code. */
static inline uint64_t plt_got_entry_at(const struct binary *binary, uint64_t address)
{
    struct code code = code_at(binary, address);
    return code.size ? binary->arch->plt_got_entry(code) : 0;
}
