/* Cheaper ways to make a hot call.
 *
 * A callee's blocks that come before it touches its stack frame can run in the caller. Wherever
 * control would leave those blocks, a call to that very place pushes the return address that is
 * still owed, so the callee goes on as if it had been called at its entry, and every frame that an
 * unwinder could see is there.
 *
 * An indirect call or jump can first compare its destination with those that it nearly always has.
 * That makes it direct, and passes over the jump at the patched entry. So can a library's call to
 * itself through the PLT, which another module may have interposed. */
#pragma once
#include "rewrite/rewrite.h"

enum { BODY_STEP_LIMIT = 14, GUESS_LIMIT = 2, STEP_RETURNS = 0xff };

/* A block of the callee, or a call to where one of its edges leads. */
struct step {
    uint32_t block;
    uint8_t next, taken; /* steps, or STEP_RETURNS */
    bool is_call, calls_taken_edge;
};

/* The likeliest path comes first, and takes the call's place. The rest goes to the piece's end. */
struct inline_body {
    struct step steps[BODY_STEP_LIMIT];
    uint8_t count, path_length;
    uint32_t size;
    float calls, jumps; /* that each run makes: back into the callee, and to the return address */
    float saving;       /* of taken branches, calls and returns in each run */
};

struct shortcut_target {
    struct function *function;      /* as the original names it, though it may be folded */
    const struct inline_body *body; /* NULL for a plain call or jump */
    uint64_t count;
};

struct shortcut {
    struct shortcut_target targets[GUESS_LIMIT];
    uint8_t count;
    uint64_t slot; /* of the PLT stub that the original calls, or 0 */
};

static inline bool shortcut_guesses(const struct shortcut *shortcut, const struct block *block)
{
    return block->exit != EXIT_CALL || shortcut->slot;
}

/* Sets `shortcut` in the flows of the functions, which have copies. */
void plan_shortcuts(struct rewrite *rw, const u32_vector *functions);
