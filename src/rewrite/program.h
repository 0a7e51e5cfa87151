/* The binary being rewritten, and what is known about its code. */
#pragma once
#include "arch/arch.h"
#include "base/arena.h"
#include "base/bitmap.h"
#include "base/parallel.h"
#include "dwarf/frames.h"
#include "profile/edges/edges.h"

/* Why a function has no copy. */
enum reason {
    REASON_NONE,
    REASON_UNKNOWN_CODE,
    REASON_STUB,
    REASON_SKIPPED,
    REASON_OVER_LIMIT,
    REASON_OVERLAP,
    REASON_SIGNAL_FRAME,
    REASON_UNWIND_RULES,
    REASON_EXCEPTION_TABLE,
    REASON_RELOCATED_CODE,
    REASON_LOOKS_AT_ADDRESSES,
    REASON_PATCHABLE,
    REASON_UNMOVABLE_ENTRY,
    REASON_TOO_LARGE,
    REASON_OUT_OF_REACH,
    REASON_NOT_COUNTED,
    REASON_RARELY_RUN,
    REASON_BYPASSED, /* it has one, which few of its calls reach */
    REASON_COUNT,
};
const char *reason_text(enum reason reason);

/* A contiguous range of a function's code, with at most one unwind record. */
struct fragment {
    uint64_t address;
    const uint8_t *bytes;
    const char *name; /* NULL without a symbol */
    uint32_t size;
    uint32_t function;
    uint32_t fde; /* or NO_INDEX */
    bool is_local, is_cold_part;
    _Atomic uint8_t flags_at_entry; /* those that are live */
    uint8_t reason;                 /* enum reason */
    _Atomic uint8_t return_address; /* whether calls to it can move; 0 until someone asks */
};

/* How much of a function is copied. Each includes those before it. */
enum extent { EXTENT_NONE, EXTENT_EXECUTED, EXTENT_REJOINING, EXTENT_ALL, EXTENT_COUNT };

struct function {
    uint32_t fragments[2]; /* the second is the compiler's cold part, or NO_INDEX */
    enum reason reason;
    struct graph *graph; /* NULL until it is built, and if that fails */
    struct flow *flow;   /* what the profile says; NULL if it did not run */
    struct copy *copy;
    uint32_t folded_into; /* the index, plus one, of an identical function whose copy it shares */
    uint8_t extent;       /* enum extent */
    bool has_retargeted_slots;
    float bypassing_share; /* of its calls, those that stay in the original for want of a patch */
    uint64_t instructions; /* executed, by those folded into it too */
};

/* A place other than its start where control comes into a function. */
struct root {
    uint64_t address;
    bool is_called;
    bool is_certain; /* to be the start of an instruction */
};

enum referrer { REFERRER_CODE, REFERRER_DATA, REFERRER_EXPORT };

/* The program holds an address that is inside a function or at its end. */
struct inner_reference {
    uint64_t to;
    uint64_t from;    /* the instruction or the word of data */
    uint8_t referrer; /* enum referrer */
    bool is_certain;  /* else it may be a number that looks like an address */
};
typedef VECTOR(struct inner_reference) reference_vector;

struct program {
    struct image image;
    const struct arch *arch;
    struct frames frames;
    slot_vector slots;
    VECTOR(struct fragment) fragments;  /* sorted and disjoint */
    VECTOR(struct function) functions;  /* in the order of their first fragments */
    VECTOR(struct root) roots;          /* sorted */
    const struct edge_profile *profile; /* NULL when instrumenting */

    /* Over the code: what data and symbols point to; what instructions refer to; and the bytes of
     * the instructions whose references are in there. */
    struct bitmap pointed_to, referenced, decoded;
    struct bitmap
        address_taken; /* over the code: what is materialized, exported or an offset's target */
    struct bitmap materialized; /* over the image: the addresses that any code materializes */
    reference_vector inner_references; /* sorted */

    uint32_t *first_fragment_of_page;
    struct arena arenas[WORKER_LIMIT]; /* each worker's, for what lasts as long as the program */
};

/* Refuses what cannot be rewritten, and finds the functions. Close it even if this fails. */
bool program_open(struct program *program, const char *path, const void *data, size_t size,
                  struct error *err);
void program_close(struct program *program);

/* Frees what only graphs and patches need. */
void program_forget_references(struct program *program);

/* Sizes in bytes. The linker's PLT, and the padding between functions, are in neither. */
struct code_coverage {
    uint64_t code_size;
    uint64_t bounded_size; /* the part that unwind records or symbols assign to functions */
};
struct code_coverage measure_code_coverage(const struct program *program);

static inline uint64_t function_size(const struct program *program, const struct function *function)
{
    uint64_t size = program->fragments.items[function->fragments[0]].size;
    return size + (function->fragments[1] == NO_INDEX
                       ? 0
                       : program->fragments.items[function->fragments[1]].size);
}

/* For each fragment, its local_rank as in a profile. The caller frees it. */
uint32_t *rank_local_names(const struct program *program);

/* The steps of program_open. */
bool check_rewritable(const struct program *program, struct error *err);
void discover_functions(struct program *program);
void leave_sensitive_functions(struct program *program);

enum { FRAGMENT_PAGE_BITS = 8 };

/* NO_INDEX if no fragment holds the address. */
static inline uint32_t fragment_at(const struct program *program, uint64_t address)
{
    if (address < program->image.code_start || address >= program->image.code_end)
        return NO_INDEX;
    uint64_t page = (address - program->image.code_start) >> FRAGMENT_PAGE_BITS;
    for (uint32_t i = program->first_fragment_of_page[page]; i < program->fragments.count; i++) {
        const struct fragment *fragment = &program->fragments.items[i];
        if (address < fragment->address + fragment->size)
            return address >= fragment->address ? i : NO_INDEX;
    }
    return NO_INDEX;
}

static inline struct function *function_of_fragment(const struct program *program,
                                                    uint32_t fragment)
{
    if (fragment == NO_INDEX)
        return NULL;
    return &program->functions.items[program->fragments.items[fragment].function];
}

static inline struct function *function_at(const struct program *program, uint64_t address)
{
    return function_of_fragment(program, fragment_at(program, address));
}

static inline unsigned part_count(const struct function *function)
{
    return function->fragments[1] == NO_INDEX ? 1 : 2;
}

static inline struct fragment *function_part(const struct program *program,
                                             const struct function *function, unsigned part)
{
    return &program->fragments.items[function->fragments[part]];
}

static inline uint64_t function_address(const struct program *program,
                                        const struct function *function)
{
    return function_part(program, function, 0)->address;
}

/* NULL without one. */
static inline const struct fde *fragment_fde(const struct program *program,
                                             const struct fragment *fragment)
{
    return fragment->fde == NO_INDEX ? NULL : &program->frames.fdes.items[fragment->fde];
}

/* From `address` to the end of its segment; empty if nothing is loaded there. */
static inline struct code program_code_at(const struct program *program, uint64_t address)
{
    struct cursor bytes = image_bytes_at(&program->image, address);
    return (struct code){bytes.data, address, bytes.size};
}

/* The word that the PLT stub at `address` jumps through, or 0 if there is none. */
static inline uint64_t stub_slot_at(const struct program *program, uint64_t address)
{
    struct code code = program_code_at(program, address);
    return code.size ? program->arch->stub_slot(code) : 0;
}
