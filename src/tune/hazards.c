#include "tune/hazards.h"

#include "alloc/probe/report.h"
#include "base/file.h"
#include "base/rights.h"
#include "base/table.h"
#include "elf/image.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

/* They would describe or steer glibc's heap, which is empty under mimalloc, or mix the two. */
static const char *const GLIBC_ONLY[] = {"mallinfo",      "mallinfo2",       "malloc_info",
                                         "malloc_stats",  "malloc_trim",     "mallopt",
                                         "__libc_malloc", "__libc_calloc",   "__libc_realloc",
                                         "__libc_free",   "__libc_memalign", NULL};

static const char *const SANITIZER_ENTRIES[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                                "__msan_init", "__tsan_init",   "__memprof_init",
                                                NULL};

/* A filter that was written for glibc's allocator may forbid madvise or getrandom. */
static const char *const SECCOMP_ENTRIES[] = {"seccomp_load", NULL};

void hazards_free(struct hazards *hazards)
{
    free(hazards->for_any);
    free(hazards->for_mimalloc);
    *hazards = (struct hazards){0};
}

void note_hazard(char **hazard, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*hazard && vasprintf(hazard, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
}

enum use { IMPORTS = 1, DEFINES = 2 };

/* Returns the first of `names` that the table has in one of those ways, or NULL. */
static const char *find_symbol(const struct symbol_table *table, unsigned uses,
                               const char *const *names)
{
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (!(uses & (symbol->st_shndx == SHN_UNDEF ? IMPORTS : DEFINES)))
            continue;
        /* A weak reference only asks whether the sanitizer is there. */
        if (names == SANITIZER_ENTRIES && symbol->st_shndx == SHN_UNDEF &&
            ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
            continue;
        for (const char *const *name = names; *name; name++)
            if (strcmp(symbol_name(table, symbol), *name) == 0)
                return *name;
    }
    return NULL;
}

static bool defines(const struct image *image, const char *name)
{
    return find_symbol(&image->dynsym, DEFINES, (const char *const[]){name, NULL}) != NULL;
}

/* `subject` is "it" or names a library. */
static void inspect_symbols(const struct image *image, const char *subject, struct hazards *hazards)
{
    const char *name;
    if (find_symbol(&image->dynsym, IMPORTS | DEFINES, SANITIZER_ENTRIES))
        note_hazard(&hazards->for_any, "%s has a sanitizer, which needs its own allocator",
                    subject);
    if (defines(image, "malloc") || defines(image, "free"))
        note_hazard(&hazards->for_any, "%s has an allocator of its own", subject);
    if (find_symbol(&image->dynsym, IMPORTS, SECCOMP_ENTRIES))
        note_hazard(&hazards->for_any,
                    "%s installs a seccomp filter, which may forbid the allocator's system calls",
                    subject);
    if ((name = find_symbol(&image->dynsym, IMPORTS, GLIBC_ONLY)))
        note_hazard(&hazards->for_mimalloc, "%s uses %s, which knows only glibc's heap", subject,
                    name);
}

static bool has_flag(const struct image *image, uint64_t flag)
{
    const Elf64_Dyn *flags = image_dynamic(image, DT_FLAGS_1);
    return flags && flags->d_un.d_val & flag;
}

/* glibc and a few other libraries have a loader too. */
static bool is_program(const struct image *image)
{
    return !image_is_relocatable(image) || has_flag(image, DF_1_PIE) ||
           (image_segment(image, PT_INTERP) && !image_dynamic(image, DT_SONAME));
}

static void inspect_program(const struct image *image, struct hazards *hazards)
{
    if (!image_segment(image, PT_INTERP))
        note_hazard(&hazards->for_any, "it is linked statically, so it loads no library");
    if (!image_needs_library(image, "libc.so.6"))
        note_hazard(&hazards->for_any, "it does not use glibc");
    if (grants_privileges(image->path))
        note_hazard(&hazards->for_any, "it has a set-id bit or capabilities");
    if (has_flag(image, DF_1_NODEFLIB))
        note_hazard(&hazards->for_any, "it takes no library from the system's folders");
    inspect_symbols(image, "it", hazards);
}

bool find_hazards_of_program(const char *path, struct hazards *hazards)
{
    struct file file = {0};
    struct image image;
    struct error unread;
    bool found = file_open(&file, path, &unread) &&
                 image_parse(&image, path, file.data, file.size, &unread) && is_program(&image);
    if (found)
        inspect_program(&image, hazards);
    file_close(&file);
    return found;
}

/* A program's own operator new comes before the allocator's, but a library's would be hidden. */
static void inspect_library(const char *path, struct hazards *hazards)
{
    struct file file = {0};
    struct image image;
    struct error unread;
    char *subject = format_string("its library %s", path);
    if (file_open(&file, path, &unread) &&
        image_parse(&image, path, file.data, file.size, &unread) &&
        !defines(&image, "gnu_get_libc_version")) {
        inspect_symbols(&image, subject, hazards);
        if (defines(&image, "_Znwm") && !defines(&image, "_ZSt15get_new_handlerv"))
            note_hazard(&hazards->for_mimalloc, "%s has an operator new of its own", subject);
    }
    free(subject);
    file_close(&file);
}

static void take_record(const char *record, struct hazards *hazards)
{
    const char *text = record + 1;
    if (*record == PROBE_LIBRARY)
        inspect_library(text, hazards);
    else if (*record == PROBE_DEEPBIND)
        note_hazard(&hazards->for_mimalloc,
                    "it loads %s with RTLD_DEEPBIND, which passes a replaced malloc by", text);
    else if (*record == PROBE_NO_MIMALLOC)
        note_hazard(&hazards->for_mimalloc, "mimalloc is not installed (%s)", text);
    else if (*record == PROBE_NO_FALLBACK)
        note_hazard(&hazards->for_any,
                    "its C library lacks %s, so it would not start without the allocator", text);
}

void find_hazards_in_report(const char *report_path, struct hazards *hazards)
{
    struct file report = {0};
    if (!file_open(&report, report_path, &(struct error){0}) || report.size == 0)
        note_hazard(&hazards->for_any, "it did not run, or LD_LIBRARY_PATH names glibc's folder, "
                                       "which hides the allocator");
    struct table seen = {0};
    const char *at = (const char *)report.data;
    for (size_t left = report.size, length; left > 0 && (length = strnlen(at, left)) < left;
         at += length + 1, left -= length + 1) {
        size_t count = seen.count;
        table_intern(&seen, XXH3_64bits(at, length), 0);
        if (seen.count > count)
            take_record(at, hazards);
    }
    table_free(&seen);
    file_close(&report);
}
