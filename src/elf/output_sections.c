#include "elf/output_sections.h"

enum { SHT_LLVM_ADDRSIG = 0x6fff4c03, SHT_LLVM_CALL_GRAPH_PROFILE = 0x6fff4c09 };

struct output_section *find_section(const output_section_vector *sections, const char *name)
{
    for (size_t i = 1; i < sections->count; i++)
        if (!sections->items[i].is_dropped && strcmp(sections->items[i].name, name) == 0)
            return &sections->items[i];
    return NULL;
}

struct output_section *put_section(output_section_vector *sections, const char *name,
                                   struct buffer *content)
{
    struct output_section *section = find_section(sections, name);
    if (!section) {
        VECTOR_PUSH(sections,
                    (struct output_section){
                        .name = name, .header = {.sh_type = SHT_PROGBITS, .sh_addralign = 1}});
        section = &VECTOR_LAST(sections);
    }
    buffer_free(&section->content);
    buffer_reserve(content, 0);
    section->content = *content;
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    *content = (struct buffer){0};
    return section;
}

void free_sections(output_section_vector *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        buffer_free(&sections->items[i].content);
    VECTOR_FREE(sections);
}

bool is_for_the_linker(const Elf64_Shdr *section)
{
    uint32_t type = section->sh_type;
    return !(section->sh_flags & SHF_ALLOC) &&
           (type == SHT_RELA || type == SHT_REL || type == SHT_GROUP || type == SHT_SYMTAB_SHNDX ||
            type == SHT_LLVM_ADDRSIG || type == SHT_LLVM_CALL_GRAPH_PROFILE);
}
