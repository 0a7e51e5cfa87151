/* Rule 2: code that stands for no instruction matches a fixed pattern. Instrumentation writes only
 * its own counter, and restores the registers and the stack that it uses. */
#include "verify/checker.h"

enum { COUNTER_SIZE = sizeof(uint64_t) };

void read_inserted_step(const struct verifier *v, const struct map_range *range, uint64_t address,
                        struct inserted_step *step)
{
    struct code code = new_code_at(v, address);
    uint64_t left = range->address + range->size - address;
    struct code rest = code_before(code, left);
    if (v->verdict->is_counting && !range->return_to &&
        v->patterns->read_instrumentation(&rest, old_code_at(v, range->origin),
                                          &step->instrumentation)) {
        step->kind = STEP_INSTRUMENTATION;
        step->next = rest.address;
        return;
    }
    struct insn insn;
    v->arch->decode(code, &insn);
    step->next = address + insn.size;
    step->target = insn.target;
    step->kind = STEP_INVALID;
    if (insn.size > left)
        return;
    if (insn.kind == INSN_NOP ||
        (insn.kind == INSN_MARKER && load_u32(code.bytes) == v->patterns->widest_marker))
        step->kind = STEP_NOTHING;
    else if (insn.kind == INSN_JUMP)
        step->kind = STEP_JUMP;
    else if (insn.kind == INSN_CALL && range->return_to)
        step->kind = STEP_CALL;
}

/* Two updates of one counter would mix the counts of two edges. */
static bool claim_entry(struct checker *c, uint64_t address, struct address_span array,
                        uint64_t entry, uint64_t entry_size)
{
    if (!span_holds(array, entry) || (entry - array.start) % entry_size != 0)
        return violate(c, VERIFY_INSERTED_CODE, address,
                       "inserted code writes to memory that is not a counter");
    const struct bitmap *used = &c->v->runtime.used;
    uint64_t bit = entry / COUNTER_SIZE - used->start, mask = 1ULL << bit % 64;
    return !(atomic_fetch_or_explicit(&used->words[bit / 64], mask, memory_order_relaxed) & mask) ||
           violate(c, VERIFY_INSERTED_CODE, entry, "two places update the same counter");
}

static bool check_counter_update(struct checker *c, const struct map_range *range, uint64_t address,
                                 const struct instrumentation *update)
{
    c->counters++;
    /* After a call that ends a function, the origin is in code that never runs next. */
    if (reads_flags_first(c->v, range->origin, update->destroyed_flags) &&
        function_around(c->v, range->origin).start ==
            function_around(c->v, c->unpacked[0].ranges.items[0].origin).start)
        return violate(c, VERIFY_INSERTED_CODE, address,
                       "a counter update destroys flags that are read afterwards");
    return claim_entry(c, address, c->v->runtime.counters, update->target, COUNTER_SIZE);
}

static bool check_runtime_call(struct checker *c, const struct map_range *range, uint64_t address,
                               const struct instrumentation *call)
{
    const struct runtime *runtime = &c->v->runtime;
    const struct descriptor *d = &runtime->descriptor;
    struct veneer veneer;
    uint64_t routine = skip_veneers(c, call->target, &veneer) - runtime->address;
    struct insn transfer;
    bool is_right;
    switch (call->kind) {
    case TARGET_PROFILING:
        c->v->arch->decode(old_code_at(c->v, range->origin), &transfer);
        is_right = (routine == d->probe || routine == d->atomic_probe) &&
                   (transfer.kind == INSN_INDIRECT_CALL || transfer.kind == INSN_INDIRECT_JUMP);
        break;
    case PRESERVING_CALL:
        is_right = routine == d->check_fork || routine == d->before_system_call;
        break;
    default:
        is_right = routine == d->check_fork_after_call && c->follows_call;
    }
    if (!is_right || veneer.scratch != NO_REGISTER)
        return violate(c, VERIFY_INSERTED_CODE, address,
                       "inserted code calls the wrong routine of the runtime");
    return call->kind != TARGET_PROFILING ||
           claim_entry(c, address, runtime->sites, runtime->address + call->site,
                       sizeof(struct target_entry));
}

/* Returns whether it found no violation. */
static bool check_step(struct checker *c, const struct map_range *range, uint64_t address,
                       const struct inserted_step *step)
{
    switch (step->kind) {
    case STEP_NOTHING:
        return true;
    case STEP_JUMP:
        c->follows_call = false;
        if (!stands_for_place(c, step->target, (struct place){range->origin, range->return_to}))
            return violate(c, VERIFY_COPIES, address, "a jump has another target");
        return makes_progress(c, range, address, step->target);
    case STEP_CALL: /* leaves an inlined callee for its real code, and stores the return address */
        return (stands_for(c, step->target, range->origin) &&
                falls_to_place(c, range, step->next, (struct place){range->return_to, 0})) ||
               violate(c, VERIFY_COPIES, address, "a call has another target");
    case STEP_INSTRUMENTATION:
        note_stack_use(c, &step->instrumentation.stack, step->next);
        return (step->instrumentation.kind == COUNTER_UPDATE
                    ? check_counter_update
                    : check_runtime_call)(c, range, address, &step->instrumentation);
    default:
        return violate(c, VERIFY_INSERTED_CODE, address, "unexpected instruction in inserted code");
    }
}

bool check_added_range(struct checker *c, const struct map_range *range)
{
    struct inserted_step step;
    uint64_t address = range->address, end = address + range->size;
    do {
        read_inserted_step(c->v, range, address, &step);
        if (!check_step(c, range, address, &step))
            return false;
        address = step.next;
    } while (address < end);
    return step.kind == STEP_JUMP || step.kind == STEP_CALL ||
           falls_to_place(c, range, end, (struct place){range->origin, range->return_to}) ||
           violate(c, VERIFY_COPIES, range->address, "inserted code leads to another place");
}
