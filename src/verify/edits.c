/* Rule 3 for the loaded bytes: each one that changed belongs to a patch, a vtable entry, a hook of
 * the counting runtime, the order of the symbols' names or a known edit of a header. */
#include "base/sort.h"
#include "verify/allocator.h"
#include "verify/names.h"
#include "verify/symbols.h"

enum { WORD = 8 };

struct changed_entry {
    uint64_t emitted, old; /* the values */
    uint64_t address;
};

struct editor {
    struct checker *c;
    const struct verifier *v;
    struct cursor build_id;
    size_t dynamic_size;         /* of the entries that check_dynamic_section has compared */
    uint64_t open_relay;         /* a patch in padding that no short jump has led to yet, or 0 */
    bool has_init, has_fini;     /* the hooks that were found */
    struct symbol_table ordered; /* from check_dynamic_names */
    VECTOR(struct changed_entry) entries;
};

static bool is_padding(const struct verifier *v, uint64_t address, size_t size)
{
    struct code code = old_code_at(v, address);
    for (struct insn insn; code.address < address + size; code = code_from(code, insn.size)) {
        v->arch->decode(code, &insn);
        if (insn.kind != INSN_NOP && (insn.kind != INSN_TRAP || insn.size != 1))
            return false;
    }
    return true;
}

/* Returns its size, or 0 if the output has no jump there. */
static size_t read_patch(const struct verifier *v, uint64_t address, uint64_t *target)
{
    struct code code = executable_code_at(&v->output, address), rest = code;
    if (v->patterns->read_distant_patch && v->patterns->read_distant_patch(&rest, target)) {
        struct code landing = executable_code_at(&v->output, *target);
        bool lands = is_new_code(v, *target) && v->patterns->read_distant_landing(&landing);
        *target = landing.address;
        return lands ? code.size - rest.size : 0;
    }
    struct insn jump;
    v->arch->decode(code, &jump);
    *target = jump.target;
    return jump.kind == INSN_JUMP ? jump.size : 0;
}

static bool leads_to_copy(struct editor *e, uint64_t target, uint64_t original)
{
    struct veneer veneer;
    return is_new_code(e->v, skip_veneers(e->c, target, &veneer)) &&
           stands_for(e->c, target, original);
}

/* Where a long jump does not fit, a short one leads to a relay: a long jump in the padding before
 * the function. */
static bool is_valid_patch(struct editor *e, uint64_t address, size_t size, uint64_t target)
{
    if (is_new_code(e->v, target)) {
        if (leads_to_copy(e, target, address))
            return true;
        if (e->open_relay || !is_padding(e->v, address, size))
            return false;
        e->open_relay = address;
        return true;
    }
    uint64_t relay = target;
    size_t relay_size = relay < address ? read_patch(e->v, relay, &target) : 0;
    if (!relay_size || !is_padding(e->v, relay, relay_size) || !leads_to_copy(e, target, address))
        return false;
    e->open_relay = e->open_relay == relay ? 0 : e->open_relay;
    return true;
}

/* An indirect jump or call has to land on the marker, so a patch comes after it. */
static bool replaces_marker(const struct verifier *v, uint64_t address)
{
    return starts_with_marker(v, address) && !starts_with_marker(v, address - sizeof(uint32_t));
}

/* A patch may start with bytes that the original has too. Returns its end, or 0. */
static uint64_t take_patch(struct editor *e, uint64_t lowest, uint64_t changed)
{
    const struct verifier *v = e->v;
    uint64_t step = v->arch->insn_alignment, target;
    for (uint64_t back = changed % step; back < v->patterns->call_size && back <= changed - lowest;
         back += step) {
        uint64_t address = changed - back;
        size_t size = read_patch(v, address, &target);
        if (size > back && size <= old_code_at(v, address).size && !replaces_marker(v, address) &&
            is_valid_patch(e, address, size, target)) {
            bitmap_set_range(&v->inside_patches, address + 1, address + size);
            v->verdict->patches += is_new_code(v, target);
            e->c->met_bad_fold = false;
            return address + size;
        }
    }
    return 0;
}

/* Whether the runtime's initializer or finalizer takes the place of `old`, and goes on to it. */
static bool take_hook(struct editor *e, bool is_init, uint64_t old, uint64_t emitted)
{
    const struct runtime *runtime = &e->v->runtime;
    const struct descriptor *d = &runtime->descriptor;
    bool *is_hooked = is_init ? &e->has_init : &e->has_fini;
    uint64_t onward = (uint64_t)(is_init ? d->init : d->fini);
    if (!e->v->verdict->is_counting || *is_hooked ||
        emitted != runtime->address + (is_init ? d->on_init : d->on_fini) ||
        onward != (old ? old - runtime->address : 0))
        return false;
    *is_hooked = true;
    return true;
}

