/* What the files of the self-check share.
 *
 * The address map is a claim: each address of new code stands for a place in the original. The
 * check confirms that each instruction does what that place does, and goes on to something that
 * stands for the place's successor. By induction, the output then behaves as the original. */
#pragma once
#include "base/bitmap.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/table.h"
#include "dwarf/exceptions.h"
#include "dwarf/unwind.h"
#include "elf/address_map.h"
#include "inject/descriptor.h"
#include "verify/patterns.h"
#include "verify/verify.h"

#include <pthread.h>

#define NOWHERE UINT64_MAX

/* A state of the original program. */
struct place {
    uint64_t address;
    uint64_t return_to; /* in an inlined callee, the return address that is not stored yet; or 0 */
};

struct output_fragment {
    uint64_t address;
    uint64_t origin;       /* of its first byte; NOWHERE if that is inlined */
    const uint8_t *ranges; /* packed */
    size_t ranges_size;
};

struct address_span {
    uint64_t start, end;
};

static inline bool span_holds(struct address_span span, uint64_t address)
{
    return address - span.start < span.end - span.start;
}

/* A load from a copied jump table. If the original table is ambiguous, a load has several. */
struct table_use {
    uint64_t copy;       /* the copied table's address */
    uint64_t base_value; /* or NOWHERE, until a value is found */
    uint64_t address, origin;
    struct table_access access;
    bool is_possible;    /* `copy` follows from a value that the base register may not have */
    uint64_t agreed_end; /* in the copy, of the entries that agree with the original's */
};

/* The runtime of a counting file, and the state that inserted code may write. */
struct runtime {
    uint64_t address;
    struct descriptor descriptor;
    struct address_span sites, counters;
    struct bitmap used; /* a bit for each word of those, by address / 8 */
};

/* What all workers read. */
struct verifier {
    struct image input, output;
    const struct arch *arch;
    const struct patterns *patterns;
    struct verdict *verdict;
    struct spill *spill;  /* holds the output; may be NULL */
    struct code old_text; /* the input's largest executable segment */
    struct code new_text;
    struct address_span constants; /* the copied tables */
    struct runtime runtime;
    relocation_vector relocations; /* the input's */

    VECTOR(struct buffer) map_frames;
    VECTOR(struct output_fragment) fragments;
    u32_vector fragments_below; /* how many start before each block of new_text */

    struct frames old_frames, new_frames; /* sorted by address */
    bool has_new_frames;
    struct bitmap inside_patches;

    /* Few programs need these, so the first worker that does fills them. */
    pthread_mutex_t lock;
    VECTOR(struct address_span) function_symbols;
    u64_vector materialized;
    bool has_function_symbols, has_materialized;
};

struct unpacked_fragment {
    const struct output_fragment *fragment;
    map_range_vector ranges;
};

/* The unwind rules and the exception table of one FDE. */
struct frame_state {
    const struct fde *fde;
    struct unwind_table rules;
    struct exception_table exceptions;
    bool is_copied; /* the current fragment holds code of it */
};

/* A stretch of the original, decoded in order, for following registers backwards. */
struct listing {
    struct address_span span;
    VECTOR(struct listed_insn) insns;
    VECTOR(struct sort_entry) branches; /* from a target's address to the branch's index */
    VECTOR(struct search_state) queue;
    uint32_t search; /* numbers the searches, to mark what each has visited */
};

/* A conditional branch of the original. */
struct copied_branch {
    uint64_t address, target, next;
};

enum { CACHED_FRAGMENTS = 4 };

/* One worker's state. */
struct checker {
    struct verifier *v;
    struct violation violations[VERIFY_RULE_COUNT];
    uint64_t counters, code_bytes;
    bool has_unchecked_code; /* it stopped at a violation */

    /* The first is the fragment being checked. */
    struct unpacked_fragment unpacked[CACHED_FRAGMENTS];
    unsigned last_unpacked;
    struct address_span fragment;
    VECTOR(struct stack_change) stack_changes;
    bool follows_call;
    VECTOR(bool) is_fallen_into; /* for each range */
    VECTOR(struct copied_branch) branches;

    struct table equal_pairs;
    VECTOR(struct address_pair) pending_pairs;
    bool met_bad_fold;

    struct frame_state new_frame, old_frames[2];

    VECTOR(struct table_use) table_uses;
    struct listing nearby, function;
    struct address_span materialized_span;
    u64_vector materialized;
};

/* Records a violation, and returns false. */
__attribute__((format(printf, 4, 5), cold)) bool violate(struct checker *c, enum verify_rule rule,
                                                         uint64_t address, const char *format, ...);

/* code.c: reading both files' code. */

/* Empty if the address is not in executable memory of that image. */
struct code executable_code_at(const struct image *image, uint64_t address);

static inline struct code old_code_at(const struct verifier *v, uint64_t address)
{
    uint64_t offset = address - v->old_text.address;
    return offset < v->old_text.size ? code_from(v->old_text, offset)
                                     : executable_code_at(&v->input, address);
}

static inline bool is_new_code(const struct verifier *v, uint64_t address)
{
    return address - v->new_text.address < v->new_text.size;
}

