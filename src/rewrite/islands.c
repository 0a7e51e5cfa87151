/* Reach beyond a piece, where the architecture's is short. A conditional branch leaves its piece by
 * way of a jump at the piece's end, so only jumps and calls are left to consider, and no piece
 * changes its size any more.
 *
 * The pieces form groups, well within a jump's range, and each group has an island of stubs before
 * it. A stub is a jump to the target or to the next island, so it needs no register and no landing
 * pad. Only original code that even the first island cannot reach takes a jump through a register,
 * and a function for which none is free loses its copy. Islands only grow and copies only go, so
 * this comes to a fixed point. */
#include "base/sort.h"
#include "rewrite/assemble.h"
#include "rewrite/free_registers.h"
#include "rewrite/inject.h"

/* As fractions of a jump's range. */
enum { GROUP_DIVISOR = 3, FIRST_ISLAND_DIVISOR = 16 };

struct survey {
    struct rewrite *rw;
    uint64_t end; /* of all that a piece may jump to */
    struct lowering lowerings[WORKER_LIMIT];
    VECTOR(struct island_stub) wanted[WORKER_LIMIT];
    VECTOR(struct function *) stranded[WORKER_LIMIT];
};

static uint64_t jump_range(const struct rewrite *rw)
{
    return rw->program.arch->short_reach->jump_range;
}

bool is_too_distant_to_patch(const struct rewrite *rw, uint64_t address)
{
    return rw->program.arch->short_reach &&
           rw->program.image.end - address > jump_range(rw) - jump_range(rw) / FIRST_ISLAND_DIVISOR;
}

static struct op direct_jump(const struct rewrite *rw, uint64_t target)
{
    return (struct op){.kind = OP_JUMP, .target = target, .form = rw->program.arch->outward_form};
}

static bool jump_reaches(const struct rewrite *rw, uint64_t from, uint64_t to)
{
    struct op jump = direct_jump(rw, to);
    return rw->program.arch->op_reaches(&jump, from);
}

static struct island_stub make_stub(const struct op *jump, bool has_marker, uint32_t island)
{
    uint64_t kind = (uint64_t)jump->value << 4 | (uint64_t)jump->form << 1 | has_marker;
    return (struct island_stub){jump->target ^ kind << 54, jump->target, jump->form,
                                (uint8_t)jump->value,      has_marker,   .island = island};
}

static bool can_use_stub(const struct op *op)
{
    return op->label == NO_INDEX && (op->kind == OP_JUMP || op->kind == OP_CALL ||
                                     op->kind == OP_PROBE || op->kind == OP_CHECK_FORK);
}

/* False if the op's target cannot be reached at all. */
static bool plan_stub(const struct rewrite *rw, const struct op *op, uint64_t address,
                      struct island_stub *stub)
{
    const struct program *program = &rw->program;
    const struct island *first = rw->islands.items;
    struct op jump = direct_jump(rw, op->target);
    if (op->target < first->address &&
        !jump_reaches(rw, first->address + first->capacity, op->target) &&
        !program->arch->short_reach->make_distant(
            &program->image, program_code_at(program, op->target),
            find_free_registers(program, op->kind == OP_CALL ? op->origin : op->target), &jump))
        return false;
    *stub = make_stub(&jump, false, (uint32_t)COUNT_BELOW(first, rw->islands.count, address) - 1);
    return true;
}

/* False if the patch needs none. */
static bool plan_patch_stub(const struct rewrite *rw, const struct patch *patch,
                            struct island_stub *stub)
{
    struct op jump = direct_jump(rw, patch_destination(rw, patch));
    *stub = make_stub(&jump, patch->is_distant, 0);
    stub->is_hot = true;
    return patch->is_distant || !jump_reaches(rw, patch->address, jump.target);
}

static uint64_t stub_address(const struct rewrite *rw, const struct island_stub *stub)
{
    const struct island *island = &rw->islands.items[stub->island];
    uint32_t index = table_find(&island->by_key, stub->key);
    return index == NO_INDEX ? 0 : island->address + island->stubs.items[index].offset;
}

static struct op saving_marker(const struct rewrite *rw)
{
    return (struct op){.kind = OP_MARKER, .form = rw->program.arch->short_reach->saving_form};
}

static uint32_t marker_size(const struct rewrite *rw, const struct island_stub *stub)
{
    struct op marker = saving_marker(rw);
    return stub->has_marker ? rw->program.arch->op_size(&marker) : 0;
}

static struct op jump_of(const struct island_stub *stub)
{
    return (struct op){
        .kind = OP_JUMP, .target = stub->target, .form = stub->form, .value = stub->reg};
}

