/* Finds the functions. Unwind records bound nearly all code, even in a stripped binary; symbols add
 * names, secondary entries, and the functions that have no record. The rest are inferred from the
 * code itself. A mistake about which fragments form one function costs only speed. */
#include "rewrite/load/functions.h"

#include "base/sort.h"
#include "dwarf/exceptions.h"
#include "dwarf/unwind.h"
#include "rewrite/load/inference.h"
#include "rewrite/load/references.h"

#include <dwarf.h>

struct code_symbol {
    uint64_t address;
    const Elf64_Sym *symbol;
    const char *name;
};
typedef VECTOR(struct code_symbol) symbol_vector;

/* `*section` caches the result of the last call, which is nearly always right again. */
static bool find_code_section(const struct image *image, uint64_t address,
                              const Elf64_Shdr **section)
{
    if (!*section || address - (*section)->sh_addr >= (*section)->sh_size)
        *section = image_section_at(image, address);
    return *section && section_is_code(*section);
}

static void add_fragment(struct binary *binary, const Elf64_Shdr *section, uint64_t address,
                         uint64_t size, uint32_t fde)
{
    uint64_t offset = address - section->sh_addr;
    enum reason reason = REASON_NONE;
    if (section_is_plt(&binary->image, section))
        reason = REASON_PLT;
    else if (size > section->sh_size - offset)
        reason = REASON_OVERLAP;
    else if (size > FRAGMENT_SIZE_LIMIT)
        reason = REASON_TOO_LARGE;
    VECTOR_PUSH(&binary->fragments, (struct fragment){
                                        .address = address,
                                        .bytes = binary->image.data + section->sh_offset + offset,
                                        .size = (uint32_t)MINIMUM(size, section->sh_size - offset),
                                        .fde = fde,
                                        .reason = (uint8_t)reason,
                                    });
}

/* Overlapping records become one pinned fragment, because the unwinder might use either. */
static void join_overlaps(struct binary *binary)
{
    struct fragment *fragments = binary->fragments.items;
    size_t kept = 0;
    for (size_t i = 0; i < binary->fragments.count; i++) {
        struct fragment *last = kept ? &fragments[kept - 1] : NULL;
        if (!last || fragments[i].address >= last->address + last->size) {
            fragments[kept++] = fragments[i];
        } else if (fragments[i].address != last->address || fragments[i].size != last->size) {
            uint64_t size = fragments[i].address + fragments[i].size - last->address;
            last->size = (uint32_t)MAXIMUM(last->size, size);
            last->reason = REASON_OVERLAP;
        }
    }
    binary->fragments.count = kept;
}

static void add_unwind_records(struct binary *binary)
{
    const Elf64_Shdr *section = NULL;
    for (uint32_t i = 0; i < binary->frames.fdes.count; i++) {
        const struct fde *fde = &binary->frames.fdes.items[i];
        if (!find_code_section(&binary->image, fde->start, &section))
            continue;
        add_fragment(binary, section, fde->start, fde->size, i);
        if (strchr(binary->frames.cies.items[fde->cie].marks, 'S'))
            VECTOR_LAST(&binary->fragments).reason = REASON_SIGNAL_FRAME;
    }
    VECTOR_SORT_BY_KEY(&binary->fragments);
    join_overlaps(binary);
}

static void collect_symbols(struct binary *binary, const struct symbol_table *table,
                            symbol_vector *functions)
{
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (!symbol_is_in_code(&binary->image, symbol))
            continue;
        /* No other module can name a local label, so what refers to it shows in the code or data.
         */
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (is_function || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
            bitmap_set(&binary->pointed_to, symbol->st_value);
        if (is_function)
            VECTOR_PUSH(functions,
                        (struct code_symbol){symbol->st_value, symbol, symbol_name(table, symbol)});
    }
}

