/* A function that find_bounds reports may still be data that decodes. It is proved to be code if
 * direct calls and jumps connect it to known code, in either direction: code calls only code, and
 * only a linker makes bytes hold the exact distance to the start of a function. */
#include "rewrite/load/inference.h"

#include "base/sort.h"
#include "rewrite/load/functions.h"
#include "rewrite/load/gaps.h"
#include "rewrite/load/pinning.h"
#include "rewrite/load/refusals.h"

/* The C runtime's start files leave a few hundred bytes unbounded in any program. A sweep of all
 * code is not worth so little, nor a share below one in LEAST_SHARE. */
enum { START_UP_CODE = 384, LEAST_SHARE = 500 };

static void list_ranges(struct gaps *gaps)
{
    const struct binary *binary = gaps->binary;
    const struct image *image = &binary->image;
    const struct fragment *fragments = binary->fragments.items;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (!section_is_code(section) || section_is_plt(image, section))
            continue;
        uint64_t at = section->sh_addr, end = at + section->sh_size;
        for (size_t i = COUNT_BELOW(fragments, binary->fragments.count, at); at < end; i++) {
            bool is_last = i == binary->fragments.count || fragments[i].address >= end;
            uint64_t stop = is_last ? end : fragments[i].address;
            struct code code = code_at(binary, at);
            if (at < stop && code.size >= stop - at && fragment_at(binary, at) == NO_INDEX)
                VECTOR_PUSH(&gaps->ranges, code_before(code, stop - at));
            at = is_last ? end : fragments[i].address + fragments[i].size;
        }
    }
}

static void mark_data_symbols(const struct gaps *gaps, const struct symbol_table *table)
{
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF)
            bitmap_set_range(&gaps->data, symbol->st_value,
                             add_saturating(symbol->st_value, MAXIMUM(symbol->st_size, 1)));
    }
}

/* The loader and the C library call these. */
static void list_initializers(const struct binary *binary, u64_vector *entries)
{
    const struct image *image = &binary->image;
    const int64_t tags[] = {DT_INIT, DT_FINI};
    VECTOR_PUSH(entries, image->header->e_entry);
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (image_dynamic(image, tags[i]))
            VECTOR_PUSH(entries, image_dynamic(image, tags[i])->d_un.d_ptr);
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (section->sh_type != SHT_INIT_ARRAY && section->sh_type != SHT_FINI_ARRAY &&
            section->sh_type != SHT_PREINIT_ARRAY)
            continue;
        uint64_t address, place;
        for (uint64_t at = 0; at < image_section_bytes(image, section).size; at += sizeof address)
            if (read_pointer(image, &binary->relocations, section->sh_addr + at, &address, &place))
                VECTOR_PUSH(entries, address);
    }
    for (size_t i = 0; i < binary->relocations.count; i++)
        if (binary->relocations.items[i].kind == RELOCATION_IFUNC)
            VECTOR_PUSH(entries, binary->relocations.items[i].value);
}

static uint32_t bounds_at(const struct gaps *gaps, uint32_t offset)
{
    uint64_t address = gaps->binary->image.code_start + offset;
    size_t below = COUNT_BELOW(gaps->bounds.items, gaps->bounds.count, address + 1);
    const struct bounds *found = below ? &gaps->bounds.items[below - 1] : NULL;
    return found && address - found->start < found->size ? (uint32_t)below - 1 : NO_INDEX;
}

/* What jumps say about bounds without an entry. Each index is plus one, or NO_INDEX for several. */
struct jumpers {
    uint32_t source;  /* the bounds that jump to it */
    uint32_t resumed; /* those into whose middle it jumps */
    bool is_branched_to;
};

static void note_unique(uint32_t *known, uint32_t index)
{
    uint32_t value = index == NO_INDEX ? NO_INDEX : index + 1;
    *known = *known == 0 || *known == value ? value : NO_INDEX;
}

static void note_jump(const struct gaps *gaps, const struct transfer *jump, struct jumpers *jumpers)
{
    uint32_t to = bounds_at(gaps, jump->to), from = bounds_at(gaps, jump->from);
    if (to == NO_INDEX)
        return;
    if (from != NO_INDEX && jump->is_evidence &&
        gaps->bounds.items[to].start != gaps->binary->image.code_start + jump->to)
        note_unique(&jumpers[from].resumed, to);
    note_unique(&jumpers[to].source, from);
    jumpers[to].is_branched_to |= jump->kind == TRANSFER_BRANCH;
}

