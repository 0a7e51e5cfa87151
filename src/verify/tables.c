/* Rule 4 for jump tables: each copy agrees with the table that the original reads. The copies lie
 * end to end, so each reaches up to the next, and no length has to be believed. */
#include "base/sort.h"
#include "verify/checker.h"

enum { WORD = 8 };

bool read_table_range(const struct verifier *v, const struct map_range *range,
                      struct table_access *access)
{
    struct code original = old_code_at(v, range->origin);
    return !range->return_to && range->original_size <= original.size &&
           v->patterns->read_table_access(original, range->original_size,
                                          code_before(new_code_at(v, range->address), range->size),
                                          access) &&
           (access->new_format.anchor != ANCHOR_NONE || !image_is_relocatable(&v->input));
}

static uint64_t read_entry(const struct image *image, uint64_t address, struct table_format format)
{
    struct cursor in = image_bytes_at(image, address);
    uint64_t entry = 0;
    cursor_copy(&in, &entry, format.entry_size);
    return format.is_signed ? (uint64_t)sign_extend(entry, format.entry_size * 8U) : entry;
}

static uint64_t anchor_of(const struct table_use *use, struct table_format format)
{
    return format.anchor == ANCHOR_TABLE   ? use->base_value
           : format.anchor == ANCHOR_LABEL ? use->access.label
           : format.anchor == ANCHOR_COPY  ? use->copy
                                           : 0;
}

bool read_old_target(const struct verifier *v, const struct table_use *use, uint64_t index,
                     uint64_t *target)
{
    struct table_format format = use->access.old_format;
    uint64_t address = use->base_value + use->access.old_offset + index * format.entry_size, offset;
    if (!image_is_constant(&v->input, address, format.entry_size))
        return false;
    if (format.anchor == ANCHOR_NONE)
        return read_pointer(&v->input, &v->relocations, address, target, &offset);
    *target = anchor_of(use, format) + (read_entry(&v->input, address, format) << format.shift);
    return true;
}

static bool entry_agrees(struct checker *c, const struct table_use *use, uint64_t index)
{
    const struct verifier *v = c->v;
    struct table_format format = use->access.new_format;
    uint64_t address = use->copy + index * format.entry_size, old;
    if (!range_fits(address - v->constants.start, format.entry_size,
                    v->constants.end - v->constants.start) ||
        !read_old_target(v, use, index, &old))
        return false;
    uint64_t emitted = anchor_of(use, format) + read_entry(&v->output, address, format);
    return emitted == old || (stands_for(c, emitted, old) && keeps_marker(v, emitted, old));
}

static struct table_use with_base_value(struct table_use use, uint64_t value)
{
    use.base_value = value;
    use.copy = use.access.new_offset + (use.access.adds_base ? value : 0);
    return use;
}

static uint64_t entries_needed(const struct table_use *use)
{
    return MAXIMUM(use->access.has_bounds_check ? use->access.limit : 0, 1);
}

/* Returns where the entries stop agreeing, or `end`. */
static uint64_t compare_entries(struct checker *c, const struct table_use *use, uint64_t end)
{
    uint64_t index = 0, size = use->access.new_format.entry_size;
    while (use->copy + index * size < end && entry_agrees(c, use, index))
        index++;
    return use->copy + index * size;
}

/* Whether the entries agree as far as the bounds check admits, and up to one that leads to code. */
static bool is_plausible(struct checker *c, const struct table_use *use)
{
    bool leads_to_code = false;
    for (uint64_t i = 0, target; i < entries_needed(use) || !leads_to_code; i++) {
        if (!entry_agrees(c, use, i) || !read_old_target(c->v, use, i, &target))
            return false;
        leads_to_code |= old_code_at(c->v, target).size > 0;
    }
    return true;
}

/* Keeps each materialized address that could be the base register's value. */
static bool add_possible_uses(struct checker *c, const struct table_use *use, bool in_whole_program)
{
    const u64_vector *values = materialized_addresses(c, use->origin, in_whole_program);
    size_t count = c->table_uses.count;
    for (size_t i = 0; i < values->count; i++) {
        struct table_use possible = with_base_value(*use, values->items[i]);
        possible.is_possible = true;
        if (is_plausible(c, &possible))
            VECTOR_PUSH(&c->table_uses, possible);
    }
    c->met_bad_fold = false;
    return c->table_uses.count > count;
}

uint64_t find_base_value(struct checker *c, const struct map_range *range, uint8_t base)
{
    const struct map_range *before = range;
    while (before > c->unpacked[0].ranges.items && before->origin == range->origin)
        before--;
    bool is_adjacent = before->origin + before->original_size == range->origin;
    return find_register_value(c, is_adjacent ? before->origin : range->origin, range->origin,
                               base);
}

static bool add_use(struct checker *c, const struct map_range *range, struct table_use use)
{
    uint64_t value =
        use.access.base == NO_REGISTER ? 0 : find_base_value(c, range, use.access.base);
    if (value == NOWHERE && use.access.adds_base)
        return add_possible_uses(c, &use, false) || add_possible_uses(c, &use, true);
    use = with_base_value(use, value);
    if (!span_holds(c->v->constants, use.copy))
        return false;
    VECTOR_PUSH(&c->table_uses, use);
    return true;
}