/* Only symbols with a size count, because data may follow one that has none. */
static void add_symbols_without_records(struct binary *binary, const symbol_vector *symbols)
{
    size_t known = binary->fragments.count, next = 0;
    uint64_t covered = 0;
    const Elf64_Shdr *section = NULL;
    for (size_t i = 0; i < symbols->count; i++) {
        uint64_t address = symbols->items[i].address, size = symbols->items[i].symbol->st_size;
        for (; next < known && binary->fragments.items[next].address <= address; next++)
            covered = MAXIMUM(covered, binary->fragments.items[next].address +
                                           binary->fragments.items[next].size);
        if (address < covered || size == 0 || !find_code_section(&binary->image, address, &section))
            continue;
        if (next < known)
            size = MINIMUM(size, binary->fragments.items[next].address - address);
        add_fragment(binary, section, address, size, NO_INDEX);
        covered = address + VECTOR_LAST(&binary->fragments).size;
    }
    VECTOR_SORT_BY_KEY(&binary->fragments);
}

void index_fragments(struct binary *binary)
{
    const struct image *image = &binary->image;
    size_t pages = ((image->code_end - image->code_start) >> FRAGMENT_PAGE_BITS) + 1;
    free(binary->first_fragment_of_page);
    binary->first_fragment_of_page = ALLOCATE(uint32_t, pages);
    uint32_t first = 0;
    for (size_t page = 0; page < pages; page++) {
        uint64_t start = image->code_start + (page << FRAGMENT_PAGE_BITS);
        while (first < binary->fragments.count &&
               binary->fragments.items[first].address + binary->fragments.items[first].size <=
                   start)
            first++;
        binary->first_fragment_of_page[page] = first;
    }
}

static void name_fragments(struct binary *binary, const symbol_vector *symbols)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const struct code_symbol *symbol = &symbols->items[i];
        uint32_t index = fragment_at(binary, symbol->address);
        if (index == NO_INDEX)
            continue;
        struct fragment *fragment = &binary->fragments.items[index];
        bool is_local = ELF64_ST_BIND(symbol->symbol->st_info) == STB_LOCAL;
        if (symbol->address != fragment->address) {
            VECTOR_PUSH(&binary->secondary_entries,
                        (struct secondary_entry){symbol->address, true, true});
        } else if (*symbol->name && (!fragment->name || (fragment->is_local && !is_local))) {
            fragment->name = symbol->name;
            fragment->is_local = is_local;
        }
    }
}

struct references {
    const struct binary *binary;
    bool is_jumped_to, is_called;
};

static void note_reference(void *context, uint64_t from, uint64_t to)
{
    struct references *found = context;
    struct insn insn;
    found->binary->arch->decode(code_at(found->binary, from), &insn);
    *(insn.kind == INSN_CALL && insn.target == to ? &found->is_called : &found->is_jumped_to) =
        true;
}

static bool only_jumps_to(const struct binary *binary, const struct fragment *parent,
                          const struct fragment *part)
{
    struct references found = {.binary = binary};
    binary->arch->scan((struct code){parent->bytes, parent->address, parent->size}, false,
                       part->address, part->address + part->size, note_reference, &found);
    return found.is_jumped_to && !found.is_called;
}

static bool looks_like_cold_part(const struct binary *binary, const struct fragment *fragment)
{
    return fragment->name ? strstr(fragment->name, ".cold") != NULL
                          : fde_starts_inside_frame(fragment_fde(binary, fragment));
}

/* The function into whose middle `part` jumps, or NO_INDEX. */
static uint32_t find_parent_by_jump(const struct binary *binary, const struct fragment *part)
{
    struct code code = {part->bytes, part->address, part->size};
    for (struct insn insn; code.size > 0; code = code_from(code, insn.size)) {
        binary->arch->decode(code, &insn);
        bool jumps = insn.kind == INSN_JUMP || insn.kind == INSN_BRANCH;
        uint32_t index = jumps ? fragment_at(binary, insn.target) : NO_INDEX;
        const struct fragment *home = index == NO_INDEX ? NULL : &binary->fragments.items[index];
        if (home && insn.target != home->address && home->fde != NO_INDEX &&
            !looks_like_cold_part(binary, home))
            return index;
    }
    return NO_INDEX;
}

