#include "profile/perf/module_files.h"

#include "base/sort.h"

#include <elf.h>
#include <stdio.h>

/* The caller frees it. */
static char *cached_path(const struct build_id *id, const char *name)
{
    const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    struct build_id_text hex = build_id_text(id);
    if (id->size == 0 || (!cache && !home))
        return copy_string("");
    return format_string("%s%s/.build-id/%.2s/%s/%s", cache ? cache : home, cache ? "" : "/.debug",
                         hex.text, hex.text + 2, name);
}

bool is_recorded_build(const struct perf_module *module, const struct build_id *id)
{
    /* perf keeps the first 20 bytes of an id. */
    struct build_id start = build_id_make(id->bytes, MINIMUM(id->size, 20));
    return build_id_equal(&module->build_id, &start);
}

static struct symbolizer *open_same_build(const struct perf_module *module, const char *path,
                                          struct error *err)
{
    struct symbolizer *binary = symbolizer_open(path, err);
    if (!binary || module->build_id.size == 0)
        return binary;
    const struct build_id *id = &symbolizer_facts(binary)->build_id;
    if (is_recorded_build(module, id))
        return binary;
    error_set(err, path, NULL, "its build id is %s, but the one recorded is %s",
              id->size ? build_id_text(id).text : "missing", build_id_text(&module->build_id).text);
    symbolizer_close(binary);
    return NULL;
}

struct symbolizer *open_module_binary(struct perf_profile *profile,
                                      const struct perf_module *module,
                                      const struct naming_options *options)
{
    struct error problem, ignored;
    struct symbolizer *binary = NULL;
    for (size_t i = 0; i < options->binary_count && !binary; i++)
        if (module->build_id.size ||
            strcmp(basename(options->binaries[i]), basename(module->path)) == 0)
            binary = open_same_build(module, options->binaries[i], &ignored);
    bool has_file = module->path[0] != '[';
    if (!binary && has_file)
        binary = open_same_build(module, module->path, &problem);
    if (!binary) {
        char *cached = cached_path(&module->build_id, has_file ? "elf" : "vdso");
        binary = open_same_build(module, cached, &ignored);
        free(cached);
    }
    if (!binary && has_file)
        error_set(perf_profile_warning(profile), module->path,
                  "name the build that was recorded with --binary, or record again",
                  "%s, so its code has no names", problem.cause);
    return binary;
}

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

void read_kernel_module(struct perf_profile *profile)
{
    struct perf_module *kernel = &profile->modules.items[KERNEL_MODULE];
    if (kernel->code_sought)
        return;
    kernel->code_sought = true;
    struct error ignored;
    struct build_id running = running_kernel();
    char *cached = cached_path(&kernel->build_id, "kallsyms");
    bool found = is_regular_file(cached) && file_open(&kernel->file, cached, &ignored);
    if (!found && (kernel->build_id.size == 0 || is_recorded_build(kernel, &running)))
        found = file_open(&kernel->file, "/proc/kallsyms", &ignored);
    kernel->file.path = kernel->path;
    free(cached);
    u64_vector wanted = {0};
    for (size_t i = 0; i < profile->places.count; i++)
        if (profile->places.items[i].at.module == KERNEL_MODULE)
            VECTOR_PUSH(&wanted, profile->places.items[i].at.offset);
    sort_unique(&wanted);
    if (found)
        kernel_symbols_read(&kernel->code, &kernel->file, profile->kernel_anchor,
                            profile->kernel_anchor_address, &wanted);
    VECTOR_FREE(&wanted);
    timeline_finish(&kernel->code.places);
}