/* A missing DT_INIT or DT_FINI takes the place of a spare entry, or of one that loaders ignore. */
static bool is_dynamic_hook(struct editor *e, Elf64_Dyn old, Elf64_Dyn emitted)
{
    bool is_added = (old.d_tag == DT_NULL || old.d_tag == DT_RELACOUNT || old.d_tag == DT_SYMENT) &&
                    !image_dynamic(&e->v->input, emitted.d_tag);
    return (emitted.d_tag == DT_INIT || emitted.d_tag == DT_FINI) &&
           (is_added || old.d_tag == emitted.d_tag) &&
           take_hook(e, emitted.d_tag == DT_INIT, is_added ? 0 : old.d_un.d_ptr,
                     emitted.d_un.d_ptr);
}

static bool check_dynamic_section(struct editor *e)
{
    const struct image *input = &e->v->input, *output = &e->v->output;
    if (has_new_string_table(e->v))
        return (e->dynamic_size = check_allocator_dependency(e->c)) > 0;
    Elf64_Dyn old = {.d_tag = DT_NEEDED};
    for (size_t i = 0; i < MINIMUM(input->dynamic_count, output->dynamic_count); i++) {
        old = old.d_tag == DT_NULL ? old : input->dynamic[i];
        Elf64_Dyn emitted = output->dynamic[i];
        if (memcmp(&old, &emitted, sizeof old) != 0 && !leads_to_symbol_table(&old, &emitted) &&
            !is_dynamic_hook(e, old, emitted))
            return violate(e->c, VERIFY_EDITS,
                           image_segment(input, PT_DYNAMIC)->p_vaddr + i * sizeof old,
                           "an entry of the dynamic section was changed");
        e->dynamic_size += sizeof old;
        if (emitted.d_tag == DT_NULL)
            break;
    }
    return true;
}

/* The word at `address` holds a pointer, or is the addend of a pointer's relocation. */
static bool take_pointer(struct editor *e, const Elf64_Shdr *section, uint64_t address)
{
    const struct verifier *v = e->v;
    struct cursor old = image_bytes_at(&v->input, address),
                  emitted = image_bytes_at(&v->output, address);
    uint64_t pointer = address, old_value, offset, new_value = cursor_u64(&emitted);
    if (section->sh_type == SHT_RELA) {
        struct cursor relocation =
            image_bytes_at(&v->input, address - offsetof(Elf64_Rela, r_addend));
        pointer = cursor_u64(&relocation);
    }
    if (emitted.failed || !read_pointer(&v->input, &v->relocations, pointer, &old_value, &offset) ||
        v->input.data + offset != old.data)
        return false;
    if (is_new_code(v, new_value)) {
        VECTOR_PUSH(&e->entries, (struct changed_entry){new_value, old_value, pointer});
        return true;
    }
    const Elf64_Shdr *array = image_section_at(&v->input, pointer);
    return array && array->sh_addr == pointer &&
           (array->sh_type == SHT_INIT_ARRAY || array->sh_type == SHT_FINI_ARRAY) &&
           take_hook(e, array->sh_type == SHT_INIT_ARRAY, old_value, new_value);
}

/* Sections get new numbers when those for the linker are dropped. */
static bool is_renumbered_symbol(const struct verifier *v, uint64_t offset)
{
    size_t index = offset / sizeof(Elf64_Sym), field = offset % sizeof(Elf64_Sym);
    if (field - offsetof(Elf64_Sym, st_shndx) >= sizeof(Elf64_Section) ||
        index >= MINIMUM(v->input.dynsym.count, v->output.dynsym.count))
        return false;
    Elf64_Section old = v->input.dynsym.symbols[index].st_shndx,
                  emitted = v->output.dynsym.symbols[index].st_shndx;
    if (old == SHN_UNDEF || old >= v->input.section_count || emitted == SHN_UNDEF ||
        emitted >= SHN_LORESERVE)
        return false;
    return !(v->input.sections[old].sh_flags & SHF_ALLOC) ||
           (emitted < v->output.section_count &&
            v->output.sections[emitted].sh_addr == v->input.sections[old].sh_addr);
}

/* Whether another check covers the input's byte, or it may hold anything. */
static bool is_header_edit(const struct editor *e, const uint8_t *old)
{
    const struct image *input = &e->v->input;
    uintptr_t at = (uintptr_t)old;
    return at - (uintptr_t)input->data < sizeof(Elf64_Ehdr)
               ? image_bytes_at(&e->v->output, input->start).data == e->v->output.data
               : at - (uintptr_t)e->build_id.data < e->build_id.size ||
                     at - (uintptr_t)input->dynamic < e->dynamic_size;
}