/* Compilers write a cold part's unwind record right after that of its function. */
static bool is_cold_part(const struct binary *binary, const struct fragment *parent,
                         const struct fragment *part)
{
    if (parent->reason || part->reason || looks_like_cold_part(binary, parent))
        return false;
    if (parent->name && part->name) {
        size_t length = strlen(parent->name);
        if (strncmp(parent->name, part->name, length) == 0)
            return strncmp(part->name + length, ".cold", 5) == 0;
        if (!strstr(part->name, ".cold"))
            return false;
    } else if (part->name) {
        return false;
    }
    if (fde_starts_inside_frame(fragment_fde(binary, part))) {
        uint32_t home = find_parent_by_jump(binary, part);
        return home == NO_INDEX || &binary->fragments.items[home] == parent;
    }
    if (part == parent + 1 || bitmap_test(&binary->pointed_to, part->address))
        return false;
    return only_jumps_to(binary, parent, part);
}

/* mold sorts the unwind records by section, so a cold part's record need not follow its function's.
 */
static void adopt_stray_cold_parts(struct binary *binary, uint32_t *cold_part)
{
    struct fragment *fragments = binary->fragments.items;
    for (uint32_t i = 0; i < binary->fragments.count; i++) {
        if (fragments[i].function == NO_INDEX || cold_part[i] || fragments[i].fde == NO_INDEX ||
            !looks_like_cold_part(binary, &fragments[i]))
            continue;
        uint32_t parent = find_parent_by_jump(binary, &fragments[i]);
        if (parent != NO_INDEX && fragments[parent].function != NO_INDEX && !cold_part[parent] &&
            is_cold_part(binary, &fragments[parent], &fragments[i])) {
            cold_part[parent] = i + 1;
            fragments[i].function = NO_INDEX;
        }
    }
}

static void adopt_inferred_cold_parts(struct binary *binary, const cold_part_vector *inferred,
                                      uint32_t *cold_part)
{
    for (size_t i = 0; i < inferred->count; i++) {
        uint32_t parent = fragment_at(binary, inferred->items[i].parent),
                 part = fragment_at(binary, inferred->items[i].part);
        if (parent == NO_INDEX || part == NO_INDEX || cold_part[parent] || cold_part[part] ||
            binary->fragments.items[parent].function == NO_INDEX ||
            binary->fragments.items[part].reason)
            continue;
        cold_part[parent] = part + 1;
        binary->fragments.items[part].function = NO_INDEX;
    }
}

/* Without unwind records, a cold part follows from its name. Local names may repeat, so the
 * function must also jump to it. */
static void adopt_named_cold_parts(struct binary *binary, uint32_t *cold_part)
{
    struct fragment *fragments = binary->fragments.items;
    VECTOR(struct sort_entry) parts = {0}; /* by a hash of their functions' names */
    for (uint32_t i = 0; i < binary->fragments.count; i++) {
        const char *name = fragments[i].fde == NO_INDEX ? fragments[i].name : NULL;
        const char *suffix = name ? strstr(name, ".cold") : NULL;
        if (!suffix || fragments[i].reason)
            continue;
        fragments[i].traits |= FRAGMENT_NO_ENTRY;
        VECTOR_PUSH(&parts, (struct sort_entry){hash_bytes(name, (size_t)(suffix - name)), i});
    }
    VECTOR_SORT_BY_KEY(&parts);
    for (uint32_t i = 0; parts.count > 0 && i < binary->fragments.count; i++) {
        const struct fragment *parent = &fragments[i];
        if (!parent->name || parent->fde != NO_INDEX || parent->reason ||
            (parent->traits & FRAGMENT_NO_ENTRY))
            continue;
        uint64_t key = hash_bytes(parent->name, strlen(parent->name));
        for (size_t k = COUNT_BELOW(parts.items, parts.count, key);
             k < parts.count && parts.items[k].key == key && !cold_part[i]; k++) {
            struct fragment *part = &fragments[parts.items[k].index];
            if (part->function != NO_INDEX && only_jumps_to(binary, parent, part)) {
                cold_part[i] = parts.items[k].index + 1;
                part->function = NO_INDEX;
            }
        }
    }
    VECTOR_FREE(&parts);
}

