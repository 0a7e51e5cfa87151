#include "rewrite/fold.h"

#include "base/random.h"

/* Each round can fold the callers of what the last one folded. */
enum { ROUND_COUNT = 3 };

struct folder {
    struct program *program;
    u32_vector candidates;
    u64_vector hashes;
    const struct function *sought;
};

/* Tables, handlers and labels all refer to the function's own addresses. */
static bool may_fold(const struct program *program, const struct function *function)
{
    const struct fde *fde = fragment_fde(program, function_part(program, function, 0));
    const struct graph *graph = function->graph;
    if (part_count(function) > 1 || (fde && fde->lsda) || graph->table_count > 0 ||
        graph->is_opaque)
        return false;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        bool leaves = (block_falls(block) && block->next == NO_BLOCK && block->exit < EXIT_CALL) ||
                      (block_jumps(block) && block->taken == NO_BLOCK &&
                       function_at(program, block_target(block)) == function);
        if (leaves || (i > 0 && (block->traits & BLOCK_ROOTS)))
            return false;
    }
    return true;
}

/* What a jump or call means, wherever the function lies. */
static uint64_t target_meaning(const struct program *program, const struct function *function,
                               const struct block *block)
{
    const struct fragment *own = function_part(program, function, 0);
    uint64_t target = block_target(block);
    if (target - own->address < own->size)
        return ~(target - own->address);
    struct function *other = function_of_fragment(program, block->target_fragment);
    return other ? target - function_address(program, other) +
                       function_address(program, representative(program, other))
                 : target;
}

static bool has_target(const struct block *block)
{
    return block_jumps(block) || block->exit == EXIT_CALL;
}

static uint64_t hash_function(const struct program *program, const struct function *function)
{
    const struct graph *graph = function->graph;
    uint64_t hash = function_part(program, function, 0)->size;
    for (const struct block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++) {
        struct code code = block_code(program, function, block);
        uint32_t start = 0;
        for (uint32_t i = block->first_fixup; i < block[1].first_fixup; i++) {
            struct insn insn;
            program->arch->decode(code_from(code, graph->fixups[i]), &insn);
            hash = mix_bits(hash + insn.target) ^
                   hash_bytes(code.bytes + start, graph->fixups[i] - start);
            start = graph->fixups[i] + insn.size;
        }
        uint32_t end = has_target(block) ? block->size - block->last_size : block->size;
        hash = mix_bits(hash + (has_target(block) ? target_meaning(program, function, block) : 0)) ^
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

bool are_identical(const struct program *program, const struct function *a,
                   const struct function *b)
{
    const struct fragment *first = function_part(program, a, 0),
                          *second = function_part(program, b, 0);
    if (first->size != second->size || a->graph->block_count != b->graph->block_count ||
        !same_unwind_rules(fragment_fde(program, first), fragment_fde(program, second)))
        return false;
    for (uint32_t i = 0; i < a->graph->block_count; i++) {
        const struct block *x = &a->graph->blocks[i], *y = &b->graph->blocks[i];
        if (x->address - first->address != y->address - second->address || x->size != y->size ||
            x->exit != y->exit ||
            (has_target(x) && target_meaning(program, a, x) != target_meaning(program, b, y)) ||
            !same_instructions(program->arch, block_code(program, a, x), block_code(program, b, y)))
            return false;
    }
    return true;
}

static void hash_candidate(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct folder *f = context;
    f->hashes.items[index] =
        hash_function(f->program, &f->program->functions.items[f->candidates.items[index]]);
}

static bool is_sought(const void *context, uint32_t index)
{
    const struct folder *f = context;
    return are_identical(f->program, f->sought, &f->program->functions.items[index]);
}

static void add_flow(struct function *into, const struct function *from)
{
    for (uint32_t i = 0; i < into->graph->block_count; i++) {
        into->flow[i].count += from->flow[i].count;
        into->flow[i].next += from->flow[i].next;
        into->flow[i].taken += from->flow[i].taken;
        into->flow[i].arrivals += from->flow[i].arrivals;
    }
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
        struct function *function = &f->program->functions.items[index];
        f->sought = function;
        uint32_t twin = table_intern_hashed(&distinct, f->hashes.items[i], index, is_sought, f);
        if (twin == index) {
            f->candidates.items[f->candidates.count++] = index;
        } else {
            function->folded_into = twin + 1;
            add_flow(&f->program->functions.items[twin], function);
        }
    }
    table_free(&distinct);
    return f->candidates.count < f->hashes.count;
}

void fold_functions(struct program *program, const u32_vector *functions)
{
    struct folder f = {.program = program};
    for (size_t i = 0; i < functions->count; i++)
        if (may_fold(program, &program->functions.items[functions->items[i]]))
            VECTOR_PUSH(&f.candidates, functions->items[i]);
    for (unsigned round = 0; round < ROUND_COUNT && fold_round(&f); round++) {
        /* A function is folded into an earlier one, whose own link is therefore already short. */
        for (size_t i = 0; i < functions->count; i++) {
            struct function *function = &program->functions.items[functions->items[i]];
            if (function->folded_into && representative(program, function)->folded_into)
                function->folded_into = representative(program, function)->folded_into;
        }
    }
    VECTOR_FREE(&f.candidates);
    VECTOR_FREE(&f.hashes);
}
