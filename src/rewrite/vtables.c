/* The language gives a program no way to read a virtual table's slot. Compilers do compare one with
 * a function's address, to guess a call's target, so a function whose address is seen anywhere else
 * keeps its slots. A table is known by its symbol or, without one, by its type information (Itanium
 * C++ ABI, sections 2.5.2 and 2.9.5). */
#include "rewrite/vtables.h"

#include "base/sort.h"
#include "rewrite/scan.h"

enum { WORD = 8, LARGEST_OBJECT = 1 << 24 };

struct table_finder {
    const struct program *program;
    const struct image *image;
    struct bitmap in_table, referred_to;
    VECTOR(struct retargeted_slot) pointers; /* every aligned one to code */
};

static void mark_named_tables(struct table_finder *f, const struct symbol_table *symbols)
{
    for (size_t i = 1; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol_name(symbols, symbol);
        if (strncmp(name, "_ZTV", 4) == 0 || strncmp(name, "_ZTC", 4) == 0)
            bitmap_set_range(&f->in_table, symbol->st_value, symbol->st_value + symbol->st_size);
    }
}

static bool pointer_at(const struct table_finder *f, uint64_t address, uint64_t *value)
{
    uint64_t offset;
    return read_pointer(f->image, &f->program->slots, address, value, &offset) &&
           *value > f->image->start && *value < f->image->end;
}

static const char *symbol_at(const struct table_finder *f, uint64_t address)
{
    const struct slot *slot = find_slot(&f->program->slots, address);
    return slot && slot->kind == SLOT_SYMBOL
               ? symbol_name(&f->image->dynsym, &f->image->dynsym.symbols[slot->symbol])
               : "";
}

/* Type information is itself an object of a class in __cxxabiv1. */
static bool points_to_type_information(const struct table_finder *f, uint64_t address)
{
    static const char NAMESPACE[] = "N10__cxxabiv1";
    uint64_t object, table, type, name;
    if (!pointer_at(f, address, &object))
        return strncmp(symbol_at(f, address), "_ZTI", 4) == 0;
    const char *symbol = symbol_at(f, object);
    if (*symbol)
        return strncmp(symbol, "_ZTV", 4) == 0 &&
               strncmp(symbol + 4, NAMESPACE, strlen(NAMESPACE)) == 0;
    if (!pointer_at(f, object, &table) || !pointer_at(f, table - WORD, &type) ||
        !pointer_at(f, type + WORD, &name))
        return false;
    struct cursor text = image_bytes_at(f->image, name);
    return text.size > strlen(NAMESPACE) && memcmp(text.data, NAMESPACE, strlen(NAMESPACE)) == 0;
}

static bool starts_table(const struct table_finder *f, uint64_t address)
{
    struct cursor in = image_bytes_at(f->image, address - 2ULL * WORD);
    uint64_t offset_to_top = cursor_u64(&in);
    return !in.failed && -offset_to_top < LARGEST_OBJECT &&
           points_to_type_information(f, address - WORD);
}

static void note_reference(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    (void)from;
    (void)worker;
    bitmap_set(&((struct table_finder *)context)->referred_to, to);
}

static bool is_referred_to(const struct table_finder *f, uint64_t start, uint64_t slot)
{
    return bitmap_any(&f->referred_to, start, slot + WORD);
}

static bool holds_imported_method(const struct table_finder *f, uint64_t address)
{
    const char *name = symbol_at(f, address);
    return strncmp(name, "_ZN", 3) == 0 || strcmp(name, "__cxa_pure_virtual") == 0;
}

/* What follows a table could be taken for more of it, but is then referred to from somewhere. */
static void mark_typed_tables(struct table_finder *f)
{
    bool is_in_table = false, has_scanned = false;
    uint64_t previous = 0;
    for (size_t i = 0; i < f->pointers.count; i++) {
        uint64_t address = f->pointers.items[i].address, start = address;
        while (start > previous + WORD && holds_imported_method(f, start - WORD))
            start -= WORD;
        is_in_table = start == previous + WORD ? is_in_table && !is_referred_to(f, start, address)
                                               : starts_table(f, start);
        if (is_in_table && !has_scanned)
            scan_code(f->program, NULL, address, VECTOR_LAST(&f->pointers).address + WORD,
                      note_reference, f);
        has_scanned |= is_in_table;
        if (is_in_table)
            bitmap_set(&f->in_table, address);
        previous = address;
    }
}

static void add_pointer(struct table_finder *f, uint64_t address, uint64_t offset, uint64_t value)
{
    bitmap_set(&f->referred_to, value);
    if (value >= f->image->code_start && value < f->image->code_end)
        VECTOR_PUSH(&f->pointers, (struct retargeted_slot){address, offset, value});
}

static void find_pointers_to_code(struct table_finder *f)
{
    const struct image *image = f->image;
    for (size_t i = 0; image_is_relocatable(image) && i < f->program->slots.count; i++) {
        const struct slot *slot = &f->program->slots.items[i];
        if (slot->kind == SLOT_RELATIVE)
            add_pointer(f, slot->address, slot->value_offset, slot->value);
    }
    for (uint32_t i = 1; !image_is_relocatable(image) && i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC) ||
            section_is_code(section) || section->sh_addr % WORD)
            continue;
        for (uint64_t at = 0; at + WORD <= section->sh_size; at += WORD)
            add_pointer(f, section->sh_addr + at, section->sh_offset + at,
                        load_u64(image->data + section->sh_offset + at));
    }
    VECTOR_SORT_BY_KEY(&f->pointers);
}

void retarget_virtual_tables(struct rewrite *rw)
{
    struct program *program = &rw->program;
    struct table_finder f = {program,
                             &program->image,
                             bitmap_make(program->image.start, program->image.end),
                             bitmap_make(program->image.start, program->image.end),
                             {0}};
    find_pointers_to_code(&f);
    mark_named_tables(&f, f.image->symtab.count ? &f.image->symtab : &f.image->dynsym);
    if (f.image->symtab.count == 0)
        mark_typed_tables(&f);
    for (size_t i = 0; i < f.pointers.count; i++)
        if (!bitmap_test(&f.in_table, f.pointers.items[i].address))
            bitmap_set(&program->address_taken, f.pointers.items[i].original);
    for (size_t i = 0; i < f.pointers.count; i++) {
        const struct retargeted_slot *slot = &f.pointers.items[i];
        struct function *function = function_at(program, slot->original);
        if (function && representative(program, function)->copy &&
            slot->original == function_address(program, function) &&
            !bitmap_test(&program->address_taken, slot->original)) {
            VECTOR_PUSH(&rw->slots, *slot);
            function->has_retargeted_slots = true;
        }
    }
    bitmap_free(&f.in_table);
    bitmap_free(&f.referred_to);
    VECTOR_FREE(&f.pointers);
}
