#include "profile/perf/kernel.h"

#include "base/sort.h"
#include "profile/perf/module_files.h"

#include <elf.h>
#include <stdio.h>

static struct build_id running_kernel(void)
{
    struct build_id id = {0};
    uint8_t notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    if (!file)
        return id;
    struct cursor in = cursor_make(notes, fread(notes, 1, sizeof notes, file));
    fclose(file);
    while (cursor_left(&in)) {
        Elf64_Nhdr note;
        cursor_copy(&in, &note, sizeof note);
        const char *owner = cursor_string_at(cursor_slice(&in, align_up(note.n_namesz, 4)), 0);
        const uint8_t *bytes = cursor_bytes(&in, align_up(note.n_descsz, 4));
        if (bytes && note.n_type == NT_GNU_BUILD_ID && strcmp(owner, "GNU") == 0)
            id = build_id_make(bytes, note.n_descsz);
    }
    return id;
}

/* A reader without the right to see kernel addresses gets zeros, which name nothing. */
static bool read_symbol_list(struct perf_profile *profile, const char *path,
                             const u64_vector *wanted)
{
    struct perf_module *kernel = &profile->modules.items[KERNEL_MODULE];
    if (!path || !is_regular_file(path) || !file_open(&kernel->file, path, &(struct error){0}))
        return false;
    kernel->file.path = kernel->path;
    kernel_symbols_read(&kernel->code, &kernel->file, profile->kernel.anchor,
                        profile->kernel.anchor_address, wanted);
    if (kernel->code.functions.count == 0)
        file_close(&kernel->file);
    return kernel->code.functions.count > 0;
}

/* The kernel is loaded at a random address. Its first segment starts with _text. */
static bool read_vmlinux(struct perf_profile *profile, const char *path, const u64_vector *wanted)
{
    struct perf_module *kernel = &profile->modules.items[KERNEL_MODULE];
    if (kernel->build_id.size == 0 || strcmp(profile->kernel.anchor, "_text") != 0)
        return false;
    struct symbolizer *binary = symbolizer_open(path, &(struct error){0});
    bool matches = binary && is_recorded_build(kernel, &symbolizer_facts(binary)->build_id);
    for (size_t i = 0; matches && i < wanted->count; i++) {
        uint64_t bias =
            profile->kernel.anchor_address - symbolizer_facts(binary)->segments[0].address;
        const struct code_symbol *symbol = symbolizer_symbol(binary, wanted->items[i] - bias);
        if (!symbol)
            continue;
        size_t length = strlen(symbol->name);
        code_list_add(&kernel->code, symbol->address + bias, symbol->size,
                      cursor_make(arena_string(&profile->arena, symbol->name, length), length));
    }
    symbolizer_close(binary);
    return kernel->code.functions.count > 0;
}

static bool read_any_source(struct perf_profile *profile, bool is_running, const u64_vector *wanted)
{
    const struct perf_options *options = &profile->options;
    if (options->kallsyms)
        return read_symbol_list(profile, options->kallsyms, wanted);
    for (size_t i = 0; i < options->binaries.count; i++)
        if (read_vmlinux(profile, options->binaries.items[i], wanted))
            return true;
    const struct build_id *id = &profile->modules.items[KERNEL_MODULE].build_id;
    struct build_id_text hex = build_id_text(id);
    char *cached = perf_cache_path(id, "kallsyms");
    char *installed =
        format_string("/usr/lib/debug/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    bool found = read_symbol_list(profile, profile->kernel.saved_symbols, wanted) ||
                 read_symbol_list(profile, cached, wanted) ||
                 (is_running && read_symbol_list(profile, "/proc/kallsyms", wanted)) ||
                 read_vmlinux(profile, installed, wanted);
    free(installed);
    free(cached);
    return found;
}

static void warn_of_missing_names(struct perf_profile *profile, bool is_running)
{
    struct error *warning = perf_profile_warning(profile);
    if (profile->options.kallsyms)
        error_set(warning, profile->options.kallsyms,
                  "copy /proc/kallsyms as root, on the machine that recorded",
                  "it is missing or has none of the sampled addresses, so the kernel's frames have "
                  "no names");
    else if (is_running)
        error_set(warning, profile->path,
                  "run hone as root, or name a copy that root made with --kallsyms",
                  "/proc/kallsyms hides its addresses from this user, so the kernel's frames have "
                  "no names");
    else
        error_set(
            warning, profile->path,
            "name that machine's /proc/kallsyms with --kallsyms, or its vmlinux with --binary",
            "it is of another kernel than the running one, so the kernel's frames have no "
            "names");
}

void read_kernel_symbols(struct perf_profile *profile)
{
    struct perf_module *kernel = &profile->modules.items[KERNEL_MODULE];
    if (kernel->sought)
        return;
    kernel->sought = true;
    u64_vector wanted = {0};
    for (size_t i = 0; i < profile->places.count; i++)
        if (profile->places.items[i].at.module == KERNEL_MODULE)
            VECTOR_PUSH(&wanted, profile->places.items[i].at.offset);
    sort_unique(&wanted);
    struct build_id running = running_kernel();
    bool is_running = kernel->build_id.size == 0 || is_recorded_build(kernel, &running);
    /* A user-only event may still land in the kernel now and then, which deserves no warning. */
    if (!read_any_source(profile, is_running, &wanted) &&
        kernel->self.samples > profile->total.samples / 100)
        warn_of_missing_names(profile, is_running);
    VECTOR_FREE(&wanted);

    for (size_t i = 0; i < profile->kernel.generated.count; i++) {
        const struct kernel_code *code = &profile->kernel.generated.items[i];
        code_list_add(&kernel->code, code->address, code->size,
                      cursor_make(code->name, strlen(code->name)));
    }
    timeline_finish(&kernel->code.places);
}
