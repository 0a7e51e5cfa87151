#include "rewrite/inject.h"

#include "elf/sections.h"
#include "inject/descriptor.h"
#include "profile/edges/raw.h"

#include <assert.h>

static struct descriptor *descriptor_of(const struct rewrite *rw)
{
    return (struct descriptor *)extension_bytes(&rw->output, rw->counting.runtime);
}

static int64_t distance_to(const struct rewrite *rw, uint64_t address)
{
    return (int64_t)(address - rw->counting.runtime);
}

/* Moves `*address` past the bytes, and returns their distance from the runtime. */
static int64_t put_constant(struct rewrite *rw, uint64_t *address, const void *data, size_t size)
{
    if (size)
        memcpy(extension_bytes(&rw->output, *address), data, size);
    *address += size;
    return distance_to(rw, *address - size);
}

static void describe_profile(struct rewrite *rw, const struct raw_head *raw,
                             const struct buffer *head, const char *pattern)
{
    const struct image *image = &rw->program.image;
    struct cursor build_id = image_build_id(image);
    if (build_id.size == 0)
        build_id = cursor_make(raw->identity, sizeof raw->identity);
    uint64_t address = place_constants(rw, head->size + strlen(pattern) + 1 + build_id.size);
    struct descriptor *d = descriptor_of(rw);
    d->image_start = distance_to(rw, image->start);
    d->image_size = MINIMUM(image->code_end - image->start, UINT32_MAX - 1);
    d->head = put_constant(rw, &address, head->data, head->size);
    d->head_size = head->size;
    d->identity_size = sizeof *raw;
    d->pattern = put_constant(rw, &address, pattern, strlen(pattern) + 1);
    d->build_id = put_constant(rw, &address, build_id.data, build_id.size);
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
static void describe_imports(struct rewrite *rw)
{
    const struct image *image = &rw->program.image;
    struct descriptor *d = descriptor_of(rw);
    const Elf64_Phdr *relro = image_segment(image, PT_GNU_RELRO);
    if (relro) {
        d->relro_start = distance_to(rw, relro->p_vaddr);
        d->relro_end = d->relro_start + (int64_t)relro->p_memsz;
    }
    for (size_t i = 0, count = 0; i < rw->program.slots.count; i++) {
        const struct slot *slot = &rw->program.slots.items[i];
        if (slot->kind != SLOT_SYMBOL || image->dynsym.symbols[slot->symbol].st_shndx != SHN_UNDEF)
            continue;
        enum import_kind kind =
            import_kind_of(symbol_name(&image->dynsym, &image->dynsym.symbols[slot->symbol]));
        if (kind == IMPORT_NONE)
            continue;
        /* In an Elf64_Rela the type lies 8 bytes before the addend. */
        uint32_t type = load_u32(image->data + slot->value_offset - 8);
        int64_t entry = distance_to(rw, slot->address);
        if (type == rw->program.arch->relocations.jump_slot && count < IMPORT_LIMIT &&
            entry == (int32_t)entry)
            d->imports[count++] = (struct import){(int32_t)entry, kind};
        else
            d->may_confine_unseen |= kind != IMPORT_SIGACTION;
    }
}

uint64_t locate_runtime(struct rewrite *rw)
{
    const struct descriptor *d = (const struct descriptor *)rw->program.arch->runtime->start;
    uint64_t runtime = rw->counting.runtime = align_up(rw->code_end, RUNTIME_STATE);
    rw->counting.probe = runtime + (rw->settings->counts_atomically ? d->atomic_probe : d->probe);
    rw->counting.check_fork = runtime + d->check_fork;
    rw->counting.check_fork_after_call = runtime + d->check_fork_after_call;
    rw->counting.before_system_call = runtime + d->before_system_call;
    return runtime + RUNTIME_STATE;
}

bool add_runtime(struct rewrite *rw, const struct buffer *head, const char *pattern,
                 struct error *err)
{
    const struct runtime_blob *blob = rw->program.arch->runtime;
    size_t size = (size_t)(blob->end - blob->start);
    struct raw_head raw;
    memcpy(&raw, head->data, sizeof raw);
    uint64_t runtime =
        extension_add(&rw->output, SECTION_RUNTIME, SHF_EXECINSTR, RUNTIME_STATE, size);
    memcpy(extension_bytes(&rw->output, runtime), blob->start, size);
    /* ELF checkers reject a writable segment that has nothing in the file. */
    enum { STORED_SIZE = 8 };
    uint64_t state =
        extension_add(&rw->output, SECTION_STATE, SHF_WRITE, RUNTIME_STATE, STORED_SIZE);
    extension_add(&rw->output, SECTION_COUNTERS, SHF_WRITE, 8,
                  RUNTIME_SLOT - RUNTIME_STATE - STORED_SIZE +
                      align_up(raw_slot_size(&raw), RUNTIME_STATE));
    assert(state == runtime + RUNTIME_STATE);

    const struct descriptor *d = (const struct descriptor *)blob->start;
    locate_runtime(rw);
    assert(rw->counting.runtime == runtime);
    rw->counting.counters = runtime + RUNTIME_SLOT + raw_counters_offset(&raw);
    describe_profile(rw, &raw, head, pattern);
    describe_imports(rw);
    return frames_read(&rw->added_frames, blob->start + d->frames, d->frames_end - d->frames,
                       runtime + d->frames, "the counting runtime", err);
}

/* The C library has an interpreter and an entry point too. */
static bool is_library(const struct image *image)
{
    const Elf64_Dyn *flags = image_dynamic(image, DT_FLAGS_1);
    return image_is_relocatable(image) && !(flags && (flags->d_un.d_val & DF_1_PIE)) &&
           (image_dynamic(image, DT_SONAME) || !image_segment(image, PT_INTERP));
}

/* `*original` gets the distance to what was there. */
static bool hook_tag(struct rewrite *rw, int64_t tag, uint32_t hook, int64_t *original)
{
    const Elf64_Dyn *entry = image_dynamic(&rw->program.image, tag);
    if (!extension_set_dynamic(&rw->output, tag, rw->counting.runtime + hook))
        return false;
    *original = entry ? distance_to(rw, entry->d_un.d_ptr) : 0;
    return true;
}

static bool hook_first_of_array(struct rewrite *rw, uint32_t section_type, uint32_t hook,
                                int64_t *original)
{
    const struct image *image = &rw->program.image;
    for (uint32_t i = 1; i < image->section_count; i++) {
        uint64_t value, offset;
        if (image->sections[i].sh_type == section_type && image->sections[i].sh_size >= 8 &&
            read_pointer(image, &rw->program.slots, image->sections[i].sh_addr, &value, &offset)) {
            store_u64(extension_input_bytes(&rw->output, offset), rw->counting.runtime + hook);
            *original = distance_to(rw, value);
            return true;
        }
    }
    return false;
}

/* glibc calls DT_INIT, before the array. musl calls it on x86-64 but not on AArch64. */
static bool hook_initializer(struct rewrite *rw)
{
    struct descriptor *d = descriptor_of(rw);
    if (d->init_gets_arguments && hook_tag(rw, DT_INIT, d->on_init, &d->init))
        return true;
    if (hook_first_of_array(rw, SHT_INIT_ARRAY, d->on_init, &d->init))
        return true;
    d->starts_on_first_call = true;
    return hook_tag(rw, DT_INIT, d->on_init, &d->init);
}

bool hook_start_and_end(struct rewrite *rw, struct error *err)
{
    const struct image *image = &rw->program.image;
    struct descriptor *d = descriptor_of(rw);
    if (!is_library(image)) {
        d->entry = distance_to(rw, image->header->e_entry);
        ((Elf64_Ehdr *)rw->output.data)->e_entry = rw->counting.runtime + d->on_entry;
    } else if (!hook_initializer(rw)) {
        return FAIL(err, image->path, "link it with the C runtime's start files",
                    "the library has no initializer, and no room to add one");
    }
    /* Finalizers run from the last to the first. With none, its processes only look unfinished. */
    if (!hook_first_of_array(rw, SHT_FINI_ARRAY, d->on_fini, &d->fini))
        hook_tag(rw, DT_FINI, d->on_fini, &d->fini);
    return true;
}
