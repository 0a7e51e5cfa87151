/* Whether two places of the original behave alike. They do if nops and jumps lead from both to one
 * instruction, or if they are in identical functions, which is what folding needs. That is proved
 * by bisimulation: both are followed in step, into callees too, and a pair that comes up again is
 * taken as equal. */
#include "verify/checker.h"

struct address_pair {
    uint64_t a, b;
};

uint64_t skip_jumps(const struct verifier *v, uint64_t address)
{
    /* Brent's cycle detection. */
    for (uint64_t steps = 1, seen = address;; steps++) {
        struct code code = old_code_at(v, address);
        struct insn insn;
        if (code.size == 0)
            return address;
        v->arch->decode(code, &insn);
        if (insn.kind != INSN_JUMP && !does_nothing(&insn))
            return address;
        address = insn.kind == INSN_JUMP ? insn.target : address + insn.size;
        if (address == seen)
            return ENDLESS_LOOP;
        if ((steps & (steps - 1)) == 0)
            seen = address;
    }
}

static bool have_same_unwind_rules(const struct verifier *v, struct address_pair pair)
{
    const struct fde *a = fde_holding(&v->old_frames, pair.a),
                     *b = fde_holding(&v->old_frames, pair.b);
    if (!a || !b)
        return a == b;
    return !a->lsda && !b->lsda && a->program_size == b->program_size &&
           memcmp(a->program, b->program, a->program_size) == 0 &&
           is_same_cie(&v->old_frames.cies.items[a->cie], &v->old_frames.cies.items[b->cie]);
}

static bool are_same_insn(struct checker *c, struct code a, const struct insn *x, struct code b)
{
    const struct verifier *v = c->v;
    struct insn y;
    v->arch->decode(b, &y);
    if (x->kind != y.kind || x->size != y.size || x->kind >= INSN_UNMOVABLE)
        return false;
    if (insn_is_direct(x)) {
        VECTOR_PUSH(&c->pending_pairs, (struct address_pair){x->target, y.target});
        return x->condition == y.condition &&
               (x->kind != INSN_BRANCH || v->patterns->is_same_branch_form(a, b));
    }
    if (x->reference < REFERENCE_ADDRESS)
        return memcmp(a.bytes, b.bytes, x->size) == 0;
    return v->patterns->is_relocated(code_before(a, x->size), x, code_before(b, y.size),
                                     &(struct stack_use){0});
}

/* Compares up to the next transfer of control, and queues the successors. `end` is that of a's
 * function, or NOWHERE if it has no bounds. */
static bool compare_blocks(struct checker *c, struct address_pair pair, uint64_t end)
{
    struct code a = old_code_at(c->v, pair.a), b = old_code_at(c->v, pair.b);
    struct insn insn;
    do {
        if (a.size == 0 || b.size == 0 || a.address >= end)
            return false;
        c->v->arch->decode(a, &insn);
        if (!are_same_insn(c, a, &insn, b))
            return false;
        a = code_from(a, insn.size);
        b = code_from(b, insn.size);
    } while (insn.kind < INSN_JUMP);
    if (insn.kind == INSN_JUMP || insn.kind == INSN_INDIRECT_JUMP || insn.kind == INSN_RETURN)
        return true;
    /* A call, system call or trap that ends a function does not come back. Without bounds, a trap
     * is taken to end it. */
    if ((a.address < end && (end != NOWHERE || insn.kind != INSN_TRAP)) || insn.kind == INSN_BRANCH)
        VECTOR_PUSH(&c->pending_pairs, (struct address_pair){a.address, b.address});
    return true;
}

/* A prefix does not change a call, so one may be read from its second byte. */
static bool are_one_call(const struct verifier *v, struct address_pair pair)
{
    struct insn x, y;
    v->arch->decode(old_code_at(v, pair.a), &x);
    v->arch->decode(old_code_at(v, pair.b), &y);
    return x.kind == INSN_CALL && y.kind == INSN_CALL && x.target == y.target &&
           pair.a + x.size == pair.b + y.size;
}

static bool compare_pair(struct checker *c, struct address_pair pair)
{
    struct verifier *v = c->v;
    if (pair.a == pair.b)
        return true;
    pair = (struct address_pair){skip_jumps(v, pair.a), skip_jumps(v, pair.b)};
    if (pair.a == pair.b)
        return true;
    if (!old_code_at(v, pair.a).size || !old_code_at(v, pair.b).size)
        return false;
    /* An image is smaller than 4 GiB. */
    uint64_t key = (pair.a - v->input.start) << 32 | (pair.b - v->input.start);
    uint32_t count = (uint32_t)c->equal_pairs.count;
    if (table_intern(&c->equal_pairs, key, count) != count || are_one_call(v, pair))
        return true;
    struct address_span a = function_around(v, pair.a), b = function_around(v, pair.b);
    bool has_bounds = a.end && b.end;
    if (has_bounds && (a.end - a.start != b.end - b.start || pair.a - a.start != pair.b - b.start))
        return false;
    c->met_bad_fold = true;
    return have_same_unwind_rules(v, pair) && compare_blocks(c, pair, has_bounds ? a.end : NOWHERE);
}

bool are_equivalent(struct checker *c, uint64_t a, uint64_t b)
{
    c->pending_pairs.count = 0;
    size_t proved = c->equal_pairs.count;
    bool ok = a != NOWHERE && compare_pair(c, (struct address_pair){a, b});
    while (ok && c->pending_pairs.count > 0)
        ok = compare_pair(c, c->pending_pairs.items[--c->pending_pairs.count]);
    /* The pairs that were only assumed must not outlive a failed proof. */
    if (!ok && c->equal_pairs.count > proved)
        table_free(&c->equal_pairs);
    c->met_bad_fold &= !ok;
    return ok;
}
