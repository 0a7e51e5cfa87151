/* Identical code folding: identical functions share one copy. Their originals stay, so their
 * addresses remain distinct. */
#include "base/random.h"
#include "rewrite/passes/passes.h"

/* Each round can fold the callers of what the last one folded. */
enum { ROUND_COUNT = 3 };

struct folder {
    struct plan *plan;
    u32_vector candidates;
    u64_vector hashes;
    const struct cfg *sought;
};

/* Jump tables, exception tables and address-taken blocks all refer to the function's own addresses.
 */
static bool may_fold(const struct binary *binary, const struct cfg *cfg)
{
    const struct fde *fde = fragment_fde(binary, cfg->parts[0]);
    if (cfg->parts[1] || (fde && fde->lsda) || cfg->table_count > 0 || cfg->is_opaque)
        return false;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        bool leaves = (block_falls(block) && block->next == NO_BLOCK && block->exit < EXIT_CALL) ||
                      (block_jumps(block) && block->taken == NO_BLOCK &&
                       function_at(binary, block_target(block)) == cfg->function);
        /* Only a record or a symbol shows that a call ends the function, and so never returns. */
        leaves |= block_calls(block) && block->next == NO_BLOCK &&
                  (cfg->parts[0]->traits & FRAGMENT_INFERRED);
        if (leaves || (i > 0 && (block->traits & BLOCK_ROOTS)))
            return false;
    }
    return true;
}

/* The target of a jump or call, in a form that does not depend on where the function lies. */
static uint64_t canonical_target(const struct plan *plan, const struct cfg *cfg,
                                 const struct block *block)
{
    const struct fragment *own = cfg->parts[0];
    uint64_t target = block_target(block);
    if (target - own->address < own->size)
        return ~(target - own->address);
    const struct planned_function *other =
        planned(plan, function_of_fragment(plan->binary, block->target_fragment));
    return other ? target - planned_address(other) + planned_address(representative(plan, other))
                 : target;
}

static bool has_target(const struct block *block)
{
    return block_jumps(block) || block->exit == EXIT_CALL;
}

static uint64_t hash_function(const struct plan *plan, const struct cfg *cfg)
{
    uint64_t hash = cfg->parts[0]->size;
    for (const struct block *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++) {
        struct code code = block_code(cfg, block);
        uint32_t start = 0;
        for (uint32_t i = block->first_fixup; i < block[1].first_fixup; i++) {
            struct insn insn;
            plan->binary->arch->decode(code_from(code, cfg->fixups[i]), &insn);
            hash = mix_bits(hash + insn.target) ^
                   hash_bytes(code.bytes + start, cfg->fixups[i] - start);
            start = cfg->fixups[i] + insn.size;
        }
        uint32_t end = has_target(block) ? block->size - block->last_size : block->size;
        hash = mix_bits(hash + (has_target(block) ? canonical_target(plan, cfg, block) : 0)) ^
               hash_bytes(code.bytes + start, MAXIMUM(end, start) - start);
    }
    return hash;
}

static bool same_instructions(const struct arch *arch, struct code a, struct code b)
{
    for (struct insn x, y; a.size > 0; a = code_from(a, x.size), b = code_from(b, x.size)) {
        arch->decode(a, &x);
        arch->decode(b, &y);
        bool is_relative = x.reference >= REFERENCE_ADDRESS;
        if (x.size != y.size || x.kind != y.kind || x.reference != y.reference ||
            x.condition != y.condition)
            return false;
        if (is_relative
                ? x.target != y.target ||
                      !arch->same_but_for_distance(code_before(a, x.size), code_before(b, x.size))
                : !insn_is_direct(&x) && memcmp(a.bytes, b.bytes, x.size) != 0)
            return false;
    }
    return true;
}

static bool same_unwind_rules(const struct fde *a, const struct fde *b)
{
    if (!a || !b)
        return a == b;
    return a->cie == b->cie && a->program_size == b->program_size &&
           memcmp(a->program, b->program, a->program_size) == 0;
}

/* Whether either function's code could run for the other, given what is already folded. */
static bool are_identical(const struct plan *plan, const struct cfg *a, const struct cfg *b)
{
    const struct fragment *first = a->parts[0], *second = b->parts[0];
    if (first->size != second->size || a->block_count != b->block_count ||
        !same_unwind_rules(fragment_fde(plan->binary, first), fragment_fde(plan->binary, second)))
        return false;
    for (uint32_t i = 0; i < a->block_count; i++) {
        const struct block *x = &a->blocks[i], *y = &b->blocks[i];
        if (x->address - first->address != y->address - second->address || x->size != y->size ||
            x->exit != y->exit ||
            (has_target(x) && canonical_target(plan, a, x) != canonical_target(plan, b, y)) ||
            !same_instructions(plan->binary->arch, block_code(a, x), block_code(b, y)))
            return false;
    }
    return true;
}

static void hash_candidate(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct folder *f = context;
    f->hashes.items[index] =
        hash_function(f->plan, f->plan->functions[f->candidates.items[index]].cfg);
}

static bool is_sought(const void *context, uint32_t index)
{
    const struct folder *f = context;
    return are_identical(f->plan, f->sought, f->plan->functions[index].cfg);
}

static void add_counts(struct planned_function *into, const struct planned_function *from)
{
    for (uint32_t i = 0; i < into->block_count; i++) {
        into->counts[i].count += from->counts[i].count;
        into->counts[i].next += from->counts[i].next;
        into->counts[i].taken += from->counts[i].taken;
        into->counts[i].entries += from->counts[i].entries;
    }
    into->instructions = add_saturating(into->instructions, from->instructions);
}

/* Returns whether it folded any. */
static bool fold_round(struct folder *f)
{
    VECTOR_RESET(&f->hashes, f->candidates.count);
    parallel_for(f->candidates.count, 128, hash_candidate, f);
    struct table distinct = {0};
    f->candidates.count = 0;
    for (size_t i = 0; i < f->hashes.count; i++) {
        uint32_t index = f->candidates.items[i];
        struct planned_function *function = &f->plan->functions[index];
        f->sought = function->cfg;
        uint32_t twin = table_intern_hashed(&distinct, f->hashes.items[i], index, is_sought, f);
        if (twin == index) {
            f->candidates.items[f->candidates.count++] = index;
        } else {
            function->folded_into = twin + 1;
            add_counts(&f->plan->functions[twin], function);
        }
    }
    table_free(&distinct);
    return f->candidates.count < f->hashes.count;
}

void fold_identical_code(struct plan *plan)
{
    if (plan->settings->folding == SWITCH_OFF)
        return;
    struct folder f = {.plan = plan};
    for (size_t i = 0; i < plan->copied.count; i++)
        if (may_fold(plan->binary, plan->functions[plan->copied.items[i]].cfg))
            VECTOR_PUSH(&f.candidates, plan->copied.items[i]);
    for (unsigned round = 0; round < ROUND_COUNT && fold_round(&f); round++) {
        /* Shortens chains. A function is folded into an earlier one, whose link is short already.
         */
        for (size_t i = 0; i < plan->copied.count; i++) {
            struct planned_function *function = &plan->functions[plan->copied.items[i]];
            if (function->folded_into && representative(plan, function)->folded_into)
                function->folded_into = representative(plan, function)->folded_into;
        }
    }
    prune_copied(plan);
    VECTOR_FREE(&f.candidates);
    VECTOR_FREE(&f.hashes);
}
