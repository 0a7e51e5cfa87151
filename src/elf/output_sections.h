/* The sections of a file that is being written. */
#pragma once
#include "base/buffer.h"
#include "base/vector.h"
#include "elf/image.h"

struct output_section {
    Elf64_Shdr header; /* links are still the input's indices */
    const char *name;
    uint32_t input_index; /* 0 for a new one */
    bool is_dropped;
    struct buffer content; /* replaces that of a section that is not loaded, if it has data */
};
typedef VECTOR(struct output_section) output_section_vector;

/* Adds or replaces a section that is not loaded, and takes `content` over. */
struct output_section *put_section(output_section_vector *sections, const char *name,
                                   struct buffer *content);
/* NULL if there is none. The first of the vector is the null section. */
struct output_section *find_section(const output_section_vector *sections, const char *name);
void free_sections(output_section_vector *sections);

/* These name symbols by index, and describe only the original code. */
bool is_for_the_linker(const Elf64_Shdr *section);
