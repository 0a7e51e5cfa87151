#include "rewrite/emit/inject.h"

#include "elf/sections.h"
#include "inject/descriptor.h"
#include "profile/edges/raw.h"
#include "rewrite/emit/jump_tables.h"

#include <assert.h>

static struct descriptor *descriptor_of(const struct emitter *e)
{
    return (struct descriptor *)extension_bytes(e->output, e->counting.runtime);
}

static int64_t distance_to(const struct emitter *e, uint64_t address)
{
    return (int64_t)(address - e->counting.runtime);
}

/* Moves `*address` past the bytes, and returns their distance from the runtime. */
static int64_t put_constant(struct emitter *e, uint64_t *address, const void *data, size_t size)
{
    if (size)
        spill_copy(e->output->spill, extension_bytes(e->output, *address), data, size);
    *address += size;
    return distance_to(e, *address - size);
}

static void describe_profile(struct emitter *e, const struct raw_head *raw,
                             const struct buffer *head, const char *pattern)
{
    const struct image *image = &e->binary->image;
    struct cursor build_id = image_build_id(image);
    if (build_id.size == 0)
        build_id = cursor_make(raw->identity, sizeof raw->identity);
    uint64_t address = place_jump_tables(e, head->size + strlen(pattern) + 1 + build_id.size);
    struct descriptor *d = descriptor_of(e);
    d->image_start = distance_to(e, image->start);
    d->image_size = MINIMUM(image->code_end - image->start, UINT32_MAX - 1);
    d->head = put_constant(e, &address, head->data, head->size);
    d->head_size = head->size;
    d->identity_size = sizeof *raw;
    d->pattern = put_constant(e, &address, pattern, strlen(pattern) + 1);
    d->build_id = put_constant(e, &address, build_id.data, build_id.size);
    d->build_id_size = build_id.size;
    d->signature = hash_bytes(raw, sizeof *raw);
    d->table_offset = raw_table_offset(raw);
    d->counters_offset = raw_counters_offset(raw);
    d->slot_size = raw_slot_size(raw);
    d->levels = raw->levels;
    d->init_gets_arguments = image_needs_library(image, "libc.so.6");
}

static enum import_kind import_kind_of(const char *name)
{
    static const char *const SETTERS[] = {"sigaction",     "signal", "bsd_signal",  "sysv_signal",
                                          "__sysv_signal", "sigset", "siginterrupt"};
    for (size_t i = 0; i < COUNT_OF(SETTERS); i++)
        if (strcmp(name, SETTERS[i]) == 0)
            return IMPORT_SIGACTION;
    return strcmp(name, "syscall") == 0 ? IMPORT_SYSCALL
           : strcmp(name, "prctl") == 0 ? IMPORT_PRCTL
                                        : IMPORT_NONE;
}

/* Lists the GOT entries that the runtime wraps: see runtime/inject/imports.c. */
static void describe_imports(struct emitter *e)
{
    const struct image *image = &e->binary->image;
    struct descriptor *d = descriptor_of(e);
    const Elf64_Phdr *relro = image_segment(image, PT_GNU_RELRO);
    if (relro) {
        d->relro_start = distance_to(e, relro->p_vaddr);
        d->relro_end = d->relro_start + (int64_t)relro->p_memsz;
    }
    for (size_t i = 0, count = 0; i < e->binary->relocations.count; i++) {
        const struct relocation *relocation = &e->binary->relocations.items[i];
        if (relocation->kind != RELOCATION_SYMBOL ||
            image->dynsym.symbols[relocation->symbol].st_shndx != SHN_UNDEF)
            continue;
        enum import_kind kind =
            import_kind_of(symbol_name(&image->dynsym, &image->dynsym.symbols[relocation->symbol]));
        if (kind == IMPORT_NONE)
            continue;
        /* In an Elf64_Rela the type lies 8 bytes before the addend. */
        uint32_t type = load_u32(image->data + relocation->value_offset - 8);
        int64_t entry = distance_to(e, relocation->address);
        if (type == e->binary->arch->relocation_types.jump_slot && count < IMPORT_LIMIT &&
            entry == (int32_t)entry)
            d->imports[count++] = (struct import){(int32_t)entry, kind};
        else
            d->may_confine_unseen |= kind != IMPORT_SIGACTION;
    }
}

uint64_t locate_runtime(struct emitter *e)
{
    const struct descriptor *d = (const struct descriptor *)e->binary->arch->runtime->start;
    uint64_t runtime = e->counting.runtime = align_up(e->code_end, RUNTIME_STATE);
    e->counting.profile_target =
        runtime + (e->plan->settings->counts_atomically ? d->atomic_probe : d->probe);
    e->counting.check_fork = runtime + d->check_fork;
    e->counting.check_fork_after_call = runtime + d->check_fork_after_call;
    e->counting.before_system_call = runtime + d->before_system_call;
    return runtime + RUNTIME_STATE;
}