/* False if the stub reaches its target by itself. */
static bool plan_next_hop(const struct rewrite *rw, const struct island_stub *stub,
                          struct island_stub *next)
{
    uint64_t address = rw->islands.items[stub->island].address + stub->offset;
    struct op jump = jump_of(stub);
    *next = make_stub(&jump, false, stub->target < address ? stub->island - 1 : stub->island + 1);
    next->is_hot = stub->is_hot;
    return next->island < rw->islands.count &&
           !rw->program.arch->op_reaches(&jump, address + marker_size(rw, stub));
}

static void add_stub(struct rewrite *rw, struct island_stub stub)
{
    struct island *island = &rw->islands.items[stub.island];
    uint32_t index = table_intern(&island->by_key, stub.key, (uint32_t)island->stubs.count);
    if (index == island->stubs.count) {
        struct op jump = jump_of(&stub);
        stub.offset = (uint32_t)island->size;
        island->size += marker_size(rw, &stub) + rw->program.arch->op_size(&jump);
        VECTOR_PUSH(&island->stubs, stub);
    }
    island->stubs.items[index].is_hot |= stub.is_hot;
    struct island_stub next;
    if (plan_next_hop(rw, &island->stubs.items[index], &next))
        add_stub(rw, next);
}

static void survey_piece(void *context, size_t index, unsigned worker)
{
    struct survey *s = context;
    const struct rewrite *rw = s->rw;
    const struct piece *piece = rw->pieces.items[index];
    if (piece->size > jump_range(rw) / GROUP_DIVISOR) {
        VECTOR_PUSH(&s->stranded[worker], piece->function);
        return;
    }
    if (jump_reaches(rw, piece->address + piece->size, rw->program.image.code_start) &&
        jump_reaches(rw, piece->address, s->end))
        return;
    struct lowering *l = &s->lowerings[worker];
    lower_placed_piece(l, rw, piece);
    for (const struct op *op = l->ops.items; op < l->ops.items + l->ops.count; op++) {
        struct island_stub stub;
        if (!can_use_stub(op) || rw->program.arch->op_reaches(op, piece->address + op->offset))
            continue;
        if (!plan_stub(rw, op, piece->address + op->offset + 1, &stub)) {
            VECTOR_PUSH(&s->stranded[worker], piece->function);
            return;
        }
        stub.is_hot = piece->tier != TIER_COLD;
        VECTOR_PUSH(&s->wanted[worker], stub);
    }
}

static bool has_copy(const struct program *program, struct function *function)
{
    return representative(program, function)->copy != NULL;
}

static void forget_dropped_copies(struct rewrite *rw)
{
    const struct program *program = &rw->program;
    size_t pieces = 0, patches = 0, slots = 0;
    for (size_t i = 0; i < rw->pieces.count; i++)
        if (rw->pieces.items[i]->function->copy)
            rw->pieces.items[pieces++] = rw->pieces.items[i];
    for (size_t i = 0; i < rw->patches.count; i++)
        if (has_copy(program, &program->functions.items[rw->patches.items[i].function]))
            rw->patches.items[patches++] = rw->patches.items[i];
    for (size_t i = 0; i < rw->slots.count; i++)
        if (has_copy(program, function_at(program, rw->slots.items[i].original)))
            rw->slots.items[slots++] = rw->slots.items[i];
    rw->pieces.count = pieces;
    rw->patches.count = patches;
    rw->slots.count = slots;
    free_islands(rw);
}

static bool drop_stranded_copies(struct survey *s)
{
    bool dropped = false;
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < s->stranded[worker].count; i++) {
            s->stranded[worker].items[i]->copy = NULL;
            s->stranded[worker].items[i]->reason = REASON_OUT_OF_REACH;
            dropped = true;
        }
    }
    if (dropped)
        forget_dropped_copies(s->rw);
    return dropped;
}

/* Returns whether they had room. */
static bool fill_islands(struct survey *s)
{
    struct rewrite *rw = s->rw;
    for (unsigned worker = 1; worker < WORKER_LIMIT; worker++)
        VECTOR_APPEND(&s->wanted[0], s->wanted[worker].items, s->wanted[worker].count);
    struct island_stub stub;
    for (size_t i = 0; i < rw->patches.count; i++)
        if (plan_patch_stub(rw, &rw->patches.items[i], &stub))
            VECTOR_PUSH(&s->wanted[0], stub);
    VECTOR_SORT_BY_KEY(&s->wanted[0]);
    for (size_t i = 0; i < rw->islands.count; i++) {
        table_free(&rw->islands.items[i].by_key);
        rw->islands.items[i].size = rw->islands.items[i].stubs.count = 0;
    }
    for (size_t i = 0; i < s->wanted[0].count; i++)
        add_stub(rw, s->wanted[0].items[i]);
    bool had_room = true;
    for (size_t i = 0; i < rw->islands.count; i++) {
        struct island *island = &rw->islands.items[i];
        if (island->size > island->capacity) {
            island->capacity = align_up(island->size + island->size / 8, 64);
            had_room = false;
        }
    }
    return had_room;
}

