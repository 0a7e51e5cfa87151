/* The build id of a module that is loaded. */
#pragma once
#include "memory.h"

#include <elf.h>

/* NULL, and a size of 0, if it has none. */
static inline uint8_t *find_build_id(const Elf64_Phdr *segments, size_t count, uintptr_t bias,
                                     size_t *size)
{
    for (const Elf64_Phdr *s = segments; s < segments + count; s++) {
        uint8_t *notes = (uint8_t *)(bias + s->p_vaddr);
        size_t alignment = s->p_align == 8 ? 8 : 4;
        for (size_t at = 0; s->p_type == PT_NOTE && at + sizeof(Elf64_Nhdr) <= s->p_memsz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
            size_t content = round_up(at + sizeof *note + note->n_namesz, alignment);
            at = round_up(content + note->n_descsz, alignment);
            if (content + note->n_descsz <= s->p_memsz && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0) {
                *size = note->n_descsz;
                return notes + content;
            }
        }
    }
    *size = 0;
    return NULL;
}