/* Returns the end of the edit that holds the changed byte, or 0 after a violation. */
static uint64_t take_edit(struct editor *e, const Elf64_Shdr *section, uint64_t lowest,
                          struct code old, struct code emitted)
{
    const struct verifier *v = e->v;
    uint64_t address = old.address, word = address - address % WORD;
    bool is_code = section && section_is_code(section);
    const uint8_t *name_end = e->ordered.names != v->input.dynsym.names
                                  ? end_of_name_edit(&v->input.dynsym, old.bytes)
                                  : NULL;
    if (name_end)
        return address + MINIMUM((size_t)(name_end - old.bytes), old.size);
    /* strip zeroes what no section covers. */
    if (is_header_edit(e, old.bytes) || (!section && !*emitted.bytes) ||
        (section && section->sh_type == SHT_DYNSYM &&
         is_renumbered_symbol(v, address - section->sh_addr)))
        return address + 1;
    uint64_t end = is_code ? take_patch(e, lowest, address) : 0;
    if (end)
        return end;
    if (section && word >= lowest && take_pointer(e, section, word))
        return word + WORD;
    if (is_code)
        violate(e->c, VERIFY_EDITS, address,
                "original code was changed, and not to a jump to its copy");
    else
        violate(e->c, VERIFY_EDITS, address, "a byte of %s was changed",
                section ? image_section_name(&v->input, section) : "the original");
    return 0;
}

static size_t count_equal_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
    size_t count = 0;
    for (size_t block = 4096; block >= WORD; block /= 8)
        while (size - count >= block && memcmp(a + count, b + count, block) == 0)
            count += block;
    while (count < size && a[count] == b[count])
        count++;
    return count;
}

/* The first offset from `offset` on at which the two differ, or their size. */
static size_t find_difference(const struct verifier *v, struct code a, struct code b, size_t offset)
{
    for (size_t equal = SPILL_STEP; equal == SPILL_STEP; offset += equal) {
        equal = count_equal_bytes(a.bytes + offset, b.bytes + offset,
                                  MINIMUM(a.size - offset, SPILL_STEP));
        spill_visit(v->spill, equal);
    }
    return offset;
}

/* check_headers has confirmed that the output loads all of it. */
static bool check_segment(struct editor *e, const Elf64_Phdr *segment)
{
    const struct verifier *v = e->v;
    struct code old = {v->input.data + segment->p_offset, segment->p_vaddr, segment->p_filesz};
    struct code emitted = {image_bytes_at(&v->output, old.address).data, old.address, old.size};
    const Elf64_Shdr *section = NULL;
    for (uint64_t done = 0; done < old.size;) {
        size_t offset = find_difference(v, old, emitted, done);
        uint64_t address = old.address + offset;
        if (offset == old.size)
            break;
        if (!section || address - section->sh_addr >= section->sh_size)
            section = image_section_at(&v->input, address);
        uint64_t end = take_edit(e, section, old.address + done, code_from(old, offset),
                                 code_from(emitted, offset));
        if (!end)
            return false;
        done = end - old.address;
    }
    return true;
}

static bool check_hooks(struct editor *e)
{
    const struct verifier *v = e->v;
    const struct descriptor *d = &v->runtime.descriptor;
    uint64_t old_entry = v->input.header->e_entry, new_entry = v->output.header->e_entry;
    bool starts = d->entry ? new_entry == v->runtime.address + d->on_entry && !e->has_init &&
                                 v->runtime.address + (uint64_t)d->entry == old_entry
                           : new_entry == old_entry && e->has_init;
    return (starts && (e->has_init || !d->init) && (e->has_fini || !d->fini)) ||
           violate(e->c, VERIFY_EDITS, old_entry,
                   "the counting runtime does not lead to the original's start and end");
}

static void mark_vtables(const struct symbol_table *table, const struct bitmap *in_vtable)
{
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol_name(table, symbol);
        if (strncmp(name, "_ZTV", 4) == 0 || strncmp(name, "_ZTC", 4) == 0)
            bitmap_set_range(in_vtable, symbol->st_value, symbol->st_value + symbol->st_size);
    }
}