bool add_runtime(struct emitter *e, const char *pattern, struct error *err)
{
    const struct buffer *head = &e->profile_head;
    const struct runtime_blob *blob = e->binary->arch->runtime;
    size_t size = (size_t)(blob->end - blob->start);
    struct raw_head raw;
    memcpy(&raw, head->data, sizeof raw);
    uint64_t runtime =
        extension_add(e->output, SECTION_RUNTIME, SHF_EXECINSTR, RUNTIME_STATE, size);
    memcpy(extension_bytes(e->output, runtime), blob->start, size);
    /* ELF checkers reject a writable segment that has nothing in the file. */
    enum { STORED_SIZE = 8 };
    uint64_t state = extension_add(e->output, SECTION_STATE, SHF_WRITE, RUNTIME_STATE, STORED_SIZE);
    extension_add(e->output, SECTION_COUNTERS, SHF_WRITE, 8,
                  RUNTIME_SLOT - RUNTIME_STATE - STORED_SIZE +
                      align_up(raw_slot_size(&raw), RUNTIME_STATE));
    assert(state == runtime + RUNTIME_STATE);

    const struct descriptor *d = (const struct descriptor *)blob->start;
    locate_runtime(e);
    assert(e->counting.runtime == runtime);
    e->counting.counters = runtime + RUNTIME_SLOT + raw_counters_offset(&raw);
    describe_profile(e, &raw, head, pattern);
    describe_imports(e);
    return frames_read(&e->runtime_frames, blob->start + d->frames, d->frames_end - d->frames,
                       runtime + d->frames, "the counting runtime", err);
}

/* The C library has an interpreter and an entry point too. */
static bool is_library(const struct image *image)
{
    const Elf64_Dyn *flags = image_dynamic(image, DT_FLAGS_1);
    return image_is_relocatable(image) && !(flags && (flags->d_un.d_val & DF_1_PIE)) &&
           (image_dynamic(image, DT_SONAME) || !image_segment(image, PT_INTERP));
}

/* Points a dynamic entry at `hook`. `*original` gets the distance to its old target. */
static bool hook_tag(struct emitter *e, int64_t tag, uint32_t hook, int64_t *original)
{
    const Elf64_Dyn *entry = image_dynamic(&e->binary->image, tag);
    if (!extension_set_dynamic(e->output, tag, e->counting.runtime + hook))
        return false;
    *original = entry ? distance_to(e, entry->d_un.d_ptr) : 0;
    return true;
}

static bool hook_first_of_array(struct emitter *e, uint32_t section_type, uint32_t hook,
                                int64_t *original)
{
    const struct image *image = &e->binary->image;
    for (uint32_t i = 1; i < image->section_count; i++) {
        uint64_t value, offset;
        if (image->sections[i].sh_type == section_type && image->sections[i].sh_size >= 8 &&
            read_pointer(image, &e->binary->relocations, image->sections[i].sh_addr, &value,
                         &offset)) {
            store_u64(extension_input_bytes(e->output, offset), e->counting.runtime + hook);
            *original = distance_to(e, value);
            return true;
        }
    }
    return false;
}

/* glibc calls DT_INIT, before the array. musl calls it on x86-64 but not on AArch64. */
static bool hook_initializer(struct emitter *e)
{
    struct descriptor *d = descriptor_of(e);
    if (d->init_gets_arguments && hook_tag(e, DT_INIT, d->on_init, &d->init))
        return true;
    if (hook_first_of_array(e, SHT_INIT_ARRAY, d->on_init, &d->init))
        return true;
    d->starts_on_first_call = true;
    return hook_tag(e, DT_INIT, d->on_init, &d->init);
}

bool hook_start_and_end(struct emitter *e, struct error *err)
{
    const struct image *image = &e->binary->image;
    struct descriptor *d = descriptor_of(e);
    if (!is_library(image)) {
        d->entry = distance_to(e, image->header->e_entry);
        ((Elf64_Ehdr *)e->output->data)->e_entry = e->counting.runtime + d->on_entry;
    } else if (!hook_initializer(e)) {
        return FAIL(err, image->path, "link it with the C runtime's start files",
                    "the library has no initializer, and no room to add one");
    }
    /* Finalizers run from the last to the first. Without one, its processes are reported
     * unfinished. */
    if (!hook_first_of_array(e, SHT_FINI_ARRAY, d->on_fini, &d->fini))
        hook_tag(e, DT_FINI, d->on_fini, &d->fini);
    return true;
}
