#include "rewrite/load/refusals.h"

#include "base/memory.h"
#include "elf/sections.h"

#include <inttypes.h>

enum { MEMORY_LIMIT = 1792 << 20 };

static bool defines(const struct symbol_table *table, const char *name)
{
    for (size_t i = 1; i < table->count; i++) {
        const char *found = symbol_name(table, &table->symbols[i]);
        if (*found == *name && table->symbols[i].st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

static bool has_symbol(const struct image *image, const char *name)
{
    return defines(image->symtab.count ? &image->symtab : &image->dynsym, name);
}

bool has_read_only_string(const struct image *image, const char *first, const char *second)
{
    struct cursor data = image_section_bytes(image, image_section(image, ".rodata"));
    char *joined = format_string("%s%s", first, second);
    bool found = data.size && memmem(data.data, data.size, joined, strlen(joined) + 1);
    free(joined);
    return found;
}

static const char *runtime_that_reads_return_addresses(const struct image *image)
{
    if (image_section(image, ".gopclntab") || image_section(image, ".go.buildinfo") ||
        image_section(image, ".note.go.buildid"))
        return "Go";
    bool is_stripped = image->symtab.count == 0;
    if (has_symbol(image, "caml_frametable") || has_symbol(image, "caml_start_program") ||
        (is_stripped && has_read_only_string(image, "OCAML", "RUNPARAM") &&
         has_read_only_string(image, "Stack_", "overflow")))
        return "OCaml";
    if (has_symbol(image, "stg_upd_frame_info") ||
        (is_stripped && has_read_only_string(image, "GHC", "RTS") &&
         has_read_only_string(image, "--", "RTS")))
        return "GHC";
    return NULL;
}

bool has_managed_code(const struct image *image)
{
    return image_section(image, ".svm_heap") || has_symbol(image, "mono_aot_file_info");
}

bool check_rewritable(const struct image *image, struct error *err)
{
    if (image_section(image, SECTION_CODE))
        return FAIL(err, image->path, "start from the original binary",
                    "it is hone's own output: it has already been %s",
                    image_section(image, SECTION_COUNTERS) ? "instrumented" : "optimized");
    if (image->end - image->start > MEMORY_LIMIT)
        return FAIL(err, image->path,
                    "allocate its largest arrays at run time, or move code into a library",
                    "it takes %" PRIu64
                    " MiB of address space. The limit is %d, as its copies must "
                    "lie within the 2 GiB that 32-bit distances reach",
                    (image->end - image->start) >> 20, MEMORY_LIMIT >> 20);
    const char *runtime = runtime_that_reads_return_addresses(image);
    if (runtime)
        return FAIL(err, image->path, "use that compiler's own profile-guided optimization",
                    "it is a %s program, whose runtime looks up return addresses in tables of its "
                    "own and would not find a copy's",
                    runtime);
    if (!image_segment(image, PT_INTERP) && image_is_relocatable(image) &&
        defines(&image->dynsym, "_rtld_global"))
        return FAIL(err, image->path, "name a program or another library",
                    "it is the dynamic loader, which runs before anything is relocated");
    return true;
}
