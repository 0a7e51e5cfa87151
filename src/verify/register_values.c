/* Finds which table a jump uses, by following its base register backwards through the original. A
 * copy is right only if the register holds one value on all paths, so any one path gives it. */
#include "base/sort.h"
#include "verify/checker.h"

enum { SMALLEST_WINDOW = 1 << 10, LARGEST_WINDOW = 1 << 16 };

struct listed_insn {
    uint64_t address;
    uint32_t written;         /* registers; valid if `has_written` */
    uint32_t search, visited; /* the last search that came here, and for which registers */
    bool falls_through, has_written;
};

/* The value sought is `addend` plus what `reg` holds before the instruction at `index`. */
struct search_state {
    uint64_t addend;
    uint32_t index;
    uint8_t reg;
};

static void list_code(const struct verifier *v, struct listing *listing, struct address_span span)
{
    if (listing->span.start == span.start && listing->span.end == span.end)
        return;
    listing->span = span;
    listing->insns.count = listing->branches.count = 0;
    struct insn insn;
    for (struct code code = old_code_at(v, span.start); code.size && code.address < span.end;
         code = code_from(code, insn.size)) {
        v->arch->decode(code, &insn);
        if ((insn.kind == INSN_JUMP || insn.kind == INSN_BRANCH) && span_holds(span, insn.target))
            VECTOR_PUSH(&listing->branches,
                        (struct sort_entry){insn.target, (uint32_t)listing->insns.count});
        bool stops = insn.kind == INSN_JUMP || insn.kind == INSN_INDIRECT_JUMP ||
                     insn.kind == INSN_RETURN || insn.kind >= INSN_TRAP;
        VECTOR_PUSH(&listing->insns, (struct listed_insn){code.address, .falls_through = !stops});
    }
    VECTOR_SORT_BY_KEY(&listing->branches);
}

/* Steps back over the instruction at `index`. Returns the value if that gives it, or NOWHERE. */
static uint64_t step_back(const struct verifier *v, struct listing *listing, uint32_t index,
                          struct search_state state)
{
    struct listed_insn *insn = &listing->insns.items[index];
    struct code code = old_code_at(v, insn->address);
    if (!insn->has_written)
        insn->written = v->patterns->registers_written(code);
    insn->has_written = true;
    if (insn->written >> state.reg & 1) {
        struct definition definition;
        if (!v->patterns->read_definition(code, &definition))
            return NOWHERE;
        state.addend += definition.addend;
        state.reg = definition.source;
        if (state.reg == NO_REGISTER)
            return state.addend;
    }
    if (insn->search != listing->search)
        insn->visited = 0;
    insn->search = listing->search;
    state.index = index;
    if (!(insn->visited >> state.reg & 1))
        VECTOR_PUSH(&listing->queue, state);
    insn->visited |= 1U << state.reg;
    return NOWHERE;
}

/* Breadth first, along direct branches and from one instruction to the next. */
static uint64_t search_back(const struct verifier *v, struct listing *listing,
                            struct address_span span, uint64_t address, uint8_t reg)
{
    list_code(v, listing, span);
    size_t start = COUNT_BELOW(listing->insns.items, listing->insns.count, address);
    if (start == listing->insns.count || listing->insns.items[start].address != address)
        return NOWHERE;
    listing->search++;
    listing->queue.count = 0;
    VECTOR_PUSH(&listing->queue, (struct search_state){0, (uint32_t)start, reg});
    const struct sort_entry *branches = listing->branches.items;
    uint64_t value = NOWHERE;
    for (size_t i = 0; i < listing->queue.count && value == NOWHERE; i++) {
        struct search_state state = listing->queue.items[i];
        uint64_t at = listing->insns.items[state.index].address;
        if (state.index > 0 && listing->insns.items[state.index - 1].falls_through)
            value = step_back(v, listing, state.index - 1, state);
        for (size_t k = COUNT_BELOW(branches, listing->branches.count, at);
             k < listing->branches.count && branches[k].key == at && value == NOWHERE; k++)
            value = step_back(v, listing, branches[k].index, state);
    }
    return value;
}

/* For code without bounds. A listing from a wrong place falls into step within a few instructions.
 */
static struct address_span window_around(const struct verifier *v, uint64_t address, uint64_t reach)
{
    const Elf64_Phdr *segment = image_segment_at(&v->input, address);
    if (!segment)
        return (struct address_span){0};
    uint64_t start = address - MINIMUM(reach, address - segment->p_vaddr);
    return (struct address_span){align_up(start, v->arch->insn_alignment), address + reach};
}

uint64_t find_register_value(struct checker *c, uint64_t nearby, uint64_t address, uint8_t reg)
{
    uint64_t value =
        search_back(c->v, &c->nearby, (struct address_span){nearby, address + 1}, address, reg);
    if (value != NOWHERE)
        return value;
    struct address_span function = function_around(c->v, address);
    if (function.end)
        return search_back(c->v, &c->function, function, address, reg);
    for (uint64_t reach = SMALLEST_WINDOW; value == NOWHERE && reach <= LARGEST_WINDOW; reach *= 8)
        value = search_back(c->v, &c->function, window_around(c->v, address, reach), address, reg);
    return value;
}

void listing_free(struct listing *listing)
{
    VECTOR_FREE(&listing->insns);
    VECTOR_FREE(&listing->branches);
    VECTOR_FREE(&listing->queue);
}

static void add_address(void *context, uint64_t from, uint64_t to)
{
    (void)from;
    VECTOR_PUSH((u64_vector *)context, to);
}

/* The scan only says where to look: each address is then tested against the copied table. */
static void scan_addresses(const struct verifier *v, struct address_span span, u64_vector *found)
{
    struct code code = old_code_at(v, span.start);
    v->arch->scan(code_before(code, MINIMUM(code.size, span.end - span.start)),
                  !image_is_relocatable(&v->input), v->input.start, v->input.end, add_address,
                  found);
}

const u64_vector *materialized_addresses(struct checker *c, uint64_t address, bool in_whole_program)
{
    struct verifier *v = c->v;
    if (!in_whole_program) {
        struct address_span span = function_around(v, address);
        if (!span.end)
            span = window_around(v, address - address % SMALLEST_WINDOW, LARGEST_WINDOW);
        if (span.start != c->materialized_span.start || span.end != c->materialized_span.end) {
            c->materialized_span = span;
            c->materialized.count = 0;
            scan_addresses(v, span, &c->materialized);
            sort_unique(&c->materialized);
        }
        return &c->materialized;
    }
    pthread_mutex_lock(&v->lock);
    for (uint32_t i = 0; !v->has_materialized && i < v->input.segment_count; i++)
        if (v->input.segments[i].p_type == PT_LOAD)
            scan_addresses(v, (struct address_span){v->input.segments[i].p_vaddr, v->input.end},
                           &v->materialized);
    if (!v->has_materialized)
        sort_unique(&v->materialized);
    v->has_materialized = true;
    pthread_mutex_unlock(&v->lock);
    return &v->materialized;
}
