/* Veneers, for an architecture whose branches do not reach across a large program. A conditional
 * branch leaves its fragment through an edge block, so only jumps and calls need them, and no
 * fragment changes its size any more.
 *
 * The fragments form groups, each well within a jump's range, and an island of veneers lies before
 * each group. A veneer jumps to the target or to the next island, so it needs no register and no
 * landing pad. Only original code that even the first island cannot reach takes a jump through a
 * register, and a function that has no free register for it loses its copy. Islands only grow and
 * copies are only dropped, so placing comes to a fixed point. */
#include "rewrite/emit/veneers.h"

#include "base/sort.h"
#include "rewrite/analysis/free_registers.h"
#include "rewrite/emit/relax.h"

/* A group takes at most this fraction of a jump's range. */
enum { GROUP_DIVISOR = 3 };

struct survey {
    struct emitter *e;
    uint64_t end; /* of all that an output fragment may jump to */
    struct lowering lowerings[WORKER_LIMIT];
    VECTOR(struct veneer) wanted[WORKER_LIMIT];
    u32_vector out_of_reach[WORKER_LIMIT];
};

static uint64_t jump_range(const struct emitter *e)
{
    return e->binary->arch->short_reach->jump_range;
}

static struct op direct_jump(const struct emitter *e, uint64_t target)
{
    return (struct op){.kind = OP_JUMP, .target = target, .form = e->binary->arch->outward_form};
}

static bool jump_reaches(const struct emitter *e, uint64_t from, uint64_t to)
{
    struct op jump = direct_jump(e, to);
    return e->binary->arch->op_reaches(&jump, from);
}

static struct veneer make_veneer(const struct op *jump, bool has_marker, uint32_t island)
{
    uint64_t kind = (uint64_t)jump->value << 4 | (uint64_t)jump->form << 1 | has_marker;
    return (struct veneer){jump->target ^ kind << 54, jump->target, jump->form,
                           (uint8_t)jump->value,      has_marker,   .island = island};
}

static bool can_use_veneer(const struct op *op)
{
    return op->label == NO_INDEX && (op->kind == OP_JUMP || op->kind == OP_CALL ||
                                     op->kind == OP_PROFILE_TARGET || op->kind == OP_CHECK_FORK);
}

/* False if the op's target cannot be reached at all. */
static bool plan_veneer(const struct emitter *e, const struct op *op, uint64_t address,
                        struct veneer *veneer)
{
    const struct binary *binary = e->binary;
    const struct island *first = e->islands.items;
    struct op jump = direct_jump(e, op->target);
    if (op->target < first->address &&
        !jump_reaches(e, first->address + first->capacity, op->target) &&
        !binary->arch->short_reach->make_distant(
            &binary->image, code_at(binary, op->target),
            find_free_registers(binary, op->kind == OP_CALL ? op->origin : op->target), &jump))
        return false;
    *veneer =
        make_veneer(&jump, false, (uint32_t)COUNT_BELOW(first, e->islands.count, address) - 1);
    return true;
}

/* False if the patch needs none. */
static bool plan_patch_veneer(const struct emitter *e, const struct patch *patch,
                              struct veneer *veneer)
{
    visit_patch(e, patch);
    struct op jump = direct_jump(e, patch_destination(&e->placed, patch));
    *veneer = make_veneer(&jump, patch->is_distant, 0);
    veneer->is_hot = true;
    return patch->is_distant || !jump_reaches(e, patch->address, jump.target);
}

static uint64_t veneer_address(const struct emitter *e, const struct veneer *veneer)
{
    const struct island *island = &e->islands.items[veneer->island];
    uint32_t index = table_find(&island->by_key, veneer->key);
    return index == NO_INDEX ? 0 : island->address + island->veneers.items[index].offset;
}

static struct op saving_marker(const struct emitter *e)
{
    return (struct op){.kind = OP_MARKER, .form = e->binary->arch->short_reach->saving_form};
}

static uint32_t marker_size(const struct emitter *e, const struct veneer *veneer)
{
    struct op marker = saving_marker(e);
    return veneer->has_marker ? e->binary->arch->op_size(&marker) : 0;
}

