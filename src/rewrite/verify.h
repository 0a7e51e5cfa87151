/* The self-check reads the finished file back, and takes from the rewriter only a claim: the runs,
 * which say what each new instruction stands for. It confirms that each does what its original does
 * and goes on to something that stands for the original's successor. By induction, the copies then
 * behave as the original. */
#pragma once
#include "elf/address_map.h"
#include "rewrite/annotate.h"

struct verifier {
    const struct rewrite *rw;
    struct image output;
    struct frames frames; /* the output's, sorted */
    struct code new_code;
    u64_vector piece_addresses;
    struct bitmap inside_patches;
};

/* One worker's state. */
struct checker {
    const struct verifier *v;
    const struct piece *piece;
    const struct function *function; /* whose runs those are */
    map_range_vector runs;
    struct unwind_table old_rows, new_rows;
    struct exception_table old_exceptions, new_exceptions;
    bool has_exceptions;

    const char *fault; /* the one at the lowest address */
    uint64_t fault_address;
};

/* Returns false. */
bool report_fault(struct checker *c, uint64_t address, const char *fault);

#define NOWHERE UINT64_MAX

/* What an address in the output stands for, or NOWHERE. */
uint64_t origin_of(const struct checker *c, uint64_t address);
bool find_run(const struct checker *c, uint64_t address, struct map_range *run);
struct code new_code_at(const struct checker *c, uint64_t address);
bool is_same_insn(const struct arch *arch, struct code old_code, const struct insn *old,
                  struct code new_code, const struct insn *new);

/* Whether `address`, in the output, stands for `original`. */
bool stands_for(const struct checker *c, uint64_t address, uint64_t original);

/* Past nops and jumps, and into the function that it was folded into. */
uint64_t canonical_address(const struct program *program, uint64_t address);

/* Fill `runs` for the piece's function first. */
void load_runs(struct checker *c, const struct function *function);
bool check_instructions(struct checker *c, const struct map_range *first,
                        const struct map_range *end);
bool load_unwind_state(struct checker *c);
bool check_unwind_state(struct checker *c, const struct map_range *first,
                        const struct map_range *end);
bool check_landing_pad(struct checker *c, uint64_t new_return, uint64_t old_return);
bool check_shortcut(struct checker *c, const struct map_range *run);

/* The call that inlined code at `address` is the start of, or NOWHERE. */
uint64_t call_entered_at(const struct checker *c, const struct map_range *run, uint64_t address);
