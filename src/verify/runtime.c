/* Rule 1 for a counting file's runtime: it equals the built-in one, and its descriptor describes
 * this file. */
#include "elf/sections.h"
#include "verify/checker.h"

static uint64_t from_runtime(const struct verifier *v, int64_t distance)
{
    return v->runtime.address + (uint64_t)distance;
}

static bool is_built_in_runtime(const struct verifier *v, struct cursor found)
{
    const struct runtime_blob *blob = v->arch->runtime;
    size_t size = (size_t)(blob->end - blob->start), rest = sizeof(struct descriptor);
    return found.size == size && size > rest &&
           memcmp(found.data, blob->start, offsetof(struct descriptor, image_start)) == 0 &&
           memcmp(found.data + rest, blob->start + rest, size - rest) == 0;
}

static bool is_all_zero(struct cursor bytes)
{
    while (cursor_left(&bytes) > 0)
        if (cursor_u8(&bytes))
            return false;
    return true;
}

/* The segment holds the copies, zeros, and the runtime. */
static bool follows_copies(const struct verifier *v, size_t size)
{
    uint64_t text_end = v->new_text.address + v->new_text.size;
    struct cursor rest = image_bytes_at(&v->output, text_end - 1);
    cursor_u8(&rest);
    return is_all_zero(cursor_slice(&rest, v->runtime.address - text_end)) && !rest.failed &&
           cursor_left(&rest) == size && v->runtime.address % RUNTIME_STATE == 0;
}

static bool has_zeroed_state(struct verifier *v)
{
    enum { LEVEL_LIMIT = 12 };
    struct runtime *runtime = &v->runtime;
    const struct descriptor *d = &runtime->descriptor;
    uint64_t state = runtime->address + RUNTIME_STATE, slot = runtime->address + RUNTIME_SLOT;
    const Elf64_Phdr *segment = image_segment_at(&v->output, state);
    if (!segment || segment->p_vaddr != state || !is_all_zero(image_bytes_at(&v->output, state)) ||
        d->levels == 0 || d->levels > LEVEL_LIMIT || d->slot_size > segment->p_memsz ||
        slot + align_up(d->slot_size, RUNTIME_STATE) > state + segment->p_memsz ||
        d->table_offset < SLOT_SITES || d->table_offset > d->counters_offset ||
        d->counters_offset > d->slot_size || d->table_offset % sizeof(struct target_entry) != 0 ||
        d->counters_offset - d->table_offset !=
            target_table_entries(d->levels) * sizeof(struct target_entry))
        return false;
    runtime->sites = (struct address_span){slot + SLOT_SITES, slot + d->table_offset};
    runtime->counters = (struct address_span){slot + d->counters_offset, slot + d->slot_size};
    runtime->used = bitmap_make(slot / 8, runtime->counters.end / 8 + 1);
    return true;
}

/* They follow the tables: the profile's head, the pattern of its name, and the build id. The head
 * starts with its identity, whose last word is a hash of the rest. */
static bool has_constants(struct verifier *v)
{
    const struct descriptor *d = &v->runtime.descriptor;
    uint64_t start = from_runtime(v, d->head);
    if (!span_holds(v->constants, start))
        return false;
    struct cursor in = image_bytes_at(&v->output, start);
    in = cursor_slice(&in, v->constants.end - start);
    const uint8_t *head = cursor_bytes(&in, d->head_size);
    cursor_string(&in);
    uint64_t id_address = start + in.pos;
    const uint8_t *id = cursor_bytes(&in, d->build_id_size);
    struct cursor build_id = image_build_id(&v->input);
    v->constants.end = start;
    return !in.failed && d->identity_size >= sizeof(uint64_t) && d->identity_size <= d->head_size &&
           hash_bytes(head, d->identity_size) == d->signature &&
           hash_bytes(head + d->identity_size, d->head_size - d->identity_size) ==
               load_u64(head + d->identity_size - sizeof(uint64_t)) &&
           from_runtime(v, d->pattern) == start + d->head_size &&
           from_runtime(v, d->build_id) == id_address &&
           (build_id.size
                ? d->build_id_size == build_id.size && memcmp(id, build_id.data, build_id.size) == 0
                : d->build_id_size == IMAGE_IDENTITY_SIZE &&
                      memmem(head, d->identity_size, id, IMAGE_IDENTITY_SIZE));
}

/* The runtime writes to the GOT entry, and interprets the function's arguments by the kind. */
static bool is_valid_import(const struct verifier *v, struct import import)
{
    if (import.kind == IMPORT_NONE)
        return import.entry == 0;
    const struct relocation *entry =
        find_relocation(&v->relocations, from_runtime(v, import.entry));
    if (!entry || entry->kind != RELOCATION_SYMBOL)
        return false;
    const char *name = symbol_name(&v->input.dynsym, &v->input.dynsym.symbols[entry->symbol]);
    return import.kind == IMPORT_SYSCALL ? strcmp(name, "syscall") == 0
           : import.kind == IMPORT_PRCTL ? strcmp(name, "prctl") == 0
                                         : import.kind == IMPORT_SIGACTION && strstr(name, "sig");
}

static bool describes_input(const struct verifier *v)
{
    const struct descriptor *d = &v->runtime.descriptor;
    const struct image *input = &v->input;
    const Elf64_Phdr *relro = image_segment(input, PT_GNU_RELRO);
    for (size_t i = 0; i < IMPORT_LIMIT; i++)
        if (!is_valid_import(v, d->imports[i]))
            return false;
    /* The file may hold any byte where the descriptor has a bool. */
    const uint8_t *flags = (const uint8_t *)d;
    return flags[offsetof(struct descriptor, init_gets_arguments)] ==
               image_needs_library(input, "libc.so.6") &&
           flags[offsetof(struct descriptor, starts_on_first_call)] <= 1 &&
           flags[offsetof(struct descriptor, may_confine_unseen)] <= 1 &&
           from_runtime(v, d->image_start) == input->start &&
           d->image_size == MINIMUM(input->code_end - input->start, UINT32_MAX - 1) &&
           (relro ? from_runtime(v, d->relro_start) == relro->p_vaddr &&
                        from_runtime(v, d->relro_end) == relro->p_vaddr + relro->p_memsz
                  : !d->relro_start && !d->relro_end);
}

bool check_runtime(struct checker *c)
{
    struct verifier *v = c->v;
    uint64_t address = v->runtime.address;
    struct cursor bytes =
        image_section_bytes(&v->output, image_section(&v->output, SECTION_RUNTIME));
    if (v->arch->runtime->start == v->arch->runtime->end)
        return violate(c, VERIFY_COPIES, address,
                       "this hone was built without the counting runtime for %s, so it cannot "
                       "check the file's",
                       v->arch->name);
    if (!is_built_in_runtime(v, bytes))
        return violate(c, VERIFY_COPIES, address,
                       "the counting runtime is not the one in this build of hone: another version "
                       "or build made the file, or it is damaged; its code was not checked");
    memcpy(&v->runtime.descriptor, bytes.data, sizeof v->runtime.descriptor);
    if (!follows_copies(v, bytes.size))
        return violate(c, VERIFY_COPIES, address,
                       "the counting runtime does not follow the copies");
    return (has_zeroed_state(v) && has_constants(v) && describes_input(v)) ||
           violate(c, VERIFY_COPIES, address,
                   "the counting runtime's descriptor does not match the file");
}