static struct op jump_of(const struct veneer *veneer)
{
    return (struct op){
        .kind = OP_JUMP, .target = veneer->target, .form = veneer->form, .value = veneer->reg};
}

/* False if the veneer reaches its target by itself. */
static bool plan_next_hop(const struct emitter *e, const struct veneer *veneer, struct veneer *next)
{
    uint64_t address = e->islands.items[veneer->island].address + veneer->offset;
    struct op jump = jump_of(veneer);
    *next = make_veneer(&jump, false,
                        veneer->target < address ? veneer->island - 1 : veneer->island + 1);
    next->is_hot = veneer->is_hot;
    return next->island < e->islands.count &&
           !e->binary->arch->op_reaches(&jump, address + marker_size(e, veneer));
}

static void add_veneer(struct emitter *e, struct veneer veneer)
{
    struct island *island = &e->islands.items[veneer.island];
    uint32_t index = table_intern(&island->by_key, veneer.key, (uint32_t)island->veneers.count);
    if (index == island->veneers.count) {
        struct op jump = jump_of(&veneer);
        veneer.offset = (uint32_t)island->size;
        island->size += marker_size(e, &veneer) + e->binary->arch->op_size(&jump);
        VECTOR_PUSH(&island->veneers, veneer);
    }
    island->veneers.items[index].is_hot |= veneer.is_hot;
    struct veneer next;
    if (plan_next_hop(e, &island->veneers.items[index], &next))
        add_veneer(e, next);
}

static void survey_fragment(void *context, size_t index, unsigned worker)
{
    struct survey *s = context;
    const struct emitter *e = s->e;
    const struct output_fragment *fragment = e->plan->fragments.items[index];
    uint64_t address = fragment_address(e, fragment), size = fragment_size(e, fragment);
    uint32_t function = planned_index(e->plan, fragment->function);
    if (size > jump_range(e) / GROUP_DIVISOR) {
        VECTOR_PUSH(&s->out_of_reach[worker], function);
        return;
    }
    if (jump_reaches(e, address + size, e->binary->image.code_start) &&
        jump_reaches(e, address, s->end))
        return;
    struct lowering *l = &s->lowerings[worker];
    lower_placed_fragment(l, e, fragment);
    for (const struct op *op = l->ops.items; op < l->ops.items + l->ops.count; op++) {
        struct veneer veneer;
        if (!can_use_veneer(op) || e->binary->arch->op_reaches(op, address + op->offset))
            continue;
        if (!plan_veneer(e, op, address + op->offset + 1, &veneer)) {
            VECTOR_PUSH(&s->out_of_reach[worker], function);
            return;
        }
        veneer.is_hot = fragment->tier != TIER_COLD;
        VECTOR_PUSH(&s->wanted[worker], veneer);
    }
}

/* Returns whether the islands had room for their veneers. */
static bool fill_islands(struct survey *s)
{
    struct emitter *e = s->e;
    for (unsigned worker = 1; worker < WORKER_LIMIT; worker++)
        VECTOR_APPEND(&s->wanted[0], s->wanted[worker].items, s->wanted[worker].count);
    struct veneer veneer;
    for (size_t i = 0; i < e->plan->patches.count; i++)
        if (plan_patch_veneer(e, &e->plan->patches.items[i], &veneer))
            VECTOR_PUSH(&s->wanted[0], veneer);
    VECTOR_SORT_BY_KEY(&s->wanted[0]);
    for (size_t i = 0; i < e->islands.count; i++) {
        table_free(&e->islands.items[i].by_key);
        e->islands.items[i].size = e->islands.items[i].veneers.count = 0;
    }
    for (size_t i = 0; i < s->wanted[0].count; i++)
        add_veneer(e, s->wanted[0].items[i]);
    bool had_room = true;
    for (size_t i = 0; i < e->islands.count; i++) {
        struct island *island = &e->islands.items[i];
        if (island->size > island->capacity) {
            island->capacity = align_up(island->size + island->size / 8, 64);
            had_room = false;
        }
    }
    return had_room;
}

static bool needs_islands(const struct survey *s)
{
    const struct emitter *e = s->e;
    return e->plan->fragments.count > 0 &&
           (!jump_reaches(e, e->binary->image.code_start, s->end) ||
            is_too_distant_to_patch(e->binary, e->binary->image.code_start));
}