bool check_table_range(struct checker *c, const struct map_range *range)
{
    const struct verifier *v = c->v;
    struct table_use use = {.address = range->address, .origin = range->origin};
    const struct table_access *access = &use.access;
    uint64_t end = range->address + range->size;
    c->follows_call = false;
    if (!read_table_range(v, range, &use.access))
        return violate(c, VERIFY_TABLES_AND_FOLDING, range->address,
                       "a jump table is read in another way than in the original");
    note_stack_use(c, &access->stack, end);
    if (access->has_bounds_check && (!stands_for(c, access->beyond_limit, range->origin) ||
                                     reads_flags_first(v, range->origin, ALL_FLAGS)))
        return violate(c, VERIFY_TABLES_AND_FOLDING, range->address,
                       "the bounds check of a jump table changes what the original does");
    if (access->has_bounds_check && !makes_progress(c, range, range->address, access->beyond_limit))
        return false;
    if (!add_use(c, range, use))
        return violate(c, VERIFY_TABLES_AND_FOLDING, range->address,
                       "a jump reads no copy of its table");
    struct insn load;
    v->arch->decode(old_code_at(v, range->origin), &load);
    return load.kind == INSN_INDIRECT_JUMP ||
           falls_to_place(c, range, end, (struct place){range->origin + range->original_size, 0}) ||
           violate(c, VERIFY_COPIES, range->address,
                   "the next instruction is not the original's successor");
}

/* Whether only the zeros that align `next` lie before it. */
static bool reaches(const struct verifier *v, uint64_t end, uint64_t next)
{
    struct cursor padding = image_bytes_at(&v->output, end);
    return end >= next ||
           (next % WORD == 0 && next - end == sizeof(uint32_t) && cursor_u32(&padding) == 0);
}

/* Where the base register's value is unknown, the table that agrees best stands in. */
static uint64_t compare_best_table(struct checker *c, const struct table_use *use, uint64_t needed,
                                   uint64_t end)
{
    uint64_t best = use->copy;
    for (unsigned in_whole_program = 0; in_whole_program < 2; in_whole_program++) {
        const u64_vector *values = materialized_addresses(c, use->origin, in_whole_program);
        for (size_t i = 0; i < values->count; i++) {
            struct table_use possible = with_base_value(*use, values->items[i]);
            uint64_t agreed = compare_entries(c, &possible, end);
            best = MAXIMUM(best, agreed);
        }
        if (best >= needed && reaches(c->v, best, end))
            break;
    }
    return best;
}

static bool is_same_format(struct table_format a, struct table_format b)
{
    return a.entry_size == b.entry_size && a.shift == b.shift && a.is_signed == b.is_signed &&
           a.anchor == b.anchor;
}

static bool reads_same_tables(const struct table_use *a, const struct table_use *b)
{
    return a->copy == b->copy && a->base_value == b->base_value &&
           a->access.old_offset == b->access.old_offset && a->access.label == b->access.label &&
           a->access.limit == b->access.limit && a->is_possible == b->is_possible &&
           is_same_format(a->access.old_format, b->access.old_format) &&
           is_same_format(a->access.new_format, b->access.new_format);
}

/* The first worker holds all uses, sorted by their copies. */
static void check_use(void *context, size_t index, unsigned worker)
{
    struct checker *checkers = context, *c = &checkers[worker];
    struct table_use *uses = checkers->table_uses.items, *use = &uses[index];
    if (index > 0 && reads_same_tables(use - 1, use))
        return;
    size_t count = checkers->table_uses.count, next = COUNT_BELOW(uses, count, use->copy + 1);
    uint64_t next_start = next < count ? uses[next].copy : c->v->constants.end;
    while (next < count && uses[next].is_possible)
        next++;
    uint64_t size = use->access.new_format.entry_size;
    uint64_t needed = add_saturating(use->copy, multiply_saturating(entries_needed(use), size));
    uint64_t end = MAXIMUM(needed, next < count ? uses[next].copy : c->v->constants.end);
    use->agreed_end = use->base_value == NOWHERE ? compare_best_table(c, use, needed, end)
                                                 : compare_entries(c, use, end);
    c->met_bad_fold = false;
    if (!use->is_possible &&
        (use->agreed_end < needed || !reaches(c->v, use->agreed_end, next_start)))
        violate(c, VERIFY_TABLES_AND_FOLDING, use->address,
                "entry %zu of a copied jump table has another target",
                (size_t)((use->agreed_end - use->copy) / size));
}

static void check_all_entries_agree(struct checker *c)
{
    const struct verifier *v = c->v;
    uint64_t end = v->constants.start;
    for (size_t i = 0; i < c->table_uses.count; i++) {
        const struct table_use *use = &c->table_uses.items[i];
        if (!reaches(v, end, use->copy))
            break;
        v->verdict->jump_tables +=
            use->copy >= end || (i > 0 && !use->is_possible && use[-1].copy != use->copy);
        end = MAXIMUM(end, use->agreed_end);
    }
    if (c->table_uses.count > 0 && !reaches(v, end, v->constants.end))
        violate(c, VERIFY_TABLES_AND_FOLDING, end,
                "an entry of a copied jump table has another target");
}

void check_tables(struct checker checkers[WORKER_LIMIT])
{
    struct checker *c = checkers;
    for (unsigned i = 1; i < WORKER_LIMIT; i++)
        VECTOR_APPEND(&c->table_uses, checkers[i].table_uses.items, checkers[i].table_uses.count);
    VECTOR_SORT_BY_KEY(&c->table_uses);
    parallel_for(c->table_uses.count, 16, check_use, checkers);
    check_all_entries_agree(c);
}
