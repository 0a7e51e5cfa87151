#include "rewrite/emit/name_order.h"

#include "base/sort.h"
#include "elf/dynamic_names.h"

/* With fewer look-ups or a smaller table, the loader gains microseconds. */
enum { FEWEST_LOOKUPS = 1000, SMALLEST_TABLE = 128 << 10 };

static const uint32_t UNREAD = UINT32_MAX;

/* The bytes up to and including a zero. Names that are its suffixes move with it. */
struct string {
    uint64_t offset;
    uint32_t size, new_offset;
    uint32_t rank; /* or UNREAD */
    bool is_fixed; /* something other than a symbol may refer to it */
};

struct orderer {
    const struct symbol_table *dynsym;
    VECTOR(struct string) strings;
    uint32_t ranked;
};

static void split_table(struct orderer *o)
{
    for (size_t offset = 0; offset < o->dynsym->names_size; offset += VECTOR_LAST(&o->strings).size)
        VECTOR_PUSH(&o->strings,
                    (struct string){offset, (uint32_t)strlen(o->dynsym->names + offset) + 1,
                                    .rank = UNREAD, .is_fixed = offset == 0});
}

/* NULL past the end of the table. */
static struct string *string_at(const struct orderer *o, uint64_t offset)
{
    return offset < o->dynsym->names_size
               ? &o->strings.items[COUNT_BELOW(o->strings.items, o->strings.count, offset + 1) - 1]
               : NULL;
}

static void rank_symbol(struct orderer *o, size_t index)
{
    struct string *string =
        index && index < o->dynsym->count ? string_at(o, o->dynsym->symbols[index].st_name) : NULL;
    if (string && string->rank == UNREAD)
        string->rank = o->ranked++;
}

static void rank_relocated_symbols(struct orderer *o, const struct image *image)
{
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (section->sh_type != SHT_RELA || !(section->sh_flags & SHF_ALLOC))
            continue;
        struct cursor in = image_section_bytes(image, section);
        for (const uint8_t *entry; (entry = cursor_bytes(&in, sizeof(Elf64_Rela)));)
            rank_symbol(o, ELF64_R_SYM(load_u64(entry + offsetof(Elf64_Rela, r_info))));
    }
}

/* The loader compares these with the names that other modules ask for. */
static void rank_functions_that_ran(struct orderer *o, const struct plan *plan)
{
    for (size_t i = 1; i < o->dynsym->count; i++)
        if (planned(plan, function_at(plan->binary, o->dynsym->symbols[i].st_value)))
            rank_symbol(o, i);
}

/* The strings between two fixed ones change places only with each other. */
static void assign_offsets(struct orderer *o)
{
    struct sort_entry *order = ALLOCATE(struct sort_entry, o->strings.count);
    uint64_t stretch = 0;
    for (uint32_t i = 0; i < o->strings.count; i++) {
        const struct string *string = &o->strings.items[i];
        stretch = string->is_fixed ? i : stretch;
        order[i] = (struct sort_entry){
            stretch << 32 | (string->is_fixed ? 0 : MINIMUM(string->rank, UNREAD - 1) + 1), i};
    }
    sort_by_key(order, o->strings.count, sizeof *order);
    for (uint32_t i = 0, offset = 0; i < o->strings.count; i++) {
        struct string *string = &o->strings.items[order[i].index];
        string->new_offset = offset;
        offset += string->size;
    }
    free(order);
}

static void write_tables(const struct orderer *o, const struct extension *output)
{
    char *names = extension_view(output, o->dynsym->names);
    for (size_t i = 0; i < o->strings.count; i++) {
        const struct string *string = &o->strings.items[i];
        memcpy(names + string->new_offset, o->dynsym->names + string->offset, string->size);
    }
    Elf64_Sym *symbols = extension_view(output, o->dynsym->symbols);
    for (Elf64_Sym *symbol = symbols; symbol < symbols + o->dynsym->count; symbol++) {
        const struct string *string = string_at(o, symbol->st_name);
        if (string)
            symbol->st_name += string->new_offset - (uint32_t)string->offset;
    }
}

void order_symbol_names(struct emitter *e)
{
    const struct image *image = &e->binary->image;
    const struct rewrite_settings *settings = e->plan->settings;
    struct orderer o = {.dynsym = &image->dynsym};
    u32_vector fixed = {0};
    /* A program binds its own symbols at link time, so nearly all of its names are read anyway. */
    if (!image_segment(image, PT_INTERP) &&
        (o.dynsym->names_size >= SMALLEST_TABLE || settings->shuffle_seed) &&
        list_other_name_offsets(image, &fixed)) {
        split_table(&o);
        rank_relocated_symbols(&o, image);
    }
    if (o.ranked >= (settings->shuffle_seed ? 1 : FEWEST_LOOKUPS)) {
        for (size_t i = 0; i < fixed.count; i++)
            string_at(&o, fixed.items[i])->is_fixed = true;
        rank_functions_that_ran(&o, e->plan);
        assign_offsets(&o);
        write_tables(&o, e->output);
    }
    VECTOR_FREE(&o.strings);
    VECTOR_FREE(&fixed);
}