static inline struct code new_code_at(const struct verifier *v, uint64_t address)
{
    return code_from(v->new_text, address - v->new_text.address);
}

static inline bool does_nothing(const struct insn *insn)
{
    return insn->kind == INSN_NOP || insn->kind == INSN_MARKER;
}

/* NULL if there is none. */
const struct fde *fde_holding(const struct frames *frames, uint64_t address);
/* By the input's unwind records or, failing those, its symbols. Empty if neither tells. */
struct address_span function_around(struct verifier *v, uint64_t address);
/* Whether the straight-line original code at `address` reads any of `flags` before setting it. */
bool reads_flags_first(const struct verifier *v, uint64_t address, uint8_t flags);
bool starts_with_marker(const struct verifier *v, uint64_t original);
/* Whether an indirect jump may land at `address` in the output if it may at `original`. */
bool keeps_marker(const struct verifier *v, uint64_t address, uint64_t original);

/* map.c: what the address map claims. */

bool load_address_map(struct verifier *v, struct error *err);
/* Makes it the fragment being checked. */
void unpack_fragment(struct checker *c, const struct output_fragment *fragment);
bool find_range(struct checker *c, uint64_t address, struct map_range *range);
/* The original address if an output fragment starts at `address` with it, or NOWHERE. */
uint64_t fragment_origin_at(const struct verifier *v, uint64_t address);

/* equivalence.c: which places of the original behave alike. */

/* Past nops and jumps. ENDLESS_LOOP if they never end. */
#define ENDLESS_LOOP (UINT64_MAX - 1)
uint64_t skip_jumps(const struct verifier *v, uint64_t address);
bool are_equivalent(struct checker *c, uint64_t a, uint64_t b);

/* successors.c: what an address of the output stands for. */

/* Where control comes to after any veneers. */
uint64_t skip_veneers(struct checker *c, uint64_t address, struct veneer *last);
/* The original address that control is at if it comes to `address` with no call inlined. */
uint64_t origin_of(struct checker *c, uint64_t address);
bool stands_for_place(struct checker *c, uint64_t address, struct place wanted);
/* The same for control that runs on from `range` to the address after an instruction of it. */
bool falls_to_place(struct checker *c, const struct map_range *range, uint64_t address,
                    struct place wanted);
/* Whether code that stands for no instruction never leads from `address` back to it. */
bool makes_progress(struct checker *c, const struct map_range *range, uint64_t address,
                    uint64_t target);

static inline bool stands_for(struct checker *c, uint64_t address, uint64_t original)
{
    return stands_for_place(c, address, (struct place){original, 0});
}

/* The rules. Each function records what it finds. */

void note_stack_use(struct checker *c, const struct stack_use *stack, uint64_t end);
bool check_copied_range(struct checker *c, const struct map_range *range);
bool check_guard_range(struct checker *c, const struct map_range *range);
/* Where control goes if the range's guard does not match, or NOWHERE. */
uint64_t after_failed_guard(const struct verifier *v, const struct map_range *range);
void check_gap(struct checker *c, struct address_span gap);

/* One step of an added range. */
struct inserted_step {
    enum { STEP_INVALID, STEP_NOTHING, STEP_JUMP, STEP_CALL, STEP_INSTRUMENTATION } kind;
    uint64_t next, target;
    struct instrumentation instrumentation;
};
void read_inserted_step(const struct verifier *v, const struct map_range *range, uint64_t address,
                        struct inserted_step *step);
bool check_added_range(struct checker *c, const struct map_range *range);

/* False if the runtime is not this version's, so that the code cannot be checked. */
bool check_runtime(struct checker *c);

/* False if the input's memory is laid out differently in the output. */
bool check_headers(struct checker *c);
void check_edits(struct checker *c);

bool read_table_range(const struct verifier *v, const struct map_range *range,
                      struct table_access *access);
bool check_table_range(struct checker *c, const struct map_range *range);
/* False if the program could change the entry. */
bool read_old_target(const struct verifier *v, const struct table_use *use, uint64_t index,
                     uint64_t *target);
/* The constant in the base register of the table's load that `range` stands for, or NOWHERE. */
uint64_t find_base_value(struct checker *c, const struct map_range *range, uint8_t base);
/* After all fragments. */
void check_tables(struct checker checkers[WORKER_LIMIT]);
/* The constant that the register holds at `address` on some path of the original, or NOWHERE.
 * `nearby` is an instruction before it, where the search looks first. */
uint64_t find_register_value(struct checker *c, uint64_t nearby, uint64_t address, uint8_t reg);
/* The addresses that the function around `address` materializes, or the whole program. */
const u64_vector *materialized_addresses(struct checker *c, uint64_t address,
                                         bool in_whole_program);
void listing_free(struct listing *listing);

bool read_input_frames(struct verifier *v, struct error *err);
/* Loads the output's records. False if they cannot be used. */
bool check_unwind_index(struct checker *c);
bool is_same_personality(const struct cie *a, const struct cie *b);
bool is_same_cie(const struct cie *a, const struct cie *b);
void check_unwind_rules(struct checker *c);