/* Pointers to one function must stay equal, and pointers to two must stay different. */
static bool check_entry_values(struct editor *e, const struct bitmap *in_vtable,
                               const struct bitmap *retargeted)
{
    VECTOR_SORT_BY_KEY(&e->entries);
    for (size_t i = 0; i < e->entries.count; i++) {
        const struct changed_entry *entry = &e->entries.items[i];
        bool is_repeat = i > 0 && entry[-1].emitted == entry->emitted;
        if (!bitmap_test(in_vtable, entry->address))
            return violate(e->c, VERIFY_EDITS, entry->address,
                           "a function pointer outside the vtables was changed");
        bool is_right = is_repeat || (stands_for(e->c, entry->emitted, entry->old) &&
                                      keeps_marker(e->v, entry->emitted, entry->old));
        e->c->met_bad_fold = false; /* a folded function keeps its entries */
        if (!is_right)
            return violate(e->c, VERIFY_EDITS, entry->address,
                           "a vtable entry leads to another function");
        if (is_repeat ? entry[-1].old != entry->old : bitmap_test(retargeted, entry->old))
            return violate(e->c, VERIFY_EDITS, entry->address,
                           "vtable entries no longer compare as the original's do");
        bitmap_set(retargeted, entry->old);
    }
    return true;
}

static void check_unchanged_pointer(struct editor *e, const struct bitmap *retargeted,
                                    uint64_t address, uint64_t value)
{
    if (bitmap_test(retargeted, value))
        violate(e->c, VERIFY_EDITS, address,
                "a function has its old address here, and a new one in a vtable");
}

static void check_no_pointer_remains(struct editor *e, const struct bitmap *retargeted)
{
    const struct image *input = &e->v->input;
    struct bitmap changed = bitmap_make(input->start, input->end);
    for (size_t i = 0; i < e->entries.count; i++)
        bitmap_set(&changed, e->entries.items[i].address);
    for (size_t i = 0; i < e->v->relocations.count; i++) {
        const struct relocation *relocation = &e->v->relocations.items[i];
        if (relocation->kind == RELOCATION_RELATIVE && !bitmap_test(&changed, relocation->address))
            check_unchanged_pointer(e, retargeted, relocation->address, relocation->value);
    }
    for (size_t i = 1; i < input->dynsym.count; i++)
        if (input->dynsym.symbols[i].st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(input->dynsym.symbols[i].st_info) != STT_TLS)
            check_unchanged_pointer(e, retargeted,
                                    input->sections[input->dynsym.section].sh_addr +
                                        i * sizeof(Elf64_Sym),
                                    input->dynsym.symbols[i].st_value);
    for (uint32_t i = 1; !image_is_relocatable(input) && i < input->section_count; i++) {
        const Elf64_Shdr *section = &input->sections[i];
        if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC) ||
            section_is_code(section))
            continue;
        for (uint64_t at = -section->sh_addr % WORD; at + WORD <= section->sh_size; at += WORD)
            if (!bitmap_test(&changed, section->sh_addr + at))
                check_unchanged_pointer(e, retargeted, section->sh_addr + at,
                                        load_u64(input->data + section->sh_offset + at));
    }
    bitmap_free(&changed);
}

static void check_vtable_entries(struct editor *e)
{
    const struct image *input = &e->v->input;
    struct bitmap in_vtable = bitmap_make(input->start, input->end);
    struct bitmap retargeted = bitmap_make(input->code_start, input->code_end);
    mark_vtables(input->symtab.count ? &input->symtab : &input->dynsym, &in_vtable);
    for (const Elf64_Shdr *section = input->sections;
         section < input->sections + input->section_count; section++)
        if (section_is_constructor_array(section))
            bitmap_set_range(&in_vtable, section->sh_addr, section->sh_addr + section->sh_size);
    if (check_entry_values(e, &in_vtable, &retargeted))
        check_no_pointer_remains(e, &retargeted);
    e->v->verdict->vtable_entries = e->entries.count;
    bitmap_free(&in_vtable);
    bitmap_free(&retargeted);
}

void check_edits(struct checker *c)
{
    const struct image *input = &c->v->input;
    struct editor e = {c, c->v, image_build_id(input), .dynamic_size = 0};
    bool ok = check_dynamic_names(c, &e.ordered) && check_dynamic_section(&e) &&
              check_symbol_tables(c, &e.ordered);
    for (uint32_t i = 0; ok && i < input->segment_count; i++)
        if (input->segments[i].p_type == PT_LOAD && input->segments[i].p_filesz)
            ok = check_segment(&e, &input->segments[i]);
    if (e.open_relay)
        violate(c, VERIFY_EDITS, e.open_relay, "a jump in the original's padding leads elsewhere");
    if (ok && c->v->verdict->is_counting)
        check_hooks(&e);
    if (ok && e.entries.count > 0)
        check_vtable_entries(&e);
    VECTOR_FREE(&e.entries);
}