static bool has_own_entry(const struct gaps *gaps, const struct bounds *bounds)
{
    return bounds->has_entry && !bitmap_test(&gaps->labels, bounds->start);
}

/* A cold part has no entry. Only its function jumps to it, and it jumps back into no other. */
static void find_parents(struct gaps *gaps)
{
    struct bounds *all = gaps->bounds.items;
    struct jumpers *jumpers = ALLOCATE(struct jumpers, gaps->bounds.count);
    for (const transfer_vector *list = gaps->transfers; list < gaps->transfers + WORKER_LIMIT;
         list++)
        for (const struct transfer *t = list->items; t < list->items + list->count; t++)
            if (t->kind != TRANSFER_CALL &&
                !is_certain_start(gaps, gaps->binary->image.code_start + t->to))
                note_jump(gaps, t, jumpers);
    for (size_t i = 0; i < gaps->bounds.count; i++) {
        const struct jumpers *j = &jumpers[i];
        uint32_t parent = j->source ? j->source : j->resumed;
        if (!has_own_entry(gaps, &all[i]) && (j->is_branched_to || j->resumed) && parent != 0 &&
            parent != NO_INDEX && has_own_entry(gaps, &all[parent - 1]))
            all[i].parent = parent - 1;
    }
    free(jumpers);
}

static bool are_adjacent(const struct gaps *gaps, const struct bounds *first)
{
    uint64_t end = first->start + first->size;
    return first[1].start - end < FUNCTION_ALIGNMENT &&
           fragment_at(gaps->binary, end) == NO_INDEX &&
           image_section_at(&gaps->binary->image, first->start) ==
               image_section_at(&gaps->binary->image, first[1].start);
}

/* Returns the last of the bounds that form one cold part with `first`. Cases of a switch may lie
 * between those that the function jumps to. */
static size_t end_of_cold_part(const struct gaps *gaps, size_t first)
{
    const struct bounds *all = gaps->bounds.items;
    size_t last = first;
    for (size_t i = first + 1; i < gaps->bounds.count && are_adjacent(gaps, &all[i - 1]); i++) {
        if (all[i].parent == all[first].parent)
            last = i;
        else if (all[i].is_referenced && !bitmap_test(&gaps->labels, all[i].start))
            break;
    }
    return last;
}

/* Assembly that survives a fault, such as HotSpot's SafeFetch, is a load and a return, and then the
 * label where the handler resumes. The program holds both addresses, and compares the first with a
 * program counter. Only a symbol could tell such a label from another function. */
static bool may_precede_own_label(const struct gaps *gaps, const struct bounds *bounds)
{
    if (!bounds->is_leaf || !bitmap_test(&gaps->held, bounds->start))
        return false;
    uint64_t end = bounds->start + bounds->size;
    uint64_t label = bitmap_find(&gaps->held, end, end + FUNCTION_ALIGNMENT, true);
    if (label == end + FUNCTION_ALIGNMENT || bitmap_any(&gaps->called, end, label + 1) ||
        fragment_at(gaps->binary, label) != NO_INDEX)
        return false;
    struct insn padding;
    gaps->binary->arch->decode(code_at(gaps->binary, end), &padding);
    return padding.kind != INSN_TRAP; /* which only linkers fill with, between functions */
}

static uint8_t traits_of(const struct gaps *gaps, const struct bounds *bounds)
{
    bool is_label = bitmap_test(&gaps->labels, bounds->start);
    return (uint8_t)(FRAGMENT_INFERRED |
                     (may_precede_own_label(gaps, bounds) ? FRAGMENT_BEFORE_LABEL : 0) |
                     (bounds->has_data ? FRAGMENT_HAS_DATA : 0) |
                     (!bounds->has_entry || is_label ? FRAGMENT_NO_ENTRY : 0) |
                     (!bounds->is_referenced || is_label ? FRAGMENT_ENTERED_UNSEEN : 0));
}