static bool needs_islands(const struct survey *s)
{
    const struct rewrite *rw = s->rw;
    return rw->pieces.count > 0 && (!jump_reaches(rw, rw->program.image.code_start, s->end) ||
                                    is_too_distant_to_patch(rw, rw->program.image.code_start));
}

static void form_islands(struct rewrite *rw)
{
    /* A first guess at the room, which often saves a round. */
    enum { BYTES_PER_PIECE = 4 };
    uint64_t group_start = 0;
    for (size_t i = 0; i < rw->pieces.count; i++) {
        const struct piece *piece = rw->pieces.items[i];
        if (i == 0 || piece->address + piece->size - group_start > jump_range(rw) / GROUP_DIVISOR) {
            VECTOR_PUSH(&rw->islands, (struct island){.first_piece = i});
            group_start = piece->address;
        }
        VECTOR_LAST(&rw->islands).capacity += BYTES_PER_PIECE;
    }
}

bool settle_islands(struct rewrite *rw)
{
    if (!rw->program.arch->short_reach)
        return true;
    struct survey *s = ALLOCATE(struct survey, 1);
    s->rw = rw;
    s->end = rw->is_counting ? locate_runtime(rw) : rw->code_end;
    bool is_settled = !needs_islands(s);
    if (rw->islands.count > 0) {
        parallel_for(rw->pieces.count, 32, survey_piece, s);
        is_settled = !drop_stranded_copies(s) && fill_islands(s);
    } else if (!is_settled) {
        form_islands(rw);
    }
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        lowering_free(&s->lowerings[worker]);
        VECTOR_FREE(&s->wanted[worker]);
        VECTOR_FREE(&s->stranded[worker]);
    }
    free(s);
    return is_settled;
}

uint64_t stub_for_op(const struct rewrite *rw, const struct op *op, uint64_t address)
{
    struct island_stub stub;
    return rw->islands.count > 0 && can_use_stub(op) && plan_stub(rw, op, address + 1, &stub)
               ? stub_address(rw, &stub)
               : 0;
}

uint64_t patch_target(const struct rewrite *rw, const struct patch *patch)
{
    struct island_stub stub;
    return rw->islands.count > 0 && plan_patch_stub(rw, patch, &stub)
               ? stub_address(rw, &stub)
               : patch_destination(rw, patch);
}

static bool emit_stub(struct rewrite *rw, const struct island_stub *stub)
{
    const struct arch *arch = rw->program.arch;
    uint64_t address = stub_address(rw, stub);
    struct op marker = saving_marker(rw);
    if (stub->has_marker)
        arch->encode(&marker, address, extension_bytes(&rw->output, address));
    address += marker_size(rw, stub);
    struct op jump = jump_of(stub);
    struct island_stub next;
    if (plan_next_hop(rw, stub, &next))
        jump.target = stub_address(rw, &next);
    arch->encode(&jump, address, extension_bytes(&rw->output, address));
    return arch->op_reaches(&jump, address);
}

bool emit_islands(struct rewrite *rw)
{
    bool ok = true;
    for (size_t i = 0; i < rw->islands.count; i++) {
        const struct island *island = &rw->islands.items[i];
        for (size_t k = 0; k < island->stubs.count; k++)
            ok &= emit_stub(rw, &island->stubs.items[k]);
        if (island->size > 0)
            VECTOR_PUSH(&rw->output.symbols,
                        (struct new_symbol){island->address, island->size, "hone_stubs", ""});
    }
    return ok;
}

void count_stubs(const struct rewrite *rw, uint64_t *hot, uint64_t *cold)
{
    *hot = *cold = 0;
    for (size_t i = 0; i < rw->pieces.count; i++)
        *(rw->pieces.items[i]->tier == TIER_COLD ? cold : hot) += rw->pieces.items[i]->exit_stubs;
    for (size_t i = 0; i < rw->islands.count; i++)
        for (size_t k = 0; k < rw->islands.items[i].stubs.count; k++)
            ++*(rw->islands.items[i].stubs.items[k].is_hot ? hot : cold);
}

void free_islands(struct rewrite *rw)
{
    for (size_t i = 0; i < rw->islands.count; i++) {
        VECTOR_FREE(&rw->islands.items[i].stubs);
        table_free(&rw->islands.items[i].by_key);
    }
    VECTOR_FREE(&rw->islands);
}
