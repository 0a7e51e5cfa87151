/* What the steps of inferring functions share: sweep_code marks the code, find_bounds divides the
 * gaps into functions, and infer_functions decides which of those are proved to be code. */
#pragma once
#include "rewrite/load/binary.h"

enum { FUNCTION_ALIGNMENT = 16 };

enum transfer_kind {
    TRANSFER_CALL,
    TRANSFER_JUMP,
    TRANSFER_BRANCH,
};

/* A direct call, jump or branch from one function to another. Addresses are relative to the start
 * of the code. */
struct transfer {
    uint32_t from;
    uint32_t to;      /* NO_INDEX for a function of another module */
    uint8_t kind;     /* enum transfer_kind */
    bool is_evidence; /* data is most unlikely to look like it */
};
typedef VECTOR(struct transfer) transfer_vector;

/* Bytes that control flow holds together, and that may be a function or a cold part. */
struct bounds {
    uint64_t start;
    uint32_t size;
    uint32_t parent;    /* of a cold part; else NO_INDEX */
    bool has_entry;     /* its start is called, or the program holds that address */
    bool is_referenced; /* that, or something jumps there */
    bool has_data;      /* some of its bytes, or those that follow it, may be no code */
    bool is_leaf;       /* no direct call or jump leaves it */
};
typedef VECTOR(struct bounds) bounds_vector;

struct gaps {
    const struct binary *binary;
    VECTOR(struct code) ranges; /* sorted; `bytes` may be read up to the end of the section */

    const Elf64_Shdr *got; /* may be NULL */

    /* Over the image: the addresses that code materializes or data stores. */
    struct bitmap held;
    /* Over the code. */
    struct bitmap called, jumped_to;
    struct bitmap stored;     /* a pointer outside the code leads to it */
    struct bitmap after_exit; /* nothing falls through to here, unless a call returns */
    struct bitmap data;       /* code reads it, or a symbol says that it is data */
    struct bitmap no_return;  /* a call to it is seen to end a function */
    struct bitmap labels;     /* another function's indirect jump may land here, or near */

    bounds_vector bounds; /* sorted */
    transfer_vector transfers[WORKER_LIMIT];
};

/* code_sweep.c: fills `held`, `stored`, `called`, `jumped_to`, `after_exit` and `no_return`, adds
 * to `data`, and lists the transfers from known functions into the gaps. */
void sweep_code(struct gaps *gaps);

/* Whether the instruction calls or jumps to a function through the GOT, as Rust and -fno-plt do. */
bool find_call_through_got(const struct gaps *gaps, uint64_t from, const struct insn *insn,
                           struct transfer *call);

/* function_bounds.c: fills `bounds` and `labels`, and lists the transfers that leave each. */
void find_bounds(struct gaps *gaps);

/* A function starts here whatever the code before it does. */
static inline bool is_certain_start(const struct gaps *gaps, uint64_t address)
{
    return bitmap_test(&gaps->called, address) && bitmap_test(&gaps->after_exit, address);
}

/* Zeros within data count too, as they may be the padding before a function. */
static inline bool ends_flow(struct code code, const struct insn *insn)
{
    return insn->kind == INSN_JUMP || insn->kind == INSN_INDIRECT_JUMP ||
           insn->kind == INSN_RETURN || insn->kind == INSN_TRAP ||
           (insn->is_suspect && code.bytes[0] == 0);
}

static inline bool is_call(const struct insn *insn)
{
    return insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;
}

/* Some linkers pad with zeros. Those are padding only where control does not fall through. */
static inline void decode_with_zeros(const struct arch *arch, struct code code, bool may_be_padding,
                                     struct insn *insn)
{
    static const uint8_t ZEROS[8];
    if (may_be_padding && code.bytes[0] == 0 && code.size >= arch->insn_alignment &&
        memcmp(code.bytes, ZEROS, arch->insn_alignment) == 0)
        *insn = (struct insn){.size = arch->insn_alignment, .kind = INSN_NOP, .is_suspect = true};
    else
        arch->decode(code, insn);
}

/* Passes over instructions that transfer no control and hold no address, and stops before `end`. */
static inline struct code after_plain_run(const struct binary *binary, struct code code,
                                          uint64_t end)
{
    if (!binary->arch->skip_plain)
        return code;
    return code_from(code, binary->arch->skip_plain(code_before(code, end - 1 - code.address),
                                                    !image_is_relocatable(&binary->image)));
}

static inline bool suggests_data(const struct image *image, const struct insn *insn)
{
    return insn->is_suspect || (insn_is_direct(insn) && insn->target - image->code_start >=
                                                            image->code_end - image->code_start);
}

/* The address that one instruction takes or reads, or 0. */
static inline uint64_t address_in(const struct image *image, const struct insn *insn)
{
    if (insn->reference >= REFERENCE_ADDRESS)
        return insn->target;
    if (image_is_relocatable(image))
        return 0;
    if (insn->constant - image->start < image->end - image->start)
        return insn->constant;
    return insn->reference && insn->target - image->start < image->end - image->start ? insn->target
                                                                                      : 0;
}

/* A short distance is likely to be found in data. One of 26 or 32 bits that hits a function is not.
 */
static inline struct transfer transfer_of(const struct image *image, uint64_t from,
                                          const struct insn *insn)
{
    enum { WORD = 4 };
    return (struct transfer){(uint32_t)(from - image->code_start),
                             (uint32_t)(insn->target - image->code_start),
                             insn->kind == INSN_CALL   ? TRANSFER_CALL
                             : insn->kind == INSN_JUMP ? TRANSFER_JUMP
                                                       : TRANSFER_BRANCH,
                             insn->kind == INSN_BRANCH ? insn->size > WORD : insn->size >= WORD};
}
