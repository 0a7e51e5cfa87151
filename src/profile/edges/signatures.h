/* Signatures describe a binary's code without its addresses, so that a profile which holds them can
 * be matched to another build. Every function has hashes; those that ran have details too. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/table.h"
#include "base/vector.h"

enum { SKETCH_SIZE = 32 };

/* Stored in files: never renumber. */
enum signature_exit {
    SIGNATURE_GOES_ON = 0, /* to its one successor, or by a jump to another function */
    SIGNATURE_BRANCHES = 1,
    SIGNATURE_CALLS = 2,
    SIGNATURE_CALLS_INDIRECTLY = 3,
    SIGNATURE_JUMPS_INDIRECTLY = 4,
    SIGNATURE_ENDS = 5,
    SIGNATURE_EXIT_COUNT,
};

struct block_signature {
    uint64_t address;
    uint32_t size;
    uint32_t callee; /* the function that it calls or jumps to, or NO_INDEX */
    /* In the function's `successors`: the next block and the target, either of which may be
     * NO_INDEX, or the targets of a table. They lead past empty blocks. */
    uint32_t first_successor, successor_count;
    uint32_t tokens; /* a Bloom filter of its instructions, without their registers */
    uint16_t exact;  /* hashes its instructions, without addresses and the direction of a branch */
    uint16_t loose;  /* hashes their operations in any order, without moves */
    uint16_t anchor; /* hashes the strings and symbols that it uses; 0 without any */
    uint16_t insn_count;
    uint8_t last_size;
    uint8_t exit;     /* enum signature_exit */
    bool is_inverted; /* the lowest bit of its branch's condition */
    bool is_empty;    /* it only leads to its successor */
    bool jumps;       /* directly, with or without a condition */
};

struct function_details {
    uint8_t sketch[SKETCH_SIZE]; /* a MinHash of its instructions; 0 is an empty bin */
    uint32_t *anchors;           /* hashes of strings and symbols; sorted */
    uint32_t *references;        /* the functions that its code refers to, in the code's order */
    struct block_signature *blocks;
    uint32_t *successors;
    uint32_t anchor_count, reference_count, block_count, successor_count;
};

struct function_signature {
    uint64_t address;
    uint32_t size;                    /* without its cold part */
    uint32_t name;                    /* a hash; 0 without a symbol */
    uint32_t hash;                    /* of its instructions and anchors */
    struct function_details *details; /* may be NULL */
};

/* Zeroed signatures are empty. */
struct signatures {
    uint16_t elf_machine;
    VECTOR(struct function_signature) functions; /* by address */
    struct arena arena;
};

/* Adds the functions and details that only `from` has. Both describe one binary. */
void signatures_merge(struct signatures *into, const struct signatures *from);
void signatures_free(struct signatures *signatures);

/* The function that starts at `address`, or NO_INDEX. */
uint32_t signature_at(const struct signatures *signatures, uint64_t address);

/* Reading fills empty signatures. It fails the cursor unless every index is in range. */
void signatures_read(struct signatures *signatures, struct cursor *in);
void signatures_write(const struct signatures *signatures, struct buffer *out);
