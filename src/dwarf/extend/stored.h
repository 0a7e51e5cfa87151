/* Debug sections as a file stores them, which may be compressed. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"
#include "elf/image.h"

struct stored_section {
    const Elf64_Shdr *header; /* NULL if the image has none */
    struct cursor bytes;      /* unpacked; failed if they cannot be */
    uint32_t compression;     /* 0 for none */
    bool is_old_style;
    uint8_t *unpacked;
};

/* The next section of that name, in either spelling, or NULL. `after` is NULL for the first. */
const Elf64_Shdr *find_debug_section(const struct image *image, const char *name,
                                     const Elf64_Shdr *after);

/* `header` may be NULL. */
void stored_section_load(struct stored_section *stored, const struct image *image,
                         const Elf64_Shdr *header);
void stored_section_free(struct stored_section *stored);

/* Compresses `content` as the section was. */
void stored_section_pack(const struct stored_section *stored, struct buffer *content);
