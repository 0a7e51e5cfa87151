/* The output's separate debug file. It has the output's loaded sections without their bytes, its
 * notes and symbols, and the other sections of the input's debug file. */
#pragma once
#include "elf/output_sections.h"

/* A zeroed one makes no file. */
struct separate_output {
    const struct image *input;      /* the input's debug file */
    const char *name;               /* without a folder; NULL to name it after the build id */
    output_section_vector sections; /* those that are not loaded */
    struct buffer file, link;       /* the second starts with the name */
};

void separate_output_begin(struct separate_output *debug, const struct image *input,
                           const char *name);
void separate_output_free(struct separate_output *debug);

/* The size of the output's .gnu_debuglink. */
size_t debug_link_size(const struct separate_output *debug, size_t build_id_size);

/* Makes `file` for the finished output, and fills the output's zeroed link. */
void separate_output_finish(struct separate_output *debug, const struct image *output,
                            uint8_t *link);