static void add_fragments(struct binary *binary, const struct gaps *gaps,
                          cold_part_vector *cold_parts)
{
    const struct bounds *all = gaps->bounds.items;
    VECTOR(struct fragment) found = {0};
    for (size_t i = 0; i < gaps->bounds.count; i++) {
        struct bounds bounds = all[i];
        if (bounds.parent != NO_INDEX) {
            VECTOR_PUSH(cold_parts, (struct cold_part){all[bounds.parent].start, bounds.start});
            for (size_t last = end_of_cold_part(gaps, i); i < last;)
                bounds.has_data |= all[++i].has_data;
            bounds.size = (uint32_t)(all[i].start + all[i].size - bounds.start);
        }
        VECTOR_PUSH(&found, (struct fragment){
                                .address = bounds.start,
                                .bytes = code_at(binary, bounds.start).bytes,
                                .size = bounds.size,
                                .fde = NO_INDEX,
                                .reason = bounds.size > FRAGMENT_SIZE_LIMIT ? REASON_TOO_LARGE : 0,
                                .traits = traits_of(gaps, &bounds),
                            });
    }
    VECTOR_APPEND(&binary->fragments, found.items, found.count);
    VECTOR_FREE(&found);
    VECTOR_SORT_BY_KEY(&binary->fragments);
    index_fragments(binary);
}

/* Disjoint sets of fragments, in which the higher index leads. So the set of known code has the
 * number of fragments as its index. */
static uint32_t find_set(uint32_t *sets, uint32_t member)
{
    while (sets[member] != member)
        member = sets[member] = sets[sets[member]];
    return member;
}

static void connect(uint32_t *sets, uint32_t a, uint32_t b)
{
    if (a == NO_INDEX || b == NO_INDEX)
        return;
    a = find_set(sets, a);
    b = find_set(sets, b);
    sets[MINIMUM(a, b)] = MAXIMUM(a, b);
}

/* The fragment that starts at the address, `known` for an entry of the PLT, or NO_INDEX. */
static uint32_t callee_at(const struct binary *binary, uint64_t address, uint32_t known)
{
    uint32_t index = fragment_at(binary, address);
    const struct fragment *fragment = index == NO_INDEX ? NULL : &binary->fragments.items[index];
    if (fragment && fragment->reason != REASON_PLT)
        return fragment->address == address ? index : NO_INDEX;
    const Elf64_Shdr *section = image_section_at(&binary->image, address);
    return section && section_is_plt(&binary->image, section) && plt_got_entry_at(binary, address)
               ? known
               : NO_INDEX;
}

/* A static program may reach its main function only through a pointer, as Free Pascal's do. Numbers
 * hit few functions by chance, so a set is known code if the data points to many of its members. */
static void connect_pointed_sets(const struct binary *binary, const struct gaps *gaps,
                                 uint32_t *sets)
{
    enum { LEAST_POINTED = 8, MEMBERS_PER_POINTED = 32 };
    uint32_t known = (uint32_t)binary->fragments.count;
    uint32_t *members = ALLOCATE(uint32_t, known + 1), *pointed = ALLOCATE(uint32_t, known + 1);
    for (uint32_t i = 0; i < known; i++) {
        members[find_set(sets, i)]++;
        pointed[find_set(sets, i)] +=
            bitmap_test(&gaps->stored, binary->fragments.items[i].address);
    }
    for (uint32_t i = 0; i < known; i++)
        if (pointed[i] >= MAXIMUM(LEAST_POINTED, members[i] / MEMBERS_PER_POINTED))
            connect(sets, i, known);
    free(members);
    free(pointed);
}

/* V8 gives unwind records to a few of its built-ins. Those are code, but must not vouch for the
 * rest, which pin_listed_functions recognizes by their lack of any connection. */
static void mark_unproven(struct binary *binary, const struct gaps *gaps, const u64_vector *entries,
                          const cold_part_vector *cold_parts)
{
    struct fragment *fragments = binary->fragments.items;
    uint32_t known = (uint32_t)binary->fragments.count, *sets = ALLOCATE(uint32_t, known + 1);
    bool trusts_records = !binary->contains_v8;
    for (uint32_t i = 0; i < known; i++)
        sets[i] = trusts_records && !(fragments[i].traits & FRAGMENT_INFERRED) ? known : i;
    sets[known] = known;
    for (size_t i = 0; i < entries->count; i++)
        connect(sets, callee_at(binary, entries->items[i], known), known);
    for (size_t i = 0; i < cold_parts->count; i++)
        connect(sets, fragment_at(binary, cold_parts->items[i].parent),
                fragment_at(binary, cold_parts->items[i].part));
    uint64_t base = binary->image.code_start;
    for (const transfer_vector *list = gaps->transfers; list < gaps->transfers + WORKER_LIMIT;
         list++)
        for (const struct transfer *t = list->items; t < list->items + list->count; t++)
            if (t->is_evidence)
                connect(sets, fragment_at(binary, base + t->from),
                        t->to == NO_INDEX ? known : callee_at(binary, base + t->to, known));
    connect_pointed_sets(binary, gaps, sets);
    for (uint32_t i = 0; i < known; i++)
        if ((fragments[i].traits & FRAGMENT_INFERRED) && find_set(sets, i) != known)
            fragments[i].traits |= FRAGMENT_UNPROVEN;
    free(sets);
}

