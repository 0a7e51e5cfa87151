/* Reads the sections of the module's file that are not loaded: .comment, where compilers name
 * themselves, and the coverage mapping. */
#include "module.h"
#include "store/memory.h"
#include "store/store.h"

#include <elf.h>
#include <stdlib.h>

enum { SECTION_LIMIT = 1024, COMMENT_LIMIT = 1023 };

static unsigned long number_after(const char *text, size_t size, const char *words)
{
    const char *found = memmem(text, size, words, strlen(words));
    return found ? strtoul(found + strlen(words), NULL, 10) : 0;
}

static uint32_t version_in(const char *text, size_t size)
{
    unsigned long rust = number_after(text, size, "rustc version 1.");
    unsigned long clang = number_after(text, size, "clang version ");
    if (rust)
        return rust <= 77 ? 8 : rust <= 81 ? 9 : 10;
    if (clang)
        return clang <= 17 ? 8 : clang == 18 ? 9 : clang <= 22 ? 10 : 11;
    return 0;
}

static uint32_t search_sections(int fd, const Elf64_Shdr *sections, size_t count)
{
    for (const Elf64_Shdr *s = sections; s < sections + count; s++) {
        /* .debug_str is such a section too, and also names the compiler. */
        if (s->sh_type != SHT_PROGBITS || s->sh_flags != (SHF_MERGE | SHF_STRINGS))
            continue;
        char text[COMMENT_LIMIT + 1] = {0};
        size_t size = s->sh_size < COMMENT_LIMIT ? s->sh_size : COMMENT_LIMIT;
        uint32_t version = store_read(fd, text, size, s->sh_offset) ? 0 : version_in(text, size);
        if (version)
            return version;
    }
    return 0;
}

static bool lacks_coverage_mapping(int fd, const Elf64_Shdr *sections, size_t count,
                                   size_t names_index)
{
    static const char WANTED[] = "__llvm_covmap";
    if (names_index == SHN_UNDEF || names_index >= count)
        return false;
    size_t size = sections[names_index].sh_size;
    char *names = take_pages(size);
    bool lacks = names && store_read(fd, names, size, sections[names_index].sh_offset) == 0 &&
                 !memmem(names, size, WANTED, sizeof WANTED);
    return_pages(names, size);
    return lacks;
}

struct file_facts read_module_file(const char *path, const void *loaded_header)
{
    struct file_facts facts = {0};
    int fd = system_open(path, 0);
    if (fd < 0)
        return facts;
    Elf64_Ehdr header;
    if (store_read(fd, &header, sizeof header, 0) == 0 &&
        memcmp(&header, loaded_header, sizeof header) == 0 && header.e_shnum <= SECTION_LIMIT) {
        size_t size = header.e_shnum * sizeof(Elf64_Shdr);
        Elf64_Shdr *sections = take_pages(size);
        if (sections && store_read(fd, sections, size, header.e_shoff) == 0) {
            facts.version = search_sections(fd, sections, header.e_shnum);
            /* A tool that has removed .comment may have removed the mapping too. */
            facts.lacks_coverage_mapping =
                facts.version &&
                lacks_coverage_mapping(fd, sections, header.e_shnum, header.e_shstrndx);
        }
        return_pages(sections, size);
    }
    system_close(fd);
    return facts;
}
