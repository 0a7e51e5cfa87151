#include "profile/perf/module_files.h"

#include <elf.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

char *perf_cache_path(const struct build_id *id, const char *name)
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

static bool is_same_build(const struct perf_module *module, const char *path, struct error *err)
{
    struct symbolizer *binary = symbolizer_open(path, err);
    if (!binary)
        return false;
    const struct build_id *id = &symbolizer_facts(binary)->build_id;
    bool same =
        module->build_id.size == 0 || is_recorded_build(module, id) ||
        FAIL(err, path, NULL, "its build id is %s, but the one recorded is %s",
             id->size ? build_id_text(id).text : "missing", build_id_text(&module->build_id).text);
    symbolizer_close(binary);
    return same;
}

static bool try_path(struct perf_profile *profile, struct perf_module *module, const char *path,
                     struct error *err)
{
    if (is_same_build(module, path, err))
        module->binary = arena_string(&profile->arena, path, strlen(path));
    return module->binary != NULL;
}

/* The vDSO has no file, so this copies hone's own into one in memory, which stays open. It is the
 * recorded one if the same kernel is running. Returns "" on failure. */
static const char *own_vdso_path(void)
{
    static char path[32];
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT
    int fd = header && !*path ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) > 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

const char *find_module_binary(struct perf_profile *profile, struct perf_module *module)
{
    if (module->sought || !profile->options.opens_files)
        return module->binary;
    module->sought = true;
    struct error problem, ignored;
    const const_string_vector *named = &profile->options.binaries;
    for (size_t i = 0; i < named->count; i++)
        if ((module->build_id.size ||
             strcmp(basename(named->items[i]), basename(module->path)) == 0) &&
            try_path(profile, module, named->items[i], &ignored))
            return module->binary;
    bool has_file = module->path[0] != '[';
    if (has_file && try_path(profile, module, module->path, &problem))
        return module->binary;
    char *cached = perf_cache_path(&module->build_id, has_file ? "elf" : "vdso");
    if (!try_path(profile, module, cached, &ignored) && strcmp(module->path, "[vdso]") == 0)
        try_path(profile, module, own_vdso_path(), &ignored);
    free(cached);
    if (!module->binary && has_file)
        error_set(perf_profile_warning(profile), module->path,
                  "name the build that was recorded with --binary, or record again",
                  "%s, so its code has no names", problem.cause);
    return module->binary;
}