static void form_islands(struct emitter *e)
{
    /* A first estimate of the room, which often saves a round. */
    enum { BYTES_PER_FRAGMENT = 4 };
    uint64_t group_start = 0;
    for (size_t i = 0; i < e->plan->fragments.count; i++) {
        const struct output_fragment *fragment = e->plan->fragments.items[i];
        if (i == 0 || fragment_address(e, fragment) + fragment_size(e, fragment) - group_start >
                          jump_range(e) / GROUP_DIVISOR) {
            VECTOR_PUSH(&e->islands, (struct island){.first_fragment = i});
            group_start = fragment_address(e, fragment);
        }
        VECTOR_LAST(&e->islands).capacity += BYTES_PER_FRAGMENT;
    }
}

bool settle_islands(struct emitter *e, uint64_t end, u32_vector *out_of_reach)
{
    if (!e->binary->arch->short_reach)
        return true;
    struct survey *s = ALLOCATE(struct survey, 1);
    s->e = e;
    s->end = end;
    bool is_settled = !needs_islands(s);
    if (e->islands.count > 0) {
        parallel_for(e->plan->fragments.count, 32, survey_fragment, s);
        for (unsigned worker = 0; worker < WORKER_LIMIT; worker++)
            VECTOR_APPEND(out_of_reach, s->out_of_reach[worker].items,
                          s->out_of_reach[worker].count);
        is_settled = out_of_reach->count == 0 && fill_islands(s);
    } else if (!is_settled) {
        form_islands(e);
    }
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        lowering_free(&s->lowerings[worker]);
        VECTOR_FREE(&s->wanted[worker]);
        VECTOR_FREE(&s->out_of_reach[worker]);
    }
    free(s);
    return is_settled;
}

uint64_t veneer_for_op(const struct emitter *e, const struct op *op, uint64_t address)
{
    struct veneer veneer;
    return e->islands.count > 0 && can_use_veneer(op) && plan_veneer(e, op, address + 1, &veneer)
               ? veneer_address(e, &veneer)
               : 0;
}

uint64_t patch_target(const struct emitter *e, const struct patch *patch)
{
    struct veneer veneer;
    return e->islands.count > 0 && plan_patch_veneer(e, patch, &veneer)
               ? veneer_address(e, &veneer)
               : patch_destination(&e->placed, patch);
}

static bool emit_veneer(struct emitter *e, const struct veneer *veneer)
{
    const struct arch *arch = e->binary->arch;
    uint64_t address = veneer_address(e, veneer);
    struct op marker = saving_marker(e);
    if (veneer->has_marker)
        arch->encode(&marker, address, extension_bytes(e->output, address));
    address += marker_size(e, veneer);
    struct op jump = jump_of(veneer);
    struct veneer next;
    if (plan_next_hop(e, veneer, &next))
        jump.target = veneer_address(e, &next);
    arch->encode(&jump, address, extension_bytes(e->output, address));
    return arch->op_reaches(&jump, address);
}

bool encode_veneers(struct emitter *e)
{
    bool ok = true;
    for (size_t i = 0; i < e->islands.count; i++) {
        const struct island *island = &e->islands.items[i];
        for (size_t k = 0; k < island->veneers.count; k++)
            ok &= emit_veneer(e, &island->veneers.items[k]);
        if (island->size > 0)
            VECTOR_PUSH(&e->output->symbols, (struct new_symbol){island->address, island->size,
                                                                 "hone_stubs", .suffix = ""});
    }
    return ok;
}

void count_veneers(const struct emitter *e, uint64_t *hot, uint64_t *cold)
{
    *hot = *cold = 0;
    for (size_t i = 0; i < e->plan->fragments.count; i++)
        *(e->plan->fragments.items[i]->tier == TIER_COLD ? cold : hot) +=
            placed_fragment(&e->placed, e->plan->fragments.items[i])->exit_blocks;
    for (size_t i = 0; i < e->islands.count; i++)
        for (size_t k = 0; k < e->islands.items[i].veneers.count; k++)
            ++*(e->islands.items[i].veneers.items[k].is_hot ? hot : cold);
}