static void form_functions(struct binary *binary, const cold_part_vector *inferred)
{
    struct fragment *fragments = binary->fragments.items;
    uint32_t *cold_part = ALLOCATE(uint32_t, binary->fragments.count); /* plus one */
    uint32_t parent = NO_INDEX;
    for (uint32_t fde = 0; fde < binary->frames.fdes.count; fde++) {
        uint32_t part = fragment_at(binary, binary->frames.fdes.items[fde].start);
        if (part == NO_INDEX || fragments[part].fde != fde) {
            parent = NO_INDEX;
        } else if (parent != NO_INDEX &&
                   is_cold_part(binary, &fragments[parent], &fragments[part])) {
            cold_part[parent] = part + 1;
            fragments[part].function = NO_INDEX;
            parent = NO_INDEX;
        } else {
            parent = part;
        }
    }
    adopt_stray_cold_parts(binary, cold_part);
    adopt_named_cold_parts(binary, cold_part);
    adopt_inferred_cold_parts(binary, inferred, cold_part);
    for (uint32_t i = 0; i < binary->fragments.count; i++)
        if (fragments[i].function != NO_INDEX)
            VECTOR_PUSH(&binary->functions,
                        (struct function){{i, cold_part[i] - 1}, .reason = fragments[i].reason});
    for (uint32_t i = 0; i < binary->functions.count; i++)
        for (unsigned part = 0; part < part_count(&binary->functions.items[i]); part++) {
            struct fragment *fragment = &fragments[binary->functions.items[i].fragments[part]];
            fragment->function = i;
            fragment->is_cold_part = part > 0;
        }
    free(cold_part);
}

/* An LSDA with its own LPStart may have landing pads in another fragment, as when clang splits a
 * function. They are recorded here, because the graph of their owner may never be built. */
static void find_distant_landing_pads(struct binary *binary)
{
    struct exception_table table = {0};
    for (size_t i = 0; i < binary->frames.fdes.count; i++) {
        const struct fde *fde = &binary->frames.fdes.items[i];
        if (!fde->lsda)
            continue;
        struct cursor in = image_bytes_at(&binary->image, fde->lsda);
        if (in.size == 0 || in.data[0] == DW_EH_PE_omit)
            continue;
        exceptions_read(&table, in, fde->lsda, fde->start); /* a bad one keeps its sites so far */
        for (size_t k = 0; k < table.sites.count; k++)
            bitmap_set(&binary->referenced, table.sites.items[k].landing_pad);
    }
    exceptions_free(&table);
}

void discover_functions(struct binary *binary)
{
    symbol_vector symbols = {0};
    collect_symbols(binary, &binary->image.symtab, &symbols);
    collect_symbols(binary, &binary->image.dynsym, &symbols);
    VECTOR_SORT_BY_KEY(&symbols);
    bitmap_set(&binary->pointed_to, binary->image.header->e_entry);
    find_distant_landing_pads(binary);
    add_unwind_records(binary);
    add_symbols_without_records(binary, &symbols);
    index_fragments(binary);
    u64_vector entries = {0};
    cold_part_vector cold_parts = {0};
    for (size_t i = 0; i < symbols.count; i++)
        VECTOR_PUSH(&entries, symbols.items[i].address);
    infer_functions(binary, &entries, &cold_parts);
    name_fragments(binary, &symbols);
    find_address_references(binary);
    form_functions(binary, &cold_parts);
    VECTOR_FREE(&entries);
    VECTOR_FREE(&cold_parts);
    VECTOR_FREE(&symbols);
}