/* What is neither proved nor referred to is no function. What follows possible data may be more of
 * it, though it looks like padding, so no patch may use it. */
static void set_doubtful_bytes_aside(struct binary *binary)
{
    enum { UNSUPPORTED = FRAGMENT_UNPROVEN | FRAGMENT_ENTERED_UNSEEN };
    struct fragment *fragments = binary->fragments.items;
    size_t kept = 0, count = binary->fragments.count;
    for (size_t i = 0; i < count; i++) {
        if (fragments[i].traits & (FRAGMENT_UNPROVEN | FRAGMENT_HAS_DATA))
            bitmap_set_range(&binary->referenced, fragments[i].address + fragments[i].size,
                             i + 1 < count ? fragments[i + 1].address : binary->image.code_end);
        if ((fragments[i].traits & UNSUPPORTED) != UNSUPPORTED)
            fragments[kept++] = fragments[i];
    }
    binary->fragments.count = kept;
    index_fragments(binary);
}

static struct bitmap code_bitmap(const struct image *image)
{
    return bitmap_make(image->code_start, image->code_end);
}

static void free_gaps(struct gaps *gaps)
{
    struct bitmap *maps[] = {&gaps->held, &gaps->called,    &gaps->jumped_to, &gaps->after_exit,
                             &gaps->data, &gaps->no_return, &gaps->labels,    &gaps->stored};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        bitmap_free(maps[i]);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++)
        VECTOR_FREE(&gaps->transfers[worker]);
    VECTOR_FREE(&gaps->ranges);
    VECTOR_FREE(&gaps->bounds);
}

static bool is_worth_a_sweep(const struct binary *binary)
{
    struct code_coverage coverage = measure_code_coverage(binary);
    uint64_t unbounded = coverage.code_size - coverage.bounded_size;
    return unbounded > coverage.code_size / LEAST_SHARE &&
           (unbounded > START_UP_CODE || coverage.bounded_size == 0);
}

void infer_functions(struct binary *binary, const u64_vector *symbols, cold_part_vector *cold_parts)
{
    const struct image *image = &binary->image;
    if (!is_worth_a_sweep(binary) || has_managed_code(image))
        return;
    struct gaps gaps = {binary,
                        .got = image_section(image, ".got"),
                        .held = bitmap_make(image->start, image->end),
                        .called = code_bitmap(image),
                        .jumped_to = code_bitmap(image),
                        .stored = code_bitmap(image),
                        .after_exit = code_bitmap(image),
                        .data = code_bitmap(image),
                        .no_return = code_bitmap(image),
                        .labels = code_bitmap(image)};
    u64_vector entries = {0};
    list_initializers(binary, &entries);
    size_t initializers = entries.count;
    VECTOR_APPEND(&entries, symbols->items, symbols->count);
    for (size_t i = 0; i < entries.count; i++) {
        bitmap_set(&gaps.called, entries.items[i]);
        bitmap_set(&gaps.after_exit, entries.items[i]);
    }
    if (binary->contains_v8)
        entries.count = initializers;
    list_ranges(&gaps);
    mark_data_symbols(&gaps, &image->symtab);
    mark_data_symbols(&gaps, &image->dynsym);
    mark_mapped_data(binary, &gaps.data);
    sweep_code(&gaps);
    find_bounds(&gaps);
    find_parents(&gaps);
    add_fragments(binary, &gaps, cold_parts);
    mark_unproven(binary, &gaps, &entries, cold_parts);
    set_doubtful_bytes_aside(binary);
    binary->has_inferred_code = true;
    VECTOR_FREE(&entries);
    free_gaps(&gaps);
}
